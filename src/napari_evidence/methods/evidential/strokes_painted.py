"""The painted pixels themselves: they keep their class, and they test a model."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats
from ...core.gaussians import winners
from ...core.maps import LocalPass
from ...core.scene import Scene
from ...core.tiles import Tile, TileMap

CERTAIN = 60.0
"""A weight of evidence that leaves no mass on anything else."""


def keep_painted(weights: Floats, tile: Tile, class_ids: tuple[int, ...]) -> Floats:
    """In place, the contiguous (K, ...) weights of a painted pixel become certainty about its class."""
    if tile.scene.seeds is not None:
        seeds = tile.cut(tile.scene.seeds).reshape(-1)
        painted = np.flatnonzero(seeds != 0)
        weights.reshape(len(weights), -1)[:, painted] = CERTAIN * (seeds[painted] == np.array(class_ids)[:, None])
    return weights


def classes_under_strokes(local: LocalPass, scene: Scene) -> NDArray[np.uint8]:
    """The index of the class that each of `scene.strokes` would get if it were not painted."""
    where = tuple(scene.strokes[0])
    if not len(where[0]):
        return np.empty(0, np.uint8)

    def classify(tile: Tile) -> NDArray[np.uint8]:
        if tile.scene.seeds is None or not tile.cut(tile.scene.seeds)[tile.core].any():
            return np.zeros((1, *tile.valid.shape), np.uint8)
        return winners(local.scores(replace(tile, scene=replace(tile.scene, seeds=None))))[None]

    classes = TileMap(classify, local.units, local.halo, 1, np.uint8).over(scene)[0]
    return classes.vindex[where].compute() if scene.lazy else classes[where]
