"""Dempster's rule over a neighbourhood, on weights of evidence.

A source that puts mass 1 - exp(-w) on one class and the rest on the whole frame supports that class with weight w
(Shafer 1976). Under Dempster's rule such weights add, so fusing a neighbourhood is a window sum, and fusing another
source is an addition. `masses` turns the sums back into a mass function.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compiled import BLOCK, HALF, ONE, ZERO, Floats, exp, f32, highest, kernel, rough_exp, rows
from ..tiling.tiles import Halo
from .gaussians import softmax
from .windows import Window, halo_of, window_sum

RULES = ("dempster", "unnormalised", "yager")
NEIGHBOURS = 8
"""A window weighs as much as this many neighbours, each discounted by alpha."""
TEMPER = 0.4
"""Neighbours have heard each other, so their evidence overlaps. This calibrates the masses, and moves no label."""


def weight_of(alpha: float) -> float:
    """The weight of evidence of a sure source that is discounted to alpha. At 1 it is large, not infinite."""
    return -math.log(max(1 - alpha, 1e-30))


def support(scores: Floats, cap: float, reliability: Floats) -> Floats:
    """In place, (K, ...) log-likelihoods become weights of evidence: each one's lead over the least likely class.

    No class falls more than `cap` behind the best, and a pixel's weights are scaled by its reliability.
    """
    _support(rows(scores), f32(cap), reliability.reshape(-1))
    return scores


@kernel
def _support(scores: Floats, cap: np.float32, reliability: Floats) -> None:
    high, low = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for start in range(0, len(reliability), BLOCK):
        scale = reliability[start : start + BLOCK]
        for k in range(len(scores)):
            row = scores[k, start : start + BLOCK]
            for n in range(len(scale)):
                high[n] = row[n] if k == 0 or row[n] > high[n] else high[n]
                low[n] = row[n] if k == 0 or row[n] < low[n] else low[n]
        for k in range(len(scores)):
            row = scores[k, start : start + BLOCK]
            for n in range(len(scale)):
                lead = high[n] - low[n]
                weight = (row[n] - high[n]) + (lead if lead < cap else cap)
                row[n] = scale[n] * (weight if weight > ZERO else ZERO)


@dataclass(frozen=True, eq=False)
class Fusion:
    """Rounds in which each pixel combines its own evidence with the discounted beliefs of its neighbours."""

    window: Window
    strength: float
    """The weight of evidence of a whole neighbourhood that is sure of one class."""
    rounds: int

    @classmethod
    def with_alpha(cls, window: Window, alpha: float, rounds: int) -> Fusion:
        return cls(window, NEIGHBOURS * weight_of(alpha), rounds)

    @property
    def halo(self) -> Halo:
        return halo_of(*[self.window] * self.rounds)

    def __call__(
        self, own: Floats, trust: Floats, edge_weight: Floats | None = None, start: Floats | None = None
    ) -> Floats:
        """The fused (K, z, y, x) weights of a tile.

        `trust` scales what a pixel tells and hears: 0 where it is left out, and low on strong edges.
        `edge_weight`, if given, takes its place for what a pixel hears. With more than two classes, `start` may take
        the place of `own` in what the pixels tell first.
        """
        centre = self.window.centre
        if not self.rounds or centre > 0.999:
            return own
        fused = np.empty(own.shape, np.float32)
        sources = rows(own), trust.reshape(-1), (trust if edge_weight is None else edge_weight).reshape(-1)
        settings = *self.window.laid_over(trust.shape), f32(self.strength / (1 - centre)), f32(centre), self.rounds
        if len(own) == 2:
            _fuse_two(*sources, *settings, rows(fused))
        else:
            _fuse_many(rows(own if start is None else start), *sources, *settings, rows(fused))
        return fused


@kernel
def _fuse_many(
    start: Floats,
    own: Floats,
    trust: Floats,
    edge_weight: Floats,
    taps: Floats,
    layout: NDArray[np.intp],
    gain: np.float32,
    centre: np.float32,
    rounds: int,
    fused: Floats,
) -> None:
    heard = np.empty(len(trust), np.float32)
    for turn in range(rounds):
        softmax(fused if turn else start, trust, fused, heard[:0])  # what each pixel tells
        for k in range(len(own)):
            mine, told = own[k], fused[k]
            window_sum(told, taps, layout, heard)
            for n in range(len(trust)):
                others = heard[n] - centre * told[n]  # a pixel is not its own neighbour
                told[n] = mine[n] + gain * edge_weight[n] * (others if others > ZERO else ZERO)


@kernel
def _fuse_two(
    own: Floats,
    trust: Floats,
    edge_weight: Floats,
    taps: Floats,
    layout: NDArray[np.intp],
    gain: np.float32,
    centre: np.float32,
    rounds: int,
    fused: Floats,
) -> None:
    """Two classes pass on one plane, the balance of belief, and share out the neighbours' trust by it at the end."""
    told, heard = np.empty(len(trust), np.float32), np.empty(len(trust), np.float32)
    own_first, own_second, first, second = own[0], own[1], fused[0], fused[1]
    for turn in range(rounds):
        for n in range(len(trust)):
            lead = (
                own_second[n] - own_first[n] + (gain * edge_weight[n] * (heard[n] - centre * told[n]) if turn else ZERO)
            )
            odds = rough_exp(lead if lead < f32(30) else f32(30))
            told[n] = trust[n] * (odds - ONE) / (odds + ONE)
        window_sum(told, taps, layout, heard)
    window_sum(trust, taps, layout, first)
    for n in range(len(trust)):
        total, balance = first[n] - centre * trust[n], heard[n] - centre * told[n]
        against, towards, scale = total - balance, total + balance, HALF * gain * edge_weight[n]
        first[n] = own_first[n] + scale * (against if against > ZERO else ZERO)
        second[n] = own_second[n] + scale * (towards if towards > ZERO else ZERO)


def masses(weights: Floats, rule: str = "dempster", total: Floats | None = None) -> Floats:
    """(K + 2, ...): the mass of each class, that of the whole frame, and the conflict before normalisation.

    `total` is minus the log of the mass that the unnormalised combination leaves on the frame. For sources that
    each support one class it is the sum of the weights.
    """
    total = weights.sum(axis=0) if total is None else total
    out = np.empty((len(weights) + 2, *weights.shape[1:]), np.float32)
    _masses(rows(weights), np.ascontiguousarray(total).reshape(-1), rule == "dempster", rule == "yager", rows(out))
    return out


@kernel
def _masses(weights: Floats, total: Floats, normalised: bool, yager: bool, out: Floats) -> None:
    classes = len(weights)
    top, kept = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    for start in range(0, len(total), BLOCK):
        stop = min(start + BLOCK, len(total))
        frame, conflict, spent = out[classes, start:stop], out[classes + 1, start:stop], total[start:stop]
        highest(weights, start, top[: stop - start])
        for n in range(stop - start):
            kept[n] = frame[n] = exp(-top[n])
        for k in range(classes):
            row, mass = weights[k, start:stop], out[k, start:stop]
            for n in range(stop - start):
                share = exp(row[n] - top[n]) - frame[n]
                mass[n] = share if share > ZERO else ZERO
                kept[n] += mass[n]
        for n in range(stop - start):
            survives = kept[n] * exp(top[n] - spent[n])
            survives = survives if survives < ONE else ONE
            conflict[n] = ONE - survives
            # Dividing by what survives, not by 1 - conflict, is what keeps this exact near total conflict.
            kept[n] = (ONE if normalised else survives) / kept[n]
            frame[n] = frame[n] * kept[n] + (conflict[n] if yager else ZERO)
        for k in range(classes):
            mass = out[k, start:stop]
            for n in range(stop - start):
                mass[n] *= kept[n]
