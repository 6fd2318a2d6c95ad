"""Statistics for each id of a label image."""

import numpy as np


def typical(values: np.ndarray, pixels: np.ndarray) -> float:
    """A median over objects, weighted by their width so that neither many specks nor one large clump decides it."""
    return float(np.quantile(values, 0.5, weights=np.sqrt(pixels), method="inverted_cdf")) if pixels.any() else 0.0


def touch_border(labels: np.ndarray, count: int) -> np.ndarray:
    touches = np.zeros(count, bool)
    for axis in range(labels.ndim):
        touches[labels.take([0, -1], axis)] = True
    return touches


def maxima(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    largest = np.zeros(count, values.dtype)
    np.maximum.at(largest, owner, values)
    return largest


def means(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each owner's finite values, or NaN if it has none."""
    finite = np.isfinite(values)
    if not finite.all():
        owner, values = owner[finite], values[finite]
    with np.errstate(invalid="ignore"):
        return np.bincount(owner, values, count) / np.bincount(owner, minlength=count)
