"""Shape-model EM: the images of a stack share one shape, and each has its own appearance."""

from collections.abc import Sequence
from typing import Any

from ...core.model.steps import Steps
from . import published, robust
from .model import run
from .stack import read_prior, read_stack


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
    if variant == "published":
        tolerance = published.TOLERANCE if tolerance is None else tolerance
        return run(published.fit(batch, start, max_iterations, tolerance))
    return run(robust.fit(batch, start, max_iterations, robust.TOLERANCE if tolerance is None else tolerance))
