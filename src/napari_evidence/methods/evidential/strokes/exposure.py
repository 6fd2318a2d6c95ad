"""Whether a scene differs from those of the fit in its exposure or colour cast, or only in what it shows."""

from __future__ import annotations

import numpy as np

from ....core.compiled import Doubles
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.mixtures import Mixture
from ....core.tiling.sampling import NothingToSegmentError, measure_units, some_values

PIXELS = 2**11
FLOOR = 2e-4
OUTLIERS = 0.01
"""The density of values that the fit never saw."""
MARGIN = 0.3
"""The gain in log-likelihood per pixel that other units must bring."""


def histogram_of(values: Doubles) -> Mixture:
    """The density of (C, N) values in the model's units."""
    training = np.ascontiguousarray(values, np.float32), np.ones(values.shape[1], np.float32)
    return Mixture.start(*training, 5, FLOOR).improved(*training, FLOOR)


def units_for(points: Scene, units: Units, histogram: Mixture) -> Units:
    """The fit's own units, unless another gain or range makes a scene's values clearly likelier.

    Its range alone would mislead: calibrated values must stay as they are, and an empty field has only noise.
    """
    try:
        values, own = some_values([points], PIXELS), measure_units([points])
    except NothingToSegmentError:
        return units
    candidates = [units, own]
    expected, found = units.restore(histogram.weights @ histogram.gaussians.means), values.mean(axis=1)
    if (np.sign(expected) * np.sign(found) > 0).all():
        candidates.append(Units(units.origin / expected * found, units.scale / expected * found))

    def log_likelihood(units: Units) -> float:
        densities = histogram.log_density(np.ascontiguousarray(units.convert(values), np.float32))
        return float(np.logaddexp(densities, np.log(OUTLIERS)).mean()) - units.log_volume

    scores = [log_likelihood(one) + MARGIN * (one is units) for one in candidates]
    return candidates[int(np.argmax(scores))]
