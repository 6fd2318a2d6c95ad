"""The default with seeds. Its sources are the classifier, the colours, the strokes' position, the class prior and the
neighbours; the result without strokes speaks through the classifier."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from ....core.compiled import BLOCK, ONE, Doubles, Floats, f32, highest, kernel, rough_exp, rows
from ....core.input.scene import Scene, loaded
from ....core.input.units import Units
from ....core.model.maps import Evidence, LocalPass
from ....core.model.model import ImageModel, Update, Updates, settled
from ....core.model.painted import keep_painted
from ....core.stats.fusion import TEMPER, Fusion, support
from ....core.stats.gaussians import winners
from ....core.stats.mixtures import Mixture
from ....core.stats.windows import Window
from ....core.stored import stored
from ....core.tiling.sampling import measure_units
from ....core.tiling.threads import parallel_map
from ....core.tiling.tiles import Halo, Tile, read_tile, split, whole
from ....evidence.classifier import Classifier
from ....evidence.colours import Colours
from ....evidence.exposure import units_for
from ....evidence.filter_bank import FilterBank, Level, covering, features_at, in_scene
from ....evidence.nearness import Graph, Marks, at_lattice, corrections, nearness, untouched
from ....evidence.prior import prior_weights
from ..robust.model import RobustModel
from .reading import Reader, Reading, bare, can_be_held

CAP = 6.0
"""Strokes show only some of what a class looks like, so the classifier is never surer than this weight of evidence."""
COLOUR_CAP = 5.0
RARE = -6.0
"""The log density at which a colour is half familiar."""
REACH = 1.5
ROUNDS = 3
LEANING = 4.0
"""The weight of evidence that a sensitivity of 1 gives to the foreground."""


@dataclass(frozen=True, eq=False)
class StrokeContext:
    reader: Reader
    looks: Level | None = None
    """`StrokeModel.looks` of the whole scene, if it has strokes and is small enough."""
    position: Level | None = None
    """The weights of evidence that come from where its strokes lie."""
    by_position: float = 0.0


@stored(
    "evidential-strokes",
    *("units", "histogram", "unseeded", "directions", "octaves", "pixel_size", "classifier", "colours"),
    *("colour_say", "nearness_say", "scope", "by_position", "alpha", "sensitivity"),
)
@dataclass(frozen=True, eq=False, kw_only=True)
class StrokeModel(ImageModel[StrokeContext]):
    tolerance = RobustModel.tolerance
    units: Units
    histogram: Mixture | None = None
    """Of the values that were fitted. With it the model follows each image's exposure."""
    unseeded: RobustModel | None = None
    directions: Doubles
    octaves: int = 0
    pixel_size: float | None = None
    """Of the image that was fitted, if known. At another pixel size the filters are rescaled."""
    classifier: Classifier | None = None
    colours: Colours | None = None
    colour_say: float
    """The colours' share of what a pixel looks like. The rest is the classifier's."""
    nearness_say: float
    scope: Literal["auto", "all", "painted"] = "auto"
    by_position: float = 0.0
    """The share of the fit's foreground that came from where the strokes lie, which no other image will get."""
    alpha: float
    sensitivity: float

    def __post_init__(self) -> None:
        super().__post_init__()
        classes, says = len(self.class_ids), (self.colour_say, self.nearness_say, self.by_position)
        if not (0 < self.alpha <= 1 and abs(self.sensitivity) <= 1 and 0 <= min(says) <= max(says) <= 1):
            raise ValueError("The model's alpha, sensitivity or a source's say is out of range.")
        if not (0 <= self.octaves <= 6 and (self.pixel_size is None or 0 < self.pixel_size < math.inf)):
            raise ValueError("The model's filters are out of range.")
        mixtures = [*(self.colours.mixtures if self.colours else ()), *filter(None, [self.histogram])]
        features = sum(FilterBank(self.octaves, ()).counts(len(self.directions))) + classes * bool(self.unseeded)
        fits = (
            list(self.class_ids) == sorted(self.class_ids) and (self.colours or self.classifier),
            self.directions.shape[1:] == (self.channels,) and self.directions.size,
            all(mixture.gaussians.means.shape[1] == self.channels for mixture in mixtures),
            not self.colours or len(self.colours.mixtures) == classes,
            not self.unseeded or (len(self.unseeded.class_ids), self.unseeded.channels) == (classes, self.channels),
            not self.classifier
            or (self.classifier.hidden.shape[1], len(self.classifier.output)) == (features + 1, classes + 1),
        )
        if not all(fits):
            raise ValueError("The model's sources do not match its classes and channels.")

    @property
    def channels(self) -> int:
        return self.units.channels

    @property
    def follows_exposure(self) -> bool:
        return self.histogram is not None

    def context(self, scene: Scene) -> StrokeContext:
        held = bool(scene.painted_ids) and can_be_held([scene], len(self.class_ids))
        scene = loaded([scene])[0] if held else scene
        lattice, points = at_lattice(scene) if self.histogram or scene.painted_ids else (None, None)
        units = units_for(points, self.units, self.histogram) if points and self.histogram else self.units
        unseeded = self.unseeded.local_pass(bare(scene), self.unseeded.context(bare(scene))) if self.unseeded else None
        smoothing = self.colours.smoothing if self.colours else 0.0
        reader = Reader.of(scene, units, self.directions, self.octaves, self.pixel_size, smoothing)
        reader = replace(reader, unseeded=unseeded)
        if not (scene.painted_ids and lattice and points):
            return StrokeContext(reader)
        return self.painted(
            scene,
            reader,
            Graph.of(bare(scene), lattice, points, units, reader.smoothing),
            reader.read(scene, whole(scene)) if held else None,
        )

    def painted(self, scene: Scene, reader: Reader, graph: Graph, reading: Reading | None) -> StrokeContext:
        """The context of a scene with strokes, from its whole reading if that can be held."""
        where, ids = scene.strokes
        marks: Marks = np.searchsorted(self.class_ids, ids), *graph.lattice.nearest(where)
        looks = self.looks(reading) if reading else None
        coarse = np.array(looks.planes[(slice(-1), *graph.lattice.region)]) if looks else self.looks_on(graph, None)
        weights = np.zeros_like(coarse)
        if self.nearness_say and scene.painted_ids == self.class_ids:
            weights += f32(self.nearness_say) * nearness(graph, marks, coarse)
        weights += corrections(graph, marks, coarse + weights)
        if self.scope == "painted":
            weights += untouched(graph, marks, coarse + weights, self._background)
        without, along = (winners(graph.blurred(each))[graph.present > 0] for each in (coarse, coarse + weights))
        foreground = np.count_nonzero((without != self._background) | (along != self._background))
        moved = np.count_nonzero(without != along) / max(int(foreground), 1)
        return StrokeContext(reader, looks, Level(graph.lattice, weights), float(moved))

    def looks_on(self, graph: Graph, reading: Reading | None) -> Floats:
        """(K, ...): `looks` at a graph's points. Without a reading it is that of the colours alone."""
        colours = np.zeros((len(self.class_ids), *graph.lattice.shape), np.float32)
        if self.colours:
            colours = support(self.colours.log_densities(graph.values), COLOUR_CAP, graph.present)
        if not (reading and self.classifier):
            return colours
        features = features_at(reading.levels, np.mgrid[graph.lattice.region].reshape(3, -1))
        texture = support(self.classifier.at(features)[:-1], CAP, graph.present).reshape(colours.shape)
        return f32(1 - self.colour_say) * texture + f32(self.colour_say) * colours

    def looks(self, reading: Reading) -> Level:
        """(K + 1, z, y, x): the weights of evidence of what each pixel looks like, and how familiar that is."""
        looks = Level(covering(reading.region), np.empty((len(self.class_ids) + 1, *reading.valid.shape), np.float32))
        parallel_map(
            lambda part: np.copyto(looks.cut(part), self._looks(reading.part(part))),
            split(reading.region, pixels=2**17),
        )
        return looks

    def _looks(self, reading: Reading) -> Floats:
        present = reading.valid.astype(np.float32)
        if self.classifier:
            looks = self.classifier.over(reading.levels, reading.region)
            support(looks[:-1], CAP, present * f32(1 - self.colour_say))
        else:
            looks = np.zeros((len(self.class_ids) + 1, *present.shape), np.float32)
            looks[-1] = np.inf
        densities = self.colours.log_densities(reading.colours) if self.colours else np.zeros_like(looks[:-1])
        _familiarity(rows(densities), looks[-1].ravel())
        looks[:-1] += support(densities, COLOUR_CAP, present * f32(self.colour_say))
        return looks

    @property
    def _background(self) -> int:
        return self.class_ids.index(self.background or self.class_ids[0])

    def local_pass(self, scene: Scene, context: StrokeContext) -> LocalPass:
        ids, reader, held, position = self.class_ids, context.reader, context.looks, context.position
        fusion = Fusion.with_alpha(Window.gaussian(REACH, scene.anisotropy()), self.alpha, ROUNDS)
        foreground = np.arange(len(ids)) != self._background
        favoured = np.flatnonzero((foreground == (self.sensitivity > 0)) & bool(self.sensitivity))

        def weights(outer: Tile) -> Floats:
            # The filters reach much further than the neighbours, who need only this part of the tile.
            tile = outer if held else read_tile(outer.scene, reader.units, outer.answers_for, fusion.halo)
            region, present = in_scene(tile), tile.valid.astype(np.float32)
            looks = Level(covering(tile.region), np.zeros((len(ids) + 1, *present.shape), np.float32))
            looks.cut(region)[:] = (held or self.looks(reader.read(tile.scene, region))).cut(region)
            own, familiar = looks.planes[:-1], looks.planes[-1]
            if position:
                own += position.lattice.interpolate(position.planes, tile.region)
            if tile.scene.class_prior is not None:
                own += prior_weights(tile.cut(tile.scene.class_prior), present)
            for k in favoured:
                own[k] += f32(LEANING * abs(self.sensitivity))
            fused = fusion(keep_painted(own, tile, ids), present)
            fused *= familiar  # no label moves, but the unfamiliar is left to ignorance
            keep_painted(fused, tile, ids)
            if held:
                return fused
            out = np.zeros((len(ids), *outer.valid.shape), np.float32)
            out[(..., *outer.core)] = fused[(..., *tile.core)]
            return out

        reach = fusion.halo.reach if held else tuple(np.add(fusion.halo.reach, reader.halo.reach).tolist())
        unseeded = (reader.unseeded and reader.unseeded.extra_maps) or {}
        maps: dict[str, Any] = {name: partial(_stored_like, scene, make) for name, make in unseeded.items()}
        return LocalPass(
            weights, reader.units, Halo(reach, fusion.halo.margin), Evidence(len(ids), temper=TEMPER), maps
        )

    def refit(self, scenes: Sequence[Scene]) -> Updates[StrokeContext]:
        """The model takes the scenes' own range for that of its fit."""
        unseeded = self.unseeded and settled(self.unseeded.refit(list(map(bare, scenes))), self.tolerance).model()
        yield Update(0.0, partial(replace, self, units=measure_units(scenes), unseeded=unseeded))  # type: ignore[arg-type]


def _stored_like(scene: Scene, make: Callable[[], Any]) -> Any:
    """A small lazy scene with strokes is read into memory, but its maps must be lazy all the same."""
    if not scene.lazy:
        return make()
    import dask.array

    return dask.array.asarray(make())


@kernel
def _familiarity(densities: Floats, familiar: Floats) -> None:
    """In place, log odds become the probability that both texture and colour are like something painted."""
    top = np.empty(BLOCK, np.float32)
    for start in range(0, len(familiar), BLOCK):
        row = familiar[start : start + BLOCK]
        highest(densities, start, top[: len(row)])
        for n in range(len(row)):
            against = rough_exp(min(-row[n], f32(3))) + rough_exp(min(f32(RARE) - top[n], f32(3)))
            row[n] = ONE / (ONE + against)
