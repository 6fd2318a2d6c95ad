"""Smooth fields over the image: quadratic surfaces, and the coarse cells that local means are taken on."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from ....core.compiled import Doubles, Floats, kernel, rows
from ....core.input.scene import Triple
from ....core.stats.starts import quantiles
from ....core.stats.windows import Window
from ....core.tiling.lattice import Lattice

if TYPE_CHECKING:
    from .survey import Survey


class Cells:
    """Groups a survey's points into cells of about `width` pixels, each centred on a point."""

    def __init__(self, survey: Survey, width: float) -> None:
        points = survey.lattice.shape
        steps = tuple(2 * int(min(width / size, n / 4) / 2) + 1 for size, n in zip(survey.sizes, points, strict=True))
        self._among_points, self._points = Lattice.with_steps(points, steps), tuple(slice(0, n) for n in points)
        self._index = self._among_points.nearest([np.arange(n) for n in points])
        self.lattice = Lattice(
            tuple(axis[s] for axis, s in zip(survey.lattice.axes, self._among_points.region, strict=True))
        )
        """The centres, in the image's pixels."""
        self.sizes = tuple(min(size * step, 1e9) for size, step in zip(survey.sizes, steps, strict=True))

    def sums(self, weights: Floats, values: Floats) -> Floats:
        """For each cell, the sum of the weights and that of the weighted values."""
        out = np.zeros((2, *self.lattice.shape), np.float32)
        _gather(weights, values, *self._index, out)
        return out

    def of_points(self) -> NDArray[np.intp]:
        """The flat index of each point's cell."""
        (deep, down, along), (_, height, width) = self._index, self.lattice.shape
        return (deep[:, None, None] * height + down[:, None]) * width + along

    def at_points(self, fields: Floats) -> Floats:
        return self._among_points.interpolate(fields, self._points)

    def window(self, sigma: float) -> Window:
        """A Gaussian window over the cells, `sigma` pixels wide."""
        return Window.gaussian(
            round(min(sigma / min(self.sizes), 64), 1), tuple(s / min(self.sizes) for s in self.sizes)
        )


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


def dominant_trend(survey: Survey) -> Floats:
    """The quadratic surface through the commonest level, at each point: outlying points are weighed down."""
    cells, values, weights = survey.wide_cells, survey.values[0], survey.weights
    for _ in range(4):
        trend = cells.at_points(surface(cells.sums(weights, values))[None])[0]
        weights = survey.weights * _cauchy_weights(np.square(values - trend), survey.counted)
    return trend


def slope_trend(survey: Survey) -> Floats:
    """The quadratic surface with the commonest slopes, about 0. A large object tilts `dominant_trend`, but not this."""
    cells = survey.wide_cells
    count, total = cells.sums(survey.weights, survey.values[0])
    means = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0)
    basis = quadratics(cells.lattice.shape)[1:]
    fields = np.concatenate([means[None], basis.reshape(-1, *means.shape)])
    steps = np.concatenate([rows(np.diff(fields, axis=axis)) for axis in (1, 2, 3)], axis=1)
    steps = steps.compress(np.isfinite(steps[0]), axis=1)
    seen, slopes, weights, terms = steps[0], steps[1:], np.ones(steps.shape[1]), np.zeros(len(basis))
    for _ in range(4 if len(seen) else 0):
        weighted = slopes * weights
        terms = np.linalg.solve(weighted @ slopes.T + 1e-9 * np.eye(len(basis)), weighted @ seen)
        weights = _cauchy_weights(np.square(seen - terms @ slopes))
    return cells.at_points((terms @ basis).astype(np.float32).reshape(1, *means.shape))[0]


def _cauchy_weights(squares: NDArray, among: NDArray | None = None) -> NDArray:
    typical = squares if among is None else squares[among]
    return 1 / (1 + squares * np.float32(1 / (9 * (quantiles(typical, 0.5)[0] if len(typical) else 0) + 1e-12)))


@functools.lru_cache(maxsize=64)
def _legendre(shape: Triple) -> tuple[list[Doubles], tuple[NDArray[np.intp], ...]]:
    """The polynomials along each axis, and their orders in each product that is at most quadratic."""
    along = [legvander((np.arange(n) - (n - 1) / 2) * 2 / n, min(2, n // 2)).T.astype(np.float64) for n in shape]
    return along, tuple(np.array([order for order in np.ndindex(*map(len, along)) if sum(order) <= 2]).T)


def quadratics(shape: Triple) -> Doubles:
    """(terms, cells): those products. The first is the constant."""
    (deep, down, along), (z, y, x) = _legendre(shape)
    return (deep[z, :, None, None] * down[y, None, :, None] * along[x, None, None]).reshape(len(z), -1)


@kernel
def _gather(weights: Floats, values: Floats, deep: NDArray, down: NDArray, along: NDArray, out: Floats) -> None:
    lines = np.zeros((2, out.shape[1], out.shape[2], len(along)), np.float32)
    for z in range(len(deep)):
        for y in range(len(down)):
            weight, value = weights[z, y], values[z, y]
            count, total = lines[0, deep[z], down[y]], lines[1, deep[z], down[y]]
            for x in range(len(along)):
                count[x] += weight[x]
                total[x] += weight[x] * value[x]
    for p in range(2):
        for z in range(out.shape[1]):
            for y in range(out.shape[2]):
                for x in range(len(along)):
                    out[p, z, y, along[x]] += lines[p, z, y, x]
