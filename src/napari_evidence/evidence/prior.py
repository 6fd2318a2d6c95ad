"""The user's `class_prior` as a source of evidence."""

import numpy as np

from ..core.compiled import Floats
from ..core.stats.fusion import support

CAP = 7.0
"""The most that a class prior can weigh, so that an exact 0 in it does not silence the image."""


def prior_weights(prior: Floats, valid: Floats) -> Floats:
    """(K, ...) weights of evidence from (K, ...) probabilities."""
    return support(np.log(np.maximum(prior, np.float32(1e-12), order="C")), CAP, valid)
