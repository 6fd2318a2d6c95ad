"""The appearance of the classes as the strokes show it: several Gaussians each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.compiled import Floats
from ...core.fusion import support
from ...core.gaussians import normalise
from ...core.mixtures import Mixture
from ...core.sampling import spread
from ...core.scene import Scene
from ...core.starts import painted_values
from ...core.units import Units

COMPONENTS = 5
PIXELS_PER_PARAMETER = 15
"""A class gets fewer Gaussians unless each has this many painted pixels per channel."""
TRAINING_PIXELS = 2**12
FLOOR = 2e-5
CAP = 5.0
"""Strokes show only some of a class's colours, so appearance is never surer than this weight of evidence."""


@dataclass(frozen=True, eq=False)
class Colours:
    mixtures: tuple[Mixture, ...]

    def weights(self, values: Floats, present: Floats) -> Floats:
        """(K, ...) weights of evidence."""
        return support(self.log_densities(values), CAP, present)

    def log_densities(self, values: Floats) -> Floats:
        scores = np.empty((len(self.mixtures), *values.shape[1:]), np.float32)
        for mixture, plane in zip(self.mixtures, scores, strict=True):
            mixture.log_density(values, plane)
        return scores


@dataclass(frozen=True, eq=False)
class Palette:
    """The painted values of each class, as (C, N)."""

    values: tuple[Floats, ...]

    @classmethod
    def of(cls, scenes: Sequence[Scene], units: Units, class_ids: tuple[int, ...]) -> Palette:
        values, index = painted_values(scenes, units, class_ids)
        pixels = (np.flatnonzero(index == k) for k in range(len(class_ids)))
        return cls(tuple(values.take(at[spread(len(at), TRAINING_PIXELS)], axis=1) for at in pixels))

    def iterate(self) -> Iterator[tuple[Colours, float]]:
        """EM within each class. Gives the mean log-likelihood of the painted pixels too."""
        between = float(np.var([values.mean(axis=1) for values in self.values], axis=0).mean())
        # A few pixels cannot show a spread, so they borrow one from the distance between the classes.
        sets = [(values, np.ones_like(values[0]), FLOOR + between / values.shape[1] ** 2) for values in self.values]
        mixtures = [
            Mixture.start(values, ones, min(len(ones) // (PIXELS_PER_PARAMETER * len(values)), COMPONENTS), floor)
            for values, ones, floor in sets
        ]
        while True:
            mixtures = [mixture.improved(*training) for mixture, training in zip(mixtures, sets, strict=True)]
            fits = [mixture.log_density(values).mean() for mixture, values in zip(mixtures, self.values, strict=True)]
            yield Colours(tuple(mixtures)), float(np.mean(fits))

    def confusion(self, colours: Colours) -> float:
        """The belief that painted pixels give to other classes than their own, for the class where it is greatest."""
        errors = []
        for k, values in enumerate(self.values):
            beliefs = colours.log_densities(values)
            normalise(beliefs)
            errors.append(1 - beliefs[k].mean() + 0.1 / values.shape[1])  # a few pixels prove little
        return float(max(errors))
