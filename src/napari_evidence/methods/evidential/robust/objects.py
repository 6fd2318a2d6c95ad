"""Two classes: the network guesses the objects, and EM fits the scene's own levels from that start."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles
from ....core.input.scene import Scene, loaded
from ....core.input.units import Units
from ....core.stats.linear import linear
from ....core.stats.padding import find_padding
from ....core.tiling.cells import Cells
from ....evidence.calibration import MIN_NOISE, calibrate
from ....evidence.guess.pyramid import BEST_CHORD, Guess, Pyramid
from ....evidence.levels import two_classes
from ....evidence.levels.plateaus import Plateaus
from ....evidence.levels.shading import commonest_trend
from ....evidence.levels.two_classes import Estimate, TwoClasses
from ....evidence.signal import Signal
from ....evidence.survey import Survey
from .context import SURE, Context

CELLS = 400_000
"""Of the first survey. A large scene gets more, so that it need not be read twice."""
LOCAL_ITERATIONS = 3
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
    plateaus: Plateaus | None = None
    crop: Examination | None = None
    """Where the scene is too large for its objects to be seen all at once: its most promising part."""

    @classmethod
    def of(cls, scene: Scene) -> Examination:
        content, blank = find_padding(scene, 2)
        return cls._of(content, *calibrate([content], 2), blank)

    @classmethod
    def _of(cls, scene: Scene, units: Units, signal: Signal, noise: Doubles, blank: NDArray | None) -> Examination:
        survey = survey_of(scene, units, signal)
        plateaus = Plateaus.of(survey)
        outlined = plateaus and (survey.step == 1 or survey.mean_chord(plateaus.upper) >= BEST_CHORD * survey.step)
        pyramid = Pyramid.of(survey, outlines=not outlined)
        crop = None if pyramid.close else cls._of(_busiest(survey, pyramid), units, signal, noise, blank)
        if crop and not pyramid.resolves(crop.closest):
            return cls(survey, noise, blank, pyramid, crop=crop)
        return cls(survey, noise, blank, pyramid, plateaus)

    @property
    def closest(self) -> Pyramid:
        return self.crop.closest if self.crop else self.pyramid

    @property
    def brighter(self) -> float:
        """The log odds that the objects are the brighter part. An empty scene has no opinion."""
        if self.crop:
            return self.crop.brighter
        guessed = self.pyramid.brighter * (self.pyramid.presence > 0)
        if self.plateaus:  # of which the network may have taken one for a frame around nothing
            return self.plateaus.brighter + guessed * (not self.pyramid.first_look)
        return guessed

    def contexts(self, polarity: int) -> Iterator[tuple[float, Context]]:
        """After each iteration, the share of the objects that it moved, and the context."""
        if self.plateaus:  # a start, and no source
            guess, presence = Guess.uniform(self.survey.scene.grid, 0.0), SURE
            log_odds = np.where(self.plateaus.upper == (polarity > 0), np.float32(1e-3), np.float32(-1e-3))
        else:
            guess, presence = self.pyramid.guess(polarity, outlines=not self.crop), self.pyramid.presence
            log_odds = guess.at(self.survey.cells.positions)
        survey = replace(self.survey, weights=self.survey.weights * (log_odds > guess.FOREIGN / 2))
        objects, brightness = (log_odds > 0) & survey.counted, np.eye(len(self.noise))[0]
        if self.crop:
            yield from self._from_crop(survey, guess, self.crop.contexts(polarity))
        elif presence < 0 or not 0 < np.count_nonzero(objects) < np.count_nonzero(survey.counted):
            survey, presence = self._projected(survey, brightness), min(presence, 0)
            nowhere = Guess.uniform(survey.scene.grid, presence - 1)
            nothing = Context(survey.units, survey.signal, TwoClasses(polarity, cap=0.0), commonest_trend(survey))
            yield 0.0, replace(nothing, blank=self.blank, guess=nowhere, empty=True, presence=presence)
        else:
            if len(brightness) > 1:
                found = polarity * two_classes.discriminant(survey, objects, self.noise)
                survey = self._projected(survey, found if found.any() else brightness)
            side = polarity * self.brighter
            for estimate in two_classes.from_guess(survey, log_odds, polarity):
                context = _context(survey, estimate)
                yield estimate.change, replace(context, blank=self.blank, guess=guess, presence=presence, side=side)

    def _from_crop(
        self, survey: Survey, guess: Guess, contexts: Iterator[tuple[float, Context]]
    ) -> Iterator[tuple[float, Context]]:
        """The levels that EM finds in the crop, under the shading of the whole scene."""
        for change, near in contexts:
            assert isinstance(near.levels, TwoClasses)
            along = self._projected(survey, (near.signal.directions @ np.linalg.pinv(survey.signal.directions))[0])
            if near.empty:
                yield change, replace(near, shading=commonest_trend(along))
            else:
                whole = known_context(along, replace(near.levels, cap=two_classes.CAP))
                yield change, replace(whole, blank=self.blank, guess=guess, presence=near.presence, side=near.side)

    def _projected(self, survey: Survey, direction: Doubles) -> Survey:
        """The survey of one direction among its planes."""
        if len(direction) == 1:
            return survey
        signal, noise = survey.signal, math.sqrt(max(float(direction @ self.noise @ direction), MIN_NOISE**2))
        return replace(
            survey,
            signal=replace(
                signal,
                directions=direction[None] @ signal.directions,
                shift=direction[None] @ signal.shift,
                noise=noise,
            ),
            values=linear(survey.values, direction[None]),
            noise=survey.noise * noise / signal.noise,
        )


def survey_of(scene: Scene, units: Units, signal: Signal) -> Survey:
    return Survey.of(scene, units, signal, max(CELLS, scene.size // 16))


def known_context(survey: Survey, levels: TwoClasses) -> Context:
    """The context of a scene whose levels are known, which leaves only its local means to find."""
    *_, last = islice(two_classes.from_levels(survey, levels), LOCAL_ITERATIONS)
    return replace(_context(survey, last), empty=not last.objects.any())


def _context(survey: Survey, estimate: Estimate) -> Context:
    weights = survey.impulse_weights(estimate.objects.view(np.uint8), 2)
    return Context(survey.units, survey.signal, estimate.levels, estimate.shading, weights)


def _busiest(survey: Survey, pyramid: Pyramid) -> Scene:
    """The part, of a size that can be seen closer, in which the guess has most objects."""
    scene, guess = survey.scene, pyramid.guess(pyramid.polarity)
    axes = max(sum(n > 1 for n in scene.grid), 1)
    parts = Cells.of_width(
        scene.grid, max(pyramid.views[-1].step / CLOSER, 1) * CELLS ** (1 / axes), scene.anisotropy()
    )
    belief = survey.cells.at(survey.weights[None], guess.cells.positions) / (1 + np.exp(-guess.log_odds))
    best = np.unravel_index(Cells(guess.cells.shape, parts.shape).means(belief).argmax(), parts.shape)
    region = tuple(slice(i * n // k, (i + 1) * n // k) for i, n, k in zip(best, scene.grid, parts.shape, strict=True))
    return replace(loaded([replace(scene, seeds=None).part(region)])[0], corner=(0, 0, 0))
