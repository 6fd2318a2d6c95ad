"""A bounded grid of points in whole-image coordinates, on which an image's context is estimated."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats
from ..input.scene import Region, Scene, Triple
from .resampling import Taps, interpolated

GOLDEN = 0.6180339887


@lru_cache(maxsize=32)
def spread(count: int, wanted: int) -> NDArray[np.intp]:
    """Up to `wanted` of `count` indices in order, one from each stretch, jittered so as not to echo a pattern."""
    picks = np.arange(min(count, wanted))
    if count > wanted:
        edges = np.arange(wanted + 1) * count // wanted
        picks = edges[:-1] + (picks * GOLDEN % 1 * np.diff(edges)).astype(np.intp)
    picks.flags.writeable = False
    return picks


class Points:
    """A grid of some of an image's pixels."""

    @property
    def positions(self) -> list[NDArray[np.intp]]:
        """Along each of Z, Y and X, in order."""
        raise NotImplementedError

    def within(self, region: Region) -> Region:
        """The indices of the points that lie in a region of the image."""
        return tuple(
            slice(*along.searchsorted((s.start, s.stop)).tolist())
            for along, s in zip(self.positions, region, strict=True)
        )


@dataclass(frozen=True)
class Lattice(Points):
    axes: tuple[range, ...]
    """The pixel coordinates of the points along Z, Y and X."""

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
        return [np.arange(axis.start, axis.stop, axis.step) for axis in self.axes]

    def nearest(self, where: Iterable[NDArray[np.intp]]) -> tuple[NDArray[np.intp], ...]:
        """The indices of the points nearest to (3, N) pixel coordinates."""
        return tuple(
            ((along - axis.start + axis.step // 2) // axis.step).clip(0, len(axis) - 1)
            for axis, along in zip(self.axes, where, strict=True)
        )

    def interpolate(self, fields: Floats, region: Region) -> Floats:
        """(P, *self.shape) fields at every pixel of a region: linear between the points, constant beyond them."""
        axes = zip(region, self.axes, strict=True)
        return interpolated(
            fields, [Taps.between((np.arange(s.start, s.stop) - a.start) / a.step, len(a)) for s, a in axes]
        )
