"""The bounded sample that the robust variant fits on: each lattice point stands for a small, fused patch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Booleans, Floats
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.starts import quantiles
from ....core.stats.windows import Window, halo_of
from ....core.tiling.lattice import Lattice
from ....core.tiling.tile_map import TileMap
from ....core.tiling.tiles import Tile
from ....evidence.prior import prior_weights
from .shading import Cells, dominant_trend, slope_trend
from .signal import Signal

POINTS = 2**16
MAX_POINTS = 2**21


@dataclass(frozen=True, eq=False)
class Survey:
    lattice: Lattice
    sizes: tuple[float, ...]
    """The distance between points along each axis, in pixels of the finest spacing."""
    values: Floats
    """(D, *lattice.shape): the smoothed signal."""
    weights: Floats
    """1 where a point counts, else 0."""
    impulses: NDArray[np.uint8]
    smoothing: float
    noise: float
    """The deviation of the white noise that smoothing has left."""
    prior: Floats | None
    """(K, *lattice.shape): the class prior's weights of evidence."""

    @property
    def extent(self) -> float:
        """The longest side of the image, in pixels."""
        return max((size * n for size, n in zip(self.sizes, self.lattice.shape, strict=True) if n > 1), default=1.0)

    @property
    def anisotropy(self) -> tuple[float, ...]:
        return tuple(size / min(*self.sizes, 1e9) for size in self.sizes)

    @cached_property
    def counted(self) -> Booleans:
        return self.weights > 0

    @cached_property
    def wide_cells(self) -> Cells:
        """About 32 cells across the image: enough for fields that vary on the scale of the whole."""
        return Cells(self, self.extent / (32 if min(self.lattice.shape) == 1 else 12))

    @cached_property
    def trend(self) -> Floats:
        """The shading's quadratic trend at each point."""
        return dominant_trend(self)

    @cached_property
    def levelled(self) -> Floats:
        """The first plane of the signal less the trend of its slopes, which leaves any plateaus level."""
        return self.values[0] - slope_trend(self)

    def level(self, share: float) -> np.float32:
        """A quantile of `levelled`."""
        return np.float32(quantiles(self.levelled[self.counted], share)[0] if self.counted.any() else 0)


def survey(scene: Scene, units: Units, signal: Signal, zoom: float = 1.0) -> Survey:
    """`zoom` is how many of the scene's pixels make one of those that the model was fitted on."""
    grid, planes = scene.grid, len(signal.shift)
    lattice = Lattice(Lattice.over(scene, int(np.clip(scene.size // 64, POINTS, MAX_POINTS))).axes, jittered_in=grid)
    window = Window.gaussian(signal.smoothing * zoom, scene.anisotropy())

    def smooth(tile: Tile) -> Floats:
        reading = signal.read(tile, grid)
        kinds = tile.at_points(reading.impulses) + tile.at_points(tile.valid)  # 0 where left out
        return np.concatenate([window.sum_at(reading.planes[:-1], tile.points), kinds[None]], dtype=np.float32)

    halo = halo_of(*signal.windows(grid), window)
    sums = np.asarray(TileMap(smooth, units, halo, planes + 2, masked=0).over(scene, lattice))
    weights = ((sums[planes] > 1e-3) & (sums[-1] > 0)).astype(np.float32)
    present = float((sums[planes] * weights).sum() / max(weights.sum(), 1)) or 1.0
    deep, down, along = lattice.positions
    prior = None if scene.class_prior is None else np.asarray(scene.class_prior[:, deep][:, :, down][..., along])
    return Survey(
        lattice,
        tuple(
            size * step if n > 1 else np.inf
            for size, step, n in zip(scene.anisotropy(), lattice.steps, lattice.shape, strict=True)
        ),
        sums[:planes] * (weights / np.maximum(sums[planes], np.float32(1e-3))),
        weights,
        np.maximum(sums[-1] - 1, 0).astype(np.uint8),
        signal.smoothing * zoom,
        signal.noise * window.noise_gain / present**0.5,
        None if prior is None else prior_weights(prior, weights),
    )


def inside(fields: Sequence[Floats], chosen: Sequence[Booleans]) -> Floats:
    """The chosen points of several surveys' fields, pooled."""
    pairs = zip(fields, chosen, strict=True)
    return np.concatenate(
        [field.ravel() if points.all() else field.compress(points.ravel()) for field, points in pairs]
    )


def mean_chord(surveys: Sequence[Survey], members: Sequence[Booleans]) -> float:
    """The mean length, in pixels, of a line through the members: their points over their border crossings."""
    points = crossings = 0.0
    for one, member in zip(surveys, members, strict=True):
        for axis, size in enumerate(one.sizes):
            if member.shape[axis] > 1:
                points += 2 * np.count_nonzero(member)
                crossings += max(int(np.count_nonzero(np.diff(member, axis=axis))), 1) / size
    return float(points / crossings) if points else 1.0
