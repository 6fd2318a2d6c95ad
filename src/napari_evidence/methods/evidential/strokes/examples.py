"""The pixels that a fit to strokes sees: a bounded sample of the painted ones, and of all."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Floats
from ....core.input.scene import Scene, loaded, painted_ids
from ....core.tiling.lattice import spread
from ....core.tiling.sampling import sample_parts
from ....core.tiling.threads import parallel_map
from ....evidence.classifier import FOLDS
from ....evidence.filter_bank import features_at
from .reading import Reader, Reading, bare

PAINTED = 2**11
"""Of each class."""
UNPAINTED = 2**11
PIECE, MOST_PIECES = 60, 8
"""In pixels. Longer strokes are left out a piece at a time."""
SPANNING = 0.15, 0.25
"""Shares of the image's length, taken as 400 pixels at least."""
PATCH_PIXELS, PATCHES = 2**14, 32
"""Of a scene that is too large to hold, so many patches are read for each class, and so many from all over it."""
DEPTH = 3
"""In pixels: how far inside an unseeded class a pixel must be to stand for it."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Each array has the pixels along its last axis."""

    where: NDArray[np.intp]
    features: Floats
    colours: Floats
    inside: Floats
    """(K, N): the least unseeded probability of each class around the pixel."""

    @classmethod
    def of(cls, reading: Reading, where: NDArray[np.intp], classes: int) -> Examples:
        """Those of the (3, N) pixels that are usable."""
        where = where[:, reading.at(reading.valid, where)]
        moves = DEPTH * np.array([(0, 0, 0), (0, 0, 1), (0, 0, -1), (0, 1, 0), (0, -1, 0)])[..., None]
        inside = np.min([reading.at(reading.levels[0].planes[:classes], where + move) for move in moves], axis=0)
        return cls(where, features_at(reading.levels, where), reading.at(reading.colours, where), inside)

    @classmethod
    def joined(cls, parts: list[Examples]) -> Examples:
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts], axis=-1) for f in fields(cls)))

    def __len__(self) -> int:
        return self.where.shape[1]


@dataclass(frozen=True, eq=False)
class Strokes:
    """The painted examples of all the scenes, and for each its scene, class, piece of a stroke and fold."""

    examples: Examples
    scene: NDArray[np.intp]
    index: NDArray[np.intp]
    pieces: NDArray[np.intp]
    folds: NDArray[np.intp]
    count: int
    """Of the strokes, where a long one counts as several."""
    outlined: float
    """Rises to 1 as every class gets a stroke that spans much of its image."""

    @classmethod
    def of(cls, scenes: list[Scene], parts: list[Examples], class_ids: tuple[int, ...]) -> Strokes:
        ids, pieces, counts, spans = map(np.concatenate, zip(*map(_pieces, scenes, parts), strict=True))
        if missing := set(painted_ids(scenes)) - set(ids.tolist()):
            raise ValueError(
                f"Class {min(missing)} is painted only on NaN or infinite pixels. Paint it somewhere else."
            )
        scene, index = np.repeat(np.arange(len(parts)), list(map(len, parts))), np.searchsorted(class_ids, ids)
        count = round(counts.sum())
        pieces = np.unique(pieces * len(parts) + scene, return_inverse=True)[1]
        outlined = np.interp(min(spans[index == k].max(initial=0) for k in range(len(class_ids))), SPANNING, (0, 1))
        return cls(Examples.joined(parts), scene, index, pieces, _folds(index, pieces), count, float(outlined))


def under_strokes(scene: Scene, reader: Reader, reading: Reading | None, classes: int, share: float) -> Examples:
    """Painted pixels of a scene that is this share of those in the fit. Without a reading, patches are read."""
    where, ids = scene.strokes
    strokes = [where[:, ids == class_id] for class_id in scene.painted_ids]
    strokes = [pixels[:, spread(pixels.shape[1], max(int(share * PAINTED), 64))] for pixels in strokes]
    if reading:
        return Examples.of(reading, np.concatenate(strokes, axis=1), classes)
    side, chosen = round(PATCH_PIXELS ** (1 / max(sum(n > 1 for n in scene.grid), 1))), []
    for pixels in strokes:
        patch = _patch_of(pixels, side)
        chosen.append(pixels[:, np.isin(patch, spread(int(patch.max()) + 1, _patches(share)))])
    # A patch is read once, however many classes are painted in it.
    patch = _patch_of(where := np.concatenate(chosen, axis=1), side)
    groups = [where[:, patch == index] for index in range(patch.max() + 1)]

    def read(pixels: NDArray[np.intp]) -> Examples:
        return Examples.of(_patch(scene, reader, pixels.min(axis=1), pixels.max(axis=1) + 1), pixels, classes)

    return Examples.joined(parallel_map(read, groups))


def all_over(scene: Scene, reader: Reader, reading: Reading | None, classes: int, share: float) -> Examples:
    """The same for pixels from all over a scene."""

    def spread_over(reading: Reading, count: float) -> Examples:
        usable = np.flatnonzero(reading.valid)
        found = np.unravel_index(usable[spread(len(usable), max(int(count), 1))], reading.valid.shape)
        return Examples.of(reading, np.add(found, [[s.start] for s in reading.region]), classes)

    if reading:
        return spread_over(reading, share * UNPAINTED)
    parts = sample_parts([scene], PATCH_PIXELS) or [scene.part((slice(0, 1),) * 3)]
    parts = [parts[index] for index in spread(len(parts), _patches(share))]

    def read(part: Scene) -> Examples:
        patch = _patch(scene, reader, np.array(part.corner), np.add(part.corner, part.grid))
        return spread_over(patch, share * UNPAINTED / len(parts))

    return Examples.joined(parallel_map(read, parts))


def _patch_of(pixels: NDArray[np.intp], side: int) -> NDArray[np.intp]:
    return np.unique(pixels // side, axis=1, return_inverse=True)[1].ravel()


def _patches(share: float) -> int:
    return max(int(share * PATCHES), 4)


def _patch(scene: Scene, reader: Reader, start: NDArray, stop: NDArray) -> Reading:
    low, high = (start - reader.halo.reach).clip(0), np.minimum(stop + reader.halo.reach, scene.grid)
    part = loaded([bare(scene).part(tuple(map(slice, low.tolist(), high.tolist())))])[0]
    return reader.read(part, tuple(map(slice, start.tolist(), stop.tolist())))


def _pieces(scene: Scene, painted: Examples) -> tuple[NDArray, ...]:
    """Of each example: its id, its piece, its part in the count of strokes, and the share of the image that its stroke
    spans."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    (every, ids), where = scene.strokes, painted.where
    # Cells of a few pixels make this cheap, and bridge the gaps that a fast mouse leaves.
    shape = (len(scene.painted_ids), scene.grid[0] + 2, *(n // 2 + 3 for n in scene.grid[1:]))
    cells = np.ravel_multi_index((np.searchsorted(scene.painted_ids, ids), *(every // [[1], [2], [2]] + 1)), shape)
    cells, cell = np.unique(cells, return_inverse=True)
    moves = (np.indices((3, 3, 3)).reshape(3, -1).T[14:] - 1) @ (shape[2] * shape[3], shape[3], 1)
    beside = cells.searchsorted(cells + moves[:, None]).clip(max=len(cells) - 1)
    move, first = np.nonzero(cells[beside] == cells + moves[:, None])
    links = coo_array((np.ones(len(first), bool), (first, beside[move, first])), (len(cells),) * 2)
    index = np.searchsorted(np.ravel_multi_index(every, scene.grid), np.ravel_multi_index(where, scene.grid))
    stroke = np.unique(connected_components(links, directed=False)[1][cell[index]], return_inverse=True)[1]

    low, high = np.full((stroke.max(initial=0) + 1, 3), max(scene.grid)), np.zeros((stroke.max(initial=0) + 1, 3), int)
    np.minimum.at(low, stroke, where.T)
    np.maximum.at(high, stroke, where.T)
    axis, length = (high - low).argmax(axis=1)[stroke], (high - low).max(axis=1)[stroke] + 1
    along = where[axis, np.arange(len(axis))] - low[stroke, axis]
    # A class's only stroke is cut up however short it is, or nothing of the class could be left out.
    kind = np.searchsorted(scene.painted_ids, ids[index])
    only = np.bincount(kind)[kind] == np.bincount(stroke)[stroke]
    by_length = np.rint(length / PIECE).clip(1, MOST_PIECES).astype(np.intp)
    piece = MOST_PIECES * stroke + along * np.maximum(by_length, FOLDS * only) // length
    return ids[index], piece, by_length / np.bincount(stroke)[stroke], length / max(*scene.grid, 400)


def _folds(index: NDArray[np.intp], pieces: NDArray[np.intp]) -> NDArray[np.intp]:
    """Deals each class's pieces out, largest first. The only piece of a class is never left out, and gets -1."""
    sizes = np.bincount(pieces)
    owner, folds = np.zeros(len(sizes), np.intp), np.full(len(sizes), -1)
    owner[pieces] = index
    for k in np.unique(index):
        own = np.flatnonzero(owner == k)
        if len(own) > 1:
            folds[own[np.argsort(-sizes[own], kind="stable")]] = (np.arange(len(own)) + k) % FOLDS
    return folds[pieces]
