"""Tells a field with something in it from one of noise and shading alone."""

import numpy as np

from ...core.compiled import Floats
from ...core.starts import otsu_thresholds
from ...core.windows import Window
from .shading import Cells, wide_cells
from .survey import Survey, quantiles

FAR = 5.5
"""Deviations that Gaussian noise exceeds once in 25 million points."""


def has_structure(survey: Survey) -> bool:
    """Whether the survey, less its trend, has rare points that stand far out, or broad variation unlike noise."""
    inside = survey.counted
    if np.count_nonzero(inside) < 256:  # too few to tell
        return bool(inside.any() and np.ptp(survey.values[0][inside]) > 1e-5)
    if _two_plateaus(survey.values[0][inside]):
        return True
    cells = wide_cells(survey)
    residual = (survey.values[0] - survey.trend) * survey.weights
    detail = (residual - _local_mean(cells, survey.weights, residual)) * survey.weights

    roughness = np.sqrt(np.mean(np.square(detail[inside]))) / survey.noise
    if roughness > 6 or (roughness > 1.5 and not _gaussian(residual[inside])):
        return True
    # Averaging next-door points tames the tails of noise that is not Gaussian, and spares real objects.
    detail = np.abs(Window.gaussian(1.0, survey.anisotropy).smooth(detail))
    typical = max(quantiles(detail[inside], 0.5)[0], 1e-4)
    scale = _local_mean(cells, survey.weights, np.minimum(detail, np.float32(6 * typical))) * np.sqrt(np.pi / 2)
    return np.count_nonzero((detail > FAR * np.maximum(scale, typical)) & inside) >= 2


def _local_mean(cells: Cells, weights: Floats, values: Floats) -> Floats:
    count, total = cells.window(max(1.5 * min(cells.sizes), 4)).smooth(cells.sums(weights, values))
    return cells.at_points((total / np.maximum(count, np.float32(1e-6)))[None])[0]


def _two_plateaus(values: Floats) -> bool:
    """Whether a threshold explains nine tenths of the variance. On a ramp it explains three quarters."""
    values = values[:: len(values) // 2**12 | 1].astype(np.float64)
    upper = values > otsu_thresholds(values, 2)[0]
    if not upper.any() or np.ptp(values) < 1e-5:
        return False
    return bool(upper.var() * (values[upper].mean() - values[~upper].mean()) ** 2 > 0.9 * values.var())


def _gaussian(values: Floats) -> bool:
    standard = (values - values.mean()) / values.std()
    square = standard * standard
    return bool(abs(np.mean(square * standard)) < 0.25 and -0.3 < np.mean(square * square) - 3 < 1)
