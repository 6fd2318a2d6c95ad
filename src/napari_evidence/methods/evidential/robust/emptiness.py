"""Tells a field with something in it from one of noise and shading alone."""

import math

import numpy as np

from ....core.compiled import Floats
from ....core.stats.starts import PLATEAUS, quantiles, unexplained_share
from ....core.stats.windows import Window
from .shading import Cells
from .survey import Survey

REACH = 3.5
"""In pixels, or in widths of the smoothing if that is more: how far neighbours may share their noise."""
ROUGH = 1.35
"""Times what white noise gives: more than an error in its measured level explains."""
FAR = 5.5
"""Deviations that Gaussian noise exceeds once in 25 million points."""


def has_structure(survey: Survey) -> bool:
    """Any one sign is enough. The cheap ones come first, and settle most images."""
    values = survey.values[0][survey.counted]
    if len(values) < 256:  # too few to tell
        return bool(len(values) and np.ptp(values) > 1e-5)
    if unexplained_share(values) < PLATEAUS or _reaches_far(survey):
        return True
    around = max(survey.extent / 24, 4 * survey.smoothing, 1.5 * min(survey.sizes))
    cells, detail = Cells(survey, around / 2), (survey.values[0] - survey.trend) * survey.weights
    for _ in range(2):  # shading is smooth, so whatever its form it leaves no detail
        detail = (detail - _local_mean(cells, around, survey.weights, detail)) * survey.weights
    return _is_textured(survey, detail, around) or _has_outliers(survey, detail)


def _reaches_far(survey: Survey) -> bool:
    """Whether third differences, which shading hardly has, still grow over distances at which noise is not shared."""
    near = _rms(_differences(survey, 1))
    roughness = near / (np.sqrt(20) * survey.noise)
    return roughness > 1.1 and _rms(_differences(survey, 2)) > (1.05 if roughness > ROUGH else 1.25) * near


def _differences(survey: Survey, lags: int) -> Floats:
    values, parts = np.where(survey.counted, survey.values[0], np.float32(np.nan)), [np.empty(0, np.float32)]
    for axis, size in enumerate(survey.sizes):
        lag = 1 + math.ceil((REACH * max(survey.smoothing, 1) - 1) / size)
        if values.shape[axis] < 8 * lag:  # too few independent points
            continue
        step, lines = lags * lag, np.moveaxis(values, axis, 0)
        for _ in range(3):
            lines = lines[step:] - lines[:-step]
        parts.append(lines.compress(np.isfinite(lines).ravel()))
    return np.concatenate(parts)


def _is_textured(survey: Survey, detail: Floats, around: float) -> bool:
    """Whether the detail is rougher than white noise. So is shared noise, but that is Gaussian, and within bounds."""
    seen = _inner(survey, detail, around)
    roughness = _rms(seen) / survey.noise
    if roughness > 6 or (roughness > ROUGH and not _gaussian(seen)):
        return True
    # The outlines of large objects are too few to count, until the noise is averaged away.
    window = Window.gaussian(round(around / 3 / min(survey.sizes), 1), survey.anisotropy)
    alike = math.prod(max(2 * math.sqrt(math.pi) * survey.smoothing / size, 1) for size in survey.sizes)
    seen = _inner(survey, window.smooth(detail), around)
    left = survey.noise * min(window.noise_gain * math.sqrt(alike), 1)
    return _rms(seen) > 2.5 * left and (roughness < 1.8 or not _gaussian(seen))


def _inner(survey: Survey, detail: Floats, around: float) -> Floats:
    """Away from the image's edge, where a slope fools the local mean."""
    counted = survey.counted
    margins = (min(int(around / size + 0.5), n // 4) for size, n in zip(survey.sizes, counted.shape, strict=True))
    inner = tuple(slice(margin, n - margin) for margin, n in zip(margins, counted.shape, strict=True))
    return detail[inner][counted[inner]] if counted[inner].any() else detail[counted]


def _has_outliers(survey: Survey, detail: Floats) -> bool:
    """Rare objects, beside the local level of the noise."""
    # Averaging next-door points tames the tails of noise that is not Gaussian.
    detail, cells = np.abs(Window.gaussian(1.0, survey.anisotropy).smooth(detail)), survey.wide_cells
    typical = max(quantiles(detail[survey.counted], 0.5)[0], 1e-4)
    scale = _local_mean(cells, 2 * min(cells.sizes), survey.weights, np.minimum(detail, np.float32(6 * typical)))
    far = detail > FAR * np.maximum(scale * np.sqrt(np.pi / 2), typical)
    return bool(np.count_nonzero(far & survey.counted) >= 2)


def _local_mean(cells: Cells, width: float, weights: Floats, values: Floats) -> Floats:
    count, total = cells.window(width).smooth(cells.sums(weights, values))
    return cells.at_points((total / np.maximum(count, np.float32(1e-6)))[None])[0]


def _rms(values: Floats) -> float:
    return float(np.sqrt(values @ values / max(len(values), 1)))


def _gaussian(values: Floats) -> bool:
    """By skewness and kurtosis."""
    standard = (values - values.mean()) / values.std()
    square = standard * standard
    return bool(abs(np.mean(square * standard)) < 0.5 and -0.3 < np.mean(square * square) - 3 < 2)
