"""One image of the stack while its appearance and pose are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats
from ...core.input.scene import Scene, Triple
from ...core.model.maps import Evidence, LocalPass
from ...core.stats.gaussians import normalise
from ...core.stats.mixtures import Mixture
from ...core.tiling.lattice import Lattice
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import read_tile
from .matching import overlap, shows_object
from .model import ImageFit
from .poses import Aligner, box_of
from .stack import CLASS_IDS, FOREGROUND, picked, present, units_of
from .views import COARSE, FINE, Appearance, PlacedShape, Stage, View, around, fused_tile, halo_of

NEAR = 9
"""A region is another object if no window this many coarse pixels wide holds both it and the shape."""
COMPONENTS = 4
"""Gaussians per class."""
FLOOR = 2e-3
"""The least variance of a Gaussian, for channels with a range of 1."""
STROKE_SHARE = 0.5
"""In a class's appearance, its painted pixels together weigh this much beside the rest."""


class Vote(NamedTuple):
    """What an image says about the shape, in the common frame."""

    foreground: Floats
    cover: Floats
    """Where the image has pixels."""


class Member:
    appearance: Appearance
    moved: float
    """The share of its foreground that the last step changed."""
    _shown: Floats
    """Its foreground, as it votes."""
    _strays: Booleans

    def __init__(self, scene: Scene, lattice: Lattice, sample: Scene) -> None:
        """`sample` is the scene at the points of the lattice, in memory."""
        self.scene, self.units = scene, units_of(sample)
        self._lattice, self._sample = lattice, sample
        self.pose: Doubles = np.eye(4)
        self._whiteness = 0.0
        self._barred: Floats | None = None
        self._look(COARSE)

    @classmethod
    def read(cls, scenes: Sequence[Scene]) -> list[Member]:
        lattices = [Lattice.over(scene, FINE.budget(scene.grid)) for scene in scenes]
        samples = present([picked(*pair) for pair in zip(scenes, lattices, strict=True)])
        return parallel_map(lambda parts: cls(*parts), zip(scenes, lattices, samples, strict=True))

    def refine(self) -> None:
        """Go on at the fine stage."""
        strays = self.view.shows(self._strays.astype(np.float32), np.eye(4), self._strays.shape)
        self._look(FINE)
        self._barred = strays if strays.any() else None
        self._strays = self.view.sees(strays, np.eye(4)) > 0.5
        self._whiteness = self.view.whiteness(self.view.colour(self.appearance))

    def _look(self, stage: Stage) -> None:
        within = Lattice.over(self._sample, stage.budget(self.scene.grid))
        lattice = Lattice(tuple(axis[s] for axis, s in zip(self._lattice.axes, within.region, strict=True)))
        part = picked(self._sample, within)
        fusion = stage.fusion(part)
        tile = read_tile(part, self.units, halo=halo_of(fusion))
        painted, (where, ids) = None, self.scene.strokes
        if len(ids):
            painted = np.zeros(lattice.shape, np.uint8)
            painted[lattice.nearest(where)] = ids
            painted = tile.cut(painted)
        box = box_of(self.scene.grid, tuple(axis.start for axis in lattice.axes), lattice.steps)
        self._stage, self.view = stage, View.of(tile, fusion, box, painted)
        self._believed = np.zeros_like(self.view.inside)

    def start(self, prior: Floats) -> None:
        """Take the first appearance from a rough prior. The background learns only from well outside it."""
        share = self.view.sees(prior, self.pose).clip(0, 1)
        self._train(np.stack([(1 - share) ** 4, share]))

    def step(self, odds: Floats, aligner: Aligner) -> None:
        """One E-step under the shape's log odds, then the M-steps of appearance and pose."""
        view = self.view
        colour = view.colour(self.appearance)
        if aligner.searching:  # later on, the appearance hardly changes
            self._whiteness = view.whiteness(colour)
        placed = self._placed(odds).at(view)
        beliefs = view.fused(colour, placed)
        normalise(beliefs, view.inside)
        self.moved = float(np.abs(beliefs[1] - self._believed).sum() / max(beliefs[1].sum(), 1))
        self._believed = beliefs[1].copy()
        pairs = zip(self.appearance, self._with_strokes(beliefs), strict=True)
        background, foreground = (mixture.improved(view.values, weights, FLOOR) for mixture, weights in pairs)
        self.appearance = background, foreground
        self._shown = beliefs[1] + np.float32(self._whiteness) * view.overruled(colour, beliefs)
        if self._stage is COARSE:
            near = around(placed > 0, NEAR)
            self._strays = view.strays(self._shown > 1 / 3, near)  # `overruled` shrinks what it shows
        self._shown[self._strays] = 0
        self.pose = aligner.improved(self.pose, *self.vote(odds.shape))

    def _placed(self, odds: Floats) -> PlacedShape:
        return PlacedShape(odds, self.pose, self._stage.prior_share(self._whiteness), self._barred)

    def vote(self, frame: Triple) -> Vote:
        return Vote(*self.view.shows(np.array([self._shown, self.view.inside]), self.pose, frame))

    def _train(self, shares: np.ndarray) -> None:
        values = self.view.values.reshape(self.units.channels, -1)
        weights = self._with_strokes(shares * self.view.inside)
        background, foreground = (Mixture.start(values, own.reshape(-1), COMPONENTS, FLOOR) for own in weights)
        self.appearance = background, foreground

    def _with_strokes(self, beliefs: Floats) -> Floats:
        if self.view.painted is None:
            return beliefs
        weights = beliefs * (self.view.painted == 0)
        for class_id, own in zip(CLASS_IDS, weights, strict=True):
            strokes = self.view.painted == class_id
            own[strokes] = max(1, STROKE_SHARE * own.sum() / max(strokes.sum(), 1))
        return weights

    def is_blank(self, prior: Floats) -> bool:
        if FOREGROUND in self.scene.painted_ids:
            return False
        return not shows_object(self.view.values, self.view.inside, self.view.sees(prior, self.pose))

    def _fit(self, prior: Floats) -> float:
        """The overlap of the prior with the foreground that the image would have without it."""
        view = self.view
        return overlap(view.unshaped(view.colour(self.appearance))[1], view.sees(prior, self.pose) * view.inside)

    def found(self, prior: Floats, odds: Floats) -> ImageFit:
        """What is kept of the image once it is fitted: no pixels, so that a lazy stack can stream."""
        blank = self.is_blank(prior)
        fit = 0.0 if blank else self._fit(prior)
        if blank:
            self.pose = np.eye(4)
        fusion, appearance = FINE.fusion(self.scene), None if blank else self.appearance
        scores = partial(
            fused_tile, fusion, box_of(self.scene.grid), self.view.edge_level, appearance, self._placed(odds)
        )
        return ImageFit.of(LocalPass(scores, self.units, halo_of(fusion), Evidence(2)), self.pose, fit, blank)
