"""The local pass: a scene is cut into tiles with a halo, which run on threads or as Dask blocks."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .compiled import Booleans, Doubles, Floats, kernel
from .inputs import Array
from .lattice import Lattice
from .scene import Region, Scene, Triple
from .threads import parallel_map
from .units import LIMIT, Units

TILE_PIXELS = 2**18
"""Smaller tiles would fit the cache better, but lose more to their halos and to handing over the GIL."""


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


def read_tile(scene: Scene, units: Units, core: Region | None = None, halo: Halo | None = None) -> Tile:
    """A region of a scene in memory (all of it by default), given in the scene's own coordinates."""
    core, halo = core or tuple(slice(0, n) for n in scene.grid), halo or Halo()
    region = tuple(
        slice(corner + max(s.start - reach, -margin), corner + min(s.stop + reach, n + margin))
        for s, n, corner, reach, margin in zip(core, scene.grid, scene.corner, halo.reach, halo.margin, strict=True)
    )
    shape = tuple(s.stop - s.start for s in region)
    source, target = _overlap(region, scene)
    valid = np.zeros(shape, bool)
    valid[target] = True if scene.mask is None else scene.mask[source]
    values = np.empty((scene.channels, *shape), np.float32)
    layout = np.array([(s.start, t.start, t.stop - t.start) for s, t in zip(source, target, strict=True)])
    _convert(scene.image, layout, units.origin, 1 / units.scale, values, valid)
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
    image: NDArray, layout: NDArray[np.intp], origin: Doubles, gain: Doubles, values: Floats, valid: Booleans
) -> None:
    source_x, target_x, width = layout[2, 0], layout[2, 1], layout[2, 2]
    for c in range(len(image)):
        shift, factor = origin[c], gain[c]
        for z in range(layout[0, 2]):
            for y in range(layout[1, 2]):
                raw = image[c, layout[0, 0] + z, layout[1, 0] + y, source_x : source_x + width]
                out = values[c, layout[0, 1] + z, layout[1, 1] + y, target_x : target_x + width]
                usable = valid[layout[0, 1] + z, layout[1, 1] + y, target_x : target_x + width]
                for x in range(width):
                    value = np.float64(raw[x])
                    usable[x] &= abs(value) < np.inf
                    scaled = (value - shift) * factor
                    capped = scaled if scaled < LIMIT else LIMIT
                    out[x] = capped if capped > -LIMIT else -LIMIT
    everywhere = valid.reshape(-1)
    for c in range(len(image)):
        plane = values[c].reshape(-1)
        for i in range(len(plane)):
            plane[i] = plane[i] if everywhere[i] else np.float32(0)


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


@dataclass(frozen=True, eq=False)
class TileMap:
    """A local computation that turns a tile into (planes, z, y, x)."""

    compute: Callable[[Tile], NDArray]
    units: Units
    halo: Halo
    planes: int
    dtype: DTypeLike = np.float32
    masked: float | None = None
    """What the planes may be beyond the mask's box, which then is not computed."""

    def over(self, scene: Scene, lattice: Lattice | None = None) -> Array:
        """The planes at every pixel, or at the points of a lattice. Lazy if the scene is."""
        lattice = lattice or Lattice.with_steps(scene.grid, (1, 1, 1))
        if scene.lazy:
            return self._over_blocks(scene, lattice)
        return self._over_region(scene, whole(scene), lattice, scene.corner, parallel_map)

    def _over_region(self, scene: Scene, region: Region, lattice: Lattice, corner: Triple, apply: Any) -> NDArray:
        """`region` is in the scene's coordinates, and `corner` is the lattice's origin in the whole image."""
        shifts = [own - other for own, other in zip(scene.corner, corner, strict=True)]

        def points(part: Region) -> Region:
            return lattice.within(tuple(slice(s.start + d, s.stop + d) for s, d in zip(part, shifts, strict=True)))

        held = points(region)
        out = np.empty((self.planes, *(s.stop - s.start for s in held)), self.dtype)
        if self.masked is not None and scene.mask is not None:
            out.fill(self.masked)
            region = tuple(
                slice(max(s.start, o.start), max(min(s.stop, o.stop), s.start, o.start))
                for s, o in zip(region, scene.occupied, strict=True)
            )

        def fill(part: Region) -> None:
            wanted = points(part)
            if any(s.start == s.stop for s in wanted):
                return
            tile = read_tile(scene, self.units, part, self.halo)
            target: Region = tuple(
                slice(s.start - h.start, s.stop - h.start) for s, h in zip(wanted, held, strict=True)
            )
            planes = self.compute(tile)
            for axis, (along, s, r, origin) in enumerate(
                zip(lattice.positions, wanted, tile.region, corner, strict=True), 1
            ):
                picks = along[s] + (origin - r.start)
                if lattice.steps[axis - 1] > 1:
                    planes = planes.take(picks, axis=axis) if axis == 3 else planes[(slice(None),) * axis + (picks,)]
                else:
                    planes = planes[(slice(None),) * axis + (slice(picks[0], picks[-1] + 1),)]
            out[(..., *target)] = planes

        list(apply(fill, split(region, self.halo.reach)))
        return out

    def _over_blocks(self, scene: Scene, lattice: Lattice) -> Array:
        import dask.array
        from dask.array.overlap import ensure_minimum_chunksize, overlap

        chunks = [
            ensure_minimum_chunksize(min(max(4 * reach, 1), n), sizes)
            for reach, n, sizes in zip(self.halo.reach, scene.grid, scene.image.chunks[1:], strict=True)
        ]
        depths = [reach if len(sizes) > 1 else 0 for reach, sizes in zip(self.halo.reach, chunks, strict=True)]
        edges = [np.cumsum((0, *sizes)).tolist() for sizes in chunks]
        names, leading = list(scene.arrays), [array.ndim == 4 for array in scene.arrays.values()]
        blank = Scene(None, scene.shape, spacing=scene.spacing)

        def block(*arrays: NDArray, block_id: tuple[int, ...]) -> NDArray:
            core = [slice(axis[i], axis[i + 1]) for axis, i in zip(edges, block_id[1:], strict=True)]
            corner = tuple(max(s.start - depth, 0) for s, depth in zip(core, depths, strict=True))
            held: dict[str, Any] = {
                name: np.ascontiguousarray(array if keep else array[0])
                for name, array, keep in zip(names, arrays, leading, strict=True)
            }
            region = tuple(slice(s.start - start, s.stop - start) for s, start in zip(core, corner, strict=True))
            return self._over_region(replace(blank, **held, corner=corner), region, lattice, (0, 0, 0), map)

        def with_halo(array: Array) -> Array:
            array = dask.array.asarray(array if array.ndim == 4 else array[None]).rechunk((-1, *chunks))
            return overlap(array, dict(enumerate([0, *depths])), "none") if any(depths) else array

        counts = [
            tuple(np.diff(along.searchsorted(ends)).tolist())
            for along, ends in zip(lattice.positions, edges, strict=True)
        ]
        return dask.array.map_blocks(
            block,
            *map(with_halo, scene.arrays.values()),
            chunks=((self.planes,), *counts),
            meta=np.empty((0, 0, 0, 0), self.dtype),
            name=f"segment-{uuid.uuid4().hex}",
        )
