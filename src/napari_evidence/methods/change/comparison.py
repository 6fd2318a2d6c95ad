"""The image of evidence for one pair of dates, with unchanged pixels around 0."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats
from ...core.input.scene import Scene
from ...core.stats.windows import Window, halo_of
from ...core.tiling.sampling import NothingToSegmentError, sample_of, some_pixels, spread, usable
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import Tile, read_tile
from .blanks import Blanks
from .dates import CLASS_IDS
from .modes import densest, second_peak
from .optical import Alteration
from .radar import LogRatio

SENSORS: dict[str, type[LogRatio | Alteration]] = {"radar": LogRatio, "optical": Alteration}
SMOOTHING = 1.0
"""In pixels. Single pixels are too noisy for the classes to show in their histogram."""
COARSE = 2.5
"""Smoothed by this many pixels, even a weak change has a peak of its own."""
BEYOND = 1.5
"""Change that is this many times stronger than the weakest distinct or painted one is left out of the fit."""
MIN_SPREAD = 0.01
SAMPLE_PIXELS, SENSOR_PIXELS, FIT_PIXELS = 2**19, 2**14, 2**15


@dataclass(frozen=True, eq=False)
class Comparison:
    """The context of a pair. It is measured anew for each, since gain and season do not transfer."""

    sensor: LogRatio | Alteration
    window: Window
    blanks: Blanks
    mode: np.float32
    calibrated: bool
    """Whether the mode is known to be no change. Otherwise that is what most pixels show."""
    noise: float
    """The deviation of the evidence on quiet ground."""
    tail: float
    """How far noise alone takes it, even on noisy ground."""
    sample: Floats
    """(N,) evidence from all over the scene."""
    painted: tuple[Floats, ...]
    """The evidence under the strokes of each class."""

    @classmethod
    def of(cls, scene: Scene, sensor_name: str) -> Comparison:
        # The same parts however the scene is stored, so that blocks and whole arrays agree.
        if not (parts := [part for part in sample_of([scene], SAMPLE_PIXELS) if usable(part).any()]):
            raise NothingToSegmentError
        blanks = Blanks.of(parts, scene.grid)
        seen = [replace(part, mask=usable(part) & ~blanks.unseen(part.image)) for part in parts]
        parts = [part for part in seen if usable(part).any()] or parts
        values, places = _pixels(parts)
        sensor = LogRatio.of(values) if sensor_name == "radar" else Alteration.of(values, places, scene.grid)
        window, wide = (Window.gaussian(width, scene.anisotropy()) for width in (SMOOTHING, COARSE))

        def measure(part: Scene) -> list[NDArray]:
            tile = read_tile(part, sensor.units, None, halo_of(wide))
            ids = np.zeros_like(tile.valid) if part.seeds is None else tile.cut(part.seeds)
            return [plane[tile.valid] for plane in (sensor.evidence(tile, window), sensor.offset(tile, wide), ids)]

        evidence, offsets, ids = (np.concatenate(every) for every in zip(*parallel_map(measure, parts), strict=True))
        painted = [evidence[ids == class_id] for class_id in CLASS_IDS]
        sample, offsets = (values[spread(len(values), FIT_PIXELS)] for values in (evidence, offsets))
        # A quarter of a Gaussian lies within 0.32 standard deviations of its mean.
        noise = max(float(np.ptp(densest(sample, 0.25))) / 0.64, MIN_SPREAD)
        most = float(densest(offsets, 0.5).mean())
        known = sensor.calibrated(offsets, most, noise)
        offsets = offsets - (most if known is None else known)
        calm = sample[abs(offsets) <= np.quantile(abs(offsets), 0.3)]
        mode = np.float32(np.median(calm))
        tail = float(np.quantile(abs(calm - mode), 0.995))
        kept, meant = np.ones(len(sample), bool), float(np.median(painted[1]) - mode) if len(painted[1]) else 0.0
        for side in sensor.sides:
            weakest = min(second_peak(side * offsets, noise), side * meant if side * meant > noise else np.inf)
            kept &= side * offsets < BEYOND * weakest + noise
        sample = sample[kept]
        return cls(
            sensor,
            window,
            blanks,
            mode,
            known is not None,
            noise,
            tail,
            sample - mode,
            tuple(values - mode for values in painted),
        )

    def windows(self, scene: Scene) -> list[Window]:
        """Those that `seen` and `evidence` apply in turn."""
        return [Window.box(3, scene.grid)] * 2 * any(self.blanks.gaps) + [self.window]

    def seen(self, tile: Tile) -> Tile:
        """The tile with its blanks left out. Having no evidence, they stay unchanged, in total ignorance."""
        if not self.blanks:
            return tile
        return replace(tile, valid=tile.valid & ~self.blanks.unseen(tile.cut(tile.scene.image)))

    def evidence(self, tile: Tile) -> Floats:
        evidence = self.sensor.evidence(tile, self.window)
        evidence -= self.mode
        return evidence


def _pixels(parts: list[Scene]) -> tuple[Doubles, NDArray]:
    """The (2 C, N) values and the (3, N) coordinates of pixels from all over the parts."""
    values, places, total = [], [], sum(part.size for part in parts)
    for part in parts:
        where = np.unravel_index(some_pixels(part, -(-SENSOR_PIXELS * part.size // total)), part.grid)
        values.append(part.image[:, *where])
        places.append(np.array(where) + np.array(part.corner)[:, None])
    return np.hstack(values, dtype=np.float64), np.hstack(places)
