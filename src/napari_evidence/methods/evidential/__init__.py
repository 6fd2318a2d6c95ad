"""Evidential EM: the published algorithm, and the robust default that grew from it."""

from functools import partial

from ...core.scene import Batch, painted_ids
from ...core.steps import Steps
from ..running import Fit, class_ids_of, run
from . import published, robust, robust_fit, strokes_fit


def segment(
    batch: Batch,
    *,
    classes: int,
    variant: str,
    alpha: float | None,
    sensitivity: float,
    background: int | None,
    neighbourhood: int,
    rule: str,
    shared_model: bool,
    max_iterations: int,
    tolerance: float | None,
) -> Steps:
    fit: Fit
    if variant == "published":
        fit = partial(published.fit, alpha=alpha or published.DEFAULT_ALPHA, neighbourhood=neighbourhood, rule=rule)
        settled = published.PublishedModel.tolerance
    else:
        fit = partial(strokes_fit.fit if painted_ids(batch.scenes) else robust_fit.fit, alpha=alpha, sensitivity=sensitivity)
        settled = robust.RobustModel.tolerance
    return run(
        batch,
        fit,
        class_ids_of(batch, classes),
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=settled if tolerance is None else tolerance,
    )
