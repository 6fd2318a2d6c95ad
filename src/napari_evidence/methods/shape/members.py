"""One image of the stack while its appearance and pose are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.compiled import Doubles, Floats
from ...core.fusion import Fusion
from ...core.lattice import Lattice
from ...core.maps import Evidence, LocalPass
from ...core.mixtures import Mixture
from ...core.scene import Scene, Triple
from ...core.threads import parallel_map
from ...core.tiles import Tile, read_tile
from .matching import overlap, shows_object
from .model import Found
from .poses import Aligner, box_of
from .stack import CLASS_IDS, picked, present, units_of
from .views import COARSE, FINE, Stage, View

FLOOR = 1e-3
"""The least variance of a Gaussian, for channels with a range of 1."""
STROKE_SHARE = 0.5
"""In a class's appearance, its painted pixels together weigh this much beside the rest."""


@dataclass(frozen=True)
class Mechanisms:
    """What the robust variant adds to the published one. The accuracy benchmark turns each off."""

    components: int = 4
    """Gaussians per class."""
    alignment: bool = True
    fusion: bool = True
    edges: bool = True

    def __post_init__(self) -> None:
        if not 1 <= self.components <= 16:
            raise ValueError(f"A class has 1 to 16 Gaussians; got {self.components}.")

    def adjusted(self, stage: Stage) -> Stage:
        return stage if self.fusion else replace(stage, rounds=0, prior_share=1.0)


def log_odds(prior: Floats, doubt: float) -> Floats:
    """The prior as evidence. It is wrong with probability `doubt`, so an image can always overrule it."""
    held = np.float32(doubt) + np.float32(1 - 2 * doubt) * prior.clip(0, 1)
    return np.log(held / (1 - held))


class Member:
    def __init__(self, scene: Scene, lattice: Lattice, sample: Scene, mechanisms: Mechanisms) -> None:
        """`sample` is the scene at the points of the lattice, in memory."""
        self.scene, self.mechanisms, self.units = scene, mechanisms, units_of(sample)
        self._lattice, self._sample = lattice, sample
        self.pose: Doubles = np.eye(4)
        self.appearance: tuple[Mixture, Mixture] | None = None
        self.look(COARSE)

    @classmethod
    def read(cls, scenes: Sequence[Scene], mechanisms: Mechanisms) -> list[Member]:
        lattices = [Lattice.over(scene, FINE.budget(scene)) for scene in scenes]
        samples = present([picked(*pair) for pair in zip(scenes, lattices, strict=True)])
        return parallel_map(lambda parts: cls(*parts, mechanisms), zip(scenes, lattices, samples, strict=True))

    def look(self, stage: Stage) -> None:
        """Go on at this stage's resolution."""
        stage = self.mechanisms.adjusted(stage)
        within = Lattice.over(self._sample, stage.budget(self._sample))
        lattice = Lattice(tuple(axis[s] for axis, s in zip(self._lattice.axes, within.region, strict=True)))
        part = picked(self._sample, within)
        tile = read_tile(part, self.units, halo=stage.halo(part))
        painted, (where, ids) = None, self.scene.strokes
        if len(ids):
            painted = np.zeros(lattice.shape, np.uint8)
            painted[lattice.nearest(where)] = ids
            painted = tile.cut(painted)
        box = box_of(self.scene.grid, tuple(axis.start for axis in lattice.axes), lattice.steps)
        self.view = View.of(tile, stage, stage.fusion(part), box, painted, None if self.mechanisms.edges else np.inf)

    def start(self, prior: Floats) -> None:
        """Take the first appearance from a prior in the common frame."""
        share = self.view.sees(prior, self.pose).clip(0, 1)
        values = self.view.values.reshape(self.units.channels, -1)
        weights = self._training(np.stack([1 - share, share]) * self.view.inside)
        first, second = (Mixture.start(values, own.reshape(-1), self.mechanisms.components, FLOOR) for own in weights)
        self.appearance = first, second

    def step(self, prior: Floats, aligner: Aligner | None) -> tuple[Floats, Floats]:
        """One E-step and M-step under the prior's log odds. Gives its foreground and its extent in the frame."""
        assert self.appearance is not None
        view = self.view
        self._beliefs = view.beliefs(self.appearance, view.sees(prior, self.pose))
        pairs = zip(self.appearance, self._training(self._beliefs), strict=True)
        first, second = (mixture.improved(view.values, weights, FLOOR) for mixture, weights in pairs)
        self.appearance = first, second
        if aligner and self.mechanisms.alignment:
            self.pose = aligner.improved(self.pose, *self.vote(prior.shape))
        return self.vote(prior.shape)

    def vote(self, frame: Triple) -> tuple[Floats, Floats]:
        return self.view.shows(self._beliefs[1], self.pose, frame), self.view.shows(self.view.inside, self.pose, frame)

    def _training(self, beliefs: Floats) -> Floats:
        if self.view.painted is None:
            return beliefs
        weights = beliefs * (self.view.painted == 0)
        for class_id, own in zip(CLASS_IDS, weights, strict=True):
            strokes = self.view.painted == class_id
            own[strokes] = max(1, STROKE_SHARE * own.sum() / max(strokes.sum(), 1))
        return weights

    def is_blank(self, prior: Floats) -> bool:
        painted = CLASS_IDS[1] in self.scene.painted_ids
        return not painted and not shows_object(self.view.values, self.view.inside, self.view.sees(prior, self.pose))

    def found(self, prior: Floats, odds: Floats) -> Found:
        """What is kept of the image once it is fitted: no pixels, so that a lazy stack can stream."""
        blank, stage = self.is_blank(prior), self.mechanisms.adjusted(FINE)
        fit = 0.0 if blank else overlap(self._beliefs[1], self.view.sees(prior, self.pose) * self.view.inside)
        appearance, pose = (None, np.eye(4)) if blank else (self.appearance, self.pose)
        box, fusion = box_of(self.scene.grid), stage.fusion(self.scene)
        scores = partial(_scores, stage, fusion, box, self.view.edge_level, appearance, odds, pose)
        return Found.of(LocalPass(scores, self.units, stage.halo(self.scene), Evidence(2)), pose, fit, blank)


def _scores(
    stage: Stage,
    fusion: Fusion,
    box: Doubles,
    edge_level: float,
    appearance: tuple[Mixture, Mixture] | None,
    odds: Floats,
    pose: Doubles,
    tile: Tile,
) -> Floats:
    painted = None if tile.scene.seeds is None else tile.cut(tile.scene.seeds)
    view = View.of(tile, stage, fusion, box, painted, edge_level)
    return view.fused(appearance, view.sees(odds, pose))
