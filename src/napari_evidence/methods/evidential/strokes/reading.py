"""What a stroke does not change: a scene's features, the result without strokes, and its colours."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Booleans, Doubles, Floats
from ....core.input.scene import Region, Scene
from ....core.input.units import Units
from ....core.model.maps import LocalPass
from ....core.stats.linear import linear
from ....core.stats.windows import Window, halo_of
from ....core.tiling.threads import parallel_map
from ....core.tiling.tiles import Halo, read_tile, split
from ....evidence.filter_bank import FilterBank, Level, covering, picks

DECIDED = 3.0
"""Scales the unseeded evidence: where it is unsure, its border still is the best place to start from."""
HELD_VALUES = 2**26
"""The reading of a whole scene is held if it has no more values than this. A larger scene is read tile by tile."""


@dataclass(frozen=True, eq=False)
class Reading:
    region: Region
    """In whole-image coordinates."""
    levels: list[Level]
    """The finest starts with the unseeded probability of each class, if there is one."""
    colours: Floats
    valid: Booleans

    def part(self, region: Region) -> Reading:
        inside = picks(covering(self.region), covering(region))
        return Reading(region, self.levels, self.colours[inside], self.valid[inside])

    def at(self, planes: NDArray, where: NDArray[np.intp]) -> NDArray:
        """Planes over the region, at the pixels in it that are nearest to these (3, N) ones."""
        return planes[
            (..., *(at.clip(s.start, s.stop - 1) - s.start for at, s in zip(where, self.region, strict=True)))
        ]


@dataclass(frozen=True, eq=False)
class Reader:
    units: Units
    directions: Doubles
    """(components, C): what the filter bank sees of the channels."""
    bank: FilterBank
    smoothing: Window
    unseeded: LocalPass | None = None

    @classmethod
    def of(
        cls,
        scene: Scene,
        units: Units,
        directions: Doubles,
        octaves: int,
        pixel_size: float | None,
        smoothing: float,
    ) -> Reader:
        """`pixel_size` is that of the fit, whose physical widths the filters keep."""
        size, sizes = scene.pixel_size(), scene.anisotropy()
        zoom = float(np.clip(size / pixel_size, 1 / 4, 4)) if size and pixel_size else 1.0
        bank = FilterBank(octaves, tuple(zoom * along for along in sizes))
        return cls(units, directions, bank, Window.gaussian(smoothing, sizes))

    @property
    def halo(self) -> Halo:
        halos = self.bank.halo, halo_of(self.smoothing), self.unseeded.halo if self.unseeded else Halo()
        return Halo(tuple(np.max([halo.reach for halo in halos], axis=0).tolist()))

    def read(self, scene: Scene, placed: Region) -> Reading:
        """A region of a scene in memory, given in whole-image coordinates."""
        classes = self.unseeded.reading.classes if self.unseeded else 0
        return self.completed(scene, self.filtered(scene, placed, classes))

    def filtered(self, scene: Scene, placed: Region, classes: int) -> Reading:
        """The same, with only room for the unseeded probabilities."""
        region = _within(scene, placed)
        tile = read_tile(scene, self.units, region, self.bank.halo)
        levels = self.bank(replace(tile, values=linear(tile.values, self.directions)))
        colours, valid = tile.values[(..., *tile.core)], np.ascontiguousarray(tile.valid[tile.core])
        if any(self.smoothing.radius):
            tile = read_tile(scene, self.units, region, halo_of(self.smoothing))
            colours = self.smoothing.mean(tile.values, tile.valid)[(..., *tile.core)]
        fine = [level.cut(placed) for level in levels[:2]]
        finest = np.empty((classes + sum(map(len, fine)), *valid.shape), np.float32)
        np.concatenate(fine, out=finest[classes:])
        return Reading(placed, [Level(covering(placed), finest), *levels[2:]], np.ascontiguousarray(colours), valid)

    def completed(self, scene: Scene, reading: Reading) -> Reading:
        """Fills in those probabilities."""
        if not (local := self.unseeded):
            return reading

        def fill(part: Region) -> None:
            tile = read_tile(bare(scene), local.units, _within(scene, part), local.halo)
            beliefs = local.reading.probability(local.scores(tile) * np.float32(DECIDED))
            reading.levels[0].cut(part)[: len(beliefs)] = beliefs[(..., *tile.core)]

        parallel_map(fill, split(reading.region, local.halo.reach))
        return reading


def can_be_held(scenes: list[Scene], classes: int) -> bool:
    return sum(scene.size * (3 * scene.channels + 2 * classes + 8) for scene in scenes) <= HELD_VALUES


def bare(scene: Scene) -> Scene:
    """The scene as the result without strokes sees it. The class prior is a source by itself."""
    return replace(scene, seeds=None, class_prior=None)


def _within(scene: Scene, placed: Region) -> Region:
    return tuple(slice(s.start - at, s.stop - at) for s, at in zip(placed, scene.corner, strict=True))
