"""Checked input in one layout: a scene is one image as (C, Z, Y, X) with its mask, seeds and prior."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Array, is_lazy
from .options import MAX_CLASSES

Triple = tuple[int, ...]
"""One number for each of Z, Y and X."""
Region = tuple[Any, ...]
"""A slice for each of Z, Y and X."""


@dataclass(frozen=True, eq=False)
class Scene:
    image: Array
    """(C, Z, Y, X), in the type that it came in."""
    shape: tuple[int, ...]
    """The spatial shape as the user has it."""
    mask: Array | None = None
    seeds: Array | None = None
    class_prior: Array | None = None
    spacing: tuple[float, ...] | None = None
    corner: Triple = (0, 0, 0)
    """Where this scene starts in the whole image, if it is a part of one."""

    @property
    def grid(self) -> Triple:
        return self.image.shape[1:]

    @property
    def size(self) -> int:
        return math.prod(self.grid)

    @property
    def channels(self) -> int:
        return self.image.shape[0]

    @property
    def lazy(self) -> bool:
        return is_lazy(self.image)

    @property
    def arrays(self) -> dict[str, Array]:
        every = {name: getattr(self, name) for name in ("image", "mask", "seeds", "class_prior")}
        return {name: array for name, array in every.items() if array is not None}

    @cached_property
    def strokes(self) -> tuple[NDArray[np.intp], NDArray]:
        """The painted pixels inside the mask: their (3, N) coordinates and their ids."""
        if self.seeds is None:
            return np.empty((3, 0), np.intp), np.empty(0, np.uint8)
        seeds = self.seeds if self.mask is None else self.seeds * self.mask
        if not is_lazy(seeds):
            return _painted(seeds, (0, 0, 0))
        import dask
        from dask.array.core import slices_from_chunks

        blocks = zip(seeds.to_delayed().ravel(), slices_from_chunks(seeds.chunks), strict=True)
        found = dask.compute(*(dask.delayed(_painted)(block, [s.start for s in where]) for block, where in blocks))
        where, ids = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
        order = np.lexsort(where[::-1])
        return where[:, order], ids[order]

    @cached_property
    def occupied(self) -> Region:
        """The smallest box around the mask of a scene in memory."""
        if self.mask is None:
            return tuple(slice(0, n) for n in self.grid)
        plane = self.mask.any(axis=0)
        filled = map(np.flatnonzero, (self.mask.reshape(len(self.mask), -1).any(axis=1), plane.any(1), plane.any(0)))
        return tuple(slice(int(along[0]), int(along[-1]) + 1) if len(along) else slice(0, 1) for along in filled)

    @cached_property
    def painted_ids(self) -> tuple[int, ...]:
        return tuple(np.unique(self.strokes[1]).tolist())

    def part(self, region: Region) -> Scene:
        arrays = {name: array[(..., *region)] for name, array in self.arrays.items()}
        corner = tuple(start + s.start for start, s in zip(self.corner, region, strict=True))
        return replace(self, **arrays, shape=arrays["image"].shape[1:], corner=corner)

    def anisotropy(self) -> tuple[float, ...]:
        """The pixel size along Z, Y and X, in units of the finest; infinite along axes of length 1."""
        sizes = [size if n > 1 else math.inf for size, n in zip(self.spacing or (1, 1, 1), self.grid, strict=True)]
        return tuple(size / min(sizes) if size < math.inf else size for size in sizes)

    def width_to_average(self, pixels: float) -> float:
        """Of the Gaussian window that averages this many pixels: (2 width sqrt(pi)) ** axes, along the finer axes."""
        axes = max(sum(size < 3 for size in self.anisotropy()), 1)
        return pixels ** (1 / axes) / (2 * math.sqrt(math.pi))

    def pixel_size(self) -> float | None:
        """The finest spacing, if one was given."""
        if self.spacing is None:
            return None
        return min((size for size, n in zip(self.spacing, self.grid, strict=True) if n > 1), default=None)


def _painted(seeds: NDArray, corner: Sequence[int]) -> tuple[NDArray[np.intp], NDArray]:
    flat = np.flatnonzero(seeds != 0)
    return np.array(np.unravel_index(flat, seeds.shape)) + np.array(corner)[:, None], seeds.reshape(-1)[flat]


def loaded(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes in memory, read in one go."""
    computed = [scene.arrays for scene in scenes]
    if any(scene.lazy for scene in scenes):
        import dask

        computed = dask.compute(*computed)
    return [
        replace(scene, **{name: np.ascontiguousarray(array) for name, array in arrays.items()})  # type: ignore[arg-type]
        for scene, arrays in zip(scenes, computed, strict=True)
    ]


def painted_ids(scenes: Sequence[Scene]) -> tuple[int, ...]:
    ids = tuple(sorted({class_id for scene in scenes for class_id in scene.painted_ids}))
    if len(ids) > MAX_CLASSES:
        raise ValueError(f"seeds has {len(ids)} ids, and the limit is {MAX_CLASSES} classes. Use one id per class.")
    return ids
