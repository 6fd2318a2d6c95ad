"""Compiles the default method's kernels, or loads them from the cache, before the user needs them."""

import numpy as np

from .api import evidential_em


def warm_up() -> None:
    noise = np.random.default_rng(0).normal(0, 10, (48, 48))
    image = 100 + 80 * np.tri(48) + noise
    for dtype in (np.uint8, np.uint16, np.float32):
        result = evidential_em(image.astype(dtype))
    for name in result.map_names:
        getattr(result, name)
