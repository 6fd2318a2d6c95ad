"""Cuts an image into blocks that fit in memory, and finds its edges."""

import itertools

import numpy as np

Box = tuple[slice, ...]


def blocks(shape: tuple[int, ...], pixels: int) -> list[Box]:
    """Boxes of at most so many pixels, whose sides are powers of two so that they line up with stored chunks."""
    sides, size = [1] * len(shape), 1
    while 2 * size <= pixels and (short := [axis for axis, length in enumerate(shape) if sides[axis] < length]):
        sides[min(reversed(short), key=sides.__getitem__)] *= 2
        size *= 2
    cuts = [
        [slice(start, min(start + side, length)) for start in range(0, length, side)]
        for length, side in zip(shape, sides, strict=True)
    ]
    return list(itertools.product(*cuts))


def widened(box: Box, rim: int, shape: tuple[int, ...]) -> tuple[Box, Box]:
    """The box with as much of a rim as the image has, and where the box lies in that."""
    wide = tuple(slice(max(s.start - rim, 0), min(s.stop + rim, length)) for s, length in zip(box, shape, strict=True))
    return wide, tuple(slice(s.start - w.start, s.stop - w.start) for s, w in zip(box, wide, strict=True))


def beside(outside: np.ndarray) -> np.ndarray:
    """The pixels that touch the outside or the ends of the array. An axis of length 1 has no ends."""
    edge = outside.copy()
    for axis in np.flatnonzero(np.array(outside.shape) > 1):
        near, out = np.moveaxis(edge, axis, 0), np.moveaxis(outside, axis, 0)
        near[1:] |= out[:-1]
        near[:-1] |= out[1:]
        near[[0, -1]] = True
    return edge
