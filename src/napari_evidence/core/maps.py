"""From a model's scores to a result's maps. Each map is a function of the scores at one pixel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiled import Floats
from .fusion import masses
from .gaussians import normalise, winners
from .inputs import Array, is_lazy
from .scene import Scene
from .threads import parallel_map
from .tiles import Halo, Tile, TileMap, split
from .units import Units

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
        probability = self.probability(scores)
        np.put_along_axis(probability, winners(probability)[None], 0, axis=0)
        return (probability.sum(axis=0) * np.float32(self.classes / (self.classes - 1))).clip(0, 1)


@dataclass(frozen=True)
class Evidence(Posteriors):
    """Scores are fused weights of evidence, followed by their `total` (see `fusion.masses`) if `has_total`."""

    rule: str = "dempster"
    has_total: bool = False
    names = (*Posteriors.names, "mass", "ignorance", "conflict", "belief", "plausibility")  # type: ignore[assignment]

    @property
    def planes(self) -> int:
        return self.classes + self.has_total

    def _masses(self, scores: Floats, rule: str | None = None) -> Floats:
        return masses(scores[: self.classes], rule or self.rule, scores[-1] if self.has_total else None)

    def mass(self, scores: Floats) -> Floats:
        return self._masses(scores)[:-2]

    belief = mass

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


class Segmented:
    """One scene's labels as (Z, Y, X), and its maps on demand."""

    def __init__(self, scene: Scene, local: LocalPass, class_ids: tuple[int, ...]) -> None:
        self.notes = local.notes
        self._scene, self._local = scene, local
        self.maps = {name: partial(self._read, name) for name in local.reading.names} | (local.extra_maps or {})
        ids = np.array(class_ids, np.min_scalar_type(max(class_ids)))
        if not scene.lazy and scene.size * local.reading.planes <= KEEP_SCORES_UP_TO:
            self.labels = _pointwise(partial(_stored_labels, ids), self._scores, None, ids.dtype)
        else:
            label_pass = TileMap(partial(_tile_labels, ids, local.scores), local.units, local.halo, 1, ids.dtype)
            self.labels = label_pass.over(scene)[0]

    @cached_property
    def _scores(self) -> Array:
        local = self._local
        return TileMap(partial(_marked, local.scores), local.units, local.halo, local.reading.planes).over(self._scene)

    def _read(self, name: str) -> Array:
        reading = self._local.reading
        planes = reading.classes if name in PER_CLASS else None
        return _pointwise(partial(_map_of, reading, name), self._scores, planes, np.float32)


def _labels(ids: NDArray, scores: Floats, valid: NDArray[np.bool_]) -> NDArray:
    index = winners(scores[: len(ids)])
    consecutive = (np.diff(ids.astype(int)) == 1).all()
    return (index + ids[0] if consecutive else ids.take(index)) * valid


def _tile_labels(ids: NDArray, scores: Callable[[Tile], Floats], tile: Tile) -> NDArray:
    return _labels(ids, scores(tile), tile.valid)[None]


def _stored_labels(ids: NDArray, scores: Floats) -> NDArray:
    return _labels(ids, scores, ~np.isnan(scores[0]))


def _marked(scores: Callable[[Tile], Floats], tile: Tile) -> Floats:
    """Scores with NaN in the first plane where the pixel is left out."""
    planes = scores(tile)
    np.copyto(planes[0], np.nan, where=~tile.valid)
    return planes


def _map_of(reading: Posteriors, name: str, scores: Floats) -> Floats:
    """Pixels that are left out have no evidence: all their mass is ignorance. Having no label, they have no doubt."""
    left_out = np.isnan(scores[0])
    scores = np.array(scores, order="C")
    np.copyto(scores, 0, where=left_out)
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

    def fill(region: tuple[slice, ...]) -> None:
        out[(..., *region)] = function(scores[(..., *region)])

    parallel_map(fill, split(tuple(slice(0, n) for n in scores.shape[1:])))
    return out
