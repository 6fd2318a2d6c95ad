"""The colours of one image's background and foreground, which may vary from place to place."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.compiled import Floats, rows
from ...core.stats.gaussians import Gaussians
from ...core.stats.mixtures import Mixture

COMPONENTS = 4
"""Gaussians per class."""
FLOOR = 2e-3
"""The least variance of a Gaussian, for channels with a range of 1."""
POSITION = 0.15
"""The scale of the box's coordinates beside the colours. With the floor, it keeps each Gaussian wide in space."""


@dataclass(frozen=True, eq=False)
class Appearance:
    """For each class, a mixture over features: a pixel's channels, followed by any coordinates."""

    mixtures: tuple[Mixture, ...]
    channels: int

    @classmethod
    def start(cls, features: Floats, weights: Floats, channels: int) -> Appearance:
        """From (F, ...) features and each class's (2, ...) weights."""
        return cls(tuple(Mixture.start(rows(features), own, COMPONENTS, FLOOR) for own in rows(weights)), channels)

    def improved(self, features: Floats, weights: Floats) -> Appearance:
        pairs = zip(self.mixtures, weights, strict=True)
        return Appearance(tuple(mixture.improved(features, own, FLOOR) for mixture, own in pairs), self.channels)

    @cached_property
    def _places(self) -> list[Mixture]:
        at = slice(self.channels, None)
        return [
            Mixture(Gaussians(one.gaussians.means[:, at], one.gaussians.covariances[:, at, at]), one.weights)
            for one in self.mixtures
        ]

    def log_likelihoods(self, features: Floats) -> Floats:
        """(2, ...) of the colour, given the position. Where a class lies is for the shape to say."""
        scores = np.empty((2, *features.shape[1:]), np.float32)
        for k, mixture in enumerate(self.mixtures):
            mixture.log_density(features, scores[k])
            if len(features) > self.channels:
                scores[k] -= self._places[k].log_density(features[self.channels :])
        return scores
