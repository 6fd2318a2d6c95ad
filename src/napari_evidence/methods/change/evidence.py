"""The image of evidence for one pair of dates, with unchanged pixels around 0."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.compiled import Floats
from ...core.sampling import some_values, spread
from ...core.scene import Scene
from ...core.threads import parallel_map
from ...core.tiles import Tile, read_tile
from ...core.windows import Window, halo_of
from .dates import CLASS_IDS, sample_of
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
    mode: np.float32
    sample: Floats
    """(N,) evidence from all over the scene."""
    painted: tuple[Floats, ...]
    """The evidence under the strokes of each class."""

    @classmethod
    def of(cls, scene: Scene, sensor_name: str) -> Comparison:
        if sensor_name not in scene.memo:
            parts = sample_of(scene)
            sensor = SENSORS[sensor_name].of(some_values(parts, SENSOR_PIXELS))
            window = Window.gaussian(SMOOTHING, scene.anisotropy())

            def measure(part: Scene) -> list[Floats]:
                tile = read_tile(part, sensor.units, None, halo_of(window))
                evidence = sensor.evidence(tile, window)[tile.valid]
                ids = None if part.seeds is None else tile.cut(part.seeds)[tile.valid]
                return [evidence, *(evidence[:0] if ids is None else evidence[ids == i] for i in CLASS_IDS)]

            every = (np.concatenate(values) for values in zip(*parallel_map(measure, parts), strict=True))
            sample, *painted = (values[spread(len(values), FIT_PIXELS)] for values in every)
            mode = np.float32(densest_quarter(sample).mean())
            scene.memo[sensor_name] = cls(sensor, window, mode, sample - mode, tuple(part - mode for part in painted))
        return scene.memo[sensor_name]

    def evidence(self, tile: Tile) -> Floats:
        evidence = self.sensor.evidence(tile, self.window)
        evidence -= self.mode
        return evidence


def densest_quarter(values: Floats) -> Floats:
    """The ends of the shortest interval that holds a quarter of the values. Unlike the median, it stays among the
    unchanged pixels even if nearly half of the scene changed."""
    ordered, count = np.sort(values), len(values) // 4
    first = np.argmin(ordered[count:] - ordered[: len(ordered) - count])
    return ordered[[first, first + count]]
