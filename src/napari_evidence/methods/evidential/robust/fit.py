"""Fits the robust variant: measure the noise, survey the image, learn the classes, and choose the fusion."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles
from ....core.input.scene import Scene, painted_ids
from ....core.input.units import Units
from ....core.model.model import Update, Updates, guess_background
from ....core.stats.fusion import NEIGHBOURS
from ....core.stats.padding import find_padding
from ....core.stats.starts import painted_values, training_moments
from ....core.tiling.sampling import in_memory, measure_units, spread
from . import many_classes, two_classes
from .appearance import Estimate, Estimates
from .emptiness import has_structure
from .measuring import measure_signal
from .model import CAP, RobustModel
from .signal import Signal, project
from .survey import Survey, mean_chord, survey
from .two_classes import TwoClasses

POOLED_IMAGES = 16
"""A shared model is fitted on no more images than this."""
COHESION = 2.2
"""A window weighs this much per unit of log odds that two neighbours share a region."""
ROUNDS_PER_PIXEL, MOST_ROUNDS = 5, 8
"""The more smoothing the noise called for, the further the fusion reaches."""


def fit(
    scenes: Sequence[Scene],
    class_ids: tuple[int, ...],
    *,
    alpha: float | None,
    sensitivity: float,
    like: RobustModel | None = None,
) -> Updates:
    """`like` is a model whose classes are to be kept."""
    classes = len(class_ids)
    given = scenes
    scenes, blanks = zip(*(find_padding(scene, classes) for scene in given), strict=True)
    sample = in_memory(scenes)
    units = measure_units(sample)
    signal = measure_signal(sample, units, classes)
    contexts = {given[i]: (survey(scenes[i], units, signal), blanks[i]) for i in spread(len(scenes), POOLED_IMAGES)}
    surveys = [one for one, _ in contexts.values()]
    surveys = [one for one in surveys if one.counted.any()] or surveys

    def model(estimate: Estimate) -> RobustModel:
        counts = _impulse_counts(surveys, estimate.classes, classes)
        if like:
            background = like.background
        elif isinstance(estimate.appearance, TwoClasses):
            background = class_ids[1 - estimate.appearance.objects]
        else:
            background = guess_background(class_ids, counts.sum(axis=1))
        members = [
            (index == k) & one.counted
            for one, index in zip(surveys, estimate.classes, strict=True)
            for k in range(classes)
        ]
        chord = max(mean_chord([one for one in surveys for _ in range(classes)], members), 2)
        return RobustModel(
            class_ids=class_ids,
            background=background,
            units=units,
            signal=signal,
            appearance=estimate.appearance,
            impulse_weights=_impulse_weights(counts),
            alpha=float(alpha or 1 - (1.5 / chord) ** (COHESION / NEIGHBOURS)),
            reach=float(np.clip(0.2 * math.sqrt(chord), 0.5, np.clip(1.8 * signal.noise, 1, 1.5))),
            rounds=min(math.ceil(ROUNDS_PER_PIXEL * signal.smoothing - 0.1), MOST_ROUNDS),
            sensitivity=float(sensitivity),
            pixel_size=scenes[0].pixel_size(),
        )

    arrange = partial(_arrange, surveys, classes, like)
    estimates: Estimates
    if not any(map(has_structure, surveys)):
        estimates = iter([_nothing_found(surveys, signal, classes, like)])
    elif classes == 2:
        polarity = like.appearance.polarity if like and isinstance(like.appearance, TwoClasses) else None
        estimates = two_classes.fit(surveys, arrange, polarity)
    else:
        start = None if like else _painted_levels(scenes, units, signal, class_ids)
        estimates = many_classes.fit(surveys, classes, arrange, start)
    return (Update(estimate.change, partial(model, estimate), contexts=contexts) for estimate in estimates)


def _nothing_found(surveys: list[Survey], signal: Signal, classes: int, like: RobustModel | None) -> Estimate:
    """Classes of which all but one lie far beyond the noise."""
    first = surveys[0]
    residual = (first.values[0] - first.trend)[first.counted]
    deviation = max(float(residual.std()) if len(residual) else 0, signal.noise / 2)
    index = like.class_ids.index(like.background) if like and like.background else 0
    appearance: TwoClasses | many_classes.ManyClasses
    if classes == 2:
        polarity = like.appearance.polarity if like and isinstance(like.appearance, TwoClasses) else 1
        ground, size = polarity * float(first.trend.mean()), 16 * min(*first.sizes, 64)
        appearance = TwoClasses(1 - index, polarity, ground, 14 * deviation, 7 * deviation, 0.5, size, deviation)
    else:
        level = first.values.sum(axis=(1, 2, 3), dtype=np.float64) / max(first.weights.sum(), 1)
        means = many_classes.ABSENT + np.arange(classes)[:, None] + 0 * level
        means[index] = level
        appearance = many_classes.ManyClasses(means, deviation**2 * np.eye(len(level)))
    return Estimate(0.0, appearance, [np.full_like(one.impulses, index) for one in surveys])


def _arrange(surveys: list[Survey], classes: int, like: RobustModel | None, groups: list[NDArray]) -> NDArray[np.intp]:
    """Groups from dark to bright become classes in that order, unless a model or a class prior names them."""
    if like:
        return np.argsort(like.appearance.means[:, 0], kind="stable")
    if surveys[0].prior is None:
        return np.arange(classes)
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((classes, classes))
    for one, index in zip(surveys, groups, strict=True):
        overlap += np.array([np.bincount(index.ravel(), plane.ravel(), classes) for plane in one.prior]).T  # type: ignore[union-attr]
    # Per point of each group, so that a prior which merely favours one class everywhere renames nothing.
    sizes = sum(np.bincount(index[one.counted], minlength=classes) for one, index in zip(surveys, groups, strict=True))
    return linear_sum_assignment(overlap / np.maximum(sizes, 1)[:, None] + 0.05 * np.eye(classes), maximize=True)[1]


def _painted_levels(scenes: Sequence[Scene], units: Units, signal: Signal, ids: tuple[int, ...]) -> Doubles | None:
    if painted_ids(scenes) != ids:
        return None
    values, index = painted_values(scenes, units, ids)
    return training_moments(project(values, signal.directions, signal.shift), index, len(ids)).means


def _impulse_counts(surveys: list[Survey], indices: list[NDArray[np.uint8]], classes: int) -> Doubles:
    """(K, 3): each class's sound, pepper and salt points."""
    codes = [(index * np.uint8(3) + one.impulses)[one.counted] for one, index in zip(surveys, indices, strict=True)]
    return np.bincount(np.concatenate(codes), minlength=3 * classes).reshape(classes, 3).astype(np.float64)


def _impulse_weights(counts: Doubles) -> Doubles:
    """The log ratios of the classes' impulse rates, where they are beyond chance."""
    overall = (counts.sum(axis=0) + 1e-9) / (counts.sum() + 1e-9)
    rates = ((counts + 100 * overall) / (counts.sum(axis=1, keepdims=True) + 100))[:, 1:]
    weights = np.log(rates / rates.min(axis=0)).clip(0, CAP)
    return weights * (weights > 0.2)
