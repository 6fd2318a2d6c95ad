"""The bounded reading of a scene that the guess and the levels are estimated on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import Booleans, Floats, f32
from ..core.input.scene import Scene
from ..core.input.units import Units
from ..core.stats.windows import Window, halo_of
from ..core.tiling.cells import Cells
from ..core.tiling.tile_map import TileMap
from ..core.tiling.tiles import Halo, Tile
from .prior import prior_weights
from .signal import Signal

MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Survey:
    """Each cell gives its mean, which the guess sees, and one point, which shows the classes unmixed."""

    scene: Scene
    units: Units
    signal: Signal
    step: float
    """The width of the cells, in pixels of the finest spacing."""
    cells: Cells
    means: Floats
    """(D, *cells.shape)"""
    values: Floats
    """(D, *cells.shape): the smoothed signal at the points."""
    weights: Floats
    """1 where a point counts, else 0."""
    impulses: NDArray[np.uint8]
    noise: float
    """The deviation of the white noise that smoothing has left."""

    @classmethod
    def of(cls, scene: Scene, units: Units, signal: Signal, cells: int) -> Survey:
        """With at most this many cells."""
        step, most = 1, min(cells, MOST_CELLS)
        while Cells.of_width(scene.grid, step, scene.anisotropy()).size > most:
            step += max(1, step // 16)
        return cls.with_step(scene, units, signal, step)

    @classmethod
    def with_step(cls, scene: Scene, units: Units, signal: Signal, step: float) -> Survey:
        grid, planes = scene.grid, len(signal.shift)
        cells = Cells.of_width(grid, step, scene.anisotropy())
        window = Window.gaussian(signal.smoothing, scene.anisotropy())

        def read(tile: Tile) -> Floats:
            reading, corner = signal.read(tile, grid), [s.start for s in tile.region]
            core = tuple(slice(s.start + start, s.stop + start) for s, start in zip(tile.core, corner, strict=True))
            kinds = tile.at_points(reading.impulses) + tile.at_points(tile.valid)  # 0 where left out
            weighted = reading.planes[:-1]
            sums = cells.means(weighted, corner, cells.within(core)), window.sum_at(weighted, tile.points)
            return np.concatenate([*sums, kinds[None]], dtype=np.float32)

        halo = halo_of(*signal.windows(grid), window)
        reach = (
            own + -(-n // count) * (n > count) for own, n, count in zip(halo.reach, grid, cells.shape, strict=True)
        )
        tiles = TileMap(read, units, Halo(tuple(reach), halo.margin), 2 * planes + 3, masked=0)
        sums = np.asarray(tiles.over(scene, cells))
        in_cell, around, kinds = sums[: planes + 1], sums[planes + 1 : -1], sums[-1]
        weights = ((around[-1] > 1e-3) & (kinds > 0)).astype(np.float32)
        present = float(np.vdot(around[-1], weights) / max(weights.sum(), 1)) or 1.0
        values = around[:-1] * (weights / np.maximum(around[-1], f32(1e-3)))
        means = (in_cell[:-1] + f32(1e-3) * values) / (in_cell[-1] + f32(1e-3))  # a cell of impulses takes its point
        noise = signal.noise * window.noise_gain / present**0.5
        return cls(scene, units, signal, step, cells, means, values, weights, (kinds - 1).clip(0).astype("u1"), noise)

    @cached_property
    def counted(self) -> Booleans:
        return self.weights > 0

    @cached_property
    def widths(self) -> tuple[float, ...]:
        """Of a cell along each axis, in pixels of the finest spacing."""
        return self.cells.widths(self.scene.anisotropy())

    @cached_property
    def prior(self) -> Floats | None:
        """(K, *cells.shape): the class prior's weights of evidence."""
        if self.scene.class_prior is None:
            return None
        deep, down, along = self.cells.positions
        return prior_weights(np.asarray(self.scene.class_prior[:, deep][:, :, down][..., along]), self.weights)

    def impulse_weights(self, index: NDArray[np.uint8], classes: int) -> Floats | None:
        """(K, 2): the weights of evidence of pepper and of salt, given each point's class.

        There are none unless one class is clipped more often than chance explains.
        """
        if not self.signal.clipping.occurs:
            return None
        codes = (index * np.uint8(3) + self.impulses)[self.counted]
        counts = np.bincount(codes, minlength=3 * classes).reshape(classes, 3)
        overall = (counts.sum(axis=0) + 1e-9) / (counts.sum() + 1e-9)
        rates = ((counts + 100 * overall) / (counts.sum(axis=1, keepdims=True) + 100))[:, 1:]
        weights = np.log(rates / rates.min(axis=0)).clip(0, 10)
        return np.ascontiguousarray(weights * (weights > 0.2), np.float32)

    def grouped(self, width: float) -> Cells:
        """Cells of the survey's own cells, about this many pixels wide but at least four across."""
        counts = Cells.of_width(self.cells.shape, width, self.widths).shape
        return Cells(self.cells.shape, tuple(map(max, counts, np.minimum(self.cells.shape, 4).tolist())))

    def mean_chord(self, members: Booleans) -> float:
        """The mean length, in pixels, of a line through the (..., z, y, x) members: their size over their border."""
        axes = [(axis, width) for axis, width in enumerate(self.widths, -3) if width < np.inf]
        crossings = sum(max(int(np.count_nonzero(np.diff(members, axis=axis))), 1) / width for axis, width in axes)
        return max(float(2 * len(axes) * np.count_nonzero(members) / crossings), 1.0) if axes else 1.0


def extent(scene: Scene) -> float:
    """The longest side, in pixels of the finest spacing."""
    return max((size * n for size, n in zip(scene.anisotropy(), scene.grid, strict=True) if n > 1), default=1.0)
