"""The robust variant with seeds: appearance, nearness to the strokes and the neighbours are its sources.

Strokes can mean two things. In a field of nuclei they show what the classes look like, wherever they recur. On a
photograph they pick one object out from others that look partly the same. The fit tells which.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, f32
from ...core.fusion import Fusion, weight_of
from ...core.gaussians import winners
from ...core.maps import Evidence, LocalPass
from ...core.model import Fitting, ImageModel, Progress, guess_background
from ...core.sampling import measure_units, spread
from ...core.scene import Scene
from ...core.tiles import Tile
from ...core.units import Units
from ...core.windows import Window
from . import robust
from .robust import RobustModel
from .strokes_colours import Colours, Palette
from .strokes_nearness import Terrain, corrections, nearness
from .strokes_painted import classes_under_strokes, keep_painted
from .survey import prior_weights

ALPHA = 0.75
REACH = 1.5
ROUNDS = 3
LEANING = 4.0
"""The weight of evidence that a sensitivity of 1 gives to the foreground."""

MOST_STRANDED = 0.7
"""If nearness would take this share of its look-alikes from a class, the class is many objects and not one."""
# Shares of a class's painted pixels that an appearance gets wrong.
UNMISTAKABLE, CLEAR, DISTINCT, RECOGNISED = 0.005, 0.05, 0.15, 0.45


@dataclass(frozen=True, eq=False, kw_only=True)
class StrokeModel(ImageModel):
    kind = "evidential-strokes"
    tolerance = RobustModel.tolerance
    units: Units
    appearance: Colours | RobustModel
    """Learnt from the strokes, or the unseeded default with its classes named by them."""
    recurring: bool
    """Whether the classes recur far from their strokes, which then only correct their own surroundings."""
    alpha: float
    sensitivity: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.appearance, Colours):
            channels = [mixture.gaussians.means.shape[1] for mixture in self.appearance.mixtures]
            fits = channels == [self.channels] * len(self.class_ids)
        else:
            fits = set(self.appearance.class_ids) == set(self.class_ids) and self.appearance.channels == self.channels
        if not fits or list(self.class_ids) != sorted(self.class_ids):
            raise ValueError("The model's appearance does not match its classes and channels.")
        if not (0 < self.alpha <= 1 and abs(self.sensitivity) <= 1):
            raise ValueError("The model's alpha or sensitivity is out of range.")

    @property
    def channels(self) -> int:
        return self.units.channels

    def local_pass(self, scene: Scene) -> LocalPass:
        if isinstance(self.appearance, Colours) and not self.recurring and scene.painted_ids == self.class_ids:
            terrain = Terrain.of(scene, self.units, self.class_ids)
            near = nearness(terrain, self.appearance.weights(terrain.values, terrain.present))
            return self._colour_pass(self.appearance, scene, partial(terrain.lattice.interpolate, near))

        local = self._appearance_pass(scene)
        # Which strokes are corrections must not depend on the sensitivity, or labels would jump as it moves.
        neutral = replace(self, sensitivity=0.0)._appearance_pass(scene) if self.sensitivity else local
        contradicted = classes_under_strokes(neutral, scene) != np.searchsorted(self.class_ids, scene.strokes[1])
        terrain_of = partial(Terrain.of, scene, self.units, self.class_ids)
        extra = corrections(terrain_of(), len(self.class_ids), contradicted) if contradicted.any() else None
        lattice = None if extra is None else terrain_of().lattice
        class_ids = self.class_ids

        def weights(tile: Tile) -> Floats:
            fused = local.scores(tile)
            if lattice and extra is not None:
                fused += lattice.interpolate(extra, tile.region)
            return keep_painted(fused, tile, class_ids)

        return replace(local, scores=weights)

    def _appearance_pass(self, scene: Scene) -> LocalPass:
        if isinstance(self.appearance, Colours):
            return self._colour_pass(self.appearance, scene)
        unseeded = replace(self.appearance, background=self.background, sensitivity=self.sensitivity)
        local, order = unseeded.local_pass(scene), np.argsort(unseeded.class_ids)
        if unseeded.class_ids == self.class_ids:
            return local
        return replace(local, scores=lambda tile: local.scores(tile)[order])

    def _colour_pass(self, colours: Colours, scene: Scene, near: Callable[..., Floats] | None = None) -> LocalPass:
        fusion = Fusion(Window.gaussian(REACH, scene.anisotropy()), 8 * weight_of(self.alpha), ROUNDS)
        foreground = np.array(self.class_ids) != (self.background or self.class_ids[0])
        favoured = np.flatnonzero((foreground == (self.sensitivity > 0)) & bool(self.sensitivity))

        def weights(tile: Tile) -> Floats:
            present = tile.valid.astype(np.float32)
            own = colours.weights(tile.values, present)
            if near:
                own += near(tile.region)
            if tile.scene.class_prior is not None:
                own += prior_weights(tile.cut(tile.scene.class_prior), present)
            for k in favoured:
                own[k] += f32(LEANING * abs(self.sensitivity))
            return keep_painted(fusion(keep_painted(own, tile, self.class_ids), present), tile, self.class_ids)

        return LocalPass(weights, self.units, fusion.halo, Evidence(len(self.class_ids)))

    def refit(self, scenes: Sequence[Scene]) -> Fitting:
        if isinstance(self.appearance, Colours):  # they follow the image's range
            yield Progress(0.0, partial(replace, self, units=measure_units(scenes)))
        else:
            for progress in self.appearance.refit(scenes):
                yield replace(progress, model=partial(self._around, progress.model, self.appearance.class_ids))

    def _around(self, build: Callable[[], ImageModel], names: tuple[int, ...]) -> StrokeModel:
        """This model with an unseeded one as its appearance, whose classes take these ids in turn."""
        unseeded = build()
        assert isinstance(unseeded, RobustModel)
        background = unseeded.background and names[unseeded.class_ids.index(unseeded.background)]
        named = replace(unseeded, class_ids=names, background=background)
        return replace(self, units=named.units, appearance=named, background=background, recurring=True)


def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float | None, sensitivity: float) -> Fitting:
    units = measure_units(scenes)
    palette = Palette.of(scenes, units, class_ids)
    iterations = palette.iterate()
    colours, likelihood = next(iterations)
    painted = [scene for scene in scenes if scene.painted_ids]
    painted = [painted[i] for i in spread(len(painted), 8)]
    terrains = [Terrain.of(scene, units, class_ids) for scene in painted]
    stranded, border = _trial(colours, terrains)
    confusion = palette.confusion(colours)
    model = StrokeModel(
        class_ids=class_ids,
        background=guess_background(class_ids, border),
        units=units,
        appearance=colours,
        recurring=confusion < (DISTINCT if stranded > MOST_STRANDED else UNMISTAKABLE),
        alpha=float(alpha or ALPHA),
        sensitivity=float(sensitivity),
    )

    # The unseeded default learns from every pixel and follows shading, so it is better wherever it fits the strokes.
    if stranded > MOST_STRANDED or _plain(terrains[0]):
        history = _until_settled(robust.fit(scenes, class_ids, alpha=alpha, sensitivity=0.0))
        names, error, corrected = _compared(history[-1].model(), painted, terrains)
        allowed = RECOGNISED if stranded > MOST_STRANDED else np.clip(confusion, CLEAR, DISTINCT)
        if error <= allowed and not (corrected and confusion < UNMISTAKABLE):
            yield from (replace(step, model=partial(model._around, step.model, names)) for step in history)
            return

    for colours, improved in iterations:
        yield Progress(abs(improved - likelihood) / 5, partial(replace, model, appearance=colours))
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


def _plain(terrain: Terrain) -> bool:
    """Whether one level per class might do: the image is grey, or the nearest mean colour tells the strokes apart."""
    if np.ptp(terrain.values, axis=0).max() < 1e-6:
        return True
    index, z, y, x = terrain.painted
    colours = terrain.blurred(terrain.values)[:, z, y, x]
    classes = np.unique(index)
    means = np.array([colours[:, index == k].mean(axis=1) for k in classes])
    nearest = classes[winners(means @ colours - np.square(means).sum(axis=1, keepdims=True) / 2)]
    return all(np.mean(nearest[index == k] != k) <= CLEAR for k in classes)


def _until_settled(fitting: Fitting) -> list[Progress]:
    history = []
    for progress in islice(fitting, 100):
        history.append(progress)
        if progress.change < RobustModel.tolerance:
            break
    return history


def _compared(
    unseeded: ImageModel, scenes: Sequence[Scene], terrains: Sequence[Terrain]
) -> tuple[tuple[int, ...], float, bool]:
    """A model against the strokes.

    Gives the painted id of each of its classes, the share of its painted pixels that the worst class misses, and
    whether a whole stroke says otherwise.
    """
    ids = unseeded.class_ids
    found = [classes_under_strokes(unseeded.local_pass(scene), scene) for scene in scenes]
    counts = np.zeros((len(ids), len(ids)))
    for index, terrain in zip(found, terrains, strict=True):
        np.add.at(counts, (index, terrain.painted[0]), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    owners = shares.argmax(axis=1)
    if len(set(owners)) < len(ids):
        return ids, 1.0, True
    corrected = any(
        corrections(terrain, len(ids), owners[index] != terrain.painted[0]) is not None
        for index, terrain in zip(found, terrains, strict=True)
    )
    return tuple(ids[k] for k in owners), float(1 - shares.max(axis=1).min()), corrected
