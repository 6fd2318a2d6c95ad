"""How well an image matches the common shape."""

import numpy as np

from ...core.compiled import Floats
from ...core.stats.moments import Moments


def overlap(foreground: Floats, prior: Floats) -> float:
    """Intersection over union, for probabilities."""
    union = np.maximum(foreground, prior).sum(dtype=np.float64)
    return float(np.minimum(foreground, prior).sum(dtype=np.float64) / union) if union else 0.0


def shows_object(values: Floats, inside: Floats, prior: Floats) -> bool:
    """Whether the pixels under the shape differ from those around it by more than chance.

    Two Gaussians must beat one by the Bayesian information criterion.
    """
    under = inside * (prior > (prior.min() + prior.max()) / 2)
    moments = Moments.of(values, np.stack([inside, under, inside - under]))
    if not moments.counts.all():
        return bool(moments.covariances().max() > 1e-6)  # nothing to compare with: only a flat image is blank
    spreads = np.linalg.slogdet(moments.gaussians().covariances)[1]
    channels = len(values)
    return bool(moments.counts * spreads @ (1, -1, -1) > channels * (channels + 3) / 2 * np.log(moments.counts[0]))
