"""Smooth fields over the image, on cells that group those of a survey."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats
from ...core.input.scene import Triple
from ...core.tiling.cells import Cells


@dataclass(frozen=True, eq=False)
class Shading:
    """An image's own fields. `(signal - offset) * gain` can be compared with the classes' levels anywhere."""

    cells: Cells
    offset: Floats
    """(D, *cells.shape)"""
    gain: Floats | None
    level: Floats
    """(1, *cells.shape): the slowly varying level of the signal."""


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
