"""Compiles the default method's kernels, or loads them from the cache, before the user needs them."""

import numpy as np

from .api import evidential_em


def warm_up() -> None:
    rng = np.random.default_rng(0)
    image = rng.normal(100 + 80 * np.tri(48), 10)
    image[rng.random(image.shape) < 0.05] = 0
    for dtype in (np.uint8, np.uint16, np.float32):
        result = evidential_em(image.astype(dtype))
    for name in result.map_names:
        getattr(result, name)
    result.summary()
    seeds = np.zeros(image.shape, np.uint8)
    seeds[2, 30:], seeds[-2, :18] = 1, 2
    evidential_em(rng.integers(0, 255, (*image.shape, 3), np.uint8), seeds=seeds, channel_axis=-1)
