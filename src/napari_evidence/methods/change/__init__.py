"""Change detection: two dates become one image of evidence, which EM and Dempster's rule then segment."""

from functools import partial
from typing import Any

from ...core.model.fitting import run
from ...core.model.steps import Steps
from .dates import CLASS_IDS, read_pair
from .model import ChangeModel, fit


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
    return run(
        read_pair(before, after, **layout),
        partial(fit, sensor=sensor, alpha=alpha, sensitivity=sensitivity),
        CLASS_IDS,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=ChangeModel.tolerance if tolerance is None else tolerance,
    )
