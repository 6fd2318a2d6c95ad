"""Two classes, as objects on a background. Both have local means, so dim objects are found beside bright ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.compiled import HALF, ONE, ZERO, Booleans, Doubles, Floats, exp, f32, kernel, summing_kernel
from ...core.gaussians import Gaussians
from ...core.starts import otsu_thresholds
from ...core.windows import Window
from .appearance import Arrange, Context, Estimate, Estimates, quantiles
from .shading import Cells
from .survey import Survey

P = dict(A=10, Sb=1.5, kb=0.05, Sf=0.7, kf=0.1, k1=0.8, rb=0.5, fl=4, fu=10, T=5, sp=3, cl=1.0, q=0.5, cw=1.0)


@dataclass(frozen=True, eq=False)
class TwoClasses:
    """Levels are those of the signal times `polarity`, which makes the objects the brighter class."""

    objects: int
    """The index of the class that the objects are."""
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

    def __post_init__(self) -> None:
        positive = all(0 < value < 1e12 for value in (self.contrast, self.size, self.spread))
        if self.objects not in (0, 1) or abs(self.polarity) != 1 or not (positive and 0 < self.border < 1):
            raise ValueError("The two-class appearance is out of range.")
        if not abs(self.ground) < 1e12:
            raise ValueError("The background level must be finite.")

    @property
    def means(self) -> Doubles:
        """Of the signal less the context's offset, which is the local border level."""
        half = self.polarity * self.contrast / 2
        return np.array([[-half], [half]] if self.objects else [[half], [-half]])

    @property
    def covariance(self) -> Doubles:
        return np.array([[self.spread**2]])

    def context(self, survey: Survey, zoom: float) -> Context:
        model = replace(self, size=self.size * zoom)
        values, cut = survey.values[0] * f32(self.polarity), f32(self.border * self.contrast)

        def misfit(above: Floats) -> float:
            return float(np.mean(np.minimum(np.minimum(np.abs(above), np.abs(above - self.contrast)), cut) * survey.weights))

        flat, shaded = values - f32(self.ground), values - survey.trend * f32(self.polarity)
        state = _State(survey, values, (shaded if misfit(shaded) < 0.9 * misfit(flat) else flat), cut)
        for _ in range(P["T"]):
            state.update_fields(model)
            state.classify(model)
        share = state.found.sum() / max(survey.weights.sum(), 1)
        ground, border = state.fields[:2, None] * f32(self.polarity)
        shares = np.array([1 - share, share] if self.objects else [share, 1 - share])
        return Context(state.cells.lattice, ground + border, None, ground, shares)


class _State:
    """One survey's classes and local means as the iterations go."""

    def __init__(self, survey: Survey, values: Floats, above: Floats, cut: np.float32) -> None:
        self.survey, self.values, self.above = survey, values, above
        self.found = (above > cut) * survey.weights
        self.plain = survey.weights - self.found
        self._size = 0.0

    def update_fields(self, model: TwoClasses) -> None:
        """The M-step for the local means. Where a class is absent, its mean falls back on the wider estimate."""
        if not 0.7 < self._size / model.size < 1.4:
            self._size, self.cells = model.size, Cells(self.survey, P["cw"] * P["Sf"] * model.size)
        cells = self.cells
        per_cell = self.survey.lattice.size / cells.lattice.size
        plain, found = cells.sums(self.plain, self.values), cells.sums(self.found, self.values)
        if plain[0].sum() < 1:
            ground = np.full_like(plain[0], model.ground)
        else:
            surface = cells.surface(plain)
            plain[1] -= plain[0] * surface
            count, excess = cells.window(P["Sb"] * model.size).smooth(plain)
            ground = surface + excess / (count + f32(P["kb"] * per_cell))
        found[1] -= found[0] * (ground + f32(model.contrast))
        count, excess = cells.window(P["Sf"] * model.size).smooth(found)
        contrast = model.contrast + excess / (count + f32(P["kf"] * per_cell))
        lowest = min(P["fl"] * self.survey.noise, model.contrast / 2)
        border = np.maximum(model.border * contrast, f32(max(lowest, 0.1 * model.contrast)))
        self.fields = np.array([ground, border, contrast], np.float32)

    def classify(self, model: TwoClasses) -> None:
        """The E-step: each point's evidence is fused with its neighbours' beliefs."""
        survey = self.survey
        ground, border, self.contrast = self.cells.at_points(self.fields)
        self.above = self.values - ground
        lead = (self.above - border) * f32(model.contrast / survey.noise**2)
        if survey.prior is not None:
            lead += survey.prior[model.objects] - survey.prior[1 - model.objects]
        heard = Window.gaussian(1.0, survey.anisotropy, 2.0).smooth(lead.clip(-2, 2) * survey.weights)
        self.found = (lead + f32(P["fu"] / 2) * heard > 0) * survey.weights
        self.plain = (survey.weights - self.found) * (1 - f32(P["rb"]) * self.above / border).clip(0.01, 1)


def nothing_found(ground: float, deviation: float, size: float) -> TwoClasses:
    """The appearance of an empty field: only what stands well clear of its noise would be an object."""
    return TwoClasses(1, 1, ground, 14 * deviation, 0.5, size, deviation)


def start(surveys: Sequence[Survey], arrange: Arrange) -> TwoClasses:
    """Threshold the signal as it is and less its trend, and keep whichever separates better."""
    pooled = _inside(surveys, [survey.values[0] for survey in surveys])
    middle = f32(quantiles(pooled, 0.5)[0])
    options = []
    for residuals in ([s.values[0] - middle for s in surveys], [s.values[0] - s.trend for s in surveys]):
        options.append((*_split(_inside(surveys, residuals)), residuals))
    _, polarity, cut, residuals = min(options, key=lambda option: option[0])
    brighter = [((polarity * residual > cut) == (polarity > 0)).view(np.uint8) for residual in residuals]
    objects = int(arrange(brighter)[int(polarity > 0)])
    model = TwoClasses(objects, polarity, 0.0, 1.0, 0.5, 1.0, 1.0)
    states = [
        _State(survey, survey.values[0] * f32(polarity), residual * f32(polarity), f32(cut))
        for survey, residual in zip(surveys, residuals, strict=True)
    ]
    return model, states


def _split(residuals: Floats) -> tuple[float, int, float]:
    """How much variance a threshold leaves unexplained, the side that the objects are on, and that threshold."""
    ordered = np.sort(residuals).astype(np.float64)
    body = ordered[:: len(ordered) // 2**13 | 1].clip(*ordered[[len(ordered) // 2000, -1 - len(ordered) // 2000]])
    polarity = 1 if np.mean((body - body.mean()) ** 3) >= 0 else -1
    if polarity < 0:
        ordered, body = -ordered[::-1], -body[::-1]
    low, middle = body[len(body) // 6], body[len(body) // 2]
    # Compressing the bright tail keeps a few very bright objects from hiding the ordinary ones.
    knee = max(P["A"] * np.median(np.abs(body - middle)), 0.02 * (ordered[-1] - middle), 1e-9)
    compressed = np.arcsinh((body - middle) / knee)
    cut = otsu_thresholds(compressed, 2)[0]
    upper = compressed > cut
    unexplained = sum(part.var() * len(part) for part in (compressed[upper], compressed[~upper]) if len(part))
    cut = middle + knee * np.sinh(cut)
    top = ordered[-1 - min(len(ordered) // 256, 3)]
    if not np.isfinite(cut):
        cut = (middle + ordered[-1]) / 2
    elif top - middle > 2 * P["sp"] * (middle - low):  # sparse objects, for which Otsu's rule would halve the background
        cut = max(cut, middle + P["sp"] * (middle - low))
    return unexplained / (compressed.var() * len(body) + 1e-30), polarity, float(cut)


def iterate(model: TwoClasses, states: list[_State]) -> Estimates:
    surveys = [state.survey for state in states]
    first = True
    while True:
        previous, found = model, [state.found > 0 for state in states]
        heights = np.concatenate([state.above[inside] for state, inside in zip(states, found, strict=True)])
        if len(heights):
            model = replace(model, contrast=max(quantiles(heights, P["q"])[0], 1e-6), size=_mean_chord(surveys, found))
        for state in states:
            state.update_fields(model)
            state.classify(model)
        objects, plain = (_deviations(states, model, of_objects) for of_objects in (True, False))
        # Where objects vary more than the background does, their edge lies nearer to it.
        uneven = np.sqrt(max(objects[0] ** 2 - plain[0] ** 2, 0)) / model.contrast
        model = replace(
            model,
            border=float(0.5 / (1 + P["k1"] * uneven)),
            ground=float(np.mean([state.fields[0].mean() for state in states])),
            spread=float(max(np.hypot(objects[0], plain[0]) / np.sqrt(2), 1e-4 * model.contrast)),
        )
        moved = sum(np.count_nonzero((state.found > 0) != before) for state, before in zip(states, found, strict=True))
        change = 1.0 if first else moved / max(len(heights), 1)
        first = False
        yield Estimate(change, model, [((state.found > 0) == model.objects).view(np.uint8) for state in states])


def _deviations(states: list[_State], model: TwoClasses, of_objects: bool) -> tuple[float]:
    total = count = 0.0
    for state in states:
        weights = state.found if of_objects else state.survey.weights - state.found
        residual = (state.above - state.contrast) / state.contrast.clip(model.contrast) * f32(model.contrast) if of_objects else state.above
        total += float(np.vdot(weights, np.minimum(np.square(residual), f32(P["cl"] * model.contrast) ** 2)))
        count += float(weights.sum())
    return (np.sqrt(total / max(count, 1)),)


def _inside(surveys: Sequence[Survey], fields: list[Floats]) -> Floats:
    return np.concatenate([field[survey.weights > 0] for survey, field in zip(surveys, fields, strict=True)])


def _mean_chord(surveys: Sequence[Survey], found: list[Booleans]) -> float:
    """Stereology: four times the area over the border length in 2D, and its like in 3D."""
    points = crossings = 0.0
    for survey, inside in zip(surveys, found, strict=True):
        for axis, size in enumerate(survey.sizes):
            if inside.shape[axis] > 1:
                points += 2 * np.count_nonzero(inside)
                crossings += max(np.count_nonzero(np.diff(inside, axis=axis)), 1) / size
    return points / crossings if points else 1.0
