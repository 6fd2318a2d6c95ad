"""The colours of the classes as a source of evidence: several Gaussians each. They place a border to the pixel."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.compiled import Doubles, Floats
from ..core.input.scene import Scene
from ..core.input.units import Units
from ..core.stats.mixtures import Mixture
from ..core.stats.noise import noise_covariance
from ..core.stats.windows import Window, halo_of
from ..core.stored import stored
from ..core.tiling.sampling import in_memory, mosaic
from ..core.tiling.tiles import read_tile

COMPONENTS = 5
PIXELS_PER_CHANNEL = 15
"""A mixture gets fewer Gaussians unless each has this many pixels per channel."""
FLOOR = 2e-5
QUIET = 0.05
"""Noise is smoothed down to this share of the image's range."""
WIDEST = 3.0


@stored("colours", "mixtures", "smoothing")
@dataclass(frozen=True, eq=False)
class Colours:
    mixtures: tuple[Mixture, ...]
    smoothing: float
    """The width in pixels of the Gaussian window through which the image is seen; 0 for a clean one."""

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing <= WIDEST:
            raise ValueError("The smoothing is out of range.")

    @classmethod
    def of(cls, values: Floats, weights: Doubles, smoothing: float) -> Colours:
        """From (C, N) values, and the (K, N) weights with which they belong to each class."""
        between = float(np.var(weights @ values.T / weights.sum(axis=1, keepdims=True), axis=0).mean())
        return cls(tuple(fit_mixture(values.compress(w > 0, 1), w[w > 0], between) for w in weights), smoothing)

    def clear_share(self, values: Floats) -> float:
        """Of the class where it is least: the share of its (C, N) values that are usual for it, and for no other.

        Near 1 the image is made of flat colours with nothing in between, and they alone are enough.
        """
        densities = self.log_densities(np.ascontiguousarray(values))
        peaks = np.array(
            [m.log_density(np.array(m.gaussians.means.T, np.float32, order="C")).min() for m in self.mixtures]
        )
        index, (second, best) = densities.argmax(axis=0), np.sort(densities, axis=0)[-2:]
        clear = (best > peaks[index] - len(values) - 5) & (best > second + 2)
        return float((np.bincount(index, clear, len(peaks)) / np.bincount(index, None, len(peaks)).clip(1)).min())

    def log_densities(self, values: Floats) -> Floats:
        scores = np.empty((len(self.mixtures), *values.shape[1:]), np.float32)
        for mixture, plane in zip(self.mixtures, scores, strict=True):
            mixture.log_density(values, plane)
        return scores


def fit_mixture(values: Floats, weights: Doubles, variance: float) -> Mixture:
    """A few pixels cannot show a spread, so they borrow one from `variance`."""
    count = weights.sum() ** 2 / (weights @ weights)
    training = np.ascontiguousarray(values), (weights * count / weights.sum()).astype(np.float32)
    floor = FLOOR + variance / count**2
    mixture = Mixture.start(*training, min(int(count) // (PIXELS_PER_CHANNEL * len(values)), COMPONENTS), floor)
    # Further steps only sharpen it on these pixels, which helps nowhere else.
    return mixture.improved(*training, floor).improved(*training, floor)


def smoothing_for(scene: Scene, units: Units) -> float:
    parts = in_memory([scene])
    patches = (mosaic(part, 2**13 // len(parts) + 16) for part in parts)
    tiles = [read_tile(patch, units, halo=halo_of(Window.box(3, patch.grid))) for patch in patches]
    if sum(np.count_nonzero(tile.valid) for tile in tiles) < 100:
        return 0.0
    variance = np.diag(noise_covariance(tiles, [tile.valid for tile in tiles])).mean()
    width = scene.width_to_average(variance / QUIET**2)
    return float(min(width, WIDEST)) if width > 0.4 else 0.0
