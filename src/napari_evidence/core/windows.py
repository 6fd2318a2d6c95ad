"""Separable sums over a pixel's neighbourhood."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .compiled import ZERO, Booleans, Floats, kernel
from .scene import Region, Triple
from .tiles import Halo


@dataclass(frozen=True, eq=False)
class Window:
    taps: tuple[Floats, ...]
    """For each of Z, Y and X, the weights from the centre outwards."""

    @classmethod
    @functools.lru_cache(maxsize=256)
    def gaussian(cls, sigma: float, anisotropy: tuple[float, ...], extent: float = 2.5) -> Window:
        """Weights that sum to 1. `sigma` is in units of the finest spacing; see `Scene.anisotropy`."""
        taps = []
        for size in anisotropy:
            width = max(sigma / size, 1e-3)
            half = np.exp(-0.5 * (np.arange(int(extent * width + 0.49) + 1) / width) ** 2)
            taps.append((half / (2 * half.sum() - 1)).astype(np.float32))
        return cls(tuple(taps))

    @classmethod
    @functools.lru_cache(maxsize=256)
    def box(cls, width: int, grid: Triple) -> Window:
        return cls(tuple(np.ones(min(width // 2 + 1, n), np.float32) for n in grid))

    @functools.cached_property
    def radius(self) -> Triple:
        return tuple(len(half) - 1 for half in self.taps)

    @functools.cached_property
    def centre(self) -> float:
        """The weight of the pixel itself."""
        return math.prod(float(half[0]) for half in self.taps)

    @property
    def noise_gain(self) -> float:
        """What the window does to the deviation of white noise."""
        return math.sqrt(math.prod(float(2 * half @ half - half[0] ** 2) for half in self.taps))

    def sum(self, planes: Floats, out: Floats | None = None, spare: Floats | None = None) -> Floats:
        """The weighted sum around each pixel of a tile's contiguous (..., z, y, x) planes.

        Each plane is filtered as one long row, so the outer `radius` pixels come out wrong. In a tile they are halo
        or margin. `spare` is room for one plane.
        """
        out = np.empty_like(planes) if out is None else out
        depth, height, width = planes.shape[-3:]
        size = depth * height * width
        spare = np.empty(size, np.float32) if spare is None else spare.reshape(-1)
        deep, down, along = self.taps
        for plane, target in zip(planes.reshape(-1, size), out.reshape(-1, size), strict=True):
            if len(deep) > 1:
                _filter(plane, deep, height * width, target)
            _filter(target if len(deep) > 1 else plane, down, width, spare)
            _filter(spare, along, 1, target)
        return out

    def mean(self, planes: Floats, usable: Booleans) -> Floats:
        """The mean over the usable pixels around each one of a tile. The planes must be 0 at the others."""
        means = self.sum(planes)
        means /= np.maximum(self.sum(usable.astype(np.float32)), np.float32(1e-6))
        return means

    def smooth(self, planes: Floats) -> Floats:
        """Like `sum`, for arrays without a margin: pixels beyond the edge count as 0."""
        inner: Region = (..., *(slice(r, r + n) for r, n in zip(self.radius, planes.shape[-3:], strict=True)))
        shape = (n + 2 * r for r, n in zip(self.radius, planes.shape[-3:], strict=True))
        padded = np.zeros((*planes.shape[:-3], *shape), np.float32)
        padded[inner] = planes
        return np.ascontiguousarray(self.sum(padded)[inner])


def halo_of(*windows: Window) -> Halo:
    """What a tile needs for these windows to be applied one after another."""
    radii = np.array([(0, 0, 0), *(window.radius for window in windows)])
    return Halo(tuple(radii.sum(axis=0).tolist()), tuple(radii.max(axis=0).tolist()))


@functools.lru_cache(maxsize=64)
def neighbour_steps(grid: Triple, shape: Triple) -> NDArray[np.intp]:
    """In a flat tile of this shape, the steps to one of each pair of opposite neighbours: 4 in 2D and 9 in 3D."""
    moves = itertools.product(*((-1, 0, 1) if n > 1 else (0,) for n in grid))
    steps = ((z * shape[1] + y) * shape[2] + x for z, y, x in moves if 0 in (z, y, x))
    return np.array([step for step in steps if step > 0], np.intp)


@kernel
def _filter(source: Floats, taps: Floats, stride: int, target: Floats) -> None:
    radius = len(taps) - 1
    edge = min(radius * stride, len(source))
    count = max(len(source) - 2 * edge, 0)
    for i in range(edge):
        target[i] = target[len(target) - 1 - i] = ZERO
    middle, out, t0 = source[edge : edge + count], target[edge : edge + count], taps[0]
    if radius == 1:
        before, after, t1 = source[:count], source[2 * edge :], taps[1]
        for i in range(count):
            out[i] = t0 * middle[i] + t1 * (before[i] + after[i])
        return
    # Two pairs of taps to a sweep; a pair that does not exist has weight 0.
    for first in range(1, max(radius, 1) + 1, 2):
        near, far = min(first, radius) * stride, min(first + 1, radius) * stride
        t1 = taps[first] if first <= radius else ZERO
        t2 = taps[first + 1] if first < radius else ZERO
        a, b, c, d = source[edge - near :], source[edge + near :], source[edge - far :], source[edge + far :]
        if first == 1:
            for i in range(count):
                out[i] = t0 * middle[i] + t1 * (a[i] + b[i]) + t2 * (c[i] + d[i])
        else:
            for i in range(count):
                out[i] += t1 * (a[i] + b[i]) + t2 * (c[i] + d[i])
