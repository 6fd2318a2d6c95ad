"""Spreads objects over a mask, as nuclei into their cells."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.compiled import Booleans, Doubles, Floats, kernel
from .filters import depth_in, smoothed
from .guides import SURROUNDINGS, valleys
from .inputs import alike, as_ids, as_mask, channels_of, in_memory, one_image, steps_of

SMOOTHING = 1.5
"""Of the guide, in pixels."""
EDGE_WEIGHT = 0.2
"""Beside troughs, which mark a border more surely."""
FLAT = 1e-4
"""A squared contrast that is as good as none, for images without noise."""


def grow(
    labels: Any,
    mask: Any,
    *,
    guide: Any = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    distance: float | None = None,
) -> np.ndarray:
    """Spread each object over the part of a mask that it reaches first.

    Parameters
    ----------
    labels
        2D or 3D, with an id for each object and 0 as background.
    mask
        True where the objects may spread, such as the foreground of a cytoplasm's stain. None means everywhere.
    guide, channel_axis
        An image whose valleys, walls and edges hold the objects back, so that neighbours meet there.
    spacing
        The pixel size along each axis.
    distance
        How far to spread at most, in the units of `spacing`.

    Returns
    -------
    numpy.ndarray
        Integers. Each object keeps its pixels and its id, and what none reaches stays 0.

    Examples
    --------
    >>> grow([[0, 4, 0, 0, 0, 0, 9]], None, distance=1)
    array([[4, 4, 4, 0, 0, 9, 9]])
    """
    ids = as_ids(one_image(labels, "labels", whole=True), "labels")
    steps, mask = steps_of(spacing, ids.ndim), alike(mask, "mask", ids.shape)
    if distance is not None and not distance >= 0:
        raise ValueError(f"distance must be 0 or more; got {distance!r}.")
    guides = [in_memory(plane, np.nan) for plane in channels_of(guide, "guide", ids.shape, channel_axis).values()]
    inside = np.ones(ids.shape, bool) if mask is None else as_mask(mask) | (ids != 0)
    free = inside & (ids == 0)
    if distance is not None:
        free &= depth_in(ids == 0, steps) <= distance * (1 + 1e-6)
    slowness = _slowness(guides, inside, free, steps / steps.min()) if guides and free.any() else np.ones(ids.shape)
    grown, free, slowness = (
        np.pad(np.ascontiguousarray(array, kind), 1)
        for array, kind in ((ids, np.int64), (free, bool), (slowness, np.float32))
    )
    _march(grown.ravel(), free.ravel(), slowness.ravel(), np.array(grown.strides) // 8, steps / steps.min())
    return grown[(slice(1, -1),) * ids.ndim].astype(ids.dtype)


def _slowness(guides: list[np.ndarray], inside: Booleans, free: Booleans, steps: Doubles) -> Floats:
    """The time that a pixel takes to cross: long where the guide is low, in a trough or steep."""
    level = smoothed(valleys(guides, inside, depth_in(inside, steps), steps), SMOOTHING, steps)
    slope = sum(np.gradient(level, step, axis=axis) ** 2 for axis, step in enumerate(steps) if level.shape[axis] > 1)
    trough = smoothed(level, SURROUNDINGS * SMOOTHING, steps) - level
    usual_slope, usual_trough = (np.median(squares[free]) + FLAT for squares in (np.asarray(slope), trough**2))
    return np.exp(-level) * (1 + trough.clip(0) ** 2 / usual_trough + EDGE_WEIGHT * slope / usual_slope)


@kernel
def _march(ids: np.ndarray, free: Booleans, slowness: Floats, strides: np.ndarray, steps: Doubles) -> None:
    """Sethian's fast marching, with a front for each id. It fills `ids` where `free`."""
    time, front = np.where(free, np.inf, 0.0), [(0.0, 0)]
    for pixel in range(len(ids)):
        for stride in strides:
            if ids[pixel] and (free[pixel - stride] or free[pixel + stride]):
                front.append((0.0, pixel))  # All are equal, so this is a heap.
                break
    while front:
        now, pixel = heapq.heappop(front)
        if now > time[pixel] or not ids[pixel]:
            continue
        free[pixel] = False
        for move in range(2 * len(strides)):
            reached = pixel + strides[move // 2] * (move % 2 * 2 - 1)
            if not free[reached]:
                continue
            a, b, c = 0.0, 0.0, -(np.float64(slowness[reached]) ** 2)
            for axis, stride in enumerate(strides):
                earliest = np.inf
                for other in (reached - stride, reached + stride):
                    if ids[other] == ids[pixel] and not free[other]:
                        earliest = min(earliest, time[other] - now)
                if earliest < np.inf:
                    weight = steps[axis] ** -2
                    a, b, c = a + weight, b + weight * earliest, c + weight * earliest**2
            arrival = now + max((b + np.sqrt(max(b * b - a * c, 0.0))) / a, 0.0)
            if arrival < time[reached]:
                time[reached], ids[reached] = arrival, ids[pixel]
                heapq.heappush(front, (arrival, reached))
