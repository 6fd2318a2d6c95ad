"""A scene of two flat levels and noise needs no guess: a threshold tells all but which level is the objects."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.compiled import Booleans, Floats
from ...core.stats.starts import otsu_thresholds, quantiles, unexplained_share
from ...core.stats.windows import grown
from ..survey import Survey
from .shading import slope_trend

UNEXPLAINED = 0.2
"""The most of the variance that the threshold may leave. It leaves a quarter of a ramp's."""
FAR = 7.0
"""Deviations of the noise beyond which a point is of neither level."""
EDGE_SHARE = 1 / 40
"""Of the scene's width: how far a blurred edge may reach."""


@dataclass(frozen=True, eq=False)
class Plateaus:
    upper: Booleans
    """Among the survey's points."""
    brighter: float
    """The log odds that the upper level is the objects, from how little of the image's edge it has."""

    @classmethod
    def of(cls, survey: Survey) -> Plateaus | None:
        """As they are, or under smooth shading."""
        return cls._of(survey, survey.values[0]) or cls._of(survey, survey.values[0] - slope_trend(survey))

    @classmethod
    def _of(cls, survey: Survey, values: Floats) -> Plateaus | None:
        counted = survey.counted
        if not counted.any() or unexplained_share(sample := values[counted]) > UNEXPLAINED:
            return None
        upper = values > otsu_thresholds(sample[:: len(sample) // 2**14 | 1], 2)[0]
        width = 2 * max(round(EDGE_SHARE * max(values.shape)), 2) + 1
        for own, other in ((upper & counted, ~upper & counted), (~upper & counted, upper & counted)):
            if not own.any():
                return None
            low, level, high = quantiles(values[own], 0.25, 0.5, 0.75)
            if min(level - low, high - level) > FAR / 2 * survey.noise:  # which spares most images the filter
                return None
            inner = own & ~grown(other, width)
            if (np.abs(values[inner] - level) > FAR * survey.noise).any():
                return None
        edge = counted.copy()
        edge[tuple(slice(1, -1) if n > 2 else slice(None) for n in edge.shape)] = False
        return cls(upper, float(1 - 2 * upper[edge if edge.any() else counted].mean()))
