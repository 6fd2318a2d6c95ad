"""A local computation over a whole scene, tile by tile, on threads or as Dask blocks."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..input.arrays import Array
from ..input.scene import Region, Scene, Triple
from ..input.units import Units
from .lattice import Points
from .threads import parallel_map
from .tiles import Halo, Tile, read_tile, split, whole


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

    def over(self, scene: Scene, lattice: Points | None = None) -> Array:
        """The planes at every pixel; lazy if the scene is. Given a lattice, `compute` answers at `Tile.points` only."""
        if scene.lazy:
            return self._over_blocks(scene, lattice)
        return self._over_region(scene, whole(scene), lattice, scene.corner, parallel_map)

    def _over_region(self, scene: Scene, region: Region, lattice: Points | None, corner: Triple, apply: Any) -> NDArray:
        """`region` is in the scene's coordinates, and `corner` is the lattice's origin in the whole image."""
        shifts = [own - other for own, other in zip(scene.corner, corner, strict=True)]

        def points(part: Region) -> Region:
            shifted = tuple(slice(s.start + d, s.stop + d) for s, d in zip(part, shifts, strict=True))
            return lattice.within(shifted) if lattice else shifted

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
            if lattice is None:
                out[(..., *target)] = self.compute(tile)[(..., *tile.core)]
                return
            ends = zip(lattice.positions, wanted, tile.region, corner, strict=True)
            picks = tuple(along[s] + (origin - r.start) for along, s, r, origin in ends)
            out[(..., *target)] = self.compute(replace(tile, points=picks))

        list(apply(fill, split(region, self.halo.reach)))
        return out

    def _over_blocks(self, scene: Scene, lattice: Points | None) -> Array:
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

        counts = chunks
        if lattice:
            pairs = zip(lattice.positions, edges, strict=True)
            counts = [tuple(np.diff(along.searchsorted(ends)).tolist()) for along, ends in pairs]
        return dask.array.map_blocks(
            block,
            *map(with_halo, scene.arrays.values()),
            chunks=((self.planes,), *counts),
            meta=np.empty((0, 0, 0, 0), self.dtype),
            name=f"segment-{uuid.uuid4().hex}",
        )
