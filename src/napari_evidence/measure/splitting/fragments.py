"""Cuts a mask into fragments, at every neck of its outline and every valley of the guide."""

import itertools
from functools import partial

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, kernel
from ...core.tiling.threads import in_parts, parallel_map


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
    labels, firsts = _connect(mask.ravel(), summits[0], summits[-1], strides)
    return labels.reshape(mask.shape), np.unique(summits[0][firsts], return_inverse=True)[1]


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
            parent[pixel] = _root(parent, pixel)


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    root = node
    while parent[root] != root:
        root = parent[root]
    while parent[node] != root:
        parent[node], node = root, parent[node]
    return root


@kernel
def _connect(mask: Booleans, first: np.ndarray, second: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, ...]:
    """Numbers from 1 the pieces whose pixels share faces and both keys, and gives the first pixel of each."""
    parent, firsts = np.zeros(len(mask), np.int32), []
    for pixel in range(len(mask)):
        if mask[pixel]:
            own = pixel
            for stride in strides:
                other = pixel - stride
                if first[other] == first[pixel] and second[other] == second[pixel] and parent[other] != own:
                    root = _root(parent, other)
                    own, later = min(root, own), max(root, own)
                    parent[later] = own
            parent[pixel] = own
    for pixel in range(len(mask)):
        if mask[pixel] and parent[pixel] == pixel:
            firsts.append(pixel)
            parent[pixel] = len(firsts)
        elif mask[pixel]:  # Its parent stands before it, and so has its number.
            parent[pixel] = parent[parent[pixel]]
    return parent, np.array(firsts)
