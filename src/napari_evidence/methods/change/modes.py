"""Where the values of a sample gather."""

import numpy as np
from numpy.typing import NDArray

APART = 2.75
"""Change lies at least this many standard deviations from no change, so that noise is never cut in two."""
RISE = 2
"""A second peak stands this many times higher than the valley before it, and a thousandth of the sample more."""


def densest(values: NDArray, share: float) -> NDArray:
    """The ends of the shortest interval that holds this share of the values."""
    ordered, count = np.sort(values), int(len(values) * share)
    first = np.argmin(ordered[count:] - ordered[: len(ordered) - count])
    return ordered[[first, first + count]]


def second_peak(values: NDArray, noise: float) -> float:
    """The lowest value above the peak at 0, and apart from it, at which the density peaks again; or infinity."""
    steps, last = 6, 600  # bins to the least distance, and in all
    width = APART * noise / steps
    counts = np.bincount((values[values >= 0] / width).clip(0, last).astype(np.intp), minlength=last + 1)
    density = np.convolve(counts[:last], (0.25, 0.5, 0.25), "same")
    valleys = np.minimum.accumulate(np.r_[np.inf, density[1:]])
    peaks = (density > RISE * valleys + max(len(values) / 1000, 10)) & (density >= np.roll(density, -1))
    peaks[: steps - 1] = False
    return float(peaks.argmax() + 0.5) * width if peaks.any() else np.inf
