"""Passes over whole images, in a time that does not depend on the size of the objects."""

import math
from collections.abc import Callable

import numpy as np

from ..core.compiled import Booleans, Doubles, Floats, kernel
from ..core.tiling.threads import in_parts


def smoothed(values: np.ndarray, sigma: float, steps: Doubles) -> Floats:
    """By a recursive filter with this standard deviation, in the units of `steps`."""
    out = np.array(values, np.float32, order="C")
    for axis, step in enumerate(steps):
        ratio = step / sigma
        _along(axis, out, _smooth, np.float32((math.hypot(1, ratio) - ratio) ** 2))
    return out


def depth_in(mask: Booleans, steps: Doubles) -> Floats:
    """The distance to the nearest pixel outside the mask, and at most the image's diagonal."""
    squares = np.multiply(mask, np.sum((mask.shape * steps) ** 2), dtype=np.float32, order="C")
    for axis, step in enumerate(steps):
        _along(axis, squares, _lower_envelope if axis else _sweep, np.float32(step))
    return np.sqrt(squares, out=squares)


def _along(axis: int, values: Floats, loop: Callable[..., None], parameter: np.float32) -> None:
    lines = values.reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
    in_parts(lambda start, stop: loop(lines[start:stop], parameter), len(lines), values.size)


@kernel
def _smooth(planes: Floats, decay: np.float32) -> None:
    """Two exponential means forwards along the middle axis, and two backwards."""
    length, width = planes.shape[1:]
    gain = np.float32(1) - decay
    for plane in planes:
        for start, stop, step in ((0, length, 1), (length - 1, -1, -1)):
            if width == 1:
                first = second = plane[start, 0]
                for n in range(start, stop, step):
                    first = decay * first + gain * plane[n, 0]
                    plane[n, 0] = second = decay * second + gain * first
            else:
                firsts, seconds = plane[start].copy(), plane[start].copy()
                for n in range(start, stop, step):
                    row = plane[n]
                    for x in range(width):
                        firsts[x] = decay * firsts[x] + gain * row[x]
                        row[x] = seconds[x] = decay * seconds[x] + gain * firsts[x]


@kernel
def _sweep(planes: Floats, step: np.float32) -> None:
    """The first axis needs only the nearest 0 before and after each pixel."""
    length, width = planes.shape[1:]
    for start, stop, direction in ((0, length, 1), (length - 1, -1, -1)):
        distance = np.full(width, np.inf, np.float32)
        for n in range(start, stop, direction):
            row = planes[0, n]
            for x in range(width):
                distance[x] = distance[x] + step if row[x] else 0
                row[x] = min(row[x], distance[x] * distance[x])


@kernel
def _lower_envelope(planes: Floats, step: np.float32) -> None:
    """Felzenszwalb and Huttenlocher's envelope of parabolas, for each stretch between zeros along the middle axis."""
    length, scale = planes.shape[1], np.float64(step) ** 2
    apex, height, begins = np.empty(length), np.empty(length), np.empty(length)
    for plane in planes:
        for x in range(plane.shape[1]):
            start = 0
            while start < length - 1:
                stop = start + 1
                while stop < length - 1 and plane[stop, x]:
                    stop += 1
                if stop > start + 1 or plane[start, x] or plane[stop, x]:
                    top = -1
                    for n in range(start, stop + 1):
                        lifted, crossing = plane[n, x] / scale + n * n, -np.inf
                        while top >= 0:
                            crossing = (lifted - height[top]) / (2 * (n - apex[top]))
                            if crossing > begins[top]:
                                break
                            top -= 1
                        top += 1
                        apex[top], height[top], begins[top] = n, lifted, crossing
                    for n in range(stop, start - 1, -1):
                        while begins[top] > n:
                            top -= 1
                        plane[n, x] = scale * (height[top] + n * (n - 2 * apex[top]))
                start = stop
