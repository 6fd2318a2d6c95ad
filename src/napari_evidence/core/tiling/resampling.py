"""Moving fields between grids, an axis at a time. A point's value does not depend on which others are asked for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..compiled import ZERO, Doubles, Floats, kernel


def interpolated(fields: Floats, where: Sequence[Doubles]) -> Floats:
    """(P, z, y, x) fields at fractional indices along each axis: linear between the points, constant beyond them."""
    where = [along.clip(0, n - 1) for along, n in zip(where, fields.shape[1:], strict=True)]
    near = [slice(int(along.min()), int(along.max()) + 2) for along in where]
    fields = np.array(fields[(slice(None), *near)], np.float32, order="C")
    for axis in (2, 1, 0):  # rows are widened first, so that most of the work is a blend of contiguous rows
        along = where[axis] - near[axis].start
        below = along.astype(np.intp)
        fields = _resampled(fields, axis + 1, below, np.column_stack([1 - (along - below), along - below]))
    return np.ascontiguousarray(fields)


def averaged(fields: Floats, edges: Sequence[Doubles], corner: Sequence[int] = (0, 0, 0)) -> Floats:
    """The means of (P, z, y, x) fields that start at `corner`, between successive edges along each axis."""
    for axis, (along, start) in enumerate(zip(edges, corner, strict=True)):
        low, high = along[:-1, None], along[1:, None]
        pixels = np.floor(low) + np.arange(-2 * ((np.floor(low) - np.ceil(high)).min() // 2))
        shares = (np.minimum(pixels + 1, high) - np.maximum(pixels, low)).clip(0) / (high - low)
        fields = _resampled(fields, axis + 1, pixels[:, 0].astype(np.intp) - start, shares)
    return fields


def _resampled(fields: Floats, axis: int, first: NDArray[np.intp], taps: Doubles) -> Floats:
    """Each new point is a weighted sum of the old ones from its `first` on. The taps come in pairs."""
    if not taps[:, 1:].any() and np.array_equal(first, first[0] + np.arange(len(first))):
        return fields[(slice(None),) * axis + (slice(first[0], first[-1] + 1),)]
    out = np.empty((*fields.shape[:axis], len(first), *fields.shape[axis + 1 :]), np.float32)
    inner = out[(0,) * (axis + 1)].size
    source = np.ascontiguousarray(fields, np.float32).reshape(-1, fields.shape[axis], inner)
    _resample(source, first, taps.astype(np.float32), out.reshape(-1, len(first), inner))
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
