"""The network looks at the whole scene first, and then ever closer until it sees the objects well."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats, f32
from ...core.input.scene import Region
from ...core.tiling.cells import Cells
from ..survey import MOST_CELLS, Survey
from .views import Orientation, View

OVERVIEW_CELLS = {True: 2**15, False: 2**17}
"""At most, by whether the scene is flat."""
BEST_CHORD = 5.0
"""In cells: objects of this size are outlined best."""
LEAST_CHORD = 3.0
"""In cells: smaller objects blur into their background."""
SETTLED = 4.0
"""Log odds of the polarity beyond which closer views are not asked."""


@dataclass(frozen=True, eq=False)
class Guess:
    SUREST = 15.0
    FOREIGN = -60.0
    """The log odds of what is not the specimen at all, such as a frame or a caption. They outweigh any appearance."""
    cells: Cells
    log_odds: Floats
    """Of an object, in each cell."""

    def at(self, pixels: Sequence[NDArray]) -> Floats:
        return self.cells.at(self.log_odds[None], pixels)[0]

    def over(self, region: Region) -> Floats:
        return self.cells.interpolate(self.log_odds[None], region)[0]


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

    @classmethod
    def of(cls, survey: Survey, outlines: bool = True) -> Pyramid:
        """Without `outlines`, it stops as soon as it sees anything."""
        scene, orientation, step = survey.scene, Orientation.of(survey), survey.step

        def size(step: float) -> int:
            return Cells.of_width(scene.grid, step, scene.anisotropy()).size

        while size(step) > OVERVIEW_CELLS[min(scene.grid) == 1]:
            step *= 2
        views, votes, presence, chord = list[View](), list[float](), -math.inf, 0.0
        while True:
            if step < survey.step:
                survey = Survey.with_step(scene, survey.units, survey.signal, step)
            views.append(view := View.of(survey, step, orientation))
            if outlines and (len(votes) < 2 or abs(np.mean(votes)) < SETTLED):
                votes.append(float(view.encoding(1).scores[0] - view.encoding(-1).scores[0]))
            _, anything, log_chord = view.encoding(1 if sum(votes) >= 0 else -1).scores.tolist()
            if presence < 0 or chord < 2 * BEST_CHORD * step:  # or the last view saw them well
                chord = math.exp(log_chord) * view.step
            presence = max(presence, anything)
            seen = presence > 0 and (not outlines or (len(views) > 1 and chord >= BEST_CHORD * step))
            if seen or step == 1 or size(step := max(step / 2, 1)) > MOST_CELLS:
                return cls(views, float(np.mean(votes or 0)), presence, chord)

    @property
    def resolved(self) -> bool:
        """False if the scene is so large that its objects, or any that there might be, are below the closest view."""
        step = self.views[-1].step
        return step <= 1 or (self.presence > 0 and self.chord >= LEAST_CHORD * step)

    def guess(self, polarity: int, outlines: bool = True) -> Guess:
        """The mean over the views, of which those count most that show the objects near their best size.

        Without `outlines`, it only tells what is not the specimen.
        """
        misfits = np.square(np.log([self.chord / view.step / BEST_CHORD for view in self.views]))
        shares = np.exp(misfits.min() - misfits)
        useful = [(view, share) for view, share in zip(self.views, shares, strict=True) if share > 0.05]
        cells, total = useful[-1][0].cells, sum(share for _, share in useful)
        maps = [view.cells.onto(cells, view.log_odds(polarity) * f32(share / total)) for view, share in useful]
        objects, foreign = sum(maps[1:], maps[0])
        objects = objects.clip(-Guess.SUREST, Guess.SUREST) * f32(outlines)
        return Guess(cells, np.where(foreign > np.maximum(objects, 0), f32(Guess.FOREIGN), objects))
