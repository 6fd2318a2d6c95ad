"""Tells a field with something in it from one of noise and shading alone."""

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
    if roughness > 6 or (roughness > 1.5 and not _gaussian(seen)):
        return True

    # Noise, even if neighbours share some of it, averages out as the window grows. Structure does not.
    fine, wide, wider = (Window.gaussian(sigma, survey.anisotropy) for sigma in (1.0, 2.0, 4.0))
    if roughness > 1.2:
        first, second = (_noise_level(window, residual, survey) for window in (wide, wider))
        if second > 1.25 * first:
            return True

    # Rare objects. Averaging next-door points tames the tails of noise that is not Gaussian.
    detail, cells = np.abs(fine.smooth(detail)), wide_cells(survey)
    typical = max(quantiles(detail[counted], 0.5)[0], 1e-4)
    scale = _local_mean(cells, 2 * min(cells.sizes), survey.weights, np.minimum(detail, np.float32(6 * typical)))
    return bool(np.count_nonzero((detail > FAR * np.maximum(scale * np.sqrt(np.pi / 2), typical)) & counted) >= 2)


def _local_mean(cells: Cells, width: float, weights: Floats, values: Floats) -> Floats:
    count, total = cells.window(width).smooth(cells.sums(weights, values))
    return cells.at_points((total / np.maximum(count, np.float32(1e-6)))[None])[0]


def _noise_level(window: Window, values: Floats, survey: Survey) -> float:
    """The deviation of the white noise that would be left as these values are by this window."""
    smooth, cover = window.smooth(np.array([values, survey.weights]))
    return _rms(smooth[survey.counted]) / window.noise_gain / float(np.sqrt(cover[survey.counted].mean()))


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _gaussian(values: Floats) -> bool:
    """By skewness and kurtosis."""
    standard = (values - values.mean()) / values.std()
    square = standard * standard
    return bool(abs(np.mean(square * standard)) < 0.5 and -0.3 < np.mean(square * square) - 3 < 2)
