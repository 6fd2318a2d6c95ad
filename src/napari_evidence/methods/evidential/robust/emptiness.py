"""Tells a field with something in it from one of noise and shading alone."""

import math

import numpy as np

from ....core.compiled import Floats
from ....core.starts import quantiles, unexplained_share
from ....core.windows import Window
from .shading import Cells, wide_cells
from .survey import Survey

FAR = 5.5
"""Deviations that Gaussian noise exceeds once in 25 million points."""


def has_structure(survey: Survey) -> bool:
    """Any one sign is enough. The cheap ones come first, and settle most images."""
    counted, values = survey.counted, survey.values[0]
    if np.count_nonzero(counted) < 256:  # too few to tell
        return bool(counted.any() and np.ptp(values[counted]) > 1e-5)
    if unexplained_share(values[counted]) < 0.1:  # two plateaus; a ramp leaves a quarter
        return True

    # Shading is smooth, so whatever its form it leaves no detail. Only edges and texture do.
    residual = (values - survey.trend) * survey.weights
    around = max(survey.extent / 24, 4 * survey.smoothing, 1.5 * min(survey.sizes))
    cells = Cells(survey, around / 2)
    detail = (residual - _local_mean(cells, around, survey.weights, residual)) * survey.weights
    detail = (detail - _local_mean(cells, around, survey.weights, detail)) * survey.weights
    margins = (min(int(around / size + 0.5), n // 4) for size, n in zip(survey.sizes, counted.shape, strict=True))
    inner = tuple(slice(margin, n - margin) for margin, n in zip(margins, counted.shape, strict=True))
    seen = (
        detail[inner][counted[inner]] if counted[inner].any() else detail[counted]
    )  # a slope fools the mean at an edge
    roughness = _rms(seen) / survey.noise
    # Noise that neighbours share is rough as well, but it is Gaussian, and is not shared beyond a few pixels.
    if roughness > 6 or (roughness > 1.35 and not _gaussian(seen)):
        return True
    if roughness > 1.1 and _grows_with_distance(survey, residual, 1.1 if roughness > 1.35 else 1.5):
        return True

    # Rare objects. Averaging next-door points tames the tails of noise that is not Gaussian.
    detail, cells = np.abs(Window.gaussian(1.0, survey.anisotropy).smooth(detail)), wide_cells(survey)
    typical = max(quantiles(detail[counted], 0.5)[0], 1e-4)
    scale = _local_mean(cells, 2 * min(cells.sizes), survey.weights, np.minimum(detail, np.float32(6 * typical)))
    return bool(np.count_nonzero((detail > FAR * np.maximum(scale * np.sqrt(np.pi / 2), typical)) & counted) >= 2)


def _local_mean(cells: Cells, width: float, weights: Floats, values: Floats) -> Floats:
    count, total = cells.window(width).smooth(cells.sums(weights, values))
    return cells.at_points((total / np.maximum(count, np.float32(1e-6)))[None])[0]


def _grows_with_distance(survey: Survey, values: Floats, factor: float) -> bool:
    """Whether squared second differences still grow by this factor when a lag that is beyond noise is doubled."""
    values, sums = np.where(survey.counted, values, np.float32(np.nan)), np.zeros((2, 2))
    for axis, size in enumerate(survey.sizes):
        lag, lines = 1 + math.ceil((3.5 * max(survey.smoothing, 1) - 1) / size), np.moveaxis(values, axis, 0)
        for total, step in zip(sums, (lag, 2 * lag), strict=True):
            if len(lines) > 8 * lag:
                squares = np.square(lines[2 * step :] - 2 * lines[step:-step] + lines[: -2 * step])
                total += np.nansum(squares), np.count_nonzero(squares == squares)
    (near, nears), (far, fars) = sums
    return bool(far * nears > factor * near * fars) if fars else factor < 1.5


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _gaussian(values: Floats) -> bool:
    """By skewness and kurtosis."""
    standard = (values - values.mean()) / values.std()
    square = standard * standard
    return bool(abs(np.mean(square * standard)) < 0.5 and -0.3 < np.mean(square * square) - 3 < 2)
