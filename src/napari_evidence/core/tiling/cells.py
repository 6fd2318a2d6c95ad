"""Equal cells that cover an image exactly, so that a flipped image has the same cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats
from ..input.scene import Region, Triple
from .lattice import GOLDEN, Points
from .resampling import Taps, averaged, interpolated


@dataclass(frozen=True)
class Cells(Points):
    grid: Triple
    """The pixels along Z, Y and X."""
    shape: Triple
    """The cells along them."""

    @classmethod
    def of_width(cls, grid: Triple, width: float, pixel_sizes: Iterable[float]) -> Cells:
        """About this wide, or one pixel where that is wider."""
        counts = (round(n / max(width / size, 1)) for n, size in zip(grid, pixel_sizes, strict=True))
        return cls(grid, tuple(max(count, 1) for count in counts))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def widths(self, pixel_sizes: Iterable[float]) -> tuple[float, ...]:
        """Along each axis; infinite where there is one cell."""
        axes = zip(self.grid, self.shape, pixel_sizes, strict=True)
        return tuple(size * n / count if count > 1 else math.inf for n, count, size in axes)

    @cached_property
    def positions(self) -> list[NDArray[np.intp]]:
        """A pixel of each cell. Mirrored jitter keeps thin, regular structures from falling between them."""
        positions = []
        for n, count in zip(self.grid, self.shape, strict=True):
            first = np.arange(count // 2)
            half = ((first + (0.5 + first * GOLDEN) % 1) * (n / count)).astype(np.intp)
            positions.append(np.concatenate([half, np.full(count % 2, (n - 1) // 2), n - 1 - half[::-1]]))
        return positions

    def means(self, planes: Floats, corner: Sequence[int] = (0, 0, 0), which: Region | None = None) -> Floats:
        """Of (P, z, y, x) planes that start at `corner`, in all the cells or in a block of them."""
        axes = zip(which or [slice(0, count) for count in self.shape], self.grid, self.shape, strict=True)
        return averaged(planes, [_averaging(s.start, s.stop, n, count) for s, n, count in axes], corner)

    def at(self, fields: Floats, pixels: Sequence[NDArray]) -> Floats:
        """(P, *shape) fields at these pixels along each axis."""
        axes = zip(pixels, self.grid, self.shape, strict=True)
        return interpolated(fields, [_at(*axis) for axis in axes])

    def interpolate(self, fields: Floats, region: Region | None = None) -> Floats:
        """The same at every pixel, or at those of a region."""
        region = region or tuple(slice(0, n) for n in self.grid)
        axes = zip(region, self.grid, self.shape, strict=True)
        return interpolated(fields, [_spreading(s.start, s.stop, n, count) for s, n, count in axes])

    def onto(self, other: Cells, fields: Floats) -> Floats:
        """The same in the middle of other cells of the image."""
        return fields if other == self else Cells(other.shape, self.shape).interpolate(fields)


def _at(pixels: NDArray, n: int, count: int) -> Taps:
    return Taps.between((pixels + 0.5) * (count / n) - 0.5, count)


# Tiles of one row or column, and the iterations of a fit, ask for the same taps.
@lru_cache(maxsize=128)
def _spreading(start: int, stop: int, n: int, count: int) -> Taps:
    return _at(np.arange(start, stop), n, count)


@lru_cache(maxsize=128)
def _averaging(start: int, stop: int, n: int, count: int) -> Taps:
    return Taps.means(np.arange(start, stop + 1) * n / count)
