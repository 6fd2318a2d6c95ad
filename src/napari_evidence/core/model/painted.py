"""The painted pixels themselves keep their class."""

import numpy as np

from ..compiled import Floats
from ..tiling.tiles import Tile

CERTAIN = 60.0
"""A weight of evidence that leaves no mass on anything else."""


def keep_painted(weights: Floats, tile: Tile, class_ids: tuple[int, ...]) -> Floats:
    """In place, the contiguous (K, ...) weights of a painted pixel become certainty about its class."""
    if tile.scene.seeds is not None:
        seeds = tile.cut(tile.scene.seeds).reshape(-1)
        painted = np.flatnonzero(seeds != 0)
        weights.reshape(len(weights), -1)[:, painted] = CERTAIN * (seeds[painted] == np.array(class_ids)[:, None])
    return weights
