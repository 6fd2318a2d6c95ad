"""Three or more classes: one level each, fitted by EM on a survey together with the shading."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles, Floats
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.gaussians import Gaussians, normalise
from ....core.stats.linear import linear
from ....core.stats.padding import find_padding
from ....core.tiling.lattice import spread
from ....evidence.calibration import SAMPLE_PATCHES, calibrate, parts_of
from ....evidence.exposure import likeliest_units
from ....evidence.guess.pyramid import shows_anything
from ....evidence.levels import many_classes
from ....evidence.levels.many_classes import ManyClasses
from ....evidence.signal import Signal
from ....evidence.survey import Survey
from .context import Context

CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Pool:
    """The scenes that one model is fitted to, in common units."""

    surveys: dict[Scene, Survey]
    blanks: dict[Scene, NDArray | None]
    units: Units
    signal: Signal

    @classmethod
    def of(cls, scenes: Sequence[Scene], classes: int) -> Pool:
        padded = {scenes[i]: find_padding(scenes[i], classes) for i in spread(len(scenes), SAMPLE_PATCHES)}
        units, signal, _ = calibrate([content for content, _ in padded.values()], classes)
        surveys = {scene: survey_of(content, units, signal) for scene, (content, _) in padded.items()}
        surveys = {scene: survey for scene, survey in surveys.items() if survey.counted.any()} or surveys
        return cls(surveys, {scene: blank for scene, (_, blank) in padded.items()}, units, signal)

    def iterate(
        self, classes: int, arrange: Callable[[list[NDArray]], NDArray], background: int = 0
    ) -> Iterator[tuple[float, ManyClasses, list[NDArray]]]:
        """As `many_classes.fit`. If the network sees nothing at all, every point is of the class `background`."""
        surveys = list(self.surveys.values())
        if any(map(shows_anything, surveys)):
            yield from many_classes.fit(surveys, classes, arrange)
            return
        values = surveys[0].values[:, surveys[0].counted]
        means = many_classes.ABSENT + np.arange(classes)[:, None] + np.zeros(len(values))
        means[background] = values.sum(axis=1, dtype=np.float64) / max(values.shape[1], 1)
        yield 0.0, ManyClasses(means, np.eye(len(values))), [np.full_like(one.impulses, background) for one in surveys]


def survey_of(scene: Scene, units: Units, signal: Signal) -> Survey:
    return Survey.of(scene, units, signal, max(CELLS, scene.size // 64))


def context(survey: Survey, levels: ManyClasses, blank: NDArray | None) -> Context:
    shading, index = levels.shading(survey)
    weights, empty = survey.impulse_weights(index, len(levels.means)), len(np.unique(index[survey.counted])) < 2
    return Context(survey.units, survey.signal, levels, shading, weights, blank, empty=empty)


def exposure(scene: Scene, units: Units, signal: Signal, levels: ManyClasses) -> Units:
    """The model's units or, if the levels are likelier in them, the scene's own, as after a change of exposure."""
    covariance = levels.covariance + signal.noise**2 * np.eye(len(signal.shift))
    gaussians = Gaussians(levels.means, np.tile(covariance, (len(levels.means), 1, 1)))

    def log_likelihood(values: Floats) -> float:
        planes = linear(values, signal.directions, signal.shift)
        shares: Doubles = np.ones(len(gaussians)) / len(gaussians)
        for _ in range(3):
            total = normalise(posteriors := gaussians.log_density(planes, np.log(shares + 1e-6)))
            shares = posteriors.mean(axis=1, dtype=np.float64)
        return total / values.shape[1]

    parts = parts_of(scene)
    return likeliest_units(parts, units, log_likelihood, len(signal.shift)) if parts else units
