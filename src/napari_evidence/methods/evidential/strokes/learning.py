"""Trains the classifier by EM on the painted and the unpainted pixels.

Corrections lie on odd pixels, and a classifier that took them at face value would follow them everywhere. So a stiff
one first learns from the strokes as far as each is typical of the image. With the result without strokes it labels
the unpainted pixels (the E-step), which then hold the final one in place wherever no stroke says otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles, Floats, f32
from ....core.tiling.lattice import spread
from ....evidence.classifier import FOLDS, Classifier, Committee, Schedule, draw, probabilities
from .examples import Examples, Strokes

STIFF, FINAL = Schedule(steps=30, noise=0.6, rate=0.04), Schedule(steps=70, noise=0.3, rate=0.02)
PER_OCTAVE = 0.65
"""Wide filters blur borders, so each octave is scaled down by this."""
ANCHORS = 0.5
"""What the unpainted pixels weigh against the strokes; twice this where the result without strokes is trusted."""
BORDERS = 5.0
"""Those near the borders of a trusted result weigh so much more, for they are few and decide the most."""
LEAST_SAY = 0.03
"""Strokes that do not represent the image weigh less, down to this share."""
LEANING = 2.0, 5.0
"""The scale of the unseeded probabilities among the features, for strokes that do and that do not represent it."""
REPRESENTED = 0.45
"""Strokes represent an image if this share of its largest unseeded class looks like one of them."""
FEW = 8
"""Strokes: about as many as a user starts with."""
REFUTED = 0.32
"""The unseeded result loses its trust as its refuted share, times the count of strokes (4 to `FEW`), nears this."""
CONFIRMED = 0.3, 0.5
"""Strokes become more than corrections as it agrees with this share of them."""
INVERTED = 0.75, 0.3
"""Or as they refute this share of it: the first for a few strokes, the second for many."""
LANDMARKS = 256
"""Densities are estimated from so many painted pixels, and as many others."""
TYPICAL = 0.7
"""For the final network a stroke weighs by this power of how typical it is; for the stiff one, by the square."""
SHARE_STEPS = 3


@dataclass(frozen=True, eq=False)
class Learnt:
    classifier: Classifier
    left_out: Floats
    """(K, painted): the log odds of each painted pixel, by a network that has not seen its stroke."""
    painted: Doubles
    """(K, painted): the weight with which each belongs to its class."""
    typical: Doubles
    """The same, as far as its stroke is typical of the image."""
    unpainted: Floats
    """(K, unpainted): the probabilities of the E-step."""
    representative: float
    """1 if the strokes show what the image is made of, and 0 if they only correct it."""


def learn(strokes: Strokes, unpainted: Examples, widths: Floats, naming: Doubles | None) -> Learnt:
    """`widths` are those of the bank's features. `naming` is (K, K): which class each unseeded one is, if known."""
    painted, index, folds = strokes.examples, strokes.index, strokes.folds
    classes, count = len(painted.inside), len(painted)
    labels, weights = (index == np.arange(classes)[:, None]).astype(np.float32), _balanced(np.ones(count), index)
    features = np.concatenate([painted.features, unpainted.features], axis=1).T
    centre, scale = _standardised(features[:, classes:], labels * weights, widths)
    standard = (features[:, classes:] - centre) * scale
    coverage, typical = _coverage(standard[:count], standard[count:], weights, strokes.pieces)
    covered = (unpainted.inside @ coverage + 1) / (unpainted.inside.sum(axis=1) + 1)
    covered *= max(strokes.count / FEW, 1)  # corrections dilute the first strokes, which still show what they showed
    # A class that is not painted shows nothing, and a dot little.
    representative = float(
        min(covered[unpainted.inside.sum(axis=1).argmax()] / REPRESENTED, 1) ** 2
        * min(labels.sum(axis=1).min() / 10, 1)
    )

    leaning = np.interp(1 - max(representative, strokes.outlined), (0, 1), LEANING)
    centre, scale = np.r_[[1 / classes] * classes, centre], np.r_[[leaning] * classes, scale]
    committee = Committee(features, centre.astype(np.float32), scale.astype(np.float32), classes)
    noise = 1 - strokes.outlined / 2  # long strokes show enough to need less of it
    seen = labels * (folds != np.arange(FOLDS)[:, None, None])
    familiar = np.r_[np.ones(count), coverage].astype(np.float32)
    committee.train(
        seen,
        familiar,
        _balanced(typical**2, index),
        STIFF._replace(noise=STIFF.noise * noise, rate=STIFF.rate * max(representative, LEAST_SAY) ** 0.5),
    )

    # Each network labels the unpainted pixels for itself, so that it hears nothing of the strokes that it leaves out.
    votes = np.array([probabilities(log_odds[:, count:]) for log_odds in committee.log_odds()])
    naming, confusion, refuted = _compared(unpainted, votes.mean(axis=0), coverage, naming, strokes)
    # Strokes that all contradict the unseeded result are corrections, unless they turn the whole of it round.
    confirmed = np.interp((naming.T @ painted.features[:classes] * labels * weights).sum(), CONFIRMED, (0, 1))
    confirmed = confirmed if classes == 2 else 1
    inverted = np.interp(representative * refuted - np.interp(strokes.count, (4, 6), INVERTED), (0, 0.12), (0, 1))
    representative = float(max(representative * max(confirmed, inverted), strokes.outlined))
    trust = float(np.exp(-np.square(representative * refuted * np.clip(strokes.count, 4, FEW) / REFUTED))) * (
        1 - strokes.outlined
    )
    agreement, earned = trust * naming + (1 - trust) * confusion, max(representative, LEAST_SAY)
    unseeded = agreement.T @ features[:, :classes].T
    say = 1 - trust * (1 - 0.5 * representative * coverage)
    expected = (unseeded[:, count:] + 0.003) ** (1 + trust) * (_at_own_shares(votes) + 0.02) ** say
    expected = (expected / expected.sum(axis=1, keepdims=True)).astype(np.float32)

    weights = _balanced(_meant((unseeded[:, :count] * labels).sum(axis=0), strokes.pieces, trust), index)
    # A correction that only traces a border says little about other borders.
    says = _balanced(weights * typical**TYPICAL, index) * (
        representative + (1 - representative) * painted.inside.max(axis=0) ** 2
    )
    anchors = 1 + BORDERS * trust * (1 - unpainted.inside.max(axis=0))
    anchors *= ANCHORS * (1 + trust) / earned / anchors.sum()
    committee.train(
        np.concatenate([seen, expected], axis=2),
        familiar,
        np.r_[says, anchors],
        FINAL._replace(noise=FINAL.noise * noise),
    )
    each = committee.log_odds()[..., :count]
    return Learnt(
        committee.classifier(),
        np.where(folds < 0, each.mean(axis=0), np.take_along_axis(each, folds[None, None], 0)[0]),
        labels * weights,
        labels * _balanced(weights * typical, index),
        expected.mean(axis=0),
        representative,
    )


def _balanced(weights: Doubles, index: NDArray) -> Doubles:
    """Scaled so that each painted class has the same share of 1."""
    weights = weights / np.bincount(index, weights)[index]
    return weights / weights.sum()


def _standardised(features: Floats, members: Doubles, widths: Floats) -> tuple[Floats, Floats]:
    """A centre and a scale for (N, features), of which the first are painted, with these (K, painted) weights.

    It is mostly the spread within the classes that sets the scale, or a fine step in brightness would drown.
    """
    members = members[members.any(axis=1)].astype(np.float32)
    painted, unpainted = np.split(features, [members.shape[1]])
    means = members @ painted / members.sum(axis=1, keepdims=True)
    within = members.sum(axis=0) @ np.square(painted - means[members.argmax(axis=0)])
    variance = within + f32(0.1) * (unpainted.var(axis=0) + means.var(axis=0)) + f32(1e-4)
    return means.mean(axis=0), f32(PER_OCTAVE) ** np.log2(widths) / np.sqrt(variance)


def _coverage(painted: Floats, unpainted: Floats, weights: Doubles, pieces: NDArray) -> tuple[Floats, Doubles]:
    """How far each unpainted pixel looks like something painted, and how typical each painted pixel's piece is.

    The first compares the strokes' kernel density with the image's. The second is the share of the image that looks
    most like the piece, over the piece's own share of the strokes.
    """
    picks, others = draw(weights, LANDMARKS), unpainted[spread(len(unpainted), LANDMARKS)]
    landmarks = np.concatenate([painted[picks], others])
    # Minus the squared distances, as one product.
    left = np.column_stack([2 * landmarks, -np.square(landmarks).sum(axis=1), -np.ones_like(landmarks[:, 0])])
    right = np.column_stack([unpainted, np.ones_like(unpainted[:, 0]), np.square(unpainted).sum(axis=1)])
    closeness = left @ right.T
    # A pixel's kernel reaches to about its eighth nearest landmark of the image.
    reach = -np.sort(right @ left[LANDMARKS:].T, axis=1)[:, -min(9, len(others))]
    closeness *= f32(1.5) / (np.maximum(reach, 0) + f32(1e-3))
    nearest = probabilities(2 * closeness[:LANDMARKS])
    kernels = np.exp(closeness.clip(-40, 0, out=closeness), out=closeness)
    coverage = 1 - np.exp(-2 * kernels[:LANDMARKS].mean(axis=0) / kernels[LANDMARKS:].mean(axis=0))
    alike, own = (np.bincount(pieces[picks], w, pieces.max() + 1) for w in (LANDMARKS * nearest.mean(axis=1), None))
    return coverage, ((alike + 0.15) / (own + 0.15))[pieces]


def _at_own_shares(equal: Floats) -> Floats:
    """(..., K, N) probabilities, moved from equal classes towards the shares that they find (Saerens et al. 2002)."""
    moved = equal
    for _ in range(SHARE_STEPS):
        moved = equal * (moved.mean(axis=-1, keepdims=True) + f32(0.01))
        moved /= moved.sum(axis=-2, keepdims=True)
    return moved


def _compared(
    unpainted: Examples, votes: Floats, coverage: Floats, naming: Doubles | None, strokes: Strokes
) -> tuple[Doubles, Doubles, float]:
    """The unseeded classes against the (K, N) `votes` of the strokes.

    Gives which painted class each is, the probability of each painted class within it, and the mean share of their
    inner pixels that the strokes refute.
    """
    from scipy.optimize import linear_sum_assignment

    unseeded = unpainted.features[: len(votes)]
    # At equal shares: the E-step moves to the image's own, and to do so twice can wipe out a rare class.
    counts = unseeded @ (votes * coverage).T + 1e-6
    if naming is None:
        overlap = counts / np.sqrt(np.outer(counts.sum(axis=1), counts.sum(axis=0)))
        naming = np.eye(len(counts))[linear_sum_assignment(overlap, maximize=True)[1]]
    # Among a few strokes one may be an exception, such as an object that is painted out.
    majority = min(0.5, (4 / (strokes.count)) ** 2)
    inner, against = (
        unpainted.inside**2 + 0.01 * unseeded,
        (1 - naming @ votes - majority).clip(0) * coverage / (1 - majority),
    )
    refuted = (inner * against).sum(axis=1) / (inner.sum(axis=1) + 1e-6)
    return naming, counts / counts.sum(axis=1, keepdims=True), float(refuted.mean())


def _meant(agreed: Doubles, pieces: NDArray, trust: float) -> Doubles:
    """Low where a stroke has slipped: a trusted result agrees with most of its piece, but not with this pixel."""
    share = (np.bincount(pieces, agreed) / np.bincount(pieces))[pieces]
    return (
        1 - 0.98 * trust * np.interp(share, (0.3, 0.6), (0, 1)) * (1 - agreed / np.maximum(share, 1e-6)).clip(0) ** 0.5
    )
