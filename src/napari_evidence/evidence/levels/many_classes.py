"""Three or more classes: one level each, a shared covariance, and a smooth gain and offset across the image."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats
from ...core.stats.gaussians import Gaussians, normalise, winners
from ...core.stats.mixtures import Mixture
from ...core.stats.moments import Moments, memberships
from ...core.stats.starts import BINS, otsu_thresholds
from ...core.stored import stored
from ...core.tiling.cells import Cells
from ..survey import Survey, extent
from .shading import Shading, quadratics

RIDGE = 0.06
"""Holds back the terms of the shading that the image says little about."""
CELLS_ACROSS = {True: 32, False: 12}
"""For the shading, by whether the scene is flat."""
CONTEXT_ITERATIONS = 6
CLIPPED = 0.03
"""What a clipped point weighs in the levels. Its value is only a bound, but a class may consist of nothing else."""
OUTLIER = 12.0
"""In nats: what an outlier costs. It has no say in the levels."""
RARE = 0.01
"""A share of the points at either end, which may be a class or outliers. Both are tried."""
ABSENT = 20.0
"""The level of a class that has no points: far from every signal."""


@stored("many-classes", "means", "covariance")
@dataclass(frozen=True, eq=False)
class ManyClasses:
    means: Doubles
    """(K, D)"""
    covariance: Doubles
    """Of the smoothed signal about its class's level."""

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.covariance.ndim != 2 or not (np.abs(self.means) < 1e9).all():
            raise ValueError("The levels need one finite row per class, and one covariance matrix.")
        self.gaussians  # noqa: B018  checks the covariance

    @cached_property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.means, np.tile(self.covariance, (len(self.means), 1, 1)))

    @cached_property
    def least_log_density(self) -> float:
        """A point that is further from every class than they are from each other belongs to none."""
        between = self.gaussians.log_density(np.ascontiguousarray(self.means.T, np.float32))
        return min(np.sort(between, axis=0)[-2].min(), between.max() - OUTLIER)

    @classmethod
    def of(cls, moments: Moments) -> ManyClasses:
        """The M-step."""
        shares, covariances = moments.counts / moments.counts.sum(), moments.covariances()
        pooled = np.einsum("k,kij->ij", shares, covariances)
        means = np.where(shares[:, None] > 0, moments.means, ABSENT + np.arange(len(shares))[:, None])
        return cls(means, pooled + (1e-6 + 1e-4 * np.trace(pooled)) * np.eye(len(pooled)))

    def shading(self, survey: Survey) -> tuple[Shading, NDArray[np.uint8]]:
        """The scene's own shading, and the class of each of the survey's points."""
        field = _Field(survey, self)
        for _ in range(CONTEXT_ITERATIONS):
            field.classify(self)
            field.update_shading(self)
        shares = field.counts / max(field.counts.sum(), 1e-9)
        offset, gain = field.fields(field.everywhere).reshape(2, -1, *field.cells.shape)
        level = offset[:1] + np.float32(shares @ self.means[:, 0]) / gain[:1]
        return Shading(Cells(survey.scene.grid, field.cells.shape), offset, gain, level), field.classes()


class _Light(NamedTuple):
    """signal = level + shift(p) * (1 + slope * (level - centre)), where the shift is quadratic in the position p."""

    terms: Doubles
    slope: float
    centre: float

    def at(self, basis: Doubles) -> tuple[Doubles, Doubles]:
        shift = self.terms @ basis
        stretch = (self.slope * shift).clip(-0.75, 3)
        return shift - stretch * self.centre, 1 / (1 + stretch)


class _Field:
    """One survey's classes and shading as the iterations go. Only the points that count are kept, as (..., N)."""

    def __init__(self, survey: Survey, start: ManyClasses) -> None:
        self.survey, self.cells = (
            survey,
            survey.grouped(extent(survey.scene) / CELLS_ACROSS[min(survey.cells.shape) == 1]),
        )
        self.points = np.flatnonzero(survey.counted)
        self.values = self.corrected = self._at_points(survey.values)
        ends = self.values[0].min(initial=np.inf) + 1e-4, self.values[0].max(initial=-np.inf) - 1e-4
        clipped = (self.values[0] <= ends[0]) | (self.values[0] >= ends[1])
        self.weights = np.where(clipped, np.float32(CLIPPED), np.float32(1))
        self.weights *= start.gaussians.log_density(self.values).max(axis=0) > start.least_log_density
        self.prior = None if survey.prior is None else self._at_points(survey.prior)
        axes = zip(np.unravel_index(self.points, self.cells.grid), self.cells.grid, self.cells.shape, strict=True)
        cell_of_point = np.ravel_multi_index(
            [(2 * at + 1) * count // (2 * n) for at, n, count in axes], self.cells.shape
        )
        weights = np.bincount(cell_of_point, self.weights + 1e-9, self.cells.size)
        # Centred on the points, the shading cannot trade a constant with the levels.
        basis = quadratics(self.cells.shape)[1:]
        self.everywhere = basis - (basis @ weights / max(weights.sum(), 1e-9))[:, None]
        # The iterations need only the cells that hold a point.
        self.basis, self.cell = self.everywhere.compress(weights > 0, axis=1), np.cumsum(weights > 0)[cell_of_point] - 1
        self.products = (self.basis[:, None] * self.basis).reshape(len(basis) ** 2, self.basis.shape[1])

    def _at_points(self, fields: Floats) -> Floats:
        return fields.reshape(len(fields), -1).take(self.points, axis=1)

    def classify(self, model: ManyClasses) -> None:
        """The E-step. It is hard, because soft classes of equal spread drift away from a rare one."""
        scores = model.gaussians.log_density(self.corrected)
        self.index = winners(scores if self.prior is None else scores + self.prior)

    def update_shading(self, model: ManyClasses) -> None:
        shape = len(model.means), self.basis.shape[1]
        bins = self.cell + shape[1] * self.index.astype(np.intp)
        counts = np.bincount(bins, self.weights, shape[0] * shape[1]).reshape(shape)
        self.counts = counts.sum(axis=1)
        self.lights = [
            self._light(levels, counts, np.bincount(bins, values * self.weights, counts.size).reshape(shape))
            for values, levels in zip(self.values, model.means.T, strict=True)
        ]
        offset, gain = self.fields(self.basis).take(self.cell, axis=2)
        self.corrected = (self.values - offset) * gain

    def fields(self, basis: Doubles) -> Floats:
        """(2, D, cells): the offset and the gain."""
        return np.array([light.at(basis) for light in self.lights], np.float32).swapaxes(0, 1)

    def _light(self, levels: Doubles, counts: np.ndarray, sums: np.ndarray) -> _Light:
        """By least squares, from the (K, cells) counts and sums of one plane of the signal."""
        shares, size = self.counts / max(self.counts.sum(), 1e-9), len(self.basis)
        centre = shares @ levels
        unit = np.sqrt(shares @ (levels - centre) ** 2) + 1e-6
        standard = (levels - centre) / unit
        present = standard[self.counts > 0].tolist()
        # Light moves all classes the same way: equally, or in proportion to their distance from either end.
        up, down = -1 / min([*present, -0.3]), -1 / max([*present, 0.3])
        slopes = np.array([0, up, down, up / 2, down / 2])
        responses = 1 + slopes[:, None] * standard
        normals = (responses**2 @ (counts @ self.products.T)).reshape(len(slopes), size, size)
        normals += (RIDGE * normals[0].trace() / max(size, 1) + 1e-9) * np.eye(size)
        rights = responses @ (sums - counts * levels[:, None]) @ self.basis.T
        terms = np.linalg.solve(normals, rights[..., None])[..., 0]
        best = np.argmax((terms * rights).sum(axis=1))
        return _Light(terms[best], slopes[best] / unit, centre)

    def classes(self) -> np.ndarray:
        index = np.zeros(self.survey.cells.shape, np.uint8)
        index.reshape(-1)[self.points] = self.index
        return index


def fit(
    surveys: Sequence[Survey], classes: int, arrange: Callable[[list[NDArray]], NDArray]
) -> Iterator[tuple[float, ManyClasses, list[NDArray]]]:
    """Yields how far the levels moved, the levels, and the class of each survey's points.

    Given the points' groups from dark to bright, `arrange` tells which class each is.
    """
    values = np.hstack([survey.values[:, survey.counted] for survey in surveys])
    unnamed = _likeliest_start(values[:, :: values.shape[1] // 2**16 | 1], classes)
    groups = [winners(unnamed.gaussians.log_density(survey.values)) for survey in surveys]
    model = ManyClasses(unnamed.means[np.argsort(arrange(groups))], unnamed.covariance)
    fields = [_Field(survey, model) for survey in surveys]
    while True:
        previous = model
        for field in fields:
            field.classify(model)
            field.update_shading(model)
        parts = [
            Moments.of(field.corrected, memberships(field.index, classes, field.weights), model.means)
            for field in fields
        ]
        model = ManyClasses.of(Moments.total(parts))
        change = np.abs(model.means - previous.means).max() / np.sqrt(np.trace(model.covariance))
        yield float(change), model, [field.classes() for field in fields]


def _likeliest_start(values: Floats, classes: int) -> ManyClasses:
    low, high = np.quantile(values, (RARE, 1 - RARE), axis=1, keepdims=True)
    bulk = values[:, ((values >= low) & (values <= high)).all(axis=0)]
    starts = []
    for seen in (values, bulk) if bulk.shape[1] > classes else (values,):
        moments = Moments.of(seen, memberships(_first_classes(seen, classes), classes))
        start = ManyClasses.of(moments)
        scores = start.gaussians.log_density(values, np.log(moments.counts / seen.shape[1] + 1e-9))
        outlier = np.full_like(scores[:1], start.gaussians.factors[2][0] - OUTLIER)
        starts.append((normalise(np.vstack([scores, outlier])), start))
    return max(starts, key=lambda pair: pair[0])[1]


def _first_classes(values: Floats, classes: int) -> np.ndarray:
    if len(values) > 1:
        parts = Mixture.start(values, np.ones_like(values[0]), classes, 1e-9).gaussians.means
        return winners(ManyClasses(parts[np.argsort(parts[:, 0])], np.eye(len(values))).gaussians.log_density(values))
    # The square root of the histogram lets a rare class count beside one that fills half of the image.
    counts, edges = np.histogram(values[0].astype(np.float64), BINS)
    centres = ((edges[1:] + edges[:-1]) / 2)[counts > 0]
    return np.searchsorted(otsu_thresholds(centres, classes, np.sqrt(counts[counts > 0])), values[0]).astype(np.uint8)
