"""Cuts a mask into fragments, at every neck of its outline and every valley of the guide."""

import itertools
from functools import partial

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, kernel
from ...core.tiling.threads import in_parts, parallel_map
from .pieces import Pieces, root


def fragments(mask: Booleans, landscapes: list[Floats], steps: Doubles) -> tuple[np.ndarray, np.ndarray]:
    """Ids for connected pixels that climb to the same summit in each landscape, and each one's basin in the first.

    The mask has an empty rim.
    """
    moves = np.array([move for move in itertools.product((-1, 0, 1), repeat=mask.ndim) if any(move)])
    strides, nearness = np.array(mask.strides), (1 / np.linalg.norm(moves * steps, axis=1)).astype(np.float32)
    summits = [np.zeros(mask.size, np.int32) for _ in landscapes]
    for landscape, summit in zip(landscapes, summits, strict=True):
        in_parts(
            partial(_step_up, mask.ravel(), landscape.ravel(), moves @ strides, nearness, summit), mask.size, mask.size
        )
    parallel_map(partial(_follow, mask.ravel()), summits)
    pieces = Pieces.of(*(summit.reshape(mask.shape) for summit in summits))
    inside = pieces.values != 0
    return pieces.numbered(inside), np.unique(pieces.values[inside], return_inverse=True)[1]


@kernel
def _step_up(
    mask: Booleans, height: Floats, offsets: np.ndarray, nearness: Floats, out: np.ndarray, start: int, stop: int
) -> None:
    """Each pixel's steepest way up. On level ground it leads to an earlier pixel, so no way runs in a circle."""
    for pixel in range(start, stop):
        if mask[pixel]:
            best, steepest = pixel, np.float32(0)
            for move in range(len(offsets)):
                other = pixel + offsets[move]
                level = (height[other] == height[pixel]) & (other < pixel)
                slope = (np.float32(1e-30) if level else height[other] - height[pixel]) * nearness[move]
                higher = mask[other] & (slope > steepest)
                best, steepest = other if higher else best, slope if higher else steepest
            out[pixel] = best


@kernel
def _follow(mask: Booleans, parent: np.ndarray) -> None:
    for pixel in range(len(mask)):
        if mask[pixel]:
            parent[pixel] = root(parent, pixel)
