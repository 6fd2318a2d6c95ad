"""The default: shape and appearance as sources of evidence, fused across neighbours, with each image aligned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...core.compiled import Floats
from ...core.lattice import Lattice
from ...core.sampling import NothingToSegmentError, spread
from ...core.scene import Batch, Scene, Triple
from ...core.steps import Iteration
from ...core.threads import parallel_map
from .members import Mechanisms, Member, log_odds
from .model import Fitting, Found, ShapeModel, typical
from .poses import Aligner, blurred, box_coordinates, resized
from .stack import groups
from .views import COARSE, FINE, Stage

TOLERANCE = 2e-3
DOUBT = 0.02
"""How often the prior is taken to be wrong where all images agree."""
START_VOTES = 0.1
"""The start counts as this many images. It decides where no other image has pixels."""
LEARNING_IMAGES, LEARNING_VALUES = 128, 2**25
"""The shape is learned from at most this many images, or values at the fine stage."""
ITERATIONS = {COARSE: 20, FINE: 3}
ALIGNING_BLUR = 2.0
SEARCH_BLURS = (6, 5, 4, 3, 2, 2, 1, 1, 0, 0, 0, 0)
"""The shape starts blurred by this many coarse pixels and sharpens, so that it can catch an object from afar."""
DOME = 0.6


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustShapeModel(ShapeModel):
    kind = "shape"
    mechanisms: Mechanisms = field(default_factory=Mechanisms)

    def find(self, scenes: Sequence[Scene]) -> list[Found]:
        odds = log_odds(self.prior, DOUBT)
        coarse = _reduced(self.prior, COARSE)
        search = [
            (log_odds(blurred(coarse, blur), DOUBT), Aligner.to(coarse, max(blur, ALIGNING_BLUR)))
            for blur in SEARCH_BLURS
        ]
        aligner = Aligner.to(self.prior, ALIGNING_BLUR)

        def fitted(member: Member) -> Found:
            member.start(blurred(coarse, SEARCH_BLURS[0]))
            for guide in search:
                member.step(*guide)
            member.look(FINE)
            for _ in range(2):
                member.step(odds, aligner)
            return member.found(self.prior, odds)

        return [
            found
            for group in groups(scenes)
            for found in parallel_map(fitted, Member.read([scenes[i] for i in group], self.mechanisms))
        ]


def _reduced(prior: Floats, stage: Stage) -> Floats:
    shrink = (prior.size / stage.points[min(prior.shape) > 1]) ** (1 / max(np.squeeze(prior).ndim, 1))
    if shrink <= 1:
        return prior
    return resized(blurred(prior, shrink / 3), tuple(min(n, max(2, round(n / shrink))) for n in prior.shape))


def fit(
    batch: Batch, start: Floats | None, max_iterations: int, tolerance: float, mechanisms: Mechanisms | None = None
) -> Fitting:
    mechanisms = mechanisms or Mechanisms()
    members = Member.read(_learning_set(batch.scenes), mechanisms)
    if not any(member.view.inside.any() for member in members):
        raise NothingToSegmentError
    frame = typical(batch.scenes)
    grids = {stage: Lattice.over(frame, stage.budget(frame)).shape for stage in (COARSE, FINE)}
    prior = _dome(grids[COARSE]) if start is None else start
    parallel_map(lambda member: member.start(prior), members)
    left, converged = max_iterations, False
    for stage, grid in grids.items():
        parallel_map(lambda member, stage=stage: member.look(stage), members)
        if stage is FINE:
            members = [member for member in members if not member.is_blank(prior)]
        for count, (change, prior) in enumerate(_learn(members, resized(prior, grid), stage is FINE), 1):
            model = RobustShapeModel(prior=prior, mechanisms=mechanisms)
            yield Iteration(change), partial(model.result, batch)
            left, converged = left - 1, change < tolerance
            if not left:
                return converged
            if converged or count == ITERATIONS[stage]:
                break
    return True


def _learning_set(scenes: Sequence[Scene]) -> list[Scene]:
    """A bounded, evenly spread sample of the images, in which the painted ones come first."""
    values = max(min(scene.size, FINE.budget(scene)) * (scene.channels + 6) for scene in scenes)
    room = min(LEARNING_IMAGES, max(2 * LEARNING_VALUES // values, 8))
    chosen: list[Scene] = []
    for painted in (True, False):
        kind = [scene for scene in scenes if bool(scene.painted_ids) == painted]
        chosen += [kind[i] for i in spread(len(kind), room - len(chosen))] if len(chosen) < room else []
    return chosen


def _dome(grid: Triple) -> Floats:
    """A soft form of border and centre."""
    return DOME * (1 - sum(np.square(along) for along in box_coordinates(grid))).clip(0, 1)


def _learn(members: Sequence[Member], start: Floats, aligned: bool) -> Iterator[tuple[float, Floats]]:
    """The prior after each iteration, and the share of it that moved."""
    prior, votes = start, [(np.zeros_like(start),) * 2] * len(members)
    total, cover = START_VOTES * start, np.full_like(start, START_VOTES)
    while True:
        aligner = Aligner.to(prior, ALIGNING_BLUR) if aligned else None

        def step(index: int) -> tuple[Floats, Floats]:
            # An image is left out of its own prior, or it would only confirm itself.
            others = (total - votes[index][0]) / (cover - votes[index][1])
            return members[index].step(log_odds(others, DOUBT), aligner)

        votes = parallel_map(step, range(len(members)))
        total = START_VOTES * start + sum(vote for vote, _ in votes)
        cover = np.full_like(start, START_VOTES) + sum(extent for _, extent in votes)
        before, prior, aligned = prior, (total / cover).clip(0, 1), True
        yield float(np.abs(prior - before).sum() / max(prior.sum(), 1)), prior
