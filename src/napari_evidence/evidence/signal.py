"""What a pixel has to say: its channels reduced to the few directions that matter, unless it is corrupted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import BLOCK, ONE, ZERO, Booleans, Doubles, Floats, f32, kernel, rows
from ..core.input.scene import Triple
from ..core.stats.linear import linear
from ..core.stats.windows import Window, neighbour_steps
from ..core.stored import stored
from ..core.tiling.tiles import Tile
from .impulses import Clipping

SPIKE = 6.0
"""A pixel that stands out from all its neighbours by this many deviations of the noise is hot, or dead."""


class SignalPlanes(NamedTuple):
    planes: Floats
    """(D + 2, z, y, x): the signal, the reliability and the local range."""
    impulses: NDArray[np.uint8]

    @property
    def signal(self) -> Floats:
        """(D, z, y, x); 0 where it is not reliable."""
        return self.planes[:-2]

    @property
    def reliability(self) -> Floats:
        """0 where the pixel is corrupted or left out, else 1."""
        return self.planes[-2]

    @property
    def local_range(self) -> Floats:
        """The range of the signal among the pixel's reliable neighbours."""
        return self.planes[-1]


@stored("signal", "clipping", "directions", "shift", "noise", "smoothing")
@dataclass(frozen=True, eq=False)
class Signal:
    """The signal is `directions @ values + shift`, scaled so that the image's structure spans about 1."""

    clipping: Clipping
    directions: Doubles
    """(D, C)"""
    shift: Doubles
    noise: float
    """The standard deviation of the white noise in the first plane."""
    smoothing: float
    """The width, in pixels, of the Gaussian window after which the structure stands clear of that noise."""

    def __post_init__(self) -> None:
        if self.shift.ndim != 1 or self.directions.shape != (len(self.shift), self.clipping.values.shape[1]):
            raise ValueError("The signal needs one direction over all channels for each of its shifts.")
        finite = np.isfinite(self.directions).all() and np.isfinite(self.shift).all()
        if not (finite and len(self.shift) and 0 < self.noise < 1e6 and 0 < self.smoothing <= 16):
            raise ValueError("The signal's constants are out of range.")

    def windows(self, grid: Triple) -> tuple[Window, ...]:
        """Those that `read` applies in turn."""
        return self.clipping.window(grid), Window.box(3, grid)

    def read(self, tile: Tile, grid: Triple) -> SignalPlanes:
        impulses = self.clipping.impulses(tile, grid)
        planes = np.empty((len(self.shift) + 2, *tile.valid.shape), np.float32)
        linear(tile.values, self.directions, self.shift, out=planes[:-2])
        steps = neighbour_steps(grid, tile.valid.shape)
        _compare(rows(planes), tile.valid.ravel(), impulses.ravel(), steps, f32(SPIKE * self.noise))
        return SignalPlanes(planes, impulses)


@kernel
def _widened(low: np.float32, high: np.float32, one: np.float32, other: np.float32) -> tuple[np.float32, np.float32]:
    """The range that also holds these two values. NaN loses every comparison."""
    low, high = one if one < low else low, one if one > high else high
    return other if other < low else low, other if other > high else high


@kernel
def _compare(
    planes: Floats, valid: Booleans, impulses: NDArray[np.uint8], steps: NDArray[np.intp], height: np.float32
) -> None:
    """Fills in the reliability and the local_range, and clears the signal where it is not reliable."""
    signal, size, edge = planes[0], len(valid), steps[-1] if len(steps) else 0
    known, nothing = np.empty(size, np.float32), f32(1e30)
    for n in range(size):
        value = signal[n]
        known[n] = value if valid[n] & (impulses[n] == 0) else f32(np.nan)
    for plane in range(len(planes)):
        for n in range(min(edge, size)):  # the outermost pixels are halo
            planes[plane, n] = planes[plane, size - 1 - n] = ZERO
    lows, highs = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for start in range(edge, size - edge, BLOCK):
        count = min(BLOCK, size - edge - start)
        for n in range(count):
            lows[n], highs[n] = nothing, -nothing
        for pair in range(0, len(steps), 2):
            one, other = steps[pair], steps[min(pair + 1, len(steps) - 1)]
            a, b, c, d = known[start - one :], known[start + one :], known[start - other :], known[start + other :]
            for n in range(count):
                low, high = _widened(lows[n], highs[n], a[n], b[n])
                lows[n], highs[n] = _widened(low, high, c[n], d[n])
        here, reliability, local_range = known[start:], planes[-2, start:], planes[-1, start:]
        for n in range(count):
            value, low, high = here[n], lows[n], highs[n]
            # The more the neighbours differ among themselves, the further a spike must stand from them.
            steep = high - low if high > low else ZERO
            spike = (high >= low) & ((value > high + height + steep) | (value < low - height - steep))
            local_range[n], reliability[n] = steep, ONE if (value == value) & ~spike else ZERO
        for plane in range(len(planes) - 2):
            row = planes[plane, start:]
            for n in range(count):
                row[n] *= reliability[n]
