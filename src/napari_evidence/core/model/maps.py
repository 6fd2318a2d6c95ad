"""From a model's scores to a result's maps. Each map is a function of the scores at one pixel."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import Floats, kernel
from ..input.arrays import Array, is_lazy
from ..input.scene import Region, Scene
from ..input.units import Units
from ..stats.fusion import masses
from ..stats.gaussians import normalise, winners
from ..tiling.look_up import looked_up
from ..tiling.threads import parallel_map
from ..tiling.tile_map import TileMap
from ..tiling.tiles import Halo, Tile, read_tile, split

PER_CLASS = ("probability", "mass", "belief", "plausibility")
KEEP_SCORES_UP_TO = 2**22
"""Scores that are this few are kept from the pass that makes the labels. More are made again when a map is read."""


@dataclass(frozen=True)
class Posteriors:
    """Scores are log posteriors, up to a constant."""

    classes: int
    names = ("probability", "uncertainty")

    @property
    def planes(self) -> int:
        return self.classes

    def probability(self, scores: Floats) -> Floats:
        normalise(scores)
        return scores

    def uncertainty(self, scores: Floats) -> Floats:
        # Summing the losers keeps the order of confident pixels, which 1 - max would round away.
        best, *others = self.probability(scores)
        losers = np.zeros_like(best)
        for other in others:
            losers += np.minimum(best, other)
            np.maximum(best, other, out=best)
        return np.minimum(losers * np.float32(self.classes / (self.classes - 1)), 1)

    def bounds(self, scores: Floats) -> tuple[Floats, Floats]:
        """The (K, ...) lower bound on each class's probability, and how far above it the upper bound lies."""
        return self.probability(scores), np.zeros(scores.shape[1:], np.float32)


@dataclass(frozen=True)
class Evidence(Posteriors):
    """Scores are fused weights of evidence, followed by their `total` (see `fusion.masses`) if `has_total`."""

    rule: str = "dempster"
    has_total: bool = False
    temper: float = 1.0
    """Scales the weights, where the sources were not as independent as Dempster's rule takes them to be."""
    names = (*Posteriors.names, "mass", "ignorance", "conflict", "belief", "plausibility")  # type: ignore[assignment]

    @property
    def planes(self) -> int:
        return self.classes + self.has_total

    def _masses(self, scores: Floats, rule: str | None = None) -> Floats:
        if self.temper != 1:
            scores *= np.float32(self.temper)
        return masses(scores[: self.classes], rule or self.rule, scores[-1] if self.has_total else None)

    def mass(self, scores: Floats) -> Floats:
        return self._masses(scores)[:-2]

    belief = mass

    def bounds(self, scores: Floats) -> tuple[Floats, Floats]:
        fused = self._masses(scores)
        return fused[:-2], fused[-2]

    def ignorance(self, scores: Floats) -> Floats:
        return self._masses(scores)[-2]

    def conflict(self, scores: Floats) -> Floats:
        return self._masses(scores)[-1]

    def plausibility(self, scores: Floats) -> Floats:
        fused = self._masses(scores)
        return np.minimum(fused[:-2] + fused[-2], 1)

    def probability(self, scores: Floats) -> Floats:
        """Pignistic. It is conditioned on the answer being some class, so the unnormalised rule gives Dempster's."""
        fused = self._masses(scores, "yager" if self.rule == "yager" else "dempster")
        return fused[:-2] + fused[-2] / np.float32(self.classes)


@dataclass(frozen=True, eq=False)
class LocalPass:
    """A model made ready for one scene: all that is left to do is local."""

    scores: Callable[[Tile], Floats]
    """(planes, z, y, x) for a tile. The label is the class with the highest score."""
    units: Units
    halo: Halo
    reading: Posteriors
    extra_maps: dict[str, Callable[[], Array]] | None = None
    notes: tuple[str, ...] = ()
    by_value: bool = False
    """Whether the scores depend on nothing but the pixel's value."""


tile_observer: ContextVar[Callable[[Posteriors, NDArray, Floats], Any] | None] = ContextVar("observer", default=None)
"""Sees each tile's pixels and scores where the scores are too many to keep, which saves making them again."""


class Segmented:
    """One scene's labels as (Z, Y, X), and its maps on demand."""

    def __init__(self, scene: Scene, local: LocalPass, class_ids: tuple[int, ...]) -> None:
        self.notes, self.reading = local.notes, local.reading
        self.ids = np.array(class_ids, np.min_scalar_type(max(class_ids)))
        self._scene, self._local, self._scores = scene, local, None
        self._observer: Callable[..., Any] | None = None
        self.observed: dict[tuple[int, ...], Any] = {}
        """What the `tile_observer` made of each tile, by its corner."""
        if scene.lazy:
            self.labels = _pointwise(partial(labels_of, self.ids), self.scores(), None, self.ids.dtype)
            return
        if (
            local.by_value
            and scene.channels == 1
            and scene.image.dtype.itemsize <= 2
            and scene.size > 4 * 256**scene.image.dtype.itemsize
        ):
            self.labels = self._looked_up()
            return
        if scene.size * local.reading.planes <= KEEP_SCORES_UP_TO:
            self._scores = np.empty((local.reading.planes, *scene.grid), np.float32)
            if scene.mask is not None:
                self._scores[0] = np.nan
        else:
            self._observer = tile_observer.get()
        self.labels = TileMap(self._label_tile, local.units, local.halo, 1, self.ids.dtype, masked=0).over(scene)[0]

    def _looked_up(self) -> NDArray:
        """An image with many more pixels than its type has values is labelled through a table."""
        scene, codes = self._scene, np.dtype(f"u{self._scene.image.dtype.itemsize}")
        every_value = np.arange(256**codes.itemsize, dtype=codes).view(scene.image.dtype).reshape(1, 1, 1, -1)
        table = self._label_tile(read_tile(Scene(every_value, every_value.shape[-1:]), self._local.units)).ravel()
        labels = looked_up(table, scene.image[0].view(codes))
        return labels if scene.mask is None else labels * scene.mask

    def _label_tile(self, tile: Tile) -> NDArray:
        scores = _marked(self._local.scores, tile)
        if self._scores is not None:
            self._scores[(..., *tile.answers_for)] = scores[(..., *tile.core)]
        elif self._observer:
            pixels, corner = self._scene.image[(..., *tile.answers_for)], tuple(s.start for s in tile.answers_for)
            self.observed[corner] = self._observer(self.reading, pixels, scores[(..., *tile.core)])
        return labels_of(self.ids, scores)[None]

    def scores(self) -> Array:
        """(planes, Z, Y, X), with NaN in the first plane where a pixel is left out."""
        if self._scores is None:
            local = self._local
            tiles = TileMap(
                partial(_marked, local.scores), local.units, local.halo, local.reading.planes, masked=np.nan
            )
            self._scores = tiles.over(self._scene)
        return self._scores

    @property
    def maps(self) -> dict[str, Callable[[], Array]]:
        return {name: partial(self._read, name) for name in self.reading.names} | (self._local.extra_maps or {})

    def _read(self, name: str) -> Array:
        planes = self.reading.classes if name in PER_CLASS else None
        return _pointwise(partial(_map_of, self.reading, name), self.scores(), planes, np.float32)


def labels_of(ids: NDArray, scores: Floats) -> NDArray:
    index = winners(scores[: len(ids)])
    labels = np.empty(index.shape, ids.dtype)
    _name(index.reshape(-1), ids, np.ascontiguousarray(scores[0]).reshape(-1), labels.reshape(-1))
    return labels


@kernel
def _name(index: NDArray[np.uint8], ids: NDArray, first: Floats, labels: NDArray) -> None:
    """Class by class, which vectorises where looking each id up would not."""
    for k in range(len(ids)):
        here, name, none = np.uint8(k), ids[k], ids[k] - ids[k]
        for n in range(len(index)):
            labels[n] = name if (index[n] == here) & (first[n] == first[n]) else labels[n] if k else none


def _marked(scores: Callable[[Tile], Floats], tile: Tile) -> Floats:
    planes = np.ascontiguousarray(scores(tile))
    _mark_left_out(tile.valid.reshape(-1), planes[0].reshape(-1))
    return planes


@kernel
def _mark_left_out(valid: NDArray[np.bool_], plane: Floats) -> None:
    for n in range(len(valid)):
        plane[n] = plane[n] if valid[n] else np.float32(np.nan)


def vacuous_where_left_out(scores: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """A copy of the scores in which left-out pixels have no evidence, and where those are."""
    scores = np.array(scores, order="C")
    left_out = np.isnan(scores[0])
    if left_out.any():
        np.copyto(scores, 0, where=left_out)
    return scores, left_out


def _map_of(reading: Posteriors, name: str, scores: Floats) -> Floats:
    """All the mass of a left-out pixel is ignorance. Having no label, it has no doubt."""
    scores, left_out = vacuous_where_left_out(scores)
    values = getattr(reading, name)(scores)
    if name == "uncertainty":
        values[left_out] = 0
    return values


def _pointwise(function: Callable[[Floats], NDArray], scores: Array, planes: int | None, dtype: Any) -> Array:
    leading = () if planes is None else (planes,)
    if is_lazy(scores):
        layout = {"drop_axis": 0} if planes is None else {"chunks": (leading, *scores.chunks[1:])}
        return scores.map_blocks(function, meta=np.empty((0,) * (3 + len(leading)), dtype), **layout)
    out = np.empty(leading + scores.shape[1:], dtype)

    def fill(region: Region) -> None:
        out[(..., *region)] = function(scores[(..., *region)])

    parallel_map(fill, split(tuple(slice(0, n) for n in scores.shape[1:])))
    return out
