"""The network looks at the whole scene first, and then ever closer until it sees the objects well."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...core.compiled import Booleans, Floats, f32
from ...core.input.scene import Region, Triple
from ...core.tiling.cells import Cells
from ...core.tiling.threads import parallel_map
from ..survey import MOST_CELLS, Survey
from .views import Orientation, View

OVERVIEW_CELLS = {True: 2**15, False: 2**17}
"""At most, by whether the scene is flat."""
BEST_CHORD = 5.0
"""In cells: objects of this size are outlined best."""
LEAST_CHORD = 3.0
"""In cells: smaller objects blur into their background."""
WIDEST_LAST = 4
"""In pixels: the cells of the closest view are no wider, unless the survey's are."""
SETTLED = 3.0
"""Log odds beyond which a question is not put to closer views."""
SCEPTICISM = 2.5
"""Taken off the log odds that there are objects, since few of the network's training scenes were empty."""
FRAMED = 0.02
"""If this share of a scene is not the specimen, it is looked at again without that."""
RIM = 3
"""In cells: the band along its edge is left out too, and keeps what the first look made of it."""


@dataclass(frozen=True, eq=False)
class Guess:
    SUREST = 15.0
    FOREIGN = -60.0
    """The log odds of what is not the specimen at all, such as a frame or a caption. They outweigh any appearance."""
    cells: Cells
    log_odds: Floats
    """Of an object, in each cell."""
    outlines: bool = True
    """If not, it only tells what is not the specimen."""

    @classmethod
    def uniform(cls, grid: Triple, log_odds: float) -> Guess:
        return cls(Cells(grid, (1, 1, 1)), np.full((1, 1, 1), log_odds, np.float32), outlines=False)

    def at(self, pixels: Sequence[NDArray]) -> Floats:
        return self.cells.at(self.log_odds[None], pixels)[0]

    def over(self, region: Region) -> Floats:
        return self.cells.interpolate(self.log_odds[None], region)[0]

    def onto(self, cells: Cells) -> Floats:
        return self.cells.onto(cells, self.log_odds[None])[0]

    def clear_of_frames(self, cells: Cells) -> Booleans:
        """Which of these cells show the specimen, and none of a frame's soft edge."""
        return self.cells.onto(cells, self._lowest[None])[0] > self.FOREIGN / 2

    @cached_property
    def _lowest(self) -> Floats:
        return ndimage.minimum_filter(self.log_odds, [2 * RIM * (n > 1) + 1 for n in self.cells.shape])


@dataclass(frozen=True, eq=False)
class Pyramid:
    views: list[View]
    """From the widest to the closest."""
    brighter: float
    """The log odds that the objects are brighter, and not darker, than what is around them."""
    presence: float
    """The log odds that there are any."""
    chord: float
    """Their mean chord, in pixels."""
    close: bool
    """False if the scene is so large that the views stopped short of its objects, or of any that there might be."""
    first_look: Guess | None = None
    """The guess whose frames and captions were hidden from these views."""
    hue_polarity: int = 0
    """Not 0 if the views show colour in place of brightness: the side of it on which the objects are."""
    _guesses: dict[tuple[int, bool], Guess] = field(default_factory=dict)

    @classmethod
    def of(cls, survey: Survey, outlines: bool = True) -> Pyramid:
        """If no `outlines` are wanted, the views stop once they are sure of the objects and their side."""
        first = _closing_in(survey, outlines)
        if len(survey.means) > 1 and first.presence < 2 * SETTLED:
            by_hue = _by_hue(survey, outlines)
            if by_hue.presence > max(first.presence, 0) + SETTLED:
                return by_hue
        guess = first.guess(first.polarity)
        if not FRAMED < np.mean(guess.log_odds == Guess.FOREIGN) < 1 - FRAMED:
            return first
        return _closing_in(survey, outlines, guess)

    @property
    def polarity(self) -> int:
        return 1 if self.brighter >= 0 else -1

    def resolves(self, closer: Pyramid) -> bool:
        """Whether these views are close enough after all, given what a closer look at a part of the scene shows."""
        if closer.presence < 0:
            return self.presence > SETTLED
        return self.presence > 0 and closer.chord >= LEAST_CHORD * self.views[-1].step

    def guess(self, polarity: int, outlines: bool = True) -> Guess:
        polarity = self.hue_polarity or polarity
        if (polarity, outlines) not in self._guesses:
            self._guesses[polarity, outlines] = self._averaged(polarity, outlines)
        return self._guesses[polarity, outlines]

    def _averaged(self, polarity: int, outlines: bool) -> Guess:
        """The mean over the views, of which those count most that show the objects near their best size."""
        misfits = np.square(np.log([self.chord / view.step / BEST_CHORD for view in self.views])) / 2
        shares = np.exp(misfits.min() - misfits)
        useful = [(view, share) for view, share in zip(self.views, shares, strict=True) if share > 0.1]
        cells, total = useful[-1][0].cells, sum(share for _, share in useful)
        maps = [view.cells.onto(cells, view.log_odds(polarity) * f32(share / total)) for view, share in useful]
        objects, foreign = sum(maps[1:], maps[0])
        objects = np.where(
            foreign < np.maximum(objects + SETTLED, 0), objects.clip(-Guess.SUREST, Guess.SUREST), Guess.FOREIGN
        )
        if self.first_look:
            objects = np.where(self.first_look.clear_of_frames(cells), objects, self.first_look.onto(cells))
        return Guess(cells, objects if outlines else np.where(objects < -Guess.SUREST, objects, f32(0)), outlines)


def shows_anything(survey: Survey) -> bool:
    return any(view.encoding(1).scores[1] > SCEPTICISM for view in _views(survey, OVERVIEW_CELLS[True] // 2))


def _by_hue(survey: Survey, outlines: bool) -> Pyramid:
    """The network is best at what is brighter or darker, so it is shown the leading colour as brightness."""
    order, signal = [1, 0, *range(2, len(survey.means))], survey.signal
    signal = replace(signal, directions=signal.directions[order], shift=signal.shift[order])
    found = _closing_in(replace(survey, signal=signal, means=survey.means[order]), outlines)
    objects = (found.guess(found.polarity).onto(survey.cells) > 0) * survey.weights
    brightness = survey.means[0] - np.vdot(survey.means[0], survey.weights) / max(survey.weights.sum(), 1)
    brighter = math.copysign(found.brighter, np.vdot(brightness, objects))
    return replace(found, brighter=brighter, hue_polarity=found.polarity)


def _closing_in(survey: Survey, outlines: bool, first_look: Guess | None = None) -> Pyramid:
    views, votes, scores = list[View](), list[float](), list[Floats]()
    for view in _views(survey, OVERVIEW_CELLS[min(survey.scene.grid) == 1], first_look):
        views.append(view)
        if len(votes) < 2 or abs(np.mean(votes)) < SETTLED:
            brighter, darker = parallel_map(view.encoding, (1, -1))
            votes.append(float(brighter.scores[0] - darker.scores[0]))
        scores.append(view.encoding(1 if (votes[-1] if len(votes) == len(views) else sum(votes)) >= 0 else -1).scores)
        _, presences, log_chords = np.transpose(scores).astype(float)
        # A view that is too wide may take clusters or shading for objects, but it is far less sure of them.
        says = np.exp((presences - presences.max()) / 2) + 1e-9
        chord = math.exp(np.average(log_chords + np.log([one.step for one in views]), weights=says))
        presence = float(presences.max()) - SCEPTICISM
        large = min(math.log(chord / view.step), log_chords[-1]) >= math.log(BEST_CHORD)
        sharp = large and view.step <= max(survey.step, WIDEST_LAST)
        close = view.step <= 1 or (presence > SETTLED and (sharp or not outlines))
        if close and (len(views) > 1 or (not outlines and abs(votes[0]) > 2 * SETTLED)):
            break
    return Pyramid(
        views, float(np.average(votes, weights=says[: len(votes)] ** 0.5)), presence, chord, close, first_look
    )


def _views(survey: Survey, overview: int, first_look: Guess | None = None) -> Iterator[View]:
    """Each is twice as close as the last, for as long as the scene has the pixels and the cost stays bounded."""
    scene, orientation, step = survey.scene, Orientation.of(survey), survey.step

    def size(step: float) -> int:
        return Cells.of_width(scene.grid, step, scene.anisotropy()).size

    while size(step) > overview:
        step *= 2
    while size(step) <= MOST_CELLS:
        if step < survey.step:
            survey = Survey.with_step(scene, survey.units, survey.signal, step)
        weights = survey.weights * first_look.clear_of_frames(survey.cells) if first_look else survey.weights
        yield View.of(survey, weights, step, orientation)
        if step == 1:
            return
        step = max(step / 2, 1)
