"""The published variant's pass over the pixels of a stack."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...core.compiled import ONE, ZERO, Booleans, Doubles, Floats, exp, f32, kernel, log1p, rows, summing_kernel
from ...core.input.scene import Scene
from ...core.input.units import Units
from ...core.stats.gaussians import Gaussians, fill_log_density
from ...core.stats.moments import Moments, add_moments
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import read_tile
from .stack import groups, present, units_of

Answer = TypeVar("Answer")

RUN = 5
"""Images whose posteriors one thread adds up. It is fixed, so that the number of threads does not change the sums."""
STRETCH = 2048
"""Pixels that go through the E-step and the sums together, while they are in the cache."""


@dataclass(frozen=True, eq=False)
class Pixels:
    stretches: Floats
    """(stretches, C, STRETCH), so that a sweep reads memory in one straight line. The last is padded."""
    valid: Booleans
    units: Units
    flat: bool
    """A constant image has no likelihood to maximise, and none of its pixels takes part."""
    empty: bool
    """Whether every pixel is masked or NaN."""

    @classmethod
    def of(cls, scene: Scene) -> Pixels:
        units = units_of(scene)
        tile = read_tile(scene, units)
        flat = not tile.values.any()
        valid = np.zeros_like(tile.valid) if flat else tile.valid
        padded = np.pad(rows(tile.values), ((0, 0), (0, -valid.size % STRETCH)))
        return cls(
            padded.reshape(len(padded), -1, STRETCH).swapaxes(0, 1).copy(), valid, units, flat, not tile.valid.any()
        )

    def values(self) -> Floats:
        """(C, N)"""
        return self.stretches.swapaxes(0, 1).reshape(self.units.channels, -1)[:, : self.valid.size].copy()


class Sweep:
    """One E-step under the (images * 2) Gaussians of a stack, with the sums that its M-step needs."""

    def __init__(self, appearance: Gaussians, log_prior: Floats) -> None:
        self._means, self._whiten, log_peaks = appearance.factors
        self._log_peaks, self._log_prior = log_peaks.astype(np.float32), rows(log_prior)
        size = self._means.shape[1] + 1
        self._sums = np.zeros((len(appearance), size, size))

    def add(self, index: int, pixels: Pixels, total: Floats) -> float:
        """Adds this image's foreground posterior to `total`, and gives its log-likelihood in its own units."""
        own = slice(2 * index, 2 * index + 2)
        gaussians = self._means[own], self._whiten[own], self._log_peaks[own]
        sums = self._sums[own]
        found = _sweep(pixels.stretches, pixels.valid.reshape(-1), self._log_prior, *gaussians, total.reshape(-1), sums)
        return found - (sums[0, 0, 0] + sums[1, 0, 0]) * pixels.units.log_volume

    def appearance(self) -> Gaussians:
        return Moments(self._means.astype(np.float64), self._sums).gaussians()


@kernel
def _sweep(
    stretches: Floats,
    valid: Booleans,
    log_prior: Floats,
    means: Floats,
    whiten: Floats,
    log_peaks: Floats,
    total: Floats,
    sums: Doubles,
) -> float:
    log_likelihood, posterior = 0.0, np.empty((2, stretches.shape[2]), np.float32)
    for index in range(len(stretches)):
        here = slice(index * stretches.shape[2], (index + 1) * stretches.shape[2])
        fill_log_density(stretches[index], means, whiten, log_peaks, posterior)
        log_likelihood += _expect(posterior, log_prior[0, here], log_prior[1, here], valid[here], total[here])
        add_moments(stretches[index], posterior, means, sums)
    return log_likelihood


@summing_kernel
def _expect(scores: Floats, against: Floats, towards: Floats, valid: Booleans, total: Floats) -> np.float32:
    """`normalise` for two classes under a prior, in one loop and with one exponential, which is twice as fast."""
    background, foreground, log_likelihood = scores[0], scores[1], ZERO
    for n in range(len(total)):
        first, second = background[n] + against[n], foreground[n] + towards[n]
        odds, count = exp(-abs(second - first)), f32(valid[n])
        likelier = count / (ONE + odds)
        background[n] = likelier if first > second else likelier * odds
        foreground[n] = share = likelier * odds if first > second else likelier
        total[n] += share
        log_likelihood += count * ((first if first > second else second) + log1p(odds))
    for n in range(len(total), len(background)):  # the padding of the last stretch
        background[n] = foreground[n] = ZERO
    return log_likelihood


class Stack:
    """The pixels of all images: kept if they came in memory, else read again for every sweep."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self._kept = None if any(scene.lazy for scene in scenes) else parallel_map(Pixels.of, scenes)

    def by_runs(self, function: Callable[[Sequence[tuple[int, Pixels]]], Answer]) -> Iterator[Answer]:
        """The answers for runs of consecutive images, each given with its index."""
        runs = [range(first, min(first + RUN, len(self.scenes))) for first in range(0, len(self.scenes), RUN)]
        if kept := self._kept:
            yield from parallel_map(lambda run: function([(i, kept[i]) for i in run]), runs)
            return
        for group in groups([self.scenes[run[0]] for run in runs], RUN):
            indices = [i for at in group for i in runs[at]]
            read = parallel_map(Pixels.of, present([self.scenes[i] for i in indices]))
            held = dict(zip(indices, read, strict=True))
            yield from parallel_map(function, [[(i, held[i]) for i in runs[at]] for at in group])

    def each(self, function: Callable[[int, Pixels], Answer]) -> list[Answer]:
        return [answer for run in self.by_runs(lambda run: [function(*item) for item in run]) for answer in run]
