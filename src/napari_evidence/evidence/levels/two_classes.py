"""Two classes, as objects on a background. Both have local means, so dim objects are found beside bright ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, f32, summing_kernel
from ...core.input.scene import Triple
from ...core.stats.moments import Moments
from ...core.stats.starts import quantiles
from ...core.stored import stored
from ...core.tiling.cells import Cells
from ..survey import Survey, extent
from .shading import LocalMeans, Shading, commonest_trend

CORE = 0.48
"""An object's level is taken from its points above this share of it, so that a low border cannot drag it down."""
UNEVEN = 0.39
"""Objects that vary by this share of their contrast, beyond what the background does, have their border at 1/4."""
RESOLVED = 24
"""In pixels: smaller objects are domed by blur alone, so that counts less."""
BENEATH = 0.02
"""What a point under an object weighs in the trend of the background, beside one in the open."""
CLEARANCE = 2
"""In deviations of the noise that is left: a lower border would let noise outvote sparse objects."""
UNGUIDED_WINDOW = 2.5
"""In object sizes: without a guess to tell the objects from it, the background is averaged this widely."""
LEAST_WINDOWS = 6
"""Across the image, so that local means follow the shading of an object that fills it."""
AMBIGUOUS = 0.1
"""A point within this share of the contrast from the border could be of either class."""
TEXTURE = 0.3
"""The share of a class's own variation that counts as noise. The rest is smooth, and neighbours share it."""
CAP = 10.0
"""The most that one pixel's appearance can ever weigh. It is what makes the class tails heavy."""
GUESS_DISCOUNT = 0.4
"""On the guess's log odds. It has seen the same pixels, and was trained on scenes that are not real."""


@stored("two-classes", "polarity", "ground", "contrast", "border", "size", "spread", "cap", "first_cut")
@dataclass(frozen=True, eq=False)
class TwoClasses:
    """Levels are those of the signal times `polarity`, which makes the objects the brighter class."""

    polarity: int
    ground: float = 0.0
    contrast: float = 1.0
    """How far a typical object stands above the background around it."""
    border: float = 0.5
    """Where the border lies between the local background (0) and the local object level (1)."""
    size: float = 16.0
    """The mean length of a line through an object, in pixels."""
    spread: float = 1.0
    """The deviation of the smoothed signal about its local class mean."""
    cap: float = CAP
    """The most that a pixel's level weighs: the log odds against a point being ambiguous."""
    first_cut: float | None = None
    """Without a guess, what stands this far above the background is tried as an object. By default, the border."""

    def __post_init__(self) -> None:
        positive = all(1e-12 < value < 1e9 for value in (self.contrast, self.size, self.spread))
        within = abs(self.ground) + abs(self.first_cut or 0) < 1e9 and 0 < self.border < 1 and 0 <= self.cap <= CAP
        if abs(self.polarity) != 1 or not (positive and within):
            raise ValueError("The levels of the two classes are out of range.")

    def slope(self, noise: float) -> float:
        """The log odds of an object that each unit of height adds."""
        return self.contrast / (TEXTURE * self.spread**2 + noise**2)

    def unshaded(self, grid: Triple) -> Shading:
        ground = np.full((1, 1, 1, 1), self.polarity * self.ground, np.float32)
        return Shading(Cells(grid, (1, 1, 1)), ground + f32(self.polarity * self.border * self.contrast), None, ground)


@dataclass(frozen=True, eq=False)
class Estimate:
    """One iteration of EM."""

    levels: TwoClasses
    shading: Shading
    """Its offset is the level of the border."""
    objects: Booleans
    """Among the survey's points."""
    change: float


def discriminant(survey: Survey, objects: Booleans, noise: Doubles) -> Doubles:
    """Fisher's direction among the survey's planes, from the background around the objects to them. It may be 0."""
    means = LocalMeans(survey, survey.mean_chord(objects))
    members = np.array([survey.weights - objects, objects], np.float32)
    ground = np.array([means.ground(plane, members[0]) for plane in survey.values])
    moments = Moments.of(survey.values - means.cells.interpolate(ground), members)
    within = moments.covariances().mean(axis=0) + noise
    within += (0.02 * np.trace(within) + 1e-9) * np.eye(len(within))
    direction = np.linalg.solve(within, moments.means[1] - moments.means[0])
    return direction / max(np.linalg.norm(direction), 1e-30)


def from_guess(survey: Survey, guess: Floats, polarity: int) -> Iterator[Estimate]:
    """EM from the guess's log odds at the points, which stay a source in each E-step. Both classes must have points."""
    objects = (guess > 0) & survey.counted
    size = survey.mean_chord(objects)
    field = _Field(survey, polarity, objects, LocalMeans(survey, min(size, extent(survey.scene) / LEAST_WINDOWS)))
    inside, outside = (members.astype(np.float32) for members in (objects, survey.counted & ~objects))
    contrast = np.vdot(field.values, inside) / inside.sum() - np.vdot(field.values, outside) / outside.sum()
    levels = TwoClasses(polarity, contrast=max(float(contrast), 1e-3), size=size)
    while True:
        field.update_ground(levels)
        levels = replace(levels, contrast=max(quantiles(field.above[field.objects], 0.5)[0], 1e-3))
        field.update_contrast(levels)
        levels = field.with_spreads(levels)
        lead = field.lead(levels)
        ambiguous = np.count_nonzero((np.abs(lead) < f32(AMBIGUOUS) * field.contrast) & survey.counted)
        rarer = min(np.count_nonzero(field.objects), np.count_nonzero(survey.counted) / 2)
        levels = replace(levels, cap=float(np.clip(np.log(rarer / (ambiguous + 1e-3)), 0, CAP)))
        lead = (lead * f32(levels.slope(survey.noise))).clip(-levels.cap, levels.cap)
        yield field.classified(levels, lead + f32(GUESS_DISCOUNT) * guess > 0)


def from_levels(survey: Survey, levels: TwoClasses) -> Iterator[Estimate]:
    """EM for the local means alone, from what stands above the known background or above the scene's own trend."""
    values = survey.values[0] * f32(levels.polarity)

    def misfit(above: Floats) -> float:
        nearest = np.minimum(np.abs(above), np.abs(above - f32(levels.contrast)))
        return float(np.vdot(np.minimum(nearest, f32(levels.contrast / 2)), survey.weights))

    trend = commonest_trend(survey)
    trend_at_points = Cells(survey.cells.shape, trend.cells.shape).interpolate(trend.level)[0] * f32(levels.polarity)
    above, shaded = values - f32(levels.ground), values - trend_at_points
    if misfit(above) > max(levels.spread * survey.weights.sum(), misfit(shaded) / 0.9):
        above = shaded
    cut = levels.border * levels.contrast if levels.first_cut is None else levels.first_cut
    means = LocalMeans(survey, levels.size, UNGUIDED_WINDOW)
    field = _Field(survey, levels.polarity, (above > cut) & survey.counted, means)
    field.above, field.least_core = above, f32(min((CLEARANCE + 1) * survey.noise, cut))
    while True:
        field.update_contrast(levels)
        field.update_ground(levels)
        yield field.classified(levels, field.lead(levels) > 0)


class _Field:
    """One survey's classes and local means as the iterations go."""

    def __init__(self, survey: Survey, polarity: int, objects: Booleans, means: LocalMeans) -> None:
        self.survey, self.values, self.means = survey, survey.values[0] * f32(polarity), means
        self.least_core = f32(0)
        self.objects, self.contrast = objects, np.zeros((), np.float32)

    def update_ground(self, levels: TwoClasses) -> None:
        # Under a large object the background is unseen, so the object has a small say in where it runs.
        under = self.objects.astype(np.float32)
        beneath = f32(BENEATH) * self.means.sums(self.values - f32(levels.contrast), under)
        self.ground = self.means.ground(self.values, self.survey.weights - under, beneath)
        self.above = self.values - self.means.cells.interpolate(self.ground[None])[0]

    def update_contrast(self, levels: TwoClasses) -> None:
        """A geometric mean, so that a bright object weighs on a dim neighbour no more than the other way round."""
        cores = self.objects & (self.above > np.maximum(f32(CORE) * self.contrast, self.least_core))
        ratios = np.log(np.maximum(self.above * f32(1 / levels.contrast), f32(0.01)))
        self.local = f32(levels.contrast) * np.exp(self.means.nearby(ratios, cores.astype(np.float32)))
        self.contrast = self.means.cells.interpolate(self.local[None])[0]

    def with_spreads(self, levels: TwoClasses) -> TwoClasses:
        """Flat objects end half-way up their edge. Domed and mottled ones fade out, and are seen to end lower down."""
        fields = self.above, self.contrast, self.survey.counted, self.objects
        variances = np.array(_mean_squares(*(field.reshape(-1) for field in fields)))
        ground, objects = np.sqrt((variances - (self.survey.noise / levels.contrast) ** 2).clip(0))
        uneven = np.clip((objects - ground) / UNEVEN, 0, 1) * min(levels.size / RESOLVED, 1)
        spread = max(np.sqrt(variances.mean()), 1e-3) * levels.contrast
        return replace(
            levels, border=float(0.5 / (1 + uneven**2)), spread=float(spread), ground=float(self.ground.mean())
        )

    def _border(self, levels: TwoClasses, contrast: Floats) -> Floats:
        return np.maximum(f32(levels.border) * contrast, f32(min(CLEARANCE * self.survey.noise, levels.contrast / 2)))

    def lead(self, levels: TwoClasses) -> Floats:
        """The height of each point above the border."""
        return self.above - self._border(levels, self.contrast)

    def classified(self, levels: TwoClasses, objects: Booleans) -> Estimate:
        """Takes the E-step's classes, unless one of them has no point."""
        objects &= self.survey.counted
        count, moved = int(np.count_nonzero(objects)), int(np.count_nonzero(objects != self.objects))
        if 0 < count < np.count_nonzero(self.survey.counted):
            self.objects = objects
        else:
            moved = 0
        cells, sign = Cells(self.survey.scene.grid, self.means.cells.shape), f32(levels.polarity)
        border = self.ground + self._border(levels, self.local)
        shading = Shading(cells, sign * border[None], None, sign * self.ground[None])
        return Estimate(levels, shading, objects, moved / max(count, moved, 1))


@summing_kernel
def _mean_squares(above: Floats, contrast: Floats, counted: Booleans, objects: Booleans) -> tuple[float, float]:
    """Of the background, and of the objects' cores, about their local means: in local contrasts, and at most 2."""
    ground = grounds = core = cores = 0.0
    for n in range(len(above)):
        height = above[n] / contrast[n]
        off = height - f32(objects[n])
        square, plain, raised = min(off * off, f32(4)), counted[n] & ~objects[n], objects[n] & (height > f32(CORE))
        ground, grounds, core, cores = ground + plain * square, grounds + plain, core + raised * square, cores + raised
    return ground / max(grounds, 1), core / max(cores, 1)
