"""Two classes: the network guesses the objects, and EM fits the scene's own levels from that start."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles, f32
from ....core.input.scene import Scene, loaded
from ....core.input.units import Units
from ....core.stats.padding import find_padding
from ....core.tiling.cells import Cells
from ....evidence.calibration import calibrate
from ....evidence.guess.pyramid import Guess, Pyramid
from ....evidence.impulses import impulse_weights
from ....evidence.levels import two_classes
from ....evidence.levels.two_classes import Estimate, TwoClasses
from ....evidence.signal import Signal, project
from ....evidence.survey import Survey
from .context import Context

CELLS = 400_000
"""Of the first survey. A large scene gets more, so that it need not be read twice."""
LOCAL_ITERATIONS = 2
"""For the local means, where the levels are known."""
CLOSER = 4
"""How much finer a crop is seen than the scene whose objects are too small."""


@dataclass(frozen=True, eq=False)
class Examination:
    """All that is measured of a scene before it is decided on which side its objects are."""

    survey: Survey
    noise: Doubles
    """The covariance of the noise in the survey's planes."""
    blank: NDArray | None
    pyramid: Pyramid
    crop: Examination | None
    """Where the scene is too large for its objects to be seen all at once: its most promising part."""

    @classmethod
    def of(cls, scene: Scene) -> Examination:
        content, blank = find_padding(scene, 2)
        return cls._of(content, *calibrate([content], 2), blank)

    @classmethod
    def _of(cls, scene: Scene, units: Units, signal: Signal, noise: Doubles, blank: NDArray | None) -> Examination:
        survey = survey_of(scene, units, signal)
        pyramid = Pyramid.of(survey)
        crop = None if pyramid.resolved else cls._of(_busiest(survey, pyramid), units, signal, noise, blank)
        return cls(survey, noise, blank, pyramid, crop)

    @property
    def closest(self) -> Pyramid:
        return self.crop.closest if self.crop else self.pyramid

    @property
    def brighter(self) -> float:
        """The log odds that the objects are the brighter part. An empty scene has no opinion."""
        return self.closest.brighter * (self.closest.presence > 0)

    def contexts(self, polarity: int) -> Iterator[tuple[float, Context]]:
        """After each iteration, the share of the objects that it moved, and the context."""
        survey, guess = self.survey, self.pyramid.guess(polarity, outlines=not self.crop)
        log_odds = guess.at(survey.cells.positions)
        weights = survey.weights * (log_odds > guess.FOREIGN / 2)
        if self.crop:
            for change, near in self.crop.contexts(polarity):
                assert isinstance(near.levels, TwoClasses)
                if near.empty:
                    yield 0.0, self._nothing(polarity, guess)
                    return
                along = near.signal.directions @ np.linalg.pinv(survey.signal.directions)
                found = known_context(self._projected(along[0]), weights, near.levels)
                yield change, replace(found, blank=self.blank, guess=guess, presence=near.presence, side=near.side)
        objects = (log_odds > 0) & (weights > 0)
        if self.pyramid.presence < 0 or not 0 < np.count_nonzero(objects) < np.count_nonzero(weights):
            yield 0.0, self._nothing(polarity, guess)
            return
        survey = self._projected(polarity * two_classes.discriminant(survey, weights, objects, self.noise, polarity))
        odds = {"presence": self.pyramid.presence, "side": polarity * self.pyramid.brighter}
        for estimate in two_classes.from_guess(survey, weights, log_odds, polarity):
            yield estimate.change, replace(_context(survey, estimate), blank=self.blank, guess=guess, **odds)

    def _projected(self, direction: Doubles) -> Survey:
        """The survey of one direction among its planes."""
        survey, signal = self.survey, self.survey.signal
        if len(direction) == 1:
            return survey
        noise = max(float(np.sqrt(max(direction @ self.noise @ direction, 0))), 1e-3)
        along = replace(signal, directions=direction[None] @ signal.directions, shift=direction[None] @ signal.shift)
        values = project(survey.values, direction[None], np.zeros(1))
        return replace(
            survey, signal=replace(along, noise=noise), values=values, noise=survey.noise * noise / signal.noise
        )

    def _nothing(self, polarity: int, guess: Guess) -> Context:
        survey = self._projected(np.eye(len(self.noise))[0])
        levels = TwoClasses(polarity, 0.0, 1.0, 0.5, 16.0, 1.0, cap=0.0)
        shading = replace(levels.unshaded(survey.scene.grid), **two_classes.background(survey))
        confidence = max(-self.closest.presence, 0.1)
        nowhere = Guess(Cells(survey.scene.grid, (1, 1, 1)), np.full((1, 1, 1), -max(confidence, 1), f32))
        return Context(
            survey.units, survey.signal, levels, shading, np.zeros((2, 2), f32), self.blank, nowhere, True, -confidence
        )


def survey_of(scene: Scene, units: Units, signal: Signal) -> Survey:
    return Survey.of(scene, units, signal, max(CELLS, scene.size // 16))


def known_context(survey: Survey, weights: NDArray, levels: TwoClasses) -> Context:
    """The context of a scene whose levels are known, which leaves only its local means to find."""
    *_, last = islice(two_classes.from_levels(survey, weights, levels), LOCAL_ITERATIONS)
    return _context(survey, last)


def _context(survey: Survey, estimate: Estimate) -> Context:
    weights = np.zeros((2, 2), f32)
    if survey.signal.clipping.occurs:
        weights = impulse_weights(survey.impulses[survey.counted], estimate.objects[survey.counted], 2)
    return Context(
        survey.units, survey.signal, estimate.levels, estimate.shading, weights, empty=not estimate.objects.any()
    )


def _busiest(survey: Survey, pyramid: Pyramid) -> Scene:
    """The part, of a size that can be seen closer, in which the guess has most objects."""
    scene, guess = survey.scene, pyramid.guess(1 if pyramid.brighter >= 0 else -1)
    axes = max(sum(n > 1 for n in scene.grid), 1)
    parts = Cells.of_width(
        scene.grid, max(pyramid.views[-1].step / CLOSER, 1) * CELLS ** (1 / axes), scene.anisotropy()
    )
    belief = survey.cells.at(survey.weights[None], guess.cells.positions) / (1 + np.exp(-guess.log_odds))
    best = np.unravel_index(Cells(guess.cells.shape, parts.shape).means(belief).argmax(), parts.shape)
    region = tuple(slice(i * n // k, (i + 1) * n // k) for i, n, k in zip(best, scene.grid, parts.shape, strict=True))
    return replace(loaded([replace(scene, seeds=None).part(region)])[0], corner=(0, 0, 0))
