"""A bounded grid of points in whole-image coordinates, on which an image's context is estimated."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats, kernel
from ..input.scene import Region, Scene, Triple


@lru_cache(maxsize=32)
def spread(count: int, wanted: int) -> NDArray[np.intp]:
    """Up to `wanted` of `count` indices in order, one from each stretch, jittered so as not to echo a pattern."""
    picks = np.arange(min(count, wanted))
    if count > wanted:
        edges = np.arange(wanted + 1) * count // wanted
        picks = edges[:-1] + (picks * 0.6180339887 % 1 * np.diff(edges)).astype(np.intp)
    picks.flags.writeable = False
    return picks


@dataclass(frozen=True)
class Lattice:
    axes: tuple[range, ...]
    """The pixel coordinates of the points along Z, Y and X."""
    jittered_in: Triple | None = None
    """The image's grid, if each point is to be read at some pixel of its cell and not at the centre."""

    @classmethod
    def with_steps(cls, grid: Triple, steps: Triple) -> Lattice:
        """Centred, so that a flipped image has nearly the same points."""
        return cls(tuple(range((n - 1) % step // 2, n, step) for n, step in zip(grid, steps, strict=True)))

    @classmethod
    def over(cls, scene: Scene, points: int) -> Lattice:
        """The finest lattice of at most this many points, about equally spaced in physical units."""
        sizes = scene.anisotropy()
        distance = 1.0
        while True:
            lattice = cls.with_steps(scene.grid, tuple(max(1, round(distance / size)) for size in sizes))
            if lattice.size <= max(points, 1):
                return lattice
            distance += max(1, distance // 16)

    @property
    def shape(self) -> Triple:
        return tuple(len(axis) for axis in self.axes)

    @property
    def steps(self) -> Triple:
        return tuple(axis.step for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def region(self) -> Region:
        """Picks the points out of the whole image."""
        return tuple(slice(axis.start, axis.stop, axis.step) for axis in self.axes)

    @cached_property
    def positions(self) -> list[NDArray[np.intp]]:
        """The pixels that are read along each axis.

        Jitter keeps thin, regular structures from falling between the points. It is mirrored, so flips change nothing.
        """
        if self.jittered_in is None:
            return [np.arange(axis.start, axis.stop, axis.step) for axis in self.axes]
        positions = []
        for count, n in zip(self.shape, self.jittered_in, strict=True):
            half = spread(n // 2, count // 2) if count > 1 else np.empty(0, np.intp)
            middle = [(n - 1) // 2] * (count % 2)
            positions.append(np.sort(np.concatenate([half, middle, n - 1 - half])).astype(np.intp))
        return positions

    def within(self, region: Region) -> Region:
        """The indices of the points that are read in a region of the image."""
        return tuple(
            slice(*along.searchsorted((s.start, s.stop)).tolist())
            for along, s in zip(self.positions, region, strict=True)
        )

    def nearest(self, where: Iterable[NDArray[np.intp]]) -> tuple[NDArray[np.intp], ...]:
        """The indices of the points nearest to (3, N) pixel coordinates."""
        return tuple(
            ((along - axis.start + axis.step // 2) // axis.step).clip(0, len(axis) - 1)
            for axis, along in zip(self.axes, where, strict=True)
        )

    def interpolate(self, fields: Floats, region: Region) -> Floats:
        """(P, *self.shape) fields at every pixel of a region: linear between the points, constant beyond them."""
        out = np.empty((len(fields), *(s.stop - s.start for s in region)), np.float32)
        layout = np.array([(s.start - axis.start, axis.step) for s, axis in zip(region, self.axes, strict=True)])
        _interpolate(np.ascontiguousarray(fields, np.float32), layout, out)
        return out


@kernel
def _between(pixel: int, step: int, points: int) -> tuple[int, int, np.float32]:
    pixel = min(max(pixel, 0), (points - 1) * step)
    below = pixel // step
    return below, min(below + 1, points - 1), np.float32((pixel - below * step) / step)


@kernel
def _interpolate(fields: Floats, layout: NDArray[np.intp], out: Floats) -> None:
    depth, height, width = out.shape[1:]
    left, right, along = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        left[x], right[x], along[x] = _between(layout[2, 0] + x, layout[2, 1], fields.shape[3])
    # Rows of the lattice are widened once, so that the work per pixel is a blend of contiguous rows.
    first_z = _between(layout[0, 0], layout[0, 1], fields.shape[1])[0]
    first_y = _between(layout[1, 0], layout[1, 1], fields.shape[2])[0]
    last_z = _between(layout[0, 0] + depth - 1, layout[0, 1], fields.shape[1])[1]
    last_y = _between(layout[1, 0] + height - 1, layout[1, 1], fields.shape[2])[1]
    wide = np.empty((last_z - first_z + 1, last_y - first_y + 1, width), np.float32)
    for p in range(len(fields)):
        for z in range(wide.shape[0]):
            for y in range(wide.shape[1]):
                row = fields[p, first_z + z, first_y + y]
                for x in range(width):
                    wide[z, y, x] = row[left[x]] + along[x] * (row[right[x]] - row[left[x]])
        for z in range(depth):
            z0, z1, deep = _between(layout[0, 0] + z, layout[0, 1], fields.shape[1])
            for y in range(height):
                y0, y1, down = _between(layout[1, 0] + y, layout[1, 1], fields.shape[2])
                a, b = wide[z0 - first_z, y0 - first_y], wide[z0 - first_z, y1 - first_y]
                c, d = wide[z1 - first_z, y0 - first_y], wide[z1 - first_z, y1 - first_y]
                target = out[p, z, y]
                for x in range(width):
                    near, far = a[x] + down * (b[x] - a[x]), c[x] + down * (d[x] - c[x])
                    target[x] = near + deep * (far - near)
