"""The painted pixels themselves: they keep their class, and they train and test a model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats
from ..input.scene import Scene, loaded
from ..input.units import Units
from ..stats.gaussians import winners
from ..tiling.threads import parallel_map
from ..tiling.tiles import Halo, Tile, read_tile
from .maps import LocalPass

CERTAIN = 60.0
"""A weight of evidence that leaves no mass on anything else."""
PATCH_PIXELS = 2**16
PATCHES_AT_ONCE = 64


def keep_painted(weights: Floats, tile: Tile, class_ids: tuple[int, ...]) -> Floats:
    """In place, the contiguous (K, ...) weights of a painted pixel become certainty about its class."""
    if tile.scene.seeds is not None:
        seeds = tile.cut(tile.scene.seeds).reshape(-1)
        painted = np.flatnonzero(seeds != 0)
        weights.reshape(len(weights), -1)[:, painted] = CERTAIN * (seeds[painted] == np.array(class_ids)[:, None])
    return weights


def under_strokes(scene: Scene, compute: Callable[[Tile], NDArray], units: Units, halo: Halo) -> NDArray:
    """(planes, N): a local computation at each of `scene.strokes`, as if nothing were painted.

    Only the surroundings of the strokes are read. There must be some.
    """
    where, bare = scene.strokes[0], replace(scene, seeds=None)
    side = round(PATCH_PIXELS ** (1 / max(sum(n > 1 for n in scene.grid), 1)))
    patches = np.ravel_multi_index(where // side, [n // side + 1 for n in scene.grid])
    order = np.argsort(patches, kind="stable")
    groups = np.split(where[:, order], np.flatnonzero(np.diff(patches[order])) + 1, axis=1)

    def around(pixels: NDArray) -> Scene:
        low, high = (pixels.min(axis=1) - halo.reach).clip(0), pixels.max(axis=1) + halo.reach + 1
        return bare.part(tuple(map(slice, low.tolist(), high.tolist())))

    def measure(part: Scene, pixels: NDArray) -> NDArray:
        tile = read_tile(replace(part, image=np.ascontiguousarray(part.image)), units, halo=halo)
        z, y, x = pixels - [[s.start] for s in tile.region]
        return compute(tile)[:, z, y, x]

    found = []
    for first in range(0, len(groups), PATCHES_AT_ONCE):
        some = groups[first : first + PATCHES_AT_ONCE]
        parts = [around(pixels) for pixels in some]
        found += parallel_map(
            lambda pair: measure(*pair), zip(loaded(parts) if scene.lazy else parts, some, strict=True)
        )
    return np.concatenate(found, axis=1)[:, np.argsort(order)]


def classes_under_strokes(local: LocalPass, scene: Scene) -> NDArray[np.uint8]:
    """The index of the class that each of `scene.strokes` would get if it were not painted."""
    return winners(under_strokes(scene, local.scores, local.units, local.halo))
