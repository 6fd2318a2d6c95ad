"""The appearance of the classes as the strokes show it: several Gaussians each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ....core.compiled import Floats
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.model.painted import under_strokes
from ....core.stats.fusion import support
from ....core.stats.gaussians import normalise
from ....core.stats.mixtures import Mixture
from ....core.stats.noise import noise_covariance
from ....core.stats.starts import painted_values
from ....core.stats.windows import Window, halo_of
from ....core.stored import stored
from ....core.tiling.sampling import in_memory, mosaic, spread
from ....core.tiling.tiles import Tile, read_tile

COMPONENTS = 5
PIXELS_PER_CHANNEL = 15
"""A class gets fewer Gaussians unless each has this many painted pixels per channel."""
TRAINING_PIXELS = 2**12
FLOOR = 2e-5
CAP = 5.0
"""Strokes show only some of a class's colours, so appearance is never surer than this weight of evidence."""
QUIET = 0.02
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

    def weights(self, values: Floats, present: Floats) -> Floats:
        """(K, ...) weights of evidence."""
        return support(self.log_densities(values), CAP, present)

    def log_densities(self, values: Floats) -> Floats:
        scores = np.empty((len(self.mixtures), *values.shape[1:]), np.float32)
        for mixture, plane in zip(self.mixtures, scores, strict=True):
            mixture.log_density(values, plane)
        return scores


def smoothed(window: Window, tile: Tile) -> Floats:
    """A tile's values, averaged over the usable pixels in the window."""
    return window.mean(tile.values, tile.valid) if any(window.radius) else tile.values


def _smoothing_for(scene: Scene, units: Units) -> float:
    parts = in_memory([scene])
    patches = (mosaic(part, 2**13 // len(parts) + 16) for part in parts)
    tiles = [read_tile(patch, units, halo=halo_of(Window.box(3, patch.grid))) for patch in patches]
    if sum(np.count_nonzero(tile.valid) for tile in tiles) < 100:
        return 0.0
    variance = np.diag(noise_covariance(tiles, [tile.valid for tile in tiles])).mean()
    width = scene.width_to_average(variance / QUIET**2)
    return float(min(width, WIDEST)) if width > 0.4 else 0.0


@dataclass(frozen=True, eq=False)
class Palette:
    """The painted values of each class, as (C, N)."""

    values: tuple[Floats, ...]
    smoothing: float

    @classmethod
    def of(cls, scenes: Sequence[Scene], units: Units, class_ids: tuple[int, ...]) -> Palette:
        values, index = painted_values(scenes, units, class_ids)
        painted = [scene for scene in scenes if scene.painted_ids]
        if smoothing := _smoothing_for(painted[0], units):
            window = Window.gaussian(smoothing, painted[0].anisotropy())

            def read(tile: Tile) -> Floats:
                return np.where(tile.valid, smoothed(window, tile), np.float32(np.nan))

            values = np.concatenate([under_strokes(scene, read, units, halo_of(window)) for scene in painted], axis=1)
            index = np.searchsorted(class_ids, np.concatenate([scene.strokes[1] for scene in painted]))
            index[np.isnan(values[0])] = len(class_ids)
        pixels = (np.flatnonzero(index == k) for k in range(len(class_ids)))
        return cls(tuple(values.take(at[spread(len(at), TRAINING_PIXELS)], axis=1) for at in pixels), smoothing)

    def iterate(self) -> Iterator[tuple[Colours, float]]:
        """EM within each class. Gives the mean log-likelihood of the painted pixels too."""
        between = float(np.var([values.mean(axis=1) for values in self.values], axis=0).mean())
        # A few pixels cannot show a spread, so they borrow one from the distance between the classes.
        sets = [(values, np.ones_like(values[0]), FLOOR + between / values.shape[1] ** 2) for values in self.values]
        mixtures = [
            Mixture.start(values, ones, min(len(ones) // (PIXELS_PER_CHANNEL * len(values)), COMPONENTS), floor)
            for values, ones, floor in sets
        ]
        while True:
            mixtures = [mixture.improved(*training) for mixture, training in zip(mixtures, sets, strict=True)]
            fits = [mixture.log_density(values).mean() for mixture, values in zip(mixtures, self.values, strict=True)]
            yield Colours(tuple(mixtures), self.smoothing), float(np.mean(fits))

    def confusion(self, colours: Colours) -> float:
        """The belief that painted pixels give to other classes than their own, for the class where it is greatest."""
        errors = []
        for k, values in enumerate(self.values):
            beliefs = colours.log_densities(values)
            normalise(beliefs)
            errors.append(1 - beliefs[k].mean() + 0.1 / values.shape[1])  # a few pixels prove little
        return float(max(errors))
