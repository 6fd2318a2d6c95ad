"""Whether strokes mean all that looks like them or only what is painted: how much say nearness gets."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ....core.compiled import Doubles, Floats
from ....evidence.classifier import FOLDS, probabilities
from ....evidence.nearness import Graph, nearness
from .examples import Strokes

SAYS = np.array([0, 0.08, 0.2, 0.5, 1], np.float32)
FORGIVEN = 0.02
"""Errors on left-out strokes count by their logarithm, down to this share."""
STRANDED = 2.0
"""What it costs, in that logarithm, to take all of a class's look-alikes from it."""
OUTLINED = 1.0
"""What a full say gains if every class has a stroke that spans much of the image."""
SHARPNESS = 5.0


def nearness_say(
    strokes: Strokes, weights: Doubles, left_out: Floats, scenes: Iterable[tuple[int, Graph, Floats]]
) -> float:
    """The mean of the `SAYS`, each weighted by how well it predicts left-out strokes and spares the look-alikes.

    `left_out` has the (K, painted) weights of evidence of the appearance, and `weights` those with which the pixels
    belong to their classes. Each scene comes with its number, its graph and the appearance at its points.
    """
    # Where the appearance makes no errors, nearness has nothing to mend.
    needed = min((1 - (probabilities(left_out) * weights).sum()) / FORGIVEN, 1) ** 2
    if needed <= SAYS[1]:
        return 0.0
    classes, by_nearness = len(left_out), np.zeros_like(left_out)
    kept = np.full((len(SAYS), classes), 1e-6)
    for number, graph, looks in scenes:
        here = np.flatnonzero(strokes.scene == number)
        marks = np.array([strokes.index[here], *graph.lattice.nearest(strokes.examples.where[:, here])])
        for fold in range(FOLDS):
            if (out := strokes.folds[here] == fold).any():
                by_nearness[:, here[out]] = nearness(graph, tuple(marks[:, ~out]), looks)[(..., *marks[1:, out])]
        usable = graph.present > 0
        beliefs = _fused(looks[:, usable], nearness(graph, tuple(marks), looks)[:, usable])
        kept += (beliefs * np.square(beliefs[0])).sum(axis=2)
    errors = 1 - (_fused(left_out, by_nearness) * weights).sum(axis=(1, 2))
    stranded = (1 - kept / kept[0]).max(axis=1).clip(0)
    scores = OUTLINED * strokes.outlined * SAYS - np.log(errors + FORGIVEN) - STRANDED * stranded**2
    odds = np.exp(SHARPNESS * (scores - scores.max()))
    # A mean below the least say tried is only doubt between that and none, and would cost the faintest distant objects.
    return float(np.interp(needed * odds @ SAYS / odds.sum(), (SAYS[1], 1), (0, 1)))


def _fused(looks: Floats, near: Floats) -> Floats:
    """(says, K, N) probabilities."""
    return np.array([probabilities(looks + say * near) for say in SAYS])
