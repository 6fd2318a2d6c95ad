"""Cuts a mask into fragments, at every neck of its outline and every valley of the guide."""

import itertools

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, kernel


def fragments(mask: Booleans, landscapes: list[Floats], steps: Doubles) -> tuple[np.ndarray, int]:
    """Connected pixels that climb to the same summit in each landscape, and their number. The mask has an empty rim."""
    moves = np.array([move for move in itertools.product((-1, 0, 1), repeat=mask.ndim) if any(move)])
    strides, nearness = np.array(mask.strides), (1 / np.linalg.norm(moves * steps, axis=1)).astype(np.float32)
    summits = [_climb(mask.ravel(), landscape.ravel(), moves @ strides, nearness) for landscape in landscapes]
    labels, count = _connect(mask.ravel(), summits[0], summits[-1], strides)
    return labels.reshape(mask.shape), count


@kernel
def _climb(mask: Booleans, height: Floats, offsets: np.ndarray, nearness: Floats) -> np.ndarray:
    """The summit that each pixel reaches by steepest ascent. On level ground it goes to an earlier pixel."""
    summit = np.zeros(len(mask), np.int32)
    for pixel in range(len(mask)):
        if mask[pixel]:
            best, steepest = pixel, np.float32(0)
            for move in range(len(offsets)):
                other = pixel + offsets[move]
                slope = (height[other] - height[pixel] + np.float32(1e-20 if other < pixel else 0)) * nearness[move]
                higher = mask[other] & (slope > steepest)
                best, steepest = other if higher else best, slope if higher else steepest
            summit[pixel] = best
    for pixel in range(len(mask)):
        if mask[pixel]:
            summit[pixel] = _root(summit, pixel)
    return summit


@kernel
def _root(parent: np.ndarray, node: int) -> int:
    root = node
    while parent[root] != root:
        root = parent[root]
    while parent[node] != root:
        parent[node], node = root, parent[node]
    return root


@kernel
def _connect(mask: Booleans, first: np.ndarray, second: np.ndarray, strides: np.ndarray) -> tuple[np.ndarray, int]:
    """Numbers from 1 the pieces whose pixels share faces and both keys."""
    parent, count = np.zeros(len(mask), np.int32), 0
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
        if mask[pixel]:  # Its parent stands before it, and so has its number.
            count += parent[pixel] == pixel
            parent[pixel] = count if parent[pixel] == pixel else parent[parent[pixel]]
    return parent, count
