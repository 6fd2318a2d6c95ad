"""Fits the default. Its model holds what a scene's own context cannot: the classes' names, and the fusion."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.input.scene import Scene
from ....core.model.model import Update, Updates, guess_background
from ....core.stats.fusion import NEIGHBOURS
from ....core.tiling.lattice import spread
from ....core.tiling.sampling import NothingToSegmentError
from ....evidence.levels.many_classes import ManyClasses
from ....evidence.levels.two_classes import TwoClasses
from ....evidence.signal import Signal
from ....evidence.survey import Survey, extent
from . import tissues
from .context import Context
from .model import RobustModel
from .objects import Examination

POLLED_IMAGES = 8
"""No more images than this vote on the polarity of a shared model."""
COHESION = 2.8
"""A window weighs this much per unit of log odds that two neighbours share a region."""
ROUNDS_PER_PIXEL, MOST_ROUNDS = 5, 8
"""The more smoothing the noise called for, the further the fusion reaches."""
CROP = 2.0
"""In object sizes: a narrower image may show too little background to be read by itself."""


def fit(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float | None, sensitivity: float
) -> Updates[Context]:
    def model(signal: Signal, chord: float, **fitted: Any) -> RobustModel:
        chord = max(chord, 2)
        return RobustModel(
            class_ids=class_ids,
            signal=signal,
            alpha=float(alpha or 1 - (1.5 / chord) ** (COHESION / NEIGHBOURS)),
            reach=float(np.clip(0.2 * math.sqrt(chord), 0.5, np.clip(1.8 * signal.noise, 1, 1.5))),
            rounds=min(math.ceil(ROUNDS_PER_PIXEL * signal.smoothing - 0.1), MOST_ROUNDS),
            sensitivity=float(sensitivity),
            pixel_size=scenes[0].pixel_size(),
            **fitted,
        )

    return (_fit_objects if len(class_ids) == 2 else _fit_tissues)(scenes, class_ids, model)


def _fit_objects(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], model: Callable[..., RobustModel]
) -> Updates[Context]:
    examined: dict[Scene, Examination] = {}
    polled = spread(len(scenes), POLLED_IMAGES).tolist()
    for index in [*polled, *range(len(scenes))]:
        if scenes[index] not in examined and (index in polled or not any(one.brighter for one in examined.values())):
            try:
                examined[scenes[index]] = Examination.of(scenes[index])
            except NothingToSegmentError:
                continue
    if not examined:
        raise NothingToSegmentError
    brighter = sum(one.brighter for one in examined.values())
    polarity = 1 if brighter >= 0 else -1
    scene, clearest = max(examined.items(), key=lambda pair: polarity * pair[1].brighter)
    survey, objects = clearest.survey, int(polarity > 0)
    if survey.prior is not None:
        found = clearest.pyramid.guess(polarity).at(survey.cells.positions) > 0
        objects = int(_arrange([survey], 2, [(found == (polarity > 0)).view(np.uint8)])[objects])
    for count, (change, context) in enumerate(clearest.contexts(polarity), 1):
        assert isinstance(context.levels, TwoClasses)
        size = context.levels.size
        fitted = partial(
            model,
            context.signal,
            size,
            units=context.units,
            levels=context.levels,
            background=class_ids[1 - objects],
            objects=objects,
            confidence=abs(brighter),
            iterations=count if not context.empty else 2,
            least_extent=0.0 if context.empty else min(CROP * size, extent(scene) / 2),
        )
        yield Update(change, fitted, contexts={scene: context})


def _fit_tissues(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], model: Callable[..., RobustModel]
) -> Updates[Context]:
    classes, pool = len(class_ids), tissues.Pool.of(scenes, len(class_ids))
    surveys = list(pool.surveys.values())

    def fitted(levels: ManyClasses, indices: list[NDArray]) -> RobustModel:
        members = [
            (index == np.arange(classes).reshape(-1, 1, 1, 1)) & one.counted
            for one, index in zip(surveys, indices, strict=True)
        ]
        shares = np.sum([np.count_nonzero(own, axis=(1, 2, 3)) for own in members], axis=0)
        chord = float(np.mean([one.mean_chord(own) for one, own in zip(surveys, members, strict=True)]))
        return model(
            pool.signal, chord, units=pool.units, levels=levels, background=guess_background(class_ids, shares)
        )

    for change, levels, indices in pool.iterate(classes, partial(_arrange, surveys, classes)):
        yield Update(change, partial(fitted, levels, indices), contexts=_Contexts(pool, levels))


class _Contexts(Mapping[Scene, Context]):
    """Made when they are asked for, which for most iterations is never."""

    def __init__(self, pool: tissues.Pool, levels: ManyClasses) -> None:
        self._pool, self._levels = pool, levels

    def __getitem__(self, scene: Scene) -> Context:
        return tissues.context(self._pool.surveys[scene], self._levels, self._pool.blanks[scene])

    def __contains__(self, scene: object) -> bool:
        return scene in self._pool.surveys

    def __iter__(self) -> Iterator[Scene]:
        return iter(self._pool.surveys)

    def __len__(self) -> int:
        return len(self._pool.surveys)


def _arrange(surveys: list[Survey], classes: int, groups: list[NDArray]) -> NDArray[np.intp]:
    """Groups from dark to bright become classes in that order, unless a class prior names them."""
    if surveys[0].prior is None:
        return np.arange(classes)
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((classes, classes))
    for one, index in zip(surveys, groups, strict=True):
        overlap += np.array([np.bincount(index.ravel(), plane.ravel(), classes) for plane in one.prior]).T  # type: ignore[union-attr]
    # Per point of each group, so that a prior which merely favours one class everywhere renames nothing.
    sizes = sum(np.bincount(index[one.counted], minlength=classes) for one, index in zip(surveys, groups, strict=True))
    return linear_sum_assignment(overlap / np.maximum(sizes, 1)[:, None] + 0.05 * np.eye(classes), maximize=True)[1]
