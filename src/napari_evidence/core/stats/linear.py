"""Weighted sums of planes: projections of the channels, and the layers of the networks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..compiled import Doubles, Floats, f32, kernel, rows
from ..tiling.threads import in_parts
from ..vectors import STRIP, at_least, filled, load, multiply_add, store

MULTIPLY_ADDS = 64
"""So many take about as long as a plain loop takes over one pixel."""


def principal_axes(covariance: Doubles) -> Doubles:
    """As rows, from the greatest variance to the least, each pointing from dark to bright."""
    axes = np.linalg.eigh(np.atleast_2d(covariance))[1].T[::-1]
    return axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)


def linear(
    planes: Floats,
    weights: NDArray,
    bias: ArrayLike = 0.0,
    *,
    steps: Sequence[int] = (0,),
    floor: float = -np.inf,
    out: Floats | None = None,
) -> Floats:
    """(outputs, ...): `weights @ planes + bias` for (P, ...) planes, rectified at `floor`.

    Given `steps`, each plane is taken at so many points further along its flat length, and has a weight for each:
    a convolution. The points for which that leaves the plane are not written.
    """
    out = np.empty((len(weights), *planes.shape[1:]), np.float32) if out is None else out
    source, target, edge = rows(planes), rows(out), max(steps)
    size = source.shape[1]
    if size < STRIP + 2 * edge:
        padded = np.pad(source, [(0, 0), (0, STRIP + 2 * edge)])
        target[:] = linear(padded, weights, bias, steps=steps, floor=floor)[:, :size]
        return out
    offsets = np.add.outer(np.arange(len(source)) * size, steps).ravel()
    terms = source.ravel(), offsets, np.array(rows(weights), np.float32, order="C"), np.full(len(out), bias, np.float32)

    def work(first: int, last: int) -> None:
        weighted_sums(*terms, f32(floor), edge + first * STRIP, min(edge + last * STRIP, size - edge), False, target)

    in_parts(work, -((2 * edge - size) // STRIP), weights.size * size // MULTIPLY_ADDS)
    return out


@kernel
def weighted_sums(
    source: Floats,
    offsets: NDArray[np.intp],
    weights: Floats,
    bias: Floats,
    floor: np.float32,
    start: int,
    stop: int,
    onto: bool,
    out: Floats,
) -> None:
    """For the points from `start` to `stop`, four outputs at a time. `onto` starts from `out` in place of the bias.

    The last strip steps back to end at `stop`, so with `onto` the points must be a whole number of strips.
    """
    flat, size, last = out.reshape(-1), out.shape[1], len(out) - 1
    for begin in range(start, stop, STRIP):
        at = min(begin, stop - STRIP)
        for i in range(0, len(out), 4):
            j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            if onto:
                a, b = load(flat, i * size + at), load(flat, j * size + at)
                c, d = load(flat, k * size + at), load(flat, m * size + at)
            else:
                a, b, c, d = filled(bias[i]), filled(bias[j]), filled(bias[k]), filled(bias[m])
            for term in range(len(offsets)):
                strip = load(source, offsets[term] + at)
                a, b = multiply_add(a, weights[i, term], strip), multiply_add(b, weights[j, term], strip)
                c, d = multiply_add(c, weights[k, term], strip), multiply_add(d, weights[m, term], strip)
            store(flat, i * size + at, at_least(a, floor))
            store(flat, j * size + at, at_least(b, floor))
            store(flat, k * size + at, at_least(c, floor))
            store(flat, m * size + at, at_least(d, floor))
