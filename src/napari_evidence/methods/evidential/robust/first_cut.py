"""The start of a two-class fit: which side the objects are on, and a first threshold."""

from collections.abc import Sequence

import numpy as np

from ....core.compiled import Floats, f32
from ....core.stats.starts import PLATEAUS, otsu_thresholds, quantiles, unexplained_share
from .survey import Survey, inside

CLEARLY = 0.1
"""In nats a point: slopes give a less precise trend than levels, so theirs must be this much better."""
KNEE = 10
"""Heights are compressed beyond this many typical deviations, so that very bright objects do not hide the rest."""


def first_cut(surveys: Sequence[Survey], polarity: int | None) -> tuple[int, float, list[Floats]]:
    """The polarity, the threshold, and the heights that it applies to.

    Heights are taken above a flat level and above two estimates of the shading, and the likeliest split is kept.
    """
    counted = [survey.counted for survey in surveys]
    middle = f32(quantiles(inside([survey.values[0] for survey in surveys], counted), 0.5)[0])
    flat = [survey.values[0] - middle for survey in surveys]
    candidates = [(flat, 0.0)]
    if unexplained_share(inside(flat, counted)) >= PLATEAUS:
        candidates.append(([survey.values[0] - survey.trend for survey in surveys], 0.0))
        candidates.append(([survey.levelled - survey.level(0.5) for survey in surveys], CLEARLY))
    noise = surveys[0].noise
    splits = [(*_split(inside(heights, counted), polarity, noise, cost), heights) for heights, cost in candidates]
    _, polarity, cut, heights = min(splits, key=lambda split: split[0])
    return polarity, cut, [f32(polarity) * height for height in heights]


def _split(heights: Floats, polarity: int | None, noise: float, cost: float) -> tuple[float, int, float]:
    """`cost` plus that of describing the heights as two classes, the side with the longer tail, and the threshold."""
    ordered = np.sort(heights)
    tail = len(ordered) // 2000
    body = ordered[:: len(ordered) // 2**13 | 1].clip(ordered[tail], ordered[-1 - tail]).astype(np.float64)
    centred = body - body.mean()
    polarity = polarity or (1 if np.mean(centred * centred * centred) >= 0 else -1)
    if polarity < 0:
        ordered, body = -ordered[::-1], -body[::-1]
    middle, top = body[len(body) // 2], float(ordered[-1 - min(len(ordered) // 256, 3)])
    knee = max(KNEE * np.median(np.abs(body - middle)), 0.05 * (top - middle), 1e-9)
    cut = middle + knee * np.sinh(otsu_thresholds(np.arcsinh((body - middle) / knee), 2)[0])
    deviation = middle - body[len(body) // 6]
    if not np.isfinite(cut):
        cut = (middle + ordered[-1]) / 2
    elif top - middle > 6 * deviation:  # sparse objects, for which Otsu's rule would halve the background
        cut = max(cut, middle + max(3 * deviation, min(5 * noise, (top - middle) / 2)))
    for part in (body[body <= cut], body[body > cut]):
        if share := len(part) / len(body):
            cost += share * np.log((np.abs(part - part[len(part) // 2]).mean() + noise / 10) / share)
    return cost, polarity, float(cut)
