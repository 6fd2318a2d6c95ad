"""Parts touching objects: cut the mask too finely, then merge by the evidence on each shared border.

This is agglomerative segmentation with a learnt merge rule. One rule serves round objects, rods, worms and sheets of
cells, since it sees the shapes on both sides of a border and what the image's other objects are like.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from ...core.compiled import Booleans, Doubles
from ...core.tiling.look_up import looked_up
from ..by_id import typical
from ..filters import depth_in, smoothed
from ..guides import SURROUNDINGS, valleys
from .fragments import fragments
from .graph import RegionGraph
from .holes import Holes
from .merging import learnt_judge, merge
from .pieces import Pieces

SMOOTHING = 1 / 8
"""Dents and valleys under this share of the typical radius do not cut."""
DEPTH_SMOOTHING, GUIDE_SMOOTHING = (0.7, 3), (1, 1.7)
"""The limits to that, in pixels. A sheet's radius says nothing about its cells."""


def separate(
    mask: Booleans,
    guide: Sequence[np.ndarray],
    outside: Booleans,
    steps: Doubles,
    eagerness: float,
    fill_holes: bool,
) -> np.ndarray:
    """One id for each object, with gaps in the numbering. No hole reaches into `outside`."""
    shape, long = mask.shape, np.array(mask.shape) > 1
    if mask.ndim == 3 and not long.all():  # One slice has neither depth nor a border above it.
        axis = int(long.argmin())
        mask, outside, *guide = (plane.squeeze(axis) for plane in (mask, outside, *guide))
        return separate(mask, guide, outside, np.delete(steps, axis), eagerness, fill_holes).reshape(shape)
    outside = _padded(outside, constant_values=True)
    mask = _padded(mask) & ~outside
    pieces = Pieces.of(mask)
    holes = Holes.of(pieces, outside) if fill_holes else None
    if eagerness and mask.any():
        if holes:  # They would pass for necks.
            mask.ravel()[holes.within_objects] = True
        labels, graph, basins = oversegment(mask, [_padded(plane, mode="edge") for plane in guide], pieces, steps)
        objects = merge(graph, basins, mask.ndim, special.logit(eagerness), learnt_judge)
        first_fragment = np.unique(objects, return_index=True)[1]  # So that ids go in reading order.
        labels = looked_up(np.r_[0, first_fragment[objects] + 1].astype(np.int32), labels)
    else:
        labels = pieces.numbered(pieces.values != 0)
    if holes:
        holes.fill(labels)
    return labels[(slice(1, -1),) * mask.ndim]


def filled(labels: np.ndarray, outside: Booleans) -> np.ndarray:
    """With each hole given to the object around it."""
    labels = _padded(labels).astype(np.int32)
    mask = labels > 0
    Holes.of(Pieces.of(mask), _padded(outside, constant_values=True)).fill(labels)
    return labels[(slice(1, -1),) * labels.ndim]


def oversegment(
    mask: Booleans, guide: Sequence[np.ndarray], clumps: Pieces, steps: Doubles
) -> tuple[np.ndarray, RegionGraph, np.ndarray]:
    """The fragments, their graph, and the basin of depth that each lies in."""
    steps = steps / steps.min()
    depth = _padded(depth_in(mask[(slice(1, -1),) * mask.ndim], steps), mode="edge")  # Objects go on past the image.
    width = SMOOTHING * typical(clumps.maxima(depth)[clumps.values != 0], clumps.sizes()[clumps.values != 0])
    landscapes = [smoothed(depth, np.clip(width, *DEPTH_SMOOTHING), steps)]
    level = detail = np.zeros(depth.shape, np.float32)
    if guide and (plane := valleys(guide, mask, depth, steps)).any():
        sigma = np.clip(width, *GUIDE_SMOOTHING)
        level = smoothed(plane, sigma, steps)
        detail = level - smoothed(level, SURROUNDINGS * sigma, steps)
        landscapes.append(detail)
    labels, basins = fragments(mask, landscapes, steps)
    return labels, RegionGraph.of(labels, len(basins), [landscapes[0], level, detail], steps), basins


def _padded(array: np.ndarray, **how: Any) -> np.ndarray:
    return np.ascontiguousarray(np.pad(array, 1, **how))
