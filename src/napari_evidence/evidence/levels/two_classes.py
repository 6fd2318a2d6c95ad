"""Two classes, as objects on a background. Both have local means, so dim objects are found beside bright ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, f32
from ...core.stats.moments import Moments
from ...core.stats.starts import quantiles
from ...core.stats.windows import Window
from ...core.stored import stored
from ...core.tiling.cells import Cells
from ..survey import Survey, extent
from .shading import Shading, surface

GROUND_WINDOW, OBJECT_WINDOW = 1.5, 0.7
"""The widths over which the local means are taken, in object sizes."""
SHRINKAGE = 0.06
"""Where a class covers less than this share of its window, its local mean gives way to the wider estimate."""
CORE = 0.48
"""An object's level is taken from its points above this share of it, so that a low border cannot drag it down."""
BENEATH = 0.02
"""What a point under an object weighs in the trend of the background, beside one in the open."""
CLEARANCE = 2
"""In deviations of the noise that is left: a lower border would let noise outvote sparse objects."""
TEXTURE = 0.3
"""The share of a class's own variation that counts as noise. The rest is smooth, and neighbours share it."""
CAP = 10.0
GUESS_CAP = 15.0
K = {
    "uneven": 0.39,
    "mix": 0.7,
    "egain": 0.5,
    "band": 1.5,
    "ridge": 0.02,
    "capgain": 0.6,
    "capbase": 0.5,
    "bmode": 0,
    "b0": 0.0,
}


@stored("two-classes", "polarity", "ground", "contrast", "border", "size", "spread", "cap")
@dataclass(frozen=True, eq=False)
class TwoClasses:
    """Levels are those of the signal times `polarity`, which makes the objects the brighter class."""

    polarity: int
    ground: float
    contrast: float
    """How far a typical object stands above the background around it."""
    border: float
    """Where the border lies between the local background (0) and the local object level (1)."""
    size: float
    """The mean length of a line through an object, in pixels."""
    spread: float
    """The deviation of the smoothed signal about its local class mean."""
    cap: float
    """The most that a pixel's level can weigh: the less cleanly levels part the classes, the lower."""

    def __post_init__(self) -> None:
        positive = all(1e-12 < value < 1e9 for value in (self.contrast, self.size, self.spread))
        if abs(self.polarity) != 1 or not (positive and abs(self.ground) < 1e9 and 0 < self.border < 1):
            raise ValueError("The two-class appearance is out of range.")
        if not 0 <= self.cap <= 100:
            raise ValueError("The two-class appearance is out of range.")

    def slope(self, noise: float) -> float:
        """The log odds of an object that each unit of height adds."""
        return self.contrast / (TEXTURE * self.spread**2 + noise**2)

    def unshaded(self, grid: tuple[int, ...]) -> Shading:
        ground, border = self.polarity * np.array([self.ground, self.border * self.contrast], f32).reshape(
            2, 1, 1, 1, 1
        )
        return Shading(Cells(grid, (1, 1, 1)), ground + border, None, ground)


@dataclass(frozen=True, eq=False)
class Estimate:
    """One iteration of EM."""

    levels: TwoClasses
    shading: Shading
    """Its offset is the level of the border."""
    objects: Booleans
    """Among the survey's points."""
    change: float


def discriminant(survey: Survey, weights: Floats, objects: Booleans, noise: Doubles, polarity: int) -> Doubles:
    """Fisher's direction among the survey's planes, from the background around the objects to them."""
    if len(survey.values) == 1:
        return np.ones(1)
    means = _LocalMeans(survey, survey.mean_chord(objects))
    members = np.array([weights * ~objects, weights * objects])
    ground = np.array([means.ground(plane, members[0]) for plane in survey.values])
    moments = Moments.of(survey.values - means.cells.interpolate(ground), members)
    within = moments.covariances().mean(axis=0) + noise
    within += (K["ridge"] * np.trace(within) + 1e-9) * np.eye(len(within))
    direction = np.linalg.solve(within, moments.means[1] - moments.means[0])
    return direction / np.linalg.norm(direction) if direction.any() else polarity * np.eye(len(direction))[0]


def from_guess(survey: Survey, weights: Floats, guess: Floats, polarity: int) -> Iterator[Estimate]:
    """EM from the guess's log odds at the points, which stay a source in each E-step."""
    field = _Field(survey, weights, polarity, guess > 0)
    size = survey.mean_chord(field.objects)
    means, guess = _LocalMeans(survey, size), guess.clip(-GUESS_CAP, GUESS_CAP)
    outline = (np.abs(guess) < K["band"]) & (weights > 0)
    levels = TwoClasses(polarity, 0.0, 1.0, 0.5, size, 1.0, CAP)
    typical = field.values[field.objects].mean() - field.values[~field.objects & (weights > 0)].mean()
    levels = replace(levels, contrast=max(float(typical), 1e-6))
    while True:
        field.update_ground(means, levels)
        levels = replace(levels, contrast=max(quantiles(field.above[field.objects], 0.5)[0], 1e-3))
        field.update_contrast(means, levels)
        heights = field.above / field.contrast
        if outline.any():
            h = heights[outline].clip(0, 1)
            border = float(np.median(h) if K["bmode"] else h.mean()) + K["b0"]
        else:
            border = 0.5
        h = heights[field.objects & (heights > CORE)] if K["bmode"] != 9 else 0
        vo = np.square(h - 1).clip(0, 4).mean() if len(h) else 0
        vg = np.square(heights[~field.objects & (weights > 0)]).clip(0, 4).mean()
        vn = (survey.noise / levels.contrast) ** 2
        uneven = min(max(np.sqrt(max(vo - vn, 0)) - np.sqrt(max(vg - vn, 0)), 0) / K["uneven"], 1)
        own = 0.5 / (1 + uneven**2)
        border = K["mix"] * own + (1 - K["mix"]) * border
        if True:
            levels = replace(levels, border=float(min(max(border, 0.05), 0.7)))
        residuals = np.square(heights - field.objects).clip(0, 4)
        parts = (residuals.mean(where=part) for part in (field.objects, ~field.objects & (weights > 0)))
        spread = max(float(np.sqrt(sum(parts) / 2)), 1e-3)
        levels = replace(levels, spread=spread * levels.contrast, ground=float(field.ground.mean()))
        lead = field.lead(levels)
        wrong = np.count_nonzero((lead * guess < 0) & (np.abs(guess) > 2) & (weights > 0))
        share = (wrong + 1) / (min(np.count_nonzero(field.objects), np.count_nonzero(weights) / 2) + 1)
        cap = K["capbase"] - K["capgain"] * np.log(min(share, 1))
        levels = replace(levels, cap=float(np.clip(cap, 0, CAP)))
        K["last"] = share, spread, levels.border, levels.cap
        lead = (lead * f32(levels.slope(survey.noise))).clip(-levels.cap, levels.cap)
        yield field.classified(levels, means, lead + K["egain"] * guess > 0)


def from_levels(survey: Survey, weights: Floats, levels: TwoClasses) -> Iterator[Estimate]:
    """EM for the local means alone, from what stands above the known background or above the scene's own trend."""
    field, means = _Field(survey, weights, levels.polarity, weights > 0), _LocalMeans(survey, levels.size)

    def misfit(above: Floats) -> float:
        nearest = np.minimum(np.abs(above), np.abs(above - f32(levels.contrast)))
        return float(np.vdot(np.minimum(nearest, f32(levels.contrast / 2)), weights))

    above = min(field.values - f32(levels.ground), field.values - _trend(survey, field.values, weights), key=misfit)
    field.objects &= above > levels.border * levels.contrast
    while True:
        field.update_ground(means, levels)
        field.update_contrast(means, levels)
        yield field.classified(levels, means, field.lead(levels) > 0)


def background(survey: Survey) -> dict:
    cells = survey.grouped(extent(survey.scene) / 16)
    level = surface(cells.means(np.array([survey.weights, survey.values[0]])))[None]
    return {"cells": Cells(survey.scene.grid, cells.shape), "offset": level, "level": level}


def _trend(survey: Survey, values: Floats, weights: Floats) -> Floats:
    """The quadratic surface through the commonest level: outlying points are weighed down."""
    cells, trust = survey.grouped(extent(survey.scene) / 16), weights
    for _ in range(4):
        trend = cells.interpolate(surface(cells.means(np.array([trust, trust * values])))[None])[0]
        squares = np.square(values - trend)
        trust = weights / (1 + squares / f32(9 * quantiles(squares[weights > 0], 0.5)[0] + 1e-12))
    return trend


class _LocalMeans:
    def __init__(self, survey: Survey, size: float) -> None:
        self.cells, self.size = survey.grouped(OBJECT_WINDOW * size), size
        self._widths = np.minimum(self.cells.widths(survey.widths), 1e9)

    def excess(self, sums: Floats, width: float) -> Floats:
        """From each cell's weight and weighted value: the mean within `width` object sizes, shrunk towards 0."""
        finest = self._widths.min()
        window = Window.gaussian(round(min(width * self.size / finest, 64), 1), tuple(self._widths / finest))
        weight, total = window.smooth(sums)
        return total / (weight + f32(SHRINKAGE))

    def ground(self, values: Floats, weights: Floats, beneath: Floats | float = 0.0) -> Floats:
        """A quadratic surface, and the local mean of what that leaves."""
        sums = self.cells.means(np.array([weights, weights * values]))
        trend = surface(sums + beneath)
        sums[1] -= sums[0] * trend
        return trend + self.excess(sums, GROUND_WINDOW)


class _Field:
    """One survey's classes and local means as the iterations go."""

    def __init__(self, survey: Survey, weights: Floats, polarity: int, objects: Booleans) -> None:
        self.survey, self.weights, self.values = survey, weights, survey.values[0] * f32(polarity)
        self.objects = objects & (weights > 0)
        self.contrast: Floats | np.float32 = f32(0)

    def update_ground(self, means: _LocalMeans, levels: TwoClasses) -> None:
        # Under a large object the background is unseen, so the object has a small say in where it runs.
        under = self.objects * f32(BENEATH)
        beneath = means.cells.means(np.array([under, under * (self.values - f32(levels.contrast))]))
        self.ground = means.ground(self.values, self.weights - self.objects, beneath)
        self.above = self.values - means.cells.interpolate(self.ground[None])[0]

    def update_contrast(self, means: _LocalMeans, levels: TwoClasses) -> None:
        """A geometric mean, so that a bright object weighs on a dim neighbour no more than the other way round."""
        cores = self.objects & (self.above > f32(CORE) * self.contrast)
        ratios = np.log(np.maximum(self.above * f32(1 / levels.contrast), f32(0.03))) * cores
        sums = means.cells.means(np.array([cores, ratios], np.float32))
        self.local = f32(levels.contrast) * np.exp(means.excess(sums, OBJECT_WINDOW))
        self.contrast = means.cells.interpolate(self.local[None])[0]

    def _border(self, levels: TwoClasses, contrast: Floats | np.float32) -> Floats:
        return np.maximum(f32(levels.border) * contrast, f32(min(CLEARANCE * self.survey.noise, levels.contrast / 2)))

    def lead(self, levels: TwoClasses) -> Floats:
        return self.above - self._border(levels, self.contrast)

    def classified(self, levels: TwoClasses, means: _LocalMeans, objects: Booleans) -> Estimate:
        """The E-step's result. One that leaves a class no point is not taken."""
        objects &= self.weights > 0
        count, moved = np.count_nonzero(objects), np.count_nonzero(objects != self.objects)
        if 0 < count < np.count_nonzero(self.weights):
            self.objects = objects
        cells, sign = Cells(self.survey.scene.grid, means.cells.shape), f32(levels.polarity)
        border = self.ground + self._border(levels, self.local)
        shading = Shading(cells, sign * border[None], None, sign * self.ground[None])
        return Estimate(levels, shading, objects, moved / max(count, moved, 1))
