"""Smooth fields over the image, on cells that group those of a survey."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats, f32, rows
from ...core.input.scene import Triple
from ...core.stats.starts import quantiles
from ...core.stats.windows import Window
from ...core.tiling.cells import Cells
from ..survey import Survey, extent

OBJECT_WINDOW = 0.7
"""The width over which the objects' local mean is taken, in object sizes."""
SHRINKAGE = 0.06
"""Where a class covers less than this share of its window, its local mean gives way to the wider estimate."""


@dataclass(frozen=True, eq=False)
class Shading:
    """An image's own fields. `(signal - offset) * gain` can be compared with the classes' levels anywhere."""

    cells: Cells
    offset: Floats
    """(D, *cells.shape)"""
    gain: Floats | None
    level: Floats
    """(1, *cells.shape): the slowly varying level of the signal."""


class LocalMeans:
    """Of planes at a survey's points, for objects of some size. The background's window is so many sizes wide."""

    def __init__(self, survey: Survey, size: float, window: float = 1.0) -> None:
        self.cells, self.size, self._window = survey.grouped(OBJECT_WINDOW * size), size, window
        self._widths = np.minimum(self.cells.widths(survey.widths), 1e9)

    def sums(self, values: Floats, weights: Floats) -> Floats:
        """For each cell, the mean weight and the mean weighted value."""
        return np.concatenate([self.cells.means(plane[None]) for plane in (weights, weights * values)])

    def nearby(self, values: Floats, weights: Floats) -> Floats:
        """The mean over about one object, shrunk towards 0."""
        return self._smoothed(self.sums(values, weights), OBJECT_WINDOW)

    def ground(self, values: Floats, weights: Floats, hints: Floats | float = 0.0) -> Floats:
        """A quadratic surface, which also follows the `hints` (more `sums`), and the local mean of what it leaves."""
        sums = self.sums(values, weights)
        trend = surface(sums + hints)
        sums[1] -= sums[0] * trend
        return trend + self._smoothed(sums, self._window)

    def _smoothed(self, sums: Floats, sizes: float) -> Floats:
        finest = self._widths.min()
        window = Window.gaussian(round(min(sizes * self.size / finest, 64), 1), tuple(self._widths / finest))
        weight, total = window.smooth(sums)
        return total / (weight + f32(SHRINKAGE))


def commonest_trend(survey: Survey) -> Shading:
    """The quadratic surface through the commonest level: outlying points are weighed down."""
    means, values, weights = LocalMeans(survey, extent(survey.scene) / 16), survey.values[0], survey.weights
    for _ in range(3 * survey.counted.any()):
        squares = np.square(values - means.cells.interpolate(surface(means.sums(values, weights))[None])[0])
        weights = survey.weights / (1 + squares / f32(9 * quantiles(squares[survey.counted], 0.5)[0] + 1e-12))
    trend = surface(means.sums(values, weights))[None]
    return Shading(Cells(survey.scene.grid, means.cells.shape), trend, None, trend)


def slope_trend(survey: Survey) -> Floats:
    """At each point, the quadratic surface with the commonest slopes. A large object tilts other trends, not this."""
    means = LocalMeans(survey, extent(survey.scene) / 24)
    count, total = means.sums(survey.values[0], survey.weights)
    basis = quadratics(means.cells.shape)[1:]
    fields = np.array([np.where(count > 0, total, np.nan) / (count + 1e-9), *basis.reshape(-1, *count.shape)])
    steps = np.hstack([rows(np.diff(fields, axis=axis)) for axis in (1, 2, 3)])
    steps = steps.compress(np.isfinite(steps[0]), axis=1)
    seen, slopes, weights, terms = steps[0], steps[1:], np.ones(steps.shape[1]), np.zeros(len(basis))
    for _ in range(6 * bool(len(seen))):
        terms = np.linalg.solve(slopes * weights @ slopes.T + 1e-9 * np.eye(len(basis)), slopes * weights @ seen)
        squares = np.square(seen - terms @ slopes)
        weights = 1 / (1 + squares / (9 * np.median(squares) + 1e-12))
    return means.cells.interpolate((terms @ basis).astype(np.float32).reshape(1, *count.shape))[0]


def surface(sums: NDArray) -> Floats:
    """The quadratic surface that best fits weighted values, from (2, z, y, x) weights and weighted values."""
    along, orders = _legendre(sums.shape[1:])
    count, total = sums
    # The terms are products along the axes, so every sum over the cells can be taken an axis at a time.
    pairs = _contracted(count, [(terms[:, None] * terms).reshape(-1, terms.shape[1]) for terms in along])
    normal = pairs[tuple(len(terms) * own[:, None] + own for terms, own in zip(along, orders, strict=True))]
    # Every term but the constant stays small unless the data pins it down.
    ridge = 1e-9 + 1e-5 * normal[0, 0] * (np.arange(len(normal)) > 0)
    weights = np.zeros([len(terms) for terms in along])
    weights[orders] = np.linalg.solve(normal + np.diag(ridge), _contracted(total, along)[orders])
    return _contracted(weights, [terms.T for terms in along]).astype(np.float32)


def _contracted(array: NDArray, matrices: Sequence[Doubles]) -> Doubles:
    """A (z, y, x) array with each axis multiplied by its matrix."""
    deep, down, along = matrices
    planes = down @ (array @ along.T.astype(array.dtype))
    return (deep @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


@functools.lru_cache(maxsize=64)
def _legendre(shape: Triple) -> tuple[list[Doubles], tuple[NDArray[np.intp], ...]]:
    """The polynomials along each axis, and their orders in each product that is at most quadratic."""
    along = [legvander((np.arange(n) - (n - 1) / 2) * 2 / n, min(2, n // 2)).T.astype(np.float64) for n in shape]
    return along, tuple(np.array([order for order in np.ndindex(*map(len, along)) if sum(order) <= 2]).T)


def quadratics(shape: Triple) -> Doubles:
    """(terms, cells): those products. The first is the constant."""
    (deep, down, along), (z, y, x) = _legendre(shape)
    return (deep[z, :, None, None] * down[y, None, :, None] * along[x, None, None]).reshape(len(z), -1)
