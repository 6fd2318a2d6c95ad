"""Whether a scene differs from those of a fit in its exposure or colour cast, or only in what it shows."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.compiled import Doubles, Floats
from ..core.input.scene import Scene
from ..core.input.units import Units
from ..core.stats.mixtures import Mixture
from ..core.tiling.sampling import NothingToSegmentError, measure_units, some_values

PIXELS = 2**11
FLOOR = 2e-4
OUTLIERS = 0.01
"""The density of values that the fit never saw."""
MARGIN = 0.3
"""The gain in log-likelihood per pixel that other units must bring."""


def likeliest_units(
    parts: Sequence[Scene],
    units: Units,
    log_likelihood: Callable[[Floats], float],
    dimensions: int,
    mean: Doubles | None = None,
) -> Units:
    """The fit's own units, unless the scene's range, or a gain that restores the `mean`, makes it clearly likelier.

    Its range alone would mislead: calibrated values must stay as they are, and an empty field has only noise.
    `log_likelihood` takes (C, N) converted values, and gives their mean log density in so many dimensions.
    """
    try:
        values, candidates = some_values(parts, PIXELS), [units, measure_units(parts)]
    except NothingToSegmentError:
        return units
    if mean is not None:
        expected, found = units.restore(mean), values.mean(axis=1)
        if (np.sign(expected) * np.sign(found) > 0).all():
            candidates.append(Units(units.origin / expected * found, units.scale / expected * found))

    def score(one: Units) -> float:
        converted = np.ascontiguousarray(one.convert(values), np.float32)
        return log_likelihood(converted) - one.log_volume * dimensions / one.channels + MARGIN * (one is units)

    return max(candidates, key=score)


def histogram_of(values: Doubles) -> Mixture:
    """The density of (C, N) values in the model's units."""
    training = np.ascontiguousarray(values, np.float32), np.ones(values.shape[1], np.float32)
    return Mixture.start(*training, 5, FLOOR).improved(*training, FLOOR)


def units_for(points: Scene, units: Units, histogram: Mixture) -> Units:
    """The `likeliest_units` under the histogram of a fit."""

    def log_likelihood(values: Floats) -> float:
        return float(np.logaddexp(histogram.log_density(values), np.log(OUTLIERS)).mean())

    mean = histogram.weights @ histogram.gaussians.means
    return likeliest_units([points], units, log_likelihood, units.channels, mean)
