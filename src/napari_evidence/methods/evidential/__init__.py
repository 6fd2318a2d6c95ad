"""Evidential EM: the published algorithm, and the robust default that grew from it."""

from functools import partial

from ...core.input.batches import Batch, check_class_prior
from ...core.input.scene import painted_ids
from ...core.model.steps import Steps
from ..running import Fit, class_ids_of, run
from . import published
from .robust.fit import fit as fit_unseeded
from .robust.model import RobustModel
from .strokes.fit import fit as fit_to_strokes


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
    _check_applicable(batch, variant, sensitivity, neighbourhood, rule)
    fit: Fit
    if variant == "published":
        fit = partial(published.fit, alpha=alpha or published.DEFAULT_ALPHA, neighbourhood=neighbourhood, rule=rule)
        settled = published.PublishedModel.tolerance
    else:
        fit = partial(
            fit_to_strokes if painted_ids(batch.scenes) else fit_unseeded, alpha=alpha, sensitivity=sensitivity
        )
        settled = RobustModel.tolerance
    return run(
        batch,
        fit,
        _class_ids(batch, classes),
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=settled if tolerance is None else tolerance,
    )


def _check_applicable(batch: Batch, variant: str, sensitivity: float, neighbourhood: int, rule: str) -> None:
    if variant == "robust" and (neighbourhood, rule) != (3, "dempster"):
        raise ValueError('neighbourhood and rule belong to variant="published". Choose it, or leave them as they are.')
    if variant == "published" and (sensitivity or batch.scenes[0].class_prior is not None):
        raise ValueError('sensitivity and class_prior belong to variant="robust". Choose it, or leave them out.')


def _class_ids(batch: Batch, classes: int) -> tuple[int, ...]:
    class_ids = class_ids_of(batch, classes)
    check_class_prior(batch, len(class_ids))
    return class_ids
