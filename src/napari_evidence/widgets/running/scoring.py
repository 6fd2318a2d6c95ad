"""Score a segmentation against the truth layer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...measure.scores import Score, score
from .request import RunRequest, read_overlay


@dataclass(frozen=True)
class Assessment:
    summary: list[dict[str, Any]] = field(default_factory=list)
    score: Score | str | None = None
    """The score, or why there is none."""
    corrected: int = 0
    """How many pixels the user has corrected."""


def score_against_truth(
    request: RunRequest, labels: np.ndarray, background: int | None, *, seeded: bool
) -> Score | str | None:
    """The score, or why there is none. A truth that cannot be read costs the scores, not the segmentation."""
    if "truth" not in request.layers:
        return None
    try:
        truth = read_overlay(request, "truth")
    except ValueError as error:
        return str(error)
    known = background if seeded or request.options.get("background") else None
    try:
        return score(
            labels, truth, truth_is=request.truth_is, ignore=request.ignore, match=not seeded, background=known
        )
    except ValueError as error:
        return f"{error} The fields 'Truth is' and 'Ignore' are under More options."
