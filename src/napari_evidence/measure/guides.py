"""Turns a guide image of any polarity and colour into one plane in which the borders of objects are valleys."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.compiled import Booleans, Doubles, Floats
from .filters import smoothed

SAMPLE = 2**16
CORE = (2.5, 8)
"""The depths, in pixels, with which the outermost pixels are compared."""
SURROUNDINGS = 3
"""How much wider than the smoothing the surroundings are, against which the guide's detail stands out."""
SKEW_WEIGHT = 0.3
"""How much it counts that walls are a thin minority, beside a contrast of one deviation at the outline."""


def valleys(channels: Sequence[np.ndarray], mask: Booleans, depth: Floats, steps: Doubles) -> Floats:
    """The channels' weighted sum, in deviations about its median inside the mask.

    The mask's outline shows what a border looks like. A sheet may have no outline, but its walls skew the detail.
    """
    inside = np.flatnonzero(mask)
    sample = inside[:: len(inside) // SAMPLE + 1]
    deep = depth.ravel()[sample]
    rim, core = deep < 1.5, (deep > np.minimum(CORE[0], np.median(deep))) & (deep < CORE[1])
    total = np.zeros(mask.shape, np.float32)
    for channel in channels:
        plane = _standardised(channel, sample)
        fine = smoothed(plane, 1, steps)
        values = fine.ravel()[sample]
        detail = values - smoothed(fine, SURROUNDINGS, steps).ravel()[sample]
        detail -= detail.mean()
        weight = SKEW_WEIGHT * -math.tanh(np.mean(detail**3) / (detail.std() ** 3 + 1e-12))
        if rim.any() and core.any():
            weight += (values[core].mean() - values[rim].mean()) / (values.std() + 1e-6)
        total += np.multiply(plane, np.float32(weight), out=plane)
    return _standardised(total, sample)


def _standardised(channel: np.ndarray, sample: np.ndarray) -> Floats:
    """Missing values become the median, and hot pixels are clipped."""
    values = channel[np.unravel_index(sample, channel.shape)].astype(float)
    values = values[np.isfinite(values)]
    if not len(values) or values.min() == values.max():
        return np.zeros(channel.shape, np.float32)
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98])
    spread = values.clip(low, high).std() or values.std()
    exact = np.result_type(channel, np.float32)
    plane = np.subtract(channel, middle, dtype=exact)
    plane /= spread
    plane[np.isnan(plane)] = 0
    return plane.clip(-6, 6, out=plane).astype(np.float32, copy=False)
