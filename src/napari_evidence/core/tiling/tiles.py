"""A scene is cut into tiles with a halo, each in the model's units."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compiled import Booleans, Doubles, Floats, kernel
from ..input.scene import Region, Scene, Triple
from ..input.units import LIMIT, Units

TILE_PIXELS = 2**18
"""Smaller tiles would fit the cache better, but lose more to their halos and to handing over the GIL."""

# Freeing one large block teaches glibc to keep the memory of tiles, instead of faulting it in again for each.
np.empty(2**25 - 2**16, np.uint8)

Indices = tuple[NDArray[np.intp], ...]
"""A grid of pixels, by its indices along Z, Y and X."""


@dataclass(frozen=True)
class Halo:
    """What a local computation needs around the pixels that it answers for."""

    reach: Triple = (0, 0, 0)
    """How far a pixel's influence travels: the radii of all the windows applied in turn, added up."""
    margin: Triple = (0, 0, 0)
    """The largest single radius. Tiles are padded with this many left-out pixels beyond the image's edge."""


@dataclass(frozen=True, eq=False)
class Tile:
    values: Floats
    """(C, z, y, x) in the model's units; 0 where left out."""
    valid: Booleans
    region: Region
    """In whole-image coordinates, with the halo; it may reach beyond the image."""
    core: Region
    """The part of the tile that it answers for."""
    scene: Scene
    points: Indices = ()
    """The pixels that it answers for, if those are only the points of a lattice."""

    def at_points(self, planes: NDArray) -> NDArray:
        deep, down, along = self.points
        return planes[..., deep[:, None], down, :].take(along, axis=-1)

    @property
    def answers_for(self) -> Region:
        """The core, in the coordinates of its scene."""
        return tuple(
            slice(r.start - corner + s.start, r.start - corner + s.stop)
            for r, s, corner in zip(self.region, self.core, self.scene.corner, strict=True)
        )

    def cut(self, array: NDArray) -> NDArray:
        """This tile's part of one of its scene's (..., Z, Y, X) arrays, with zeros beyond the edge."""
        source, target = _overlap(self.region, self.scene)
        out = np.zeros(array.shape[:-3] + self.valid.shape, array.dtype)
        out[(..., *target)] = array[(..., *source)]
        return out


_NO_MASK = np.empty((0, 0, 0), bool)


def read_tile(scene: Scene, units: Units, core: Region | None = None, halo: Halo | None = None) -> Tile:
    """A region of a scene in memory (all of it by default), given in the scene's own coordinates."""
    core, halo = core or tuple(slice(0, n) for n in scene.grid), halo or Halo()
    region = tuple(
        slice(corner + max(s.start - reach, -margin), corner + min(s.stop + reach, n + margin))
        for s, n, corner, reach, margin in zip(core, scene.grid, scene.corner, halo.reach, halo.margin, strict=True)
    )
    shape = tuple(s.stop - s.start for s in region)
    source, target = _overlap(region, scene)
    values, valid = np.empty((scene.channels, *shape), np.float32), np.empty(shape, bool)
    mask = _NO_MASK if scene.mask is None else np.ascontiguousarray(scene.mask)
    layout = np.array([(s.start, t.start, t.stop - t.start) for s, t in zip(source, target, strict=True)])
    _convert(scene.image, mask, layout, units.origin, 1 / units.scale, values, valid)
    inner = tuple(
        slice(corner + s.start - r.start, corner + s.stop - r.start)
        for s, r, corner in zip(core, region, scene.corner, strict=True)
    )
    return Tile(values, valid, region, inner, scene)


def _overlap(region: Region, scene: Scene) -> tuple[Region, Region]:
    """Where a region meets a scene, as indices into the scene and into the region."""
    source, target = [], []
    for s, corner, n in zip(region, scene.corner, scene.grid, strict=True):
        start, stop = max(s.start, corner), min(s.stop, corner + n)
        source.append(slice(start - corner, stop - corner))
        target.append(slice(start - s.start, stop - s.start))
    return tuple(source), tuple(target)


@kernel
def _convert(
    image: NDArray,
    mask: Booleans,
    layout: NDArray[np.intp],
    origin: Doubles,
    gain: Doubles,
    values: Floats,
    valid: Booleans,
) -> None:
    """`layout` has, for each axis, where the overlap starts in the image and in the tile, and its length."""
    source_x, target_x = layout[2, 0], layout[2, 1]
    for z in range(valid.shape[0]):
        for y in range(valid.shape[1]):
            deep, down, row = z - layout[0, 1], y - layout[1, 1], valid[z, y]
            for x in range(len(row)):
                row[x] = False
            if 0 <= deep < layout[0, 2] and 0 <= down < layout[1, 2]:
                deep, down, usable = deep + layout[0, 0], down + layout[1, 0], row[target_x : target_x + layout[2, 2]]
                inside = mask[deep, down, source_x:] if len(mask) else usable
                for x in range(len(usable)):
                    usable[x] = inside[x] if len(mask) else True
                for c in range(len(image)):
                    raw, out = image[c, deep, down, source_x:], values[c, z, y, target_x:]
                    shift, factor = origin[c], gain[c]
                    for x in range(len(usable)):
                        value = np.float64(raw[x])
                        usable[x] &= abs(value) < np.inf
                        scaled = np.float32((value - shift) * factor)
                        capped = scaled if scaled < np.float32(LIMIT) else np.float32(LIMIT)
                        out[x] = capped if capped > np.float32(-LIMIT) else np.float32(-LIMIT)
            for c in range(len(image)):
                out = values[c, z, y]
                for x in range(len(row)):
                    out[x] = out[x] if row[x] else np.float32(0)


def split(region: Region, reach: Triple = (0, 0, 0), pixels: int = TILE_PIXELS) -> list[Region]:
    """Tiles of about this many pixels, or larger ones where the halo would outweigh them."""
    lengths = [s.stop - s.start for s in region]
    counts = [1, 1, 1]
    while math.prod(n / count for n, count in zip(lengths, counts, strict=True)) > pixels:
        # Rows are kept longer than columns, because they are contiguous.
        sides = [n / count / favour for n, count, favour in zip(lengths, counts, (1, 1, 2), strict=True)]
        allowed = [axis for axis in range(3) if lengths[axis] / (counts[axis] + 1) >= max(1, 10 * reach[axis])]
        if not allowed:
            break
        counts[max(allowed, key=sides.__getitem__)] += 1
    longest = max(range(3), key=lambda axis: lengths[axis] / counts[axis] / (1 + reach[axis]))
    if math.prod(counts) % 2 and math.prod(lengths) > pixels / 4 and lengths[longest] > counts[longest]:
        counts[longest] += 1  # an even number shares out better among threads
    edges = [
        [s.start + n * i // count for i in range(count + 1)]
        for s, n, count in zip(region, lengths, counts, strict=True)
    ]
    return list(itertools.product(*([slice(*ends) for ends in itertools.pairwise(axis)] for axis in edges)))


def whole(scene: Scene) -> Region:
    return tuple(slice(0, n) for n in scene.grid)
