"""The size and intensity of each class."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .compiled import Doubles, Floats
from .maps import Segmented
from .scene import Scene
from .threads import parallel_map
from .tiles import split, whole

DOUBT = 0.1
"""A class is ruled out where its plausibility is at most this, and certain where its belief lacks at most this."""


def summarise(scene: Scene, item: Segmented, class_ids: tuple[int, ...]) -> list[dict[str, Any]]:
    if "belief" in item.maps:
        belief, plausibility = item.maps["belief"](), item.maps["plausibility"]()
    else:
        belief = plausibility = item.maps["probability"]()
    arrays, ids = (scene.image, item.labels[None], belief, plausibility), np.array(class_ids)
    if scene.lazy:
        import dask

        blocks = (array.rechunk((-1, *item.labels.chunks)).to_delayed().ravel() for array in arrays)
        parts = dask.compute(*(dask.delayed(_measure)(ids, *block) for block in zip(*blocks, strict=True)))
    else:
        parts = parallel_map(lambda at: _measure(ids, *(array[(..., *at)] for array in arrays)), split(whole(scene)))
    sizes, means, squares = (np.array(part) for part in zip(*parts, strict=True))

    counts = sizes[:, :, :1]
    with np.errstate(invalid="ignore"):  # a class without pixels has no mean
        mean = (counts * means).sum(axis=0) / counts.sum(axis=0)
        spread = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / counts.sum(axis=0))
    pixel = math.prod(scene.spacing or ())
    return [
        {
            "class_id": class_id,
            "pixels": int(pixels),
            "size": float(pixels * pixel),
            "size_lower": float(lower * pixel),
            "size_upper": float(upper * pixel),
            "mean": tuple(mean[k].tolist()),
            "spread": tuple(spread[k].tolist()),
        }
        for k, (class_id, (pixels, lower, upper)) in enumerate(zip(class_ids, sizes.sum(axis=0), strict=True))
    ]


def _measure(
    ids: NDArray, image: NDArray, labels: NDArray, belief: Floats, plausibility: Floats
) -> tuple[NDArray, Doubles, Doubles]:
    """For one block, per class: the three counts, the mean, and the sum of squares about it."""
    sizes, means = np.zeros((len(ids), 3), np.int64), np.zeros((len(ids), len(image)))
    squares, counted = means.copy(), labels[0] != 0
    for k, class_id in enumerate(ids.tolist()):
        inside = labels[0] == class_id
        sure, possible = inside & (belief[k] >= 1 - DOUBT), inside | (counted & (plausibility[k] > DOUBT))
        sizes[k] = [np.count_nonzero(pixels) for pixels in (inside, sure, possible)]
        for c, channel in enumerate(image if sizes[k, 0] else ()):
            values = channel[inside].astype(np.float64)
            means[k, c] = values.mean()
            squares[k, c] = np.square(values - means[k, c]).sum()
    return sizes, means, squares
