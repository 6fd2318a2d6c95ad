"""The default: shape and appearance as sources of evidence, fused across neighbours, with each image aligned."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from ...core.compiled import Floats
from ...core.input.scene import Scene
from ...core.model.model import Update, Updates
from ...core.stored import stored
from ...core.tiling.lattice import Lattice
from ...core.tiling.sampling import NothingToSegmentError, spread
from ...core.tiling.threads import parallel_map
from . import priors
from .members import Member, Vote
from .model import ImageFit, ShapeModel, typical
from .poses import Aligner, blurred, facing_one_way, resized
from .stack import FOREGROUND, groups
from .views import COARSE, FINE

Answer = TypeVar("Answer")

TOLERANCE = 2e-3
COARSE_ITERATIONS, FINE_ITERATIONS = 12, 3
SEARCHES = 3
"""The first iterations, in which every shift is tried."""
ALIGNING_BLUR = 2.0
CATCHING_BLURS = (6, 5, 4, 3, 2, 1, 0, 0)
"""A learned shape starts blurred by this many coarse pixels and sharpens, so that it catches objects in other poses."""
START_VOTES = 0.1
"""The start counts as this many images, so that a lone image has a prior."""
ABSENT_VOTES = 0.2
"""Where an image has no pixels it counts this much for background, lest one noisy image decide a corner alone."""
PAINTED_VOTES = 4.0
"""A painted image counts as this many."""
THREADED_PIXELS = 2**15
LEARNING_IMAGES, LEARNING_VALUES = 128, 2**26
"""The shape is learned from at most this many images, and from fewer if they would fill more memory than this."""


@stored("shape", "prior", "hinted")
@dataclass(frozen=True, eq=False, kw_only=True)
class RobustShapeModel(ShapeModel[Member]):
    """Its fit hands over the images that it has read, as they were before their first step."""

    hinted: bool = False
    """Whether each image is searched for a frame, a better start and its mirror image, and colours vary with place."""

    def find(self, scenes: Sequence[Scene], contexts: Mapping[Scene, Member]) -> list[ImageFit]:
        coarse = priors.reduced(self.prior, COARSE.budget(self.prior.shape))
        rough = blurred(coarse, CATCHING_BLURS[0])
        guides = [
            (priors.log_odds(blurred(coarse, blur)), Aligner.to(coarse, max(blur, ALIGNING_BLUR), count < SEARCHES))
            for count, blur in enumerate(CATCHING_BLURS)
        ]
        odds, aligner = priors.log_odds(self.prior), Aligner.to(self.prior, ALIGNING_BLUR)

        def outlined(member: Member) -> ImageFit:
            for _ in range(FINE_ITERATIONS - 1):  # the local pass is the last
                member.step(odds, aligner)
            return member.found(self.prior, odds)

        def of_group(group: list[Scene]) -> list[ImageFit]:
            new = iter(Member.read([scene for scene in group if scene not in contexts], self.hinted))
            members = [contexts.get(scene) or next(new) for scene in group]
            members = _for_each(lambda member: member.placed(rough, guides), members)
            parallel_map(Member.refine, members)
            return _for_each(outlined, members)

        return [found for group in groups(scenes) for found in of_group([scenes[i] for i in group])]


def _for_each(function: Callable[[Member], Answer], members: Sequence[Member]) -> list[Answer]:
    """A step on few pixels is mostly Python: threads would spend longer on handing over the GIL than they save."""
    if all(member.view.inside.size < THREADED_PIXELS for member in members):
        return list(map(function, members))
    return parallel_map(function, members)


def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...], *, start: Floats | None, tolerance: float) -> Updates:
    members = Member.read(_learning_set(scenes))
    read = {member.scene: member for member in members}
    for change, prior in _learn(scenes, members, start, tolerance):
        yield Update(change, partial(RobustShapeModel, prior=prior, hinted=True), contexts=read)


def _learn(
    scenes: Sequence[Scene], members: list[Member], start: Floats | None, tolerance: float
) -> Iterator[tuple[float, Floats]]:
    """After each iteration, the share of the shape that moved, and the shape."""
    if not any(member.view.inside.any() for member in members):
        raise NothingToSegmentError
    frame = typical(scenes)
    coarse, fine = (Lattice.over(frame, stage.budget(frame.grid)).shape for stage in (COARSE, FINE))
    given = priors.from_strokes(scenes, coarse) if start is None else resized(start, coarse)
    first = priors.dome(coarse) if given is None else given
    guides = [(priors.log_odds(first), Aligner.to(first, ALIGNING_BLUR, searching=True))] * 2
    members = _for_each(lambda member: member.placed(first, guides), members)
    for member, mirror in zip(members, facing_one_way([one.vote(coarse).foreground for one in members]), strict=True):
        member.move(mirror)
    meant = start is not None or any(FOREGROUND in scene.painted_ids for scene in scenes)
    allowed = priors.surroundings(first) if meant else np.ones_like(first)
    shape = CommonShape(members, first, allowed)
    yield from itertools.islice(shape.iterate(4 * tolerance, SEARCHES), COARSE_ITERATIONS)
    parallel_map(Member.refine, members)
    blank = _for_each(lambda member: member.is_blank(shape.prior), members)
    shown = [member for member, out in zip(members, blank, strict=True) if not out]
    shape = CommonShape(shown, resized(shape.prior, fine), resized(allowed, fine))
    yield from shape.iterate(tolerance)


class CommonShape:
    """The shape as the mean of the images' votes, each counted as far as it is `allowed` where it falls."""

    def __init__(self, members: Sequence[Member], start: Floats, allowed: Floats) -> None:
        self.prior, self._members, self._allowed = start, members, allowed
        self._weights = [PAINTED_VOTES if member.scene.painted_ids else 1.0 for member in members]
        self._total = self._start = Vote(START_VOTES * start, np.full_like(start, START_VOTES))
        self._votes = [Vote(*[np.zeros_like(start)] * 2)] * len(members)

    def iterate(self, tolerance: float, searches: int = 0) -> Iterator[tuple[float, Floats]]:
        for count in itertools.count():
            step = partial(self._step, Aligner.to(self.prior, ALIGNING_BLUR, count < searches))
            moved = self._m_step(_for_each(step, self._members))
            # The frame may drift for ever, with all the poses, while nothing changes in the images.
            shown = sum(member.moved for member in self._members) / max(len(self._members), 1)
            change = min(moved, shown)
            yield change, self.prior
            if change < tolerance:
                return

    def _m_step(self, votes: list[Vote]) -> float:
        """Gives the share of the shape that moved."""
        votes = [Vote(foreground * self._allowed, cover + ABSENT_VOTES * (1 - cover)) for foreground, cover in votes]
        total = Vote(*np.array(self._start))
        for vote, weight in zip(votes, self._weights, strict=True):
            for running, part in zip(total, vote, strict=True):
                running += weight * part
        before, self._votes, self._total = self.prior, votes, total
        self.prior = (total.foreground / total.cover).clip(0, 1)
        return float(np.abs(self.prior - before).sum() / max(self.prior.sum(), 1))

    def _step(self, aligner: Aligner, member: Member) -> Vote:
        member.step(priors.log_odds(self._without(self._members.index(member))), aligner)
        return member.vote(self.prior.shape)

    def _without(self, index: int) -> Floats:
        """An image is left out of its own prior, or it would only confirm itself."""
        own, weight = self._votes[index], np.float32(self._weights[index])
        foreground, cover = (total - weight * part for total, part in zip(self._total, own, strict=True))
        return np.divide(foreground, cover, dtype=np.float32)


def _learning_set(scenes: Sequence[Scene]) -> list[Scene]:
    """A bounded, evenly spread sample of the images, in which the painted ones come first."""
    # Beside its channels, an image holds about six planes while it is fitted.
    values = max(min(scene.size, FINE.budget(scene.grid)) * (scene.channels + 6) for scene in scenes)
    room = min(LEARNING_IMAGES, max(LEARNING_VALUES // values, 3))
    chosen: list[Scene] = []
    for painted in (True, False):
        kind = [scene for scene in scenes if bool(scene.painted_ids) == painted]
        chosen += [kind[i] for i in spread(len(kind), room - len(chosen))] if len(chosen) < room else []
    return chosen
