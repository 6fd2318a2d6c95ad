"""Two classes, as objects on a background. Both have local means, so dim objects are found beside bright ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....core.compiled import Booleans, Doubles, Floats, f32, summing_kernel
from ....core.stats.starts import quantiles
from ....core.stored import stored
from ....core.tiling.lattice import Lattice
from .appearance import Arrange, Context, Estimate, Estimates
from .first_cut import first_cut
from .shading import Cells, surface
from .survey import Survey, inside, mean_chord

GROUND_WINDOW, OBJECT_WINDOW = 2.5, 0.7
"""The widths over which the local means are taken, in object sizes."""
SHRINKAGE = 0.06
"""Where a class covers less than this share of its window, its local mean gives way to the wider estimate."""
CORE = 0.48
"""An object's level is taken from its points above this share of it, so that a low border cannot drag it down."""
UNEVEN = 0.39
"""Objects that vary by this share of their contrast, beyond what the background does, have their border at 1/4."""
FIRM = 0.8
"""Points below this share of the first cut may be objects, but do not set the typical contrast and size."""
BENEATH = 0.02
"""What a point under an object weighs in the trend of the background, beside one in the open."""
LARGE = 8.0
"""In object sizes: in an image narrower than this, the objects can tilt the trend of the commonest level."""
CROP = 2.0
"""In object sizes: an image narrower than this may show little or no background."""
CONTEXT_ITERATIONS = 2
BORDER_CLEARANCE, CORE_CLEARANCE = 2, 3
"""In deviations of the noise that is left: without them, sparse objects would be outvoted by noise."""


@stored("twoclasses", "objects", "polarity", "ground", "contrast", "first_cut", "border", "size", "spread")
@dataclass(frozen=True, eq=False)
class TwoClasses:
    """Levels are those of the signal times `polarity`, which makes the objects the brighter class."""

    objects: int
    """The index of the class that the objects are."""
    polarity: int
    ground: float
    contrast: float
    """How far a typical object stands above the background around it."""
    first_cut: float
    """What stands this far above the background is tried as an object."""
    border: float
    """Where the border lies between the local background (0) and the local object level (1)."""
    size: float
    """The mean length of a line through an object, in pixels."""
    spread: float
    """The deviation of the smoothed signal about its local class mean."""

    def __post_init__(self) -> None:
        positive = all(1e-12 < value < 1e9 for value in (self.contrast, self.size, self.spread))
        finite = all(abs(value) < 1e9 for value in (self.ground, self.first_cut))
        if self.objects not in (0, 1) or abs(self.polarity) != 1 or not (positive and finite and 0 < self.border < 1):
            raise ValueError("The two-class appearance is out of range.")

    @property
    def means(self) -> Doubles:
        """Of the signal less the context's offset, which is the local border level."""
        half = self.polarity * self.contrast / 2
        return np.array([[-half], [half]] if self.objects else [[half], [-half]])

    @property
    def covariance(self) -> Doubles:
        return np.array([[self.spread**2]])

    def context(self, survey: Survey, zoom: float) -> Context:
        model, sign = replace(self, size=self.size * zoom), f32(self.polarity)
        flat = survey.values[0] * sign - f32(self.ground)
        shaded = model._above_trend(survey, flat)
        # A crop may show too little background to measure it, and a trend would swallow the object that fills it.
        if survey.extent < CROP * model.size and (shaded is None or np.mean(shaded > self.contrast / 2) <= 0.1):
            lattice = Lattice.with_steps((1, 1, 1), (1, 1, 1))
            objects = (flat > self.border * self.contrast) & survey.counted
            ground, border = sign * np.array([self.ground, self.border * self.contrast], f32).reshape(2, 1, 1, 1, 1)
        else:
            field = _Field(survey, self.polarity, flat if shaded is None else shaded, self.first_cut)
            field.update_means(model)
            for _ in range(CONTEXT_ITERATIONS):
                field.classify(model)
                field.update_means(model)
            lattice, objects = field.cells.lattice, field.objects
            ground, border = field.means[:2, None] * sign
        share = np.count_nonzero(objects) / max(float(survey.weights.sum()), 1)
        shares = np.array([1 - share, share] if self.objects else [share, 1 - share])
        return Context(lattice, ground + border, None, ground, shares)

    def _above_trend(self, survey: Survey, flat: Floats) -> Floats | None:
        """Heights above the shading, if the `flat` ones fit worse than they did in the fit, and worse than these."""
        sign = f32(self.polarity)

        def misfit(above: Floats) -> float:
            nearest = np.minimum(np.abs(above), np.abs(above - f32(self.contrast)))
            return float(np.vdot(np.minimum(nearest, f32(self.contrast / 2)), survey.weights))

        if (unshaded := misfit(flat)) <= self.spread * float(survey.weights.sum()):
            return None
        candidates = [(survey.values[0] - survey.trend) * sign]
        if survey.extent < LARGE * self.size:
            candidates.append((survey.levelled - survey.level(0.2 if self.polarity > 0 else 0.8)) * sign)
        misfits = list(map(misfit, candidates))
        return candidates[int(np.argmin(misfits))] if unshaded > min(misfits) / 0.9 else None


class _Field:
    """One survey's classes and local means as the iterations go."""

    def __init__(self, survey: Survey, polarity: int, above: Floats, cut: float) -> None:
        self.survey, self.values, self.above = survey, survey.values[0] * f32(polarity), above
        self.objects: Booleans = (above > f32(cut)) & survey.counted
        self.cores = self.objects
        self._cell_size = 0.0

    def update_means(self, model: TwoClasses) -> None:
        """The M-step for the local background, and for the local contrast of the objects above it."""
        if not 0.7 < self._cell_size / model.size < 1.4:
            self._cell_size, self.cells = model.size, Cells(self.survey, OBJECT_WINDOW * model.size)
        cells = self.cells
        least = f32(SHRINKAGE * self.survey.lattice.size / cells.lattice.size)

        plain = cells.sums(self.survey.weights - self.objects, self.values)
        # Under a large object the background is unseen, so the object has a small say in where it runs.
        beneath = cells.sums(self.objects.astype(f32), self.values - f32(model.contrast))
        ground = surface(plain + f32(BENEATH) * beneath)
        plain[1] -= plain[0] * ground
        count, excess = cells.window(GROUND_WINDOW * model.size).smooth(plain)
        ground += excess / (count + least)

        # A geometric mean, so that a bright object weighs on a dim neighbour no more than the other way round.
        ratios = np.log(np.maximum(self.above * f32(1 / model.contrast), f32(0.01)))
        count, excess = cells.window(OBJECT_WINDOW * model.size).smooth(cells.sums(self.cores.astype(f32), ratios))
        contrast = f32(model.contrast) * np.exp(excess / (count + least))
        lowest = min(BORDER_CLEARANCE * self.survey.noise, model.contrast / 2)
        self.means = np.array([ground, np.maximum(model.border * contrast, lowest), contrast], np.float32)

    def classify(self, model: TwoClasses) -> None:
        """The E-step. The survey has already fused each point with its neighbours."""
        survey = self.survey
        ground, border, self.contrast = self.cells.at_points(self.means)
        self.above = self.values - ground
        if survey.prior is not None:
            lead = survey.prior[model.objects] - survey.prior[1 - model.objects]
            border -= lead * f32(survey.noise**2 / model.contrast)
        self.objects = (self.above > border) & survey.counted
        clear = f32(min(CORE_CLEARANCE * survey.noise, model.first_cut))
        self.cores = self.objects & (self.above > np.maximum(f32(CORE) * self.contrast, clear))

    def firm(self, model: TwoClasses) -> Booleans:
        return self.cores & (self.above > f32(FIRM * model.first_cut))

    def squares(self, model: TwoClasses) -> Doubles:
        """For the background and for the objects: the squared residuals about their local means, and their number."""
        sums, ground = np.zeros((2, 2)), self.survey.counted & ~self.objects
        fields = self.above, self.contrast, ground, self.cores
        _add_squares(*(field.reshape(-1) for field in fields), f32(model.contrast), sums)
        return sums


@summing_kernel
def _add_squares(
    above: Floats, contrast: Floats, ground: Booleans, cores: Booleans, typical: np.float32, sums: Doubles
) -> None:
    """Bright objects count at the typical scale, and no residual for more than twice that."""
    limit, plain, raised, plains, raiseds = 4 * typical * typical, 0.0, 0.0, 0.0, 0.0
    for n in range(len(above)):
        off = (above[n] - contrast[n]) * typical / (contrast[n] if contrast[n] > typical else typical)
        off = off if cores[n] else above[n]
        square = off * off if off * off < limit else limit
        plain, plains = plain + ground[n] * square, plains + ground[n]
        raised, raiseds = raised + cores[n] * square, raiseds + cores[n]
    sums[0, 0], sums[0, 1], sums[1, 0], sums[1, 1] = plain, plains, raised, raiseds


def fit(surveys: Sequence[Survey], arrange: Arrange, polarity: int | None = None) -> Estimates:
    polarity, cut, heights = first_cut(surveys, polarity)
    fields = [_Field(survey, polarity, above, cut) for survey, above in zip(surveys, heights, strict=True)]
    brighter = [(field.objects == (polarity > 0)).view(np.uint8) for field in fields]
    model = TwoClasses(int(arrange(brighter)[int(polarity > 0)]), polarity, 0.0, 1.0, cut, 0.5, 1.0, 1.0)
    # The first cut is a height above the commonest level; the model keeps it as one above the background.
    plain = inside([field.above for field in fields], [field.survey.counted & ~field.objects for field in fields])
    if len(plain):
        offset = f32(quantiles(plain, 0.5)[0])
        model = replace(model, first_cut=float(cut - offset))
        for field in fields:
            field.above = field.above - offset

    settled = False
    while True:
        # Faint additions have no say in what is typical, or the fit would creep into the background's texture.
        cores = [field.firm(model) for field in fields]
        if len(found := inside([field.above for field in fields], cores)):
            model = replace(model, contrast=max(quantiles(found, 0.5)[0], 1e-6), size=mean_chord(surveys, cores))
        for field in fields:
            field.update_means(model)
            field.classify(model)
        model = _with_spreads(model, fields)
        moved = sum(np.count_nonzero(field.firm(model) != before) for field, before in zip(fields, cores, strict=True))
        classes = [(field.objects == model.objects).view(np.uint8) for field in fields]
        yield Estimate(moved / max(len(found), 1) if settled else 1.0, model, classes)
        settled = True


def _with_spreads(model: TwoClasses, fields: list[_Field]) -> TwoClasses:
    """Flat objects end half-way up their edge. Domed and mottled ones fade out, and are seen to end lower down."""
    squares, counts = np.sum([field.squares(model) for field in fields], axis=0).T
    variances = squares / np.maximum(counts, 1)
    ground, objects = (np.sqrt(max(variance - fields[0].survey.noise ** 2, 0)) for variance in variances)
    uneven = min(max(objects - ground, 0) / model.contrast / UNEVEN, 1)
    return replace(
        model,
        border=float(0.5 / (1 + uneven**2)),
        ground=float(np.mean([field.means[0].mean() for field in fields])),
        spread=float(max(np.sqrt(np.mean(variances)), 1e-4 * model.contrast)),
    )
