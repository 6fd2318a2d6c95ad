"""Merges regions across the borders that are least likely to be real, and judges again after each round."""

import functools
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files

import numpy as np

from ...core.compiled import Floats
from ...core.stats.linear import linear
from ..by_id import maxima, speck
from .cues import Groups, cues
from .graph import SIZE, RegionGraph

Judge = Callable[[Floats, np.ndarray, np.ndarray, np.ndarray], Floats]
"""From the cues, the two regions of each border and each fragment's region, to two log odds for each border:
that both regions are of one object, and that the smaller is a mere scrap of its object."""
BARS = (4, 4, 3, 3, 2, 2, 1.5, 1, 0.5)
"""How far above the final bar the log odds must be in the first rounds: doubtful borders wait for larger regions."""
LENIENCY = 4
"""How much lower the bar is, at most, for a scrap."""


def merge(graph: RegionGraph, basins: np.ndarray, ndim: int, bar: float, judge: Judge) -> np.ndarray:
    """Each fragment's object, from 0.

    What the outline alone says is settled first, from the `basins` of depth, and is a cue. Otherwise the noise of a
    guide that shows nothing would let small fragments merge across a clear neck.
    """
    parts = graph.clumps()
    if graph.is_guided:
        blind = graph.merged(basins, basins.max() + 1).blind()
        parts = _agglomerate(blind, blind.clumps(), ndim, bar, learnt_judge)[basins]
    return _agglomerate(graph.cut_into(parts), parts, ndim, bar, judge)


def _agglomerate(graph: RegionGraph, parts: np.ndarray, ndim: int, bar: float, judge: Judge) -> np.ndarray:
    """In each round, a region joins the larger neighbour that suits it best, if that is likely enough."""
    region_of, bars = np.arange(len(graph)), iter(BARS)
    groups = [Groups.of(graph, owner, ndim) for owner in (graph.clumps(), parts)]
    while graph.ends.size:
        evidence, small, large = cues(graph, groups, ndim)
        odds, scrap = judge(evidence, small, large, region_of)
        now = next((bar + above for above in bars if odds.max() > bar + above), bar)
        target = np.arange(len(graph))
        best = odds == maxima(small, odds, len(target))[small]
        chosen = best & (odds > now)
        if not chosen.any():  # A scrap between two objects is sure of neither, and is still no object.
            sizes = graph.region_sums[SIZE]
            chosen = best & ((odds + scrap.clip(0, LENIENCY) > bar) | (sizes[small] < speck(sizes, ndim)))
        if not chosen.any():
            break
        target[small[chosen]] = large[chosen]
        while (target[target] != target).any():
            target = target[target]
        kept, owner = np.unique(target, return_inverse=True)
        graph, region_of = graph.merged(owner, len(kept)), owner[region_of]
        groups = [replace(each, of_region=each.of_region[kept]) for each in groups]
    return region_of


def learnt_judge(evidence: Floats, *_: np.ndarray) -> Floats:
    """A small perceptron, fitted to generated scenes by `training/borders.py`."""
    *hidden, last = _layers()
    for layer in hidden:
        evidence = linear(evidence, layer[:, 1:], layer[:, 0], floor=0)
    return linear(evidence, last[:, 1:], last[:, 0])


@functools.cache
def _layers() -> list[Floats]:
    """Each row is a unit's bias and its weights."""
    with files(__package__).joinpath("borders.npz").open("rb") as file, np.load(file) as stored:
        return [stored[name] for name in sorted(stored)]
