"""The default's model: what carries over from one image to the next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.model.maps import LocalPass
from ....core.model.model import ImageModel, Update, Updates
from ....core.stats.fusion import Fusion
from ....core.stats.padding import find_padding
from ....core.stats.windows import Window
from ....core.stored import stored
from ....core.tiling.sampling import NothingToSegmentError
from ....evidence.guess.pyramid import SETTLED
from ....evidence.levels.many_classes import ManyClasses
from ....evidence.levels.two_classes import TwoClasses
from ....evidence.signal import Signal
from ....evidence.survey import extent
from . import objects, tissues
from .context import SURE, Context
from .sources import Settings, local_pass


@stored(
    "evidential-robust",
    *("units", "signal", "levels", "objects", "confidence", "iterations", "least_extent", "follows_exposure"),
    *("alpha", "reach", "rounds", "sensitivity", "pixel_size"),
)
@dataclass(frozen=True, eq=False, kw_only=True)
class RobustModel(ImageModel[Context]):
    tolerance = 0.01
    units: Units
    signal: Signal
    levels: TwoClasses | ManyClasses
    """Of the image that was fitted. Two classes are measured anew in each image, on the same side of the background."""
    objects: int = 1
    """With two classes, the index of that which the objects are."""
    confidence: float = SURE
    """The log odds that they are on that side."""
    iterations: int = 2
    """Of the EM that measures them."""
    least_extent: float = 0.0
    """In pixels: a narrower image is a crop, and is read with the levels as they are."""
    follows_exposure: bool = True
    """If not, every image is."""
    alpha: float
    reach: float
    """The width of the fusion window, in pixels."""
    rounds: int
    sensitivity: float
    pixel_size: float | None
    """Of the image that was fitted, if known. At another pixel size every width is rescaled."""

    def __post_init__(self) -> None:
        super().__post_init__()
        levels = (2, 1) if isinstance(self.levels, TwoClasses) else self.levels.means.shape
        if (*levels, self.channels) != (len(self.class_ids), *self.signal.directions.shape):
            raise ValueError("The model's levels do not match its classes and channels.")
        fusion = 0 < self.alpha <= 1 and 0 < self.reach <= 8 and 0 <= self.rounds <= 32 and abs(self.sensitivity) <= 1
        start = (
            self.objects in (0, 1) and 0 < self.iterations <= 10_000 and min(self.confidence, self.least_extent) >= 0
        )
        if not (fusion and start and (self.pixel_size is None or 0 < self.pixel_size < math.inf)):
            raise ValueError("The model's constants are out of range.")

    @property
    def channels(self) -> int:
        return self.units.channels

    def _zoom(self, scene: Scene) -> float:
        """How many of the scene's pixels make one of those that the model was fitted on."""
        size = scene.pixel_size()
        return float(np.clip(self.pixel_size / size, 1 / 8, 8)) if self.pixel_size and size else 1.0

    def context(self, scene: Scene) -> Context:
        levels, zoom = self.levels, self._zoom(scene)
        signal = replace(self.signal, smoothing=min(self.signal.smoothing * zoom, 16))
        if isinstance(levels, ManyClasses):
            content, blank = find_padding(scene, len(self.class_ids))
            units = tissues.exposure(content, self.units, signal, levels) if self.follows_exposure else self.units
            return tissues.context(tissues.survey_of(content, units, signal), levels, blank)
        as_fitted = Context(self.units, signal, levels, levels.unshaded(scene.grid))
        if extent(scene) < self.least_extent * zoom:
            return as_fitted
        if not self.follows_exposure:
            content, blank = find_padding(scene, 2)
            survey = objects.survey_of(content, self.units, signal)
            return replace(objects.known_context(survey, replace(levels, size=levels.size * zoom)), blank=blank)
        try:
            *_, (_, context) = islice(objects.Examination.of(scene).contexts(levels.polarity), self.iterations)
        except NothingToSegmentError:
            return as_fitted
        return context

    def local_pass(self, scene: Scene, context: Context) -> LocalPass:
        if isinstance(self.levels, TwoClasses) and context.levels.polarity != self.levels.polarity:  # type: ignore[union-attr]
            context = self.context(scene)  # the rest of its batch has outvoted it
        window = Window.gaussian(self.reach * self._zoom(scene), scene.anisotropy(), 2.0)
        background = self.class_ids.index(self.background) if self.background else None
        confidence = min(abs(context.presence), max(context.side, self.confidence))
        fusion = Fusion.with_alpha(window, self.alpha, self.rounds)
        return local_pass(
            scene, context, Settings(self.class_ids, background, self.objects, fusion, self.sensitivity, confidence)
        )

    @classmethod
    def reconciled(cls, models: Sequence[Self]) -> Sequence[Self]:
        """An image that leaves the side of its objects in doubt, as an empty one does, takes that of the others."""
        sides = [model.levels.polarity * model.confidence for model in models if isinstance(model.levels, TwoClasses)]
        if not sum(sides):
            return models
        leader = models[int(np.argmax(np.multiply(sides, sum(sides))))]
        taken = {
            name: getattr(leader, name)
            for name in ("units", "signal", "levels", "objects", "background", "least_extent")
        }
        return [
            replace(model, **taken) if side * sum(sides) <= 0 and abs(side) < SETTLED else model
            for model, side in zip(models, sides, strict=True)
        ]

    def refit(self, scenes: Sequence[Scene]) -> Updates[Context]:
        if isinstance(self.levels, TwoClasses):
            yield Update(0.0, partial(replace, self, follows_exposure=True, least_extent=0.0))
            return
        pool, order = tissues.Pool.of(scenes, len(self.class_ids)), np.argsort(self.levels.means[:, 0], kind="stable")
        background = self.class_ids.index(self.background or self.class_ids[0])
        for change, levels, _ in pool.iterate(len(order), lambda groups: order, background):
            yield Update(change, partial(replace, self, units=pool.units, signal=pool.signal, levels=levels))
