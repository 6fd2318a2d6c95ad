"""Fits the default to strokes: read the scenes, learn what the classes look like, and give each source its say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.compiled import Doubles
from ....core.input.scene import Scene, loaded
from ....core.input.units import Units
from ....core.model.model import Update, Updates, guess_background, settled
from ....core.stats.fusion import support
from ....core.stats.linear import principal_axes
from ....core.stats.mixtures import Mixture
from ....core.tiling.lattice import spread
from ....core.tiling.sampling import measure_units, some_values
from ....core.tiling.threads import together
from ....core.tiling.tiles import whole
from ....evidence.colours import Colours, smoothing_for
from ....evidence.exposure import PIXELS, histogram_of, units_for
from ....evidence.nearness import Graph, at_lattice
from ..robust.fit import fit as fit_unseeded
from ..robust.model import RobustModel
from .examples import Examples, Strokes, all_over, under_strokes
from .kept import kept_or_made
from .learning import Learnt, learn
from .model import CAP, StrokeModel
from .reading import Reader, Reading, bare, can_be_held
from .scope import nearness_say

ALPHA = 0.6, 0.4
"""The neighbours count for less where the colours are clear."""
COMPONENTS = 16
"""The filter bank sees no more principal components of the channels than this."""
POOLED_IMAGES = 8
OCTAVES, OCTAVES_IN_VOLUMES = 5, 4
"""In a volume the widest filter would make the halo outweigh any block."""
CLEAR = 0.9, 0.98
"""The colours take over from the classifier as this share of the pixels is clear by them alone."""
COLOUR_SAY = 0.2, 0.7
"""Without nearness and with all of it. To cut one object out takes sharp borders more than it takes texture."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that a fit needs of its scenes apart from their strokes."""

    units: Units
    histogram: Mixture
    unseeded: RobustModel
    smoothing: float
    readers: list[Reader]
    graphs: list[Graph]
    readings: list[Reading | None]
    unpainted: Examples

    @classmethod
    def of(cls, scenes: list[Scene], classes: int, held: bool) -> Prepared:
        scenes = [bare(scene) for scene in scenes]
        pooled = [scenes[index] for index in spread(len(scenes), POOLED_IMAGES)]
        units, first = measure_units(pooled), scenes[0]
        values = units.convert(some_values(pooled, PIXELS))
        histogram, directions, smoothing = histogram_of(values), _directions(values), smoothing_for(first, units)
        octaves = OCTAVES_IN_VOLUMES if min(first.grid) > 1 else OCTAVES

        def filtered(scene: Scene) -> tuple[Reader, Graph, Reading | None]:
            lattice, points = at_lattice(scene)
            own = units_for(points, units, histogram)
            reader = Reader.of(scene, own, directions, octaves, first.pixel_size(), smoothing)
            reading = reader.filtered(scene, whole(scene), classes) if held else None
            return reader, Graph.of(scene, lattice, points, own, reader.smoothing), reading

        updates = fit_unseeded(pooled, tuple(range(1, classes + 1)), alpha=None, sensitivity=0.0)
        update, parts = together(lambda: settled(updates, RobustModel.tolerance), lambda: list(map(filtered, scenes)))
        unseeded, readers, graphs, readings = update.model(), [], [], []
        assert isinstance(unseeded, RobustModel)
        for scene, (reader, graph, reading) in zip(scenes, parts, strict=True):
            context = update.contexts[scene] if scene in update.contexts else unseeded.context(scene)
            readers.append(replace(reader, unseeded=unseeded.local_pass(scene, context)))
            graphs.append(graph)
            readings.append(reading and readers[-1].completed(scene, reading))
        each = zip(scenes, readers, readings, strict=True)
        unpainted = Examples.joined([all_over(*own, classes, 1 / len(scenes)) for own in each])
        return cls(units, histogram, unseeded, smoothing, readers, graphs, readings, unpainted)


def fit(
    given: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float | None, sensitivity: float, scope: Any
) -> Updates[Any]:
    given = [scene for scene in given if scene.painted_ids]
    classes = len(class_ids)
    held = can_be_held(given, classes)
    scenes = loaded(given) if held and any(scene.lazy for scene in given) else given
    if held and len(scenes) == 1:
        prepared = kept_or_made(scenes[0], classes, lambda: Prepared.of(scenes, classes, held))
    else:
        prepared = Prepared.of(scenes, classes, held)
    parts = zip(scenes, prepared.readers, prepared.readings, strict=True)
    strokes = Strokes.of(scenes, [under_strokes(*each, classes, 1 / len(scenes)) for each in parts], class_ids)
    reader, naming = prepared.readers[0], None
    if classes == 2 and class_ids[0] == 1:
        naming = np.eye(2)[::-1] if prepared.unseeded.background == 2 else np.eye(2)
    learnt = learn(strokes, prepared.unpainted, reader.bank.widths(len(reader.directions)), naming)
    colours = _colours(strokes, prepared, learnt)
    clear = np.interp(colours.clear_share(prepared.unpainted.colours), CLEAR, (0, 1))
    model = StrokeModel(
        class_ids=class_ids,
        background=1 if class_ids[0] == 1 else guess_background(class_ids, learnt.unpainted.sum(axis=1)),
        units=prepared.units,
        histogram=prepared.histogram,
        unseeded=prepared.unseeded,
        directions=reader.directions,
        octaves=reader.bank.octaves,
        pixel_size=scenes[0].pixel_size(),
        classifier=learnt.classifier,
        colours=colours,
        colour_say=float(np.interp(clear, (0, 1), (COLOUR_SAY[0], 0.9))),
        nearness_say=0.0,
        scope=scope,
        alpha=float(alpha or np.interp(clear, (0, 1), ALPHA)),
        sensitivity=float(sensitivity),
    )
    say = float(scope == "painted")
    if scope == "auto":
        complete = [number for number, scene in enumerate(scenes) if scene.painted_ids == class_ids][:POOLED_IMAGES]
        looks = ((n, prepared.graphs[n], model.looks_on(prepared.graphs[n], prepared.readings[n])) for n in complete)
        left_out = support(np.ascontiguousarray(learnt.left_out), CAP, np.ones(len(strokes.index), np.float32))
        say = learnt.representative * nearness_say(strokes, learnt.typical, left_out, looks) if complete else 0.0
    model = replace(
        model, nearness_say=say, colour_say=max(model.colour_say, float(np.interp(say, (0, 1), COLOUR_SAY)))
    )
    each = zip(scenes, prepared.readers, prepared.graphs, prepared.readings, strict=True)
    contexts = {scene: model.painted(*parts) for scene, parts in zip(given, each, strict=True)}
    model = replace(model, by_position=max(context.by_position for context in contexts.values()))
    # A scene that can be held by itself, though not with the others, gets a better context than it has here.
    contexts = {scene: context for scene, context in contexts.items() if held or not can_be_held([scene], classes)}
    yield Update(0.0, lambda: model, contexts=contexts)


def _directions(values: Doubles) -> Doubles:
    """The principal components of (C, N) values. The first is scaled like a mean of the channels."""
    directions = principal_axes(np.cov(values, bias=True))[:COMPONENTS]
    return directions / np.abs(directions[0]).sum()


def _colours(strokes: Strokes, prepared: Prepared, learnt: Learnt) -> Colours:
    """From the strokes and, as far as these only correct the image, from its unpainted pixels."""
    members = np.where(learnt.unpainted >= 0.5 * learnt.unpainted.max(axis=1, keepdims=True), learnt.unpainted, 0)
    weights = np.hstack([learnt.painted, 5 * (1 - learnt.representative) * members / members.shape[1]])
    return Colours.of(np.hstack([strokes.examples.colours, prepared.unpainted.colours]), weights, prepared.smoothing)
