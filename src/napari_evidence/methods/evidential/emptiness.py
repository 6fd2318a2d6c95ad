"""Tells a field with something in it from one of noise and shading alone."""

import numpy as np

from ...core.compiled import Floats
from ...core.windows import Window
from .appearance import quantiles
from .shading import Cells, wide_cells
from .survey import Survey

FAR = 5.5
"""Deviations that Gaussian noise exceeds once in 25 million points."""


def has_structure(survey: Survey, trend: Floats) -> bool:
    """Whether the survey, less its trend, has rare points that stand far out, or broad variation unlike noise."""
    inside = survey.weights > 0
    if np.count_nonzero(inside) < 256:  # too few to tell
        return bool(inside.any() and np.ptp(survey.values[0][inside]) > 1e-5)
    cells = wide_cells(survey)
    residual = (survey.values[0] - trend) * survey.weights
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
    count, total = cells.window(1.5 * min(cells.sizes)).smooth(cells.sums(weights, values))
    return cells.at_points((total / np.maximum(count, np.float32(1e-6)))[None])[0]


def _gaussian(values: Floats) -> bool:
    standard = (values - values.mean()) / values.std()
    square = standard * standard
    return bool(abs(np.mean(square * standard)) < 0.25 and -0.3 < np.mean(square * square) - 3 < 1)
