"""Fits the robust variant to strokes, which can mean two things.

In a field of nuclei they show what the classes look like, wherever they recur. On a photograph they pick one object
out from others that look partly the same. The fit tells which.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ....core.input.batches import Batch
from ....core.input.scene import Scene
from ....core.model.fitting import class_ids_of
from ....core.model.model import ImageModel, Model, Update, Updates, guess_background
from ....core.model.painted import classes_under_strokes
from ....core.stats.gaussians import winners
from ....core.stats.padding import without_padding
from ....core.tiling.sampling import measure_units, spread
from ....core.tiling.tile_map import TileMap
from ....evidence.levels.two_classes import TwoClasses
from ..robust.fit import fit as fit_unseeded
from ..robust.model import RobustModel
from .colours import Colours, Palette
from .model import StrokeModel
from .nearness import Terrain, connected, in_corrections, nearness

ALPHA = 0.75
TRIAL_IMAGES = 8
MOST_STRANDED = 0.7
"""If nearness would take this share of its look-alikes from a class, the class is many objects and not one."""
# Shares of a class's painted pixels that an appearance gets wrong.
UNMISTAKABLE, CLEAR, DISTINCT, RECOGNISED = 0.005, 0.05, 0.1, 0.45


def fit(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float | None, sensitivity: float, scope: str
) -> Updates:
    class_ids = class_ids_of(Batch(scenes), len(class_ids))  # refuses one painted class
    scenes = [without_padding(scene, len(class_ids)) for scene in scenes]
    units = measure_units(scenes)
    palette = Palette.of(scenes, units, class_ids)
    iterations = palette.iterate()
    colours, likelihood = next(iterations)
    painted = [scene for scene in scenes if scene.painted_ids]
    painted = [painted[i] for i in spread(len(painted), TRIAL_IMAGES)]
    terrains = [Terrain.of(scene, units, class_ids, colours.smoothing) for scene in painted]
    stranded, border = _trial(colours, terrains)
    confusion, many_objects = palette.confusion(colours), stranded > MOST_STRANDED
    model = StrokeModel(
        class_ids=class_ids,
        background=guess_background(class_ids, border),
        units=units,
        appearance=colours,
        recurring=confusion < (DISTINCT if many_objects else UNMISTAKABLE),
        alpha=float(alpha or ALPHA),
        sensitivity=float(sensitivity),
    )

    # The unseeded default learns from every pixel and follows shading, so it is better wherever it fits the strokes.
    if many_objects or _is_grey(terrains[0]) or _told_by_means(terrains[0]):
        history = _until_settled(fit_unseeded(scenes, class_ids, alpha=alpha, sensitivity=0.0))
        owners = _explained(cast(RobustModel, history[-1].model()), painted, terrains, confusion, many_objects)
        if owners is not None:
            for step in history:
                yield replace(step, model=partial(model.around, partial(_renamed, step.model, owners)))
            return

    for colours, improved in iterations:
        # Further steps than the first few only sharpen the mixtures on the strokes, which helps nowhere else.
        yield Update(abs(improved - likelihood) / 5, partial(replace, model, appearance=colours))
        likelihood = improved


def _trial(colours: Colours, terrains: Sequence[Terrain]) -> tuple[float, NDArray]:
    """The largest share of a class's look-alikes that nearness takes from it, and each class's part of the border."""
    classes = len(colours.mixtures)
    alike, stranded, border = np.zeros((3, classes))
    for terrain in terrains:
        looks, usable = colours.weights(terrain.values, terrain.present), terrain.present > 0
        near, looks = nearness(terrain, looks), terrain.blurred(looks)
        by_looks, by_both = winners(looks), winners(looks + near)
        alike += np.bincount(by_looks[usable], minlength=classes)
        stranded += np.bincount(by_looks[usable & (by_looks != by_both)], minlength=classes)
        usable[tuple(slice(1, -1) if n > 2 else slice(None) for n in usable.shape)] = False
        border += np.bincount(by_both[usable], minlength=classes)
    return float((stranded / np.maximum(alike, 1)).max()), border if border.any() else alike


def _is_grey(terrain: Terrain) -> bool:
    return bool(np.ptp(terrain.values, axis=0).max() < 1e-6)


def _told_by_means(terrain: Terrain) -> bool:
    """Whether the nearest mean colour tells the strokes apart, so that one level per class might do."""
    index, z, y, x = terrain.painted
    colours, classes = terrain.blurred(terrain.values)[:, z, y, x], np.unique(index)
    means = np.array([colours[:, index == k].mean(axis=1) for k in classes])
    nearest = classes[winners(means @ colours - np.square(means).sum(axis=1, keepdims=True) / 2)]
    return all(np.mean(nearest[index == k] != k) <= CLEAR for k in classes)


def _until_settled(fitting: Updates) -> list[Update]:
    history = []
    for update in islice(fitting, 100):
        history.append(update)
        if update.change < RobustModel.tolerance:
            break
    return history


def _explained(
    unseeded: ImageModel, scenes: Sequence[Scene], terrains: Sequence[Terrain], confusion: float, many_objects: bool
) -> NDArray[np.intp] | None:
    """The painted class that each of a model's classes is, or None if the strokes mean something else."""
    owners, errors, corrected = _compared(unseeded, scenes, terrains)
    ids, grey = unseeded.class_ids, _is_grey(terrains[0])
    # Strokes slip over borders. A rough match is no chance if it is of many objects or classes, or if a grey image's
    # background matches throughout. Otherwise it must be about as good as that of the learnt colours.
    plain_ground = grey and errors[ids.index(unseeded.background or ids[0])] < UNMISTAKABLE
    rough = many_objects or len(ids) > 2 or plain_ground
    if errors.max() > (RECOGNISED if rough else np.clip(confusion, CLEAR if grey else 0, DISTINCT)):
        return None
    # Corrections either put a few objects of a field right, or draw a distinction of their own.
    if corrected and (confusion < UNMISTAKABLE or _unpainted_share(unseeded, scenes[0], terrains[0]) <= 0.5):
        return None
    return owners


def _compared(
    unseeded: ImageModel, scenes: Sequence[Scene], terrains: Sequence[Terrain]
) -> tuple[NDArray[np.intp], NDArray, bool]:
    """A model against the strokes.

    Gives the painted class that each of its classes is, the share of its painted pixels that each class misses
    outside corrections, and whether there are any corrections.
    """
    classes = len(unseeded.class_ids)
    found = [classes_under_strokes(unseeded.local_pass(scene, unseeded.context(scene)), scene) for scene in scenes]
    counts = np.zeros((classes, classes))
    for index, terrain in zip(found, terrains, strict=True):
        np.add.at(counts, (index, terrain.painted[0]), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    owners = shares.argmax(axis=1)
    if len(set(owners)) < classes:
        return owners, np.ones(classes), True
    index = np.concatenate([terrain.painted[0] for terrain in terrains])
    wrong = [owners[ours] != terrain.painted[0] for ours, terrain in zip(found, terrains, strict=True)]
    meant = np.concatenate([in_corrections(t, classes, pixels) for t, pixels in zip(terrains, wrong, strict=True)])
    kept, missed = (np.bincount(index, pixels, classes) for pixels in (~meant, ~meant & np.concatenate(wrong)))
    return owners, np.where(kept > 0, missed / np.maximum(kept, 1), 1), bool(meant.any())


def _unpainted_share(unseeded: ImageModel, scene: Scene, terrain: Terrain) -> float:
    """The share of a model's foreground that lies in objects which no stroke touches."""
    local, ids = unseeded.local_pass(scene, unseeded.context(scene)), unseeded.class_ids
    classify = TileMap(
        lambda tile: winners(tile.at_points(local.scores(tile)))[None], local.units, local.halo, 1, np.uint8
    )
    index = np.asarray(classify.over(replace(scene, seeds=None), terrain.lattice))[0]
    foreground = np.array([k for k, class_id in enumerate(ids) if class_id != unseeded.background])
    objects = connected((index == foreground[:, None, None, None]) & (terrain.present > 0))
    touched = np.isin(objects, objects[:, terrain.marked(len(ids)).any(axis=0)])
    return int(np.count_nonzero(objects[~touched])) / max(int(np.count_nonzero(objects)), 1)


def _renamed(build: Callable[[], Model], owners: NDArray[np.intp]) -> RobustModel:
    """An unseeded model whose class k has become class `owners[k]`."""
    model, order = build(), np.argsort(owners)
    assert isinstance(model, RobustModel)
    if (order == np.arange(len(order))).all():
        return model
    if isinstance(model.levels, TwoClasses):
        model = replace(model, objects=1 - model.objects)
    else:
        model = replace(model, levels=replace(model.levels, means=model.levels.means[order]))
    background = model.background and model.class_ids[owners[model.class_ids.index(model.background)]]
    return replace(model, background=background)
