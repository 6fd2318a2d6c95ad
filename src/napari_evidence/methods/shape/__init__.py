"""Shape-model EM: the images of a stack share one shape, and each has its own appearance."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...core.model.fitting import Fit, run
from ...core.model.steps import Steps
from . import published, robust
from .stack import CLASS_IDS, read_prior, read_stack


def segment(
    images: Any,
    *,
    variant: str,
    prior: Any,
    seeds: Any,
    mask: Any,
    channel_axis: int | None,
    spacing: Sequence[float] | None,
    max_iterations: int,
    tolerance: float | None,
) -> Steps:
    batch = read_stack(images, seeds=seeds, mask=mask, channel_axis=channel_axis, spacing=spacing)
    start = None if prior is None else read_prior(prior, batch.scenes[0])
    fit: Fit
    if variant == "published":
        fit, tolerance = partial(published.fit, start=start), published.TOLERANCE if tolerance is None else tolerance
    else:  # It has two stages, and ends each by itself.
        fit, tolerance = (
            partial(robust.fit, start=start, tolerance=robust.TOLERANCE if tolerance is None else tolerance),
            0,
        )
    return run(batch, fit, CLASS_IDS, shared_model=True, max_iterations=max_iterations, tolerance=tolerance)
