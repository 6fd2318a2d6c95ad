"""The image of evidence for one pair of dates, with unchanged pixels around 0."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...core.compiled import Floats
from ...core.input.scene import Scene
from ...core.stats.windows import Window, halo_of
from ...core.tiling.sampling import some_values, spread, usable
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import Tile, read_tile
from .dates import CLASS_IDS, is_zero, padded_dates, sample_of
from .sensors import SENSORS, Alteration, LogRatio

SMOOTHING = 1.0
"""In pixels. Single pixels are too noisy for the classes to show in their histogram."""
SENSOR_PIXELS = 2**14
FIT_PIXELS = 2**15


@dataclass(frozen=True, eq=False)
class Comparison:
    """The context of a pair. It is measured anew for each, since gain and season do not transfer."""

    sensor: LogRatio | Alteration
    window: Window
    padded: tuple[int, ...]
    """The dates in which 0 means that nothing was seen."""
    mode: np.float32
    sample: Floats
    """(N,) evidence from all over the scene."""
    painted: tuple[Floats, ...]
    """The evidence under the strokes of each class."""

    @classmethod
    def of(cls, scene: Scene, sensor_name: str) -> Comparison:
        parts = sample_of(scene)
        padded = padded_dates(scene, parts)
        seen = [replace(part, mask=usable(part) & ~is_zero(part.image, *padded)) for part in parts if padded]
        parts = [part for part in seen if usable(part).any()] or parts
        sensor = SENSORS[sensor_name].of(some_values(parts, SENSOR_PIXELS))
        window = Window.gaussian(SMOOTHING, scene.anisotropy())

        def measure(part: Scene) -> list[Floats]:
            tile = read_tile(part, sensor.units, None, halo_of(window))
            evidence = sensor.evidence(tile, window)[tile.valid]
            ids = None if part.seeds is None else tile.cut(part.seeds)[tile.valid]
            return [evidence, *(evidence[:0] if ids is None else evidence[ids == i] for i in CLASS_IDS)]

        every = (np.concatenate(values) for values in zip(*parallel_map(measure, parts), strict=True))
        sample, *painted = (values[spread(len(values), FIT_PIXELS)] for values in every)
        mode = np.float32(sensor.calm_quarter(sample).mean())
        strokes = tuple(values - mode for values in painted)
        return cls(sensor, window, padded, mode, sample - mode, strokes)

    def seen(self, tile: Tile) -> Tile:
        """The tile with its padding left out. Having no evidence, padding stays unchanged, in total ignorance."""
        if not self.padded:
            return tile
        return replace(tile, valid=tile.valid & ~is_zero(tile.cut(tile.scene.image), *self.padded))

    def evidence(self, tile: Tile) -> Floats:
        evidence = self.sensor.evidence(tile, self.window)
        evidence -= self.mode
        return evidence
