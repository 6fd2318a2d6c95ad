"""Radar: speckle multiplies, so the log of the ratio of two dates is equally noisy in dark and bright places."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...core.compiled import ZERO, Booleans, Doubles, Floats, exp, f32, kernel, log, rows
from ...core.input.units import Units
from ...core.stats.windows import Window
from ...core.tiling.tiles import Tile
from .modes import second_peak

DARK, DARKEST = 3.5, 0.002
"""Logs level off this many deviations below their mean, or at this quantile if it is lower: the ratio of two
near-zeros says nothing. Where dark values were clipped to 0, the quantile is higher."""
BRIGHT = 4.0
"""They are capped this many deviations above it."""
NEPERS = np.log(10) / 20
"""The log of the ratio of amplitudes for one decibel."""
HEADROOM = 16.0
"""Keeps decibels within the range at which tiles are clamped."""


@dataclass(frozen=True, eq=False)
class LogRatio:
    """It works on standardised logs, which are the same for amplitude, power and decibels at any gain."""

    sides: ClassVar = (1, -1)
    """The side of the unchanged pixels on which each kind of change lies: increase and decrease."""
    reach: ClassVar = 3.5
    """The width of the fusion, in pixels."""
    rarity: ClassVar = 0.8
    """The weight of the classes' shares. Below 1, because the neighbours say much the same again."""
    clear: ClassVar = 0.0
    units: Units
    decibels: bool
    deviations: Floats
    """(C,) of the logs, over both dates."""
    floors: Floats
    """(C,) where the standardised logs level off."""
    equal: float
    """The evidence of a pixel that has the same value in both dates."""

    @classmethod
    def of(cls, values: Doubles) -> LogRatio:
        """From (2 C, N) values. They are decibels if the negative ones are too large to be noise."""
        low, high = np.quantile(values.reshape(2, -1), (0.02, 0.98), axis=1)
        negative = -low > np.maximum(high, 0) / 4
        if negative[0] != negative[1] and high.min() < 0 <= low.max():
            raise ValueError("Only one date is in decibels. Convert the other with 20 * np.log10(amplitude).")
        decibels = bool(negative.any())
        nepers = min(NEPERS, 20 / (np.ptp([low, high]) + 1e-9))  # integer files hold decibels times 100 or more
        logs = [row * nepers if decibels else np.log(row[row > 0] if row.max() > 0 else [1]) for row in values]
        clipped = 1 - min(map(len, logs)) / values.shape[1]
        measured = [(row.mean(), row.var(), np.quantile(row, DARKEST + clipped / 5)) for row in logs]
        means, variances, lows = np.transpose(measured).reshape(3, 2, -1)
        deviations = np.sqrt(variances.mean(axis=0))
        deviations[deviations < 1e-3] = 1
        floors = np.minimum((lows - means).min(axis=0) / deviations, -DARK)
        if decibels:
            units = Units(means.ravel() / nepers, np.tile(deviations, 2) * HEADROOM / nepers)
        else:
            units = Units(np.zeros(means.size), np.exp(means + BRIGHT * deviations).ravel())
        deviations, floors = np.array([deviations, floors], np.float32)
        return cls(units, decibels, deviations, floors, float(np.mean(means[0] - means[1])))

    def evidence(self, tile: Tile, window: Window) -> Floats:
        """The log of the ratio of the local means, averaged over the channels."""
        roots, floors = np.empty_like(tile.values), np.exp(self.floors)
        for c, (values, out) in enumerate(zip(rows(tile.values), rows(roots), strict=True)):
            band = c % len(floors)
            _roots(values, tile.valid.ravel(), self.decibels, self.deviations[band], floors[band], out)
        before, after = window.sum(roots).reshape(2, len(floors), -1)
        evidence = np.empty(tile.valid.shape, np.float32)
        _log_ratio(before, after, 8 / len(floors) * self.deviations, evidence.ravel())
        return evidence

    offset = evidence

    def calibrated(self, offsets: Floats, most: float, noise: float) -> float | None:
        """The offset of no change, if a good part of the pixels stands apart from most with one value in both dates."""
        peak = second_peak(np.sign(self.equal - most) * (offsets - most), noise)
        found = abs(peak - abs(self.equal - most)) < noise and np.mean(abs(offsets - self.equal) < 2 * noise) > 0.2
        return self.equal if found else None

    def brightening(self, tile: Tile, window: Window, evidence: Floats) -> Floats:
        return evidence


@kernel
def _roots(values: Floats, valid: Booleans, decibels: bool, deviation: f32, floor: f32, out: Floats) -> None:
    """Averaging eighth roots keeps borders in place: values would widen bright regions, and logs dark ones."""
    for n in range(len(out)):
        value = values[n]
        score = value * f32(HEADROOM) if decibels else log(max(value, f32(1e-30))) / deviation + f32(BRIGHT)
        out[n] = f32(valid[n]) * np.sqrt(np.sqrt(np.sqrt(exp(min(score, f32(BRIGHT))) + floor)))


@kernel
def _log_ratio(before: Floats, after: Floats, weights: Floats, out: Floats) -> None:
    for band in range(len(weights)):
        old, new, weight = before[band], after[band], weights[band]
        for n in range(len(out)):
            out[n] = (out[n] if band else ZERO) + weight * log((new[n] + f32(1e-20)) / (old[n] + f32(1e-20)))
