"""Change detection: two dates become one image of evidence, which EM and Dempster's rule then segment."""

from functools import partial
from typing import Any

from ...core.model.steps import Steps
from ..running import run
from .dates import CLASS_IDS, read_pair
from .model import ChangeModel, fit, of_pairs


def segment(
    before: Any,
    after: Any,
    *,
    sensor: str,
    alpha: float | None,
    sensitivity: float,
    shared_model: bool,
    max_iterations: int,
    tolerance: float | None,
    **layout: Any,
) -> Steps:
    steps = run(
        read_pair(before, after, **layout),
        partial(fit, sensor=sensor, alpha=alpha, sensitivity=sensitivity),
        CLASS_IDS,
        background=None,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=ChangeModel.tolerance if tolerance is None else tolerance,
    )
    return _with_model_of_pairs(steps)


def _with_model_of_pairs(steps: Steps) -> Steps:
    result = yield from steps
    result.model = of_pairs(result.model)
    return result
