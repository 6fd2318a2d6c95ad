"""Salt and pepper: pixels that take a channel's lowest or highest value for no reason."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import ONE, Booleans, Doubles, Floats, f32, kernel
from ..core.input.scene import Triple
from ..core.stats.windows import Window, neighbour_steps
from ..core.stored import stored
from ..core.tiling.tiles import Tile

RATES = 0.002, 0.43
"""Rarer ones are caught as hot pixels. Commoner ones are not noise, but one of the image's two values."""


@stored("clipping", "values", "rates")
@dataclass(frozen=True, eq=False)
class Clipping:
    """The lowest and highest value of each channel, and how often a pixel takes them for no reason: impulse noise."""

    values: Doubles
    """(2, C)"""
    rates: Doubles
    """(2, C); 0 where there are no impulses."""

    def __post_init__(self) -> None:
        if self.values.shape != self.rates.shape or self.rates.ndim != 2 or len(self.rates) != 2:
            raise ValueError("Clipping needs two values and two rates per channel.")
        if not (np.isfinite(self.values) & (self.rates >= 0) & (self.rates < 1)).all():
            raise ValueError("Clipping values must be finite, and their rates below 1.")

    @cached_property
    def occurs(self) -> bool:
        return bool(self.rates.any())

    def window(self, grid: Triple) -> Window:
        return Window.box((3 if min(grid) > 1 else 5) if self.occurs else 1, grid)

    def impulses(self, tile: Tile, grid: Triple) -> NDArray[np.uint8]:
        """1 for pepper, 2 for salt and 0 for the rest.

        A clipped pixel among more of its kind than chance explains is no impulse: it belongs to a saturated object.
        """
        kinds, window = np.zeros(tile.valid.shape, np.uint8), self.window(grid)
        if not self.occurs:
            return kinds
        neighbours, rates = math.prod(2 * radius + 1 for radius in window.radius) - 1, self.rates
        by_chance = np.minimum(
            1.5 + neighbours * rates + 6 * np.sqrt(neighbours * rates * (1 - rates)), 0.78 * neighbours
        )
        for channel in np.flatnonzero(rates.any(axis=0)):
            ends = np.where(rates[:, channel] > 0, self.values[:, channel], np.inf).astype(np.float32)
            clipped = np.empty(tile.valid.shape, np.float32)
            _tag(tile.values[channel].ravel(), tile.valid.ravel(), ends[0], ends[1], clipped.ravel())
            most = (1 + by_chance[:, channel]).astype(np.float32)
            _mark(clipped.ravel(), window.sum(clipped).ravel(), most[0], most[1], kinds.ravel())
        return kinds


_SALT = f32(64)
"""Pepper counts 1 and salt this much, more than any window holds, so that one sum counts both."""


@kernel
def _tag(values: Floats, valid: Booleans, low: np.float32, high: np.float32, out: Floats) -> None:
    for n in range(len(out)):
        out[n] = f32(valid[n]) * (f32(values[n] == low) + _SALT * f32(values[n] == high))


@kernel
def _mark(tags: Floats, sums: Floats, most_pepper: np.float32, most_salt: np.float32, kinds: NDArray[np.uint8]) -> None:
    for n in range(len(kinds)):
        salt = np.floor(sums[n] / _SALT)
        is_pepper = (tags[n] == ONE) & (sums[n] - _SALT * salt <= most_pepper)
        is_salt = (tags[n] == _SALT) & (salt <= most_salt)
        kinds[n] = np.uint8(2) if is_salt else np.uint8(1) if is_pepper else kinds[n]


def measure_clipping(tiles: list[Tile], values: Floats, counted: bool) -> Clipping:
    """The clipping of a sample with these (C, N) values.

    The impulse rate is how often a pixel is clipped although none of its neighbours in the plane is. `counted` values
    are never clipped: their 0 is a count like any other.
    """
    ends = np.array([values.min(axis=1), values.max(axis=1)], np.float64)
    rates = np.zeros_like(ends)
    for end, channel in np.ndindex(ends.shape):
        if counted or not 10 <= np.count_nonzero(values[channel] == f32(ends[end, channel])) < values.shape[1]:
            continue
        alone = chances = 0
        for tile in tiles:
            at = (tile.values[channel] == f32(ends[end, channel])) & tile.valid
            apart = tile.valid.copy()
            for step in neighbour_steps(tile.scene.grid, at.shape)[:5]:
                apart &= ~(np.roll(at, step) | np.roll(at, -step))
            alone += int(np.count_nonzero(at & apart))
            chances += int(np.count_nonzero(apart))
        rate = alone / max(chances, 1)
        rates[end, channel] = rate if alone >= 10 and RATES[0] < rate < RATES[1] else 0
    return Clipping(ends, rates)


@kernel
def add_impulses(kinds: NDArray[np.uint8], weights: Floats, own: Floats) -> None:
    for k in range(len(own)):
        row, pepper, salt = own[k], weights[k, 0], weights[k, 1]
        for n in range(len(kinds)):
            row[n] += pepper * f32(kinds[n] == 1) + salt * f32(kinds[n] == 2)
