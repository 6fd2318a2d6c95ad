"""Separable sums over a pixel's neighbourhood."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compiled import BLOCK, ZERO, Booleans, Floats, kernel, rows
from ..input.scene import Region, Triple
from ..tiling.threads import in_parts
from ..tiling.tiles import Halo, Indices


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

    @functools.cached_property
    def _table(self) -> Floats:
        table = np.zeros((3, max(self.radius) + 1), np.float32)
        for row, half in zip(table, self.taps, strict=True):
            row[: len(half)] = half
        return table

    def laid_over(self, shape: Triple) -> tuple[Floats, NDArray[np.intp]]:
        """For a flat tile of this shape, as `window_sum` takes it: the taps, and each axis's radius and stride."""
        return self._table, np.array([self.radius, (shape[-2] * shape[-1], shape[-1], 1)], np.intp)

    def sum(self, planes: Floats) -> Floats:
        """The weighted sum around each pixel of a tile's (..., z, y, x) planes.

        Each plane is filtered as one long row, so the outer `radius` pixels come out wrong. In a tile they are halo
        or margin.
        """
        size, layout = math.prod(planes.shape[-3:]), self.laid_over(planes.shape)
        out = np.empty(planes.shape, np.float32)
        sources, targets = np.ascontiguousarray(planes).reshape(-1, size), out.reshape(-1, size)

        def work(first: int, last: int) -> None:
            for p in range(first, last):
                window_sum(sources[p], *layout, targets[p])

        in_parts(work, len(sources), out.size // 2)
        return out

    def sum_at(self, planes: Floats, points: Indices) -> Floats:
        """The same for (P, z, y, x) planes at some points only, which saves the work between them."""
        out = np.empty((len(planes), *map(len, points)), np.float32)
        _sum_at(rows(planes), *self.laid_over(planes.shape), *points, out)
        return out

    def mean(self, planes: Floats, usable: Booleans) -> Floats:
        """The mean over the usable pixels around each one of a tile. The planes must be 0 at the others."""
        means = self.sum(planes)
        means /= np.maximum(self.sum(usable.astype(np.float32)), np.float32(1e-6))
        return means

    def smooth(self, planes: NDArray) -> Floats:
        """Like `sum`, for arrays without a margin: pixels beyond the edge count as 0."""
        inner: Region = (..., *(slice(r, r + n) for r, n in zip(self.radius, planes.shape[-3:], strict=True)))
        shape = (n + 2 * r for r, n in zip(self.radius, planes.shape[-3:], strict=True))
        padded = np.zeros((*planes.shape[:-3], *shape), np.float32)
        padded[inner] = planes
        return np.ascontiguousarray(self.sum(padded)[inner])


def grown(marks: Booleans, width: int = 3) -> Booleans:
    """The pixels whose box of this width holds a mark."""
    return Window.box(width, marks.shape).smooth(marks) > 0


def halo_of(*windows: Window) -> Halo:
    """What a tile needs for these windows to be applied one after another."""
    radii = np.array([(0, 0, 0), *(window.radius for window in windows)])
    return Halo(tuple(radii.sum(axis=0).tolist()), tuple(radii.max(axis=0).tolist()))


@functools.lru_cache(maxsize=64)
def neighbour_steps(grid: Triple, shape: Triple) -> NDArray[np.intp]:
    """In a flat tile of this shape, the steps to one of each pair of opposite neighbours: 4 in 2D and 9 in 3D."""
    moves = itertools.product(*((-1, 0, 1) if n > 1 else (0,) for n in grid))
    steps = ((z * shape[1] + y) * shape[2] + x for z, y, x in moves if 0 in (z, y, x))
    return np.array(sorted(step for step in steps if step > 0), np.intp)


@kernel
def window_sum(source: Floats, taps: Floats, layout: NDArray[np.intp], target: Floats) -> None:
    """One flat plane. A stretch at a time goes through all three axes, while it is in the cache."""
    deep, down, along = layout[0, 0] * layout[1, 0], layout[0, 1] * layout[1, 1], layout[0, 2]
    edge, stretch = deep + down + along, max(4 * BLOCK, 16 * down if deep else 0)
    for i in range(min(edge, len(source))):
        target[i] = target[len(target) - 1 - i] = ZERO
    slab, line = np.empty(stretch + 2 * (down + along), np.float32), np.empty(stretch + 2 * along, np.float32)
    for start in range(edge, len(source) - edge, stretch):
        count = min(stretch, len(source) - edge - start)
        around = source[start - down - along :]
        if deep:
            around = slab[: count + 2 * (down + along)]
            _along(source, start - down - along, taps[0], layout[0, 0], layout[1, 0], around)
        _along(around, down, taps[1], layout[0, 1], layout[1, 1], line[: count + 2 * along])
        _along(line, along, taps[2], along, layout[1, 2], target[start : start + count])


@kernel
def _sum_at(
    planes: Floats, taps: Floats, layout: NDArray[np.intp], deep: NDArray, down: NDArray, along: NDArray, out: Floats
) -> None:
    area, width, edge = layout[1, 0], layout[1, 1], layout[0, 2]
    slab, row, line = np.empty(area, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for p in range(len(planes)):
        for z in range(len(deep)):
            if layout[0, 0]:
                _along(planes[p], deep[z] * area, taps[0], layout[0, 0], area, slab)
            else:
                slab = planes[p, deep[z] * area :]
            for y in range(len(down)):
                _along(slab, down[y] * width, taps[1], layout[0, 1], width, row)
                _along(row, edge, taps[2], edge, layout[1, 2], line[edge : width - edge])
                for x in range(len(along)):
                    out[p, z, y, x] = line[along[x]]


@kernel
def _along(source: Floats, first: int, taps: Floats, radius: int, stride: int, out: Floats) -> None:
    """The sums along one axis, around the source's pixels from `first` on."""
    middle, t0 = source[first:], taps[0]
    if radius == 1:
        before, after, t1 = source[first - stride :], source[first + stride :], taps[1]
        for i in range(len(out)):
            out[i] = t0 * middle[i] + t1 * (before[i] + after[i])
        return
    # Two pairs of taps to a sweep; a pair that does not exist has weight 0.
    for tap in range(1, max(radius, 1) + 1, 2):
        near, far = min(tap, radius) * stride, min(tap + 1, radius) * stride
        t1 = taps[tap] if tap <= radius else ZERO
        t2 = taps[tap + 1] if tap < radius else ZERO
        a, b, c, d = source[first - near :], source[first + near :], source[first - far :], source[first + far :]
        if tap == 1:
            for i in range(len(out)):
                out[i] = t0 * middle[i] + t1 * (a[i] + b[i]) + t2 * (c[i] + d[i])
        else:
            for i in range(len(out)):
                out[i] += t1 * (a[i] + b[i]) + t2 * (c[i] + d[i])
