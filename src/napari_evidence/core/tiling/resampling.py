"""Moving fields between grids, an axis at a time. A point's value does not depend on which others are asked for."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..compiled import ZERO, Doubles, Floats, kernel


class Taps(NamedTuple):
    """Along one axis, each new point is a weighted sum of the old ones from its `first` on."""

    used: slice
    """The old points that take part. `first` counts from their start."""
    first: NDArray[np.intp]
    shares: Floats | None
    """(points, an even number), or None if the new points are the used ones."""

    @classmethod
    def between(cls, where: Doubles, count: int) -> "Taps":
        """At fractional indices into so many points: linear between them, and constant beyond them."""
        below, beyond = np.divmod(where.clip(0, count - 1), 1)
        return cls._of(below, np.column_stack([1 - beyond, beyond]))

    @classmethod
    def means(cls, edges: Doubles) -> "Taps":
        """Between successive edges."""
        low, high = edges[:-1, None], edges[1:, None]
        pixels = np.floor(low) + np.arange(-2 * ((np.floor(low) - np.ceil(high)).min() // 2))
        return cls._of(pixels[:, 0], (np.minimum(pixels + 1, high) - np.maximum(pixels, low)).clip(0) / (high - low))

    @classmethod
    def _of(cls, first: Doubles, shares: Doubles) -> "Taps":
        start, steps = int(first.min()), (first - first.min()).astype(np.intp)
        if not shares[:, 1:].any() and np.array_equal(steps, np.arange(len(steps))):
            return cls(slice(start, start + len(steps)), steps, None)
        return cls(slice(start, int(first.max()) + shares.shape[1]), steps, shares.astype(np.float32))


def interpolated(fields: Floats, taps: Sequence[Taps]) -> Floats:
    """A copy of (P, z, y, x) fields. Rows are widened first, so that most of the work is a blend of contiguous rows."""
    fields = np.array(fields[(slice(None), *(along.used for along in taps))], np.float32, order="C")
    for axis in (3, 2, 1):
        fields = _resampled(fields, axis, taps[axis - 1].first, taps[axis - 1].shares)
    return fields


def averaged(fields: Floats, taps: Sequence[Taps], corner: Sequence[int]) -> Floats:
    """The same for fields that start at `corner`, with the rows shortened last. It may be a view."""
    for axis, ((used, first, shares), start) in enumerate(zip(taps, corner, strict=True), 1):
        if shares is None:
            fields = fields[(slice(None),) * axis + (slice(used.start - start, used.stop - start),)]
        fields = _resampled(fields, axis, first + (used.start - start), shares)
    return fields


def _resampled(fields: Floats, axis: int, first: NDArray[np.intp], shares: Floats | None) -> Floats:
    if shares is None:
        return fields
    out = np.empty((*fields.shape[:axis], len(first), *fields.shape[axis + 1 :]), np.float32)
    inner = math.prod(fields.shape[axis + 1 :])
    source = np.ascontiguousarray(fields, np.float32).reshape(-1, fields.shape[axis], inner)
    _resample(source, first, shares, out.reshape(-1, len(first), inner))
    return out


@kernel
def _resample(source: Floats, first: NDArray[np.intp], taps: Floats, out: Floats) -> None:
    last = source.shape[1] - 1
    for outer in range(len(out)):
        if out.shape[2] == 1:
            line, new = source[outer].reshape(-1), out[outer].reshape(-1)
            for t in range(0, taps.shape[1], 2):
                for i in range(len(first)):
                    left, right = line[np.uintp(min(first[i] + t, last))], line[np.uintp(min(first[i] + t + 1, last))]
                    new[i] = (new[i] if t else ZERO) + taps[i, t] * left + taps[i, t + 1] * right
            continue
        for i in range(len(first)):
            target = out[outer, i]
            for t in range(0, taps.shape[1], 2):
                one, other = source[outer, min(first[i] + t, last)], source[outer, min(first[i] + t + 1, last)]
                a, b = taps[i, t], taps[i, t + 1]
                for n in range(len(target)):
                    target[n] = (target[n] if t else ZERO) + a * one[n] + b * other[n]
