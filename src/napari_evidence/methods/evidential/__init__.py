"""Evidential EM: the published algorithm, and the robust default that grew from it."""

from functools import partial

from ...core.input.batches import Batch, check_class_prior
from ...core.input.scene import painted_ids
from ...core.model.fitting import Fit, class_ids_of, run
from ...core.model.steps import Steps
from . import published
from .robust.fit import fit as fit_unseeded
from .robust.model import RobustModel
from .strokes.fit import fit as fit_to_strokes
from .strokes.model import StrokeModel


def segment(
    batch: Batch,
    *,
    classes: int,
    variant: str,
    scope: str,
    alpha: float | None,
    sensitivity: float,
    background: int | None,
    neighbourhood: int,
    rule: str,
    shared_model: bool,
    max_iterations: int,
    tolerance: float | None,
) -> Steps:
    _check_applicable(batch, variant, scope, sensitivity, neighbourhood, rule)
    fit: Fit
    if variant == "published":
        fit = partial(published.fit, alpha=alpha or published.DEFAULT_ALPHA, neighbourhood=neighbourhood, rule=rule)
        settled = published.PublishedModel.tolerance
    elif painted_ids(batch.scenes):
        fit, settled = partial(fit_to_strokes, alpha=alpha, sensitivity=sensitivity, scope=scope), StrokeModel.tolerance
    else:
        fit, settled = partial(fit_unseeded, alpha=alpha, sensitivity=sensitivity), RobustModel.tolerance
    return run(
        batch,
        fit,
        _class_ids(batch, classes, variant),
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=settled if tolerance is None else tolerance,
    )


def _check_applicable(
    batch: Batch, variant: str, scope: str, sensitivity: float, neighbourhood: int, rule: str
) -> None:
    if variant == "robust" and (neighbourhood, rule) != (3, "dempster"):
        raise ValueError('neighbourhood and rule belong to variant="published". Choose it, or leave them as they are.')
    if variant == "published" and (sensitivity or scope != "auto" or batch.scenes[0].class_prior is not None):
        raise ValueError('scope, sensitivity and class_prior belong to variant="robust". Choose it, or leave them out.')


def _class_ids(batch: Batch, classes: int, variant: str) -> tuple[int, ...]:
    painted = painted_ids(batch.scenes)
    # One painted class is set against everything else.
    class_ids = (1, max(*painted, 2)) if len(painted) == 1 and variant == "robust" else class_ids_of(batch, classes)
    check_class_prior(batch, len(class_ids))
    return class_ids
