"""Where a fit starts: training sets from painted seeds or from thresholds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..compiled import Doubles, Floats, kernel
from ..input.scene import Scene
from ..input.units import Units
from ..tiling.sampling import in_memory
from .moments import Moments, memberships

GAP = 0.2
"""The published start leaves out the values within this share of the half-range from the threshold."""
BINS = 256


def painted_values(scenes: Sequence[Scene], units: Units, class_ids: tuple[int, ...]) -> tuple[Floats, NDArray]:
    """The usable painted pixels as (C, N), and the index of each one's class."""
    scenes = in_memory(scenes)
    values = np.concatenate([scene.image[(slice(None), *scene.strokes[0])] for scene in scenes], 1, dtype=np.float64)
    ids = np.concatenate([scene.strokes[1] for scene in scenes])
    finite = np.isfinite(values).all(axis=0)
    if missing := set(class_ids) - set(np.unique(ids[finite]).tolist()):
        raise ValueError(f"Class {min(missing)} is painted only on NaN or infinite pixels. Paint it somewhere else.")
    index = np.searchsorted(class_ids, ids[finite]).astype(np.uint8)
    return np.array(units.convert(values[:, finite]), np.float32, order="C"), index


def training_moments(values: Floats, index: NDArray, classes: int, counts: Floats | None = None) -> Moments:
    weights = memberships(index, classes, counts)
    return Moments.of(values, weights, Moments.of(values, weights).means)


def threshold_classes(grey: NDArray, classes: int, counts: Floats | None = None) -> NDArray[np.uint8]:
    """The class that each value trains, or `classes` for the values in the gaps between them."""
    low, high = float(grey.min()), float(grey.max())
    if classes == 2:
        middle, gap = (low + high) / 2, GAP * (high - low) / 2
        index = np.where(grey < middle - gap, 0, np.where(grey > middle + gap, 1, 2)).astype(np.uint8)
        shares = np.bincount(index, counts, 3)
        if shares[:2].min() > 0.01 * shares.sum():
            return index
    thresholds = otsu_thresholds(grey, classes, counts)
    index = np.searchsorted(thresholds, grey).astype(np.uint8)
    sizes = np.bincount(index, counts, classes)
    means = np.bincount(index, grey if counts is None else grey * counts, classes) / np.maximum(sizes, 1e-9)
    for k, threshold in enumerate(thresholds):
        if sizes[k] and sizes[k + 1]:
            below, above = GAP * (threshold - means[k]), GAP * (means[k + 1] - threshold)
            index[(grey > threshold - below) & (grey < threshold + above)] = classes
    return index


def quantiles(values: NDArray, *shares: float) -> list[float]:
    """Of at most a few thousand of the values, which is as exact as a start needs."""
    ordered = np.sort(values[:: len(values) // 2**14 | 1])
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def unexplained_share(values: NDArray) -> float:
    """The share of the variance that the best threshold leaves within its two classes: 0.36 for a Gaussian."""
    values = values[:: len(values) // 2**12 | 1].astype(np.float64)
    if np.ptp(values) < 1e-5:
        return 1.0
    upper = values > otsu_thresholds(values, 2)[0]
    return max(float(1 - upper.var() * (values[upper].mean() - values[~upper].mean()) ** 2 / values.var()), 0)


def otsu_thresholds(grey: NDArray, classes: int, counts: Floats | None = None) -> Doubles:
    """Multi-Otsu by dynamic programming; scikit-image's search is exponential in the number of classes.

    With fewer different values than classes, the upper classes stay empty.
    """
    low, high = float(grey.min()), float(grey.max())
    if high == low:
        return np.full(classes - 1, np.inf)
    width = (high - low) / BINS
    histogram = np.bincount(np.minimum((grey - low) / width, BINS - 1).astype(np.intp), counts, BINS)
    filled = np.flatnonzero(histogram)
    cuts = _best_cuts(filled.astype(np.float64), histogram[filled].astype(np.float64), min(classes, len(filled)))
    thresholds = low + width * (filled[cuts - 1] + filled[cuts] + 1) / 2
    return np.concatenate([thresholds, np.full(classes - 1 - len(cuts), np.inf)])


@kernel
def _best_cuts(levels: Doubles, counts: Doubles, classes: int) -> NDArray[np.intp]:
    """The first level of each class but the first, for the greatest variance between the classes."""
    size = len(levels)
    best, previous = np.empty((classes + 1, size + 1)), np.empty((classes + 1, size + 1), np.intp)
    for k in range(classes + 1):
        for stop in range(size + 1):
            best[k, stop] = 0.0 if k == 0 and stop == 0 else -np.inf
            if k == 0 or (k == classes and stop < size):
                continue
            count = total = 0.0
            for start in range(stop - 1, -1, -1):
                count, total = count + counts[start], total + counts[start] * levels[start]
                value = best[k - 1, start] + total * total / count
                if value > best[k, stop]:
                    best[k, stop], previous[k, stop] = value, start
    cuts = np.empty(classes - 1, np.intp)
    for k in range(classes, 1, -1):
        size = cuts[k - 2] = previous[k, size]
    return cuts
