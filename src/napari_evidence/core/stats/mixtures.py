"""Several Gaussians per class, for classes that have more than one colour."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compiled import Doubles, Floats, rows
from ..stored import stored
from .gaussians import Gaussians, log_sum, normalise
from .linear import principal_axes
from .moments import Moments


@stored("mixture", "gaussians", "weights")
@dataclass(frozen=True, eq=False)
class Mixture:
    """The appearance of one class."""

    gaussians: Gaussians
    weights: Doubles

    def __post_init__(self) -> None:
        if self.weights.shape != (len(self.gaussians),) or not all(0 < w <= 1 for w in self.weights.tolist()):
            raise ValueError("A mixture needs one positive weight per Gaussian.")

    @classmethod
    def start(cls, values: Floats, weights: Floats, components: int, floor: float) -> Mixture:
        """From (C, N) values with (N,) weights, by splitting the widest part again and again (Orchard and Bouman)."""
        parts = weights[None]
        moments = Moments.of(values, parts)
        while len(parts) < components:
            covariances = moments.covariances()
            widths = np.linalg.eigvalsh(covariances)[:, -1]
            widest = int(np.argmax(widths * moments.counts))
            if widths[widest] <= floor:
                break
            axis = principal_axes(covariances[widest])[0]
            upper = axis.astype(np.float32) @ values > axis @ moments.means[widest]
            parts = np.vstack([parts, parts[widest] * upper])
            parts[widest] *= ~upper
            moments = Moments.of(values, parts)
        return cls.of(moments, floor)

    @classmethod
    def of(cls, moments: Moments, floor: float) -> Mixture:
        counts = moments.counts + 1e-9
        return cls(moments.gaussians(floor), counts / counts.sum())

    def improved(self, values: Floats, weights: Floats, floor: float) -> Mixture:
        """After one EM step on values that belong to the class with these weights."""
        posteriors = self.gaussians.log_density(values, np.log(self.weights))
        normalise(posteriors, weights)
        return self.of(Moments.of(values, posteriors, self.gaussians.means), floor)

    def log_density(self, values: Floats, out: Floats | None = None) -> Floats:
        out = np.empty(values.shape[1:], np.float32) if out is None else out
        log_sum(rows(self.gaussians.log_density(values, np.log(self.weights))), out.reshape(-1))
        return out
