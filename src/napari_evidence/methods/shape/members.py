"""One image of the stack while its appearance and pose are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats
from ...core.input.scene import Scene, Triple
from ...core.model.maps import Evidence, LocalPass
from ...core.stats.gaussians import normalise
from ...core.stats.windows import grown
from ...core.tiling.lattice import Lattice
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import read_tile, whole
from .appearance import Appearance
from .frames import content_of
from .hints import Hints
from .matching import overlap, shows_object
from .model import ImageFit
from .poses import MIRROR, Aligner, box_of, other_hand, resized
from .priors import surroundings
from .stack import CLASS_IDS, FOREGROUND, picked, present, units_of
from .views import COARSE, FINE, ImageView, PlacedShape, Stage, fused_tile, halo_of

NEAR = 9
"""A region is another object if no window this many coarse pixels wide holds both it and the shape."""
STROKE_SHARE = 0.5
"""In a class's appearance, its painted pixels together weigh this much beside the rest."""
FAVOURED, CLEAR = 1.3, 0.6
"""The first pose is kept unless another puts this many times as much of the outline on edges, and if it puts this
share there."""

SUREST = 0.5
"""A hint may rule a place out, but not in: it does not know which object is meant."""

Guide = tuple[Floats, Aligner]
"""The shape's log odds, and the aligner to it."""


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

    def __init__(self, scene: Scene, lattice: Lattice, sample: Scene, hinted: bool) -> None:
        """`sample` is the scene at the points of the lattice, in memory. See `RobustShapeModel.hinted`."""
        content = content_of(sample) if hinted else whole(sample)
        self._content = tuple(
            slice(axis[s.start] if s.start else 0, axis[s.stop - 1] + 1 if s.stop < len(axis) else n)
            for axis, s, n in zip(lattice.axes, content, scene.grid, strict=True)
        )
        if sample.image[0][content].size < sample.size:
            mask = np.zeros(sample.grid, bool)
            mask[content] = True if sample.mask is None else sample.mask[content]
            sample = replace(sample, mask=mask)
        self.scene, self.units = scene, units_of(sample)
        self._lattice, self._sample = lattice, sample
        self.pose: Doubles = np.eye(4)
        self._home = self.pose
        """The pose in which it is held: the last that a search gave it."""
        self._whiteness = 0.0
        self._barred: Floats | None = None
        self._hints = Hints.of(sample, Lattice.over(sample, COARSE.budget(scene.grid)), self.units)
        self._hinted = hinted
        # Where noise is most of the variation, colours tied to places would only fit the noise.
        self._axes = tuple(axis for axis, n in enumerate(scene.grid) if n > 1 and hinted and not self._hints.noisy)
        self._look(COARSE)

    @classmethod
    def read(cls, scenes: Sequence[Scene], hinted: bool = True) -> list[Member]:
        lattices = [Lattice.over(scene, FINE.budget(scene.grid)) for scene in scenes]
        samples = present([picked(*pair) for pair in zip(scenes, lattices, strict=True)])
        return parallel_map(
            lambda parts: cls(parts[0], parts[1], parts[2], hinted), zip(scenes, lattices, samples, strict=True)
        )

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
        self._stage, self.view = stage, ImageView.of(tile, fusion, box, self._axes, painted)
        self._core, self._believed = tile.core, np.zeros_like(self.view.inside)

    def placed(self, prior: Floats, guides: Sequence[Guide]) -> Member:
        """This image after a step under each guide, from the best of a few starts.

        EM confirms whatever it starts from, even an outline across smooth shading, so the edges must judge.
        """
        best = self._tried(np.eye(4), prior, guides)
        if not self._hinted:
            return best
        if not self._hints.noisy and (mirror := other_hand(prior)) is not None:
            mirrored = self._tried(mirror, prior, guides)
            best = mirrored if mirrored._on_edges() > MIRROR * best._on_edges() else best
        if (support := best._on_edges()) >= CLEAR or not self.view.inside.any():
            return best
        pose = guides[0][1].jump(resized(self._hints.enclosed**2, prior.shape), any_size=True)
        if pose is None:
            return best
        moved, expected = self.view.sees(prior, pose), self.view.sees(surroundings(prior), np.eye(4))
        if np.vdot(moved, expected) < moved.sum() / 2:
            return best  # the prior means another object
        trial = self._tried(pose, prior, guides)
        return trial if trial._on_edges() > FAVOURED * support else best

    def _tried(self, pose: Doubles, prior: Floats, guides: Sequence[Guide]) -> Member:
        """The first appearance comes from the prior and the hint. The background learns only from well outside."""
        trial, view = copy(self), self.view
        trial.pose = trial._home = pose
        hint = self._hints.enclosed if self._hinted else np.ones_like(prior)
        shaped, hinted = view.sees(prior, pose).clip(0, 1), view.sees(hint, np.eye(4)).clip(0.01, SUREST)
        share = shaped * hinted / (shaped * hinted + (1 - shaped) * (1 - hinted))
        weights = self._with_strokes(np.stack([(1 - share) ** 4, share]) * view.inside)
        trial.appearance = Appearance.start(view.features, weights, self.units.channels)
        for guide in guides:
            trial.step(*guide)
        return trial

    def _on_edges(self) -> float:
        return self._hints.on_edges(self._believed[self._core])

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
        self.appearance = self.appearance.improved(view.features, self._with_strokes(beliefs))
        self._shown = beliefs[1] + np.float32(self._whiteness) * view.overruled(colour, beliefs)
        if self._stage is COARSE:
            near = grown(placed > 0, NEAR)
            self._strays = view.strays(self._shown > 1 / 3, near)  # `overruled` shrinks what it shows
        self._shown[self._strays] = 0
        self._align(aligner, self.vote(odds.shape))

    def _align(self, aligner: Aligner, vote: Vote) -> None:
        if aligner.searching and (jump := aligner.jump(vote.foreground)) is not None:
            self.pose = self._home = jump @ self.pose
        elif self._hinted and self._stage is COARSE and (mirror := aligner.mirror(vote.foreground)) is not None:
            self.move(mirror)
        else:
            self.pose = aligner.improved(self.pose, self._home, *vote)

    def move(self, matrix: Doubles) -> None:
        self.pose, self._home = matrix @ self.pose, matrix @ self._home

    def _placed(self, odds: Floats) -> PlacedShape:
        return PlacedShape(odds, self.pose, self._stage.prior_share(self._whiteness), self._barred)

    def vote(self, frame: Triple) -> Vote:
        return Vote(*self.view.shows(np.array([self._shown, self.view.inside]), self.pose, frame))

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
            fused_tile,
            fusion,
            self.scene.grid,
            self._axes,
            self._content,
            self.view.edge_level,
            appearance,
            self._placed(odds),
        )
        return ImageFit.of(LocalPass(scores, self.units, halo_of(fusion), Evidence(2)), self.pose, fit, blank)
