"""The class sizes and scores of a segmentation as the user has corrected it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..messages import Value
from .runner import Job
from .scoring import Assessment, score_against_truth
from .segmenting import WHOLE_PIXELS, Outcome


def assess_corrections(outcome: Outcome, labels: np.ndarray, corrected: np.ndarray) -> Job:
    """`corrected` are the flat indices of the pixels that the user has settled."""
    settled = np.zeros(labels.shape, bool)
    settled.flat[corrected] = True
    seeded = "seeds" in outcome.inputs.overlays
    score = score_against_truth(outcome.request, labels, outcome.result.background, seeded=seeded)
    yield Value(Assessment(list(_summary(outcome, labels, settled)), score, len(corrected)))


def _summary(outcome: Outcome, labels: np.ndarray, settled: np.ndarray) -> Iterator[dict[str, Any]]:
    """The rows of `Result.summary`. A settled pixel is certain, and a painted id that is no class gets a row too."""
    from ...core.model.summary import DOUBT

    result, inputs = outcome.result, outcome.inputs
    axes, pixel_size = inputs.axes, math.prod(inputs.spacing or ())
    class_ids = [*result.class_ids, *np.setdiff1d(labels[settled], [0, *result.class_ids]).tolist()]
    labels, settled = axes.pixels.pack(labels), axes.pixels.pack(settled)
    image = np.asarray(inputs.packed_images[-1])
    channels = image[None] if axes.channel_axis is None else np.moveaxis(image, axes.channel_axis, 0)
    bounded = not inputs.lazy and labels.size <= WHOLE_PIXELS  # Else the maps would not fit in memory.
    names = ("belief", "plausibility") if "belief" in result.map_names else ("probability",) * 2
    for item in range(len(labels)) if "t" in axes.letters else [...]:
        for index, class_id in enumerate(class_ids):
            inside = certain = possible = labels[item] == class_id
            if bounded and class_id in result.class_ids:
                lower, upper = (getattr(result, name)[index][item] for name in names)
                certain = inside & (settled[item] | (lower >= 1 - DOUBT))
                possible = inside | (~settled[item] & (labels[item] != 0) & (upper > DOUBT))
            values = [channel[item][inside].astype(float) for channel in channels]
            yield ({} if item is ... else {"item": item}) | {
                "class_id": class_id,
                "pixels": int(inside.sum()),
                "size": float(inside.sum() * pixel_size),
                "size_lower": float(certain.sum() * pixel_size) if bounded else None,
                "size_upper": float(possible.sum() * pixel_size) if bounded else None,
                "mean": tuple(float(part.mean()) if part.size else math.nan for part in values),
                "spread": tuple(float(part.std()) if part.size else math.nan for part in values),
            }
