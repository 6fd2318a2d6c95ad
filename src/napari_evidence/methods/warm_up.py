"""Compiles a method's kernels, or loads them from the cache, before the user needs them."""

from collections.abc import Callable

import numpy as np

from . import api


def warm_up(method: str, give_way: Callable[[], None] = lambda: None) -> None:
    """Run one of the public functions, by name, on small images of the common types.

    numba compiles one kernel at a time, so `give_way` is called before each piece of work, and may wait.
    """
    rng = np.random.default_rng(0)
    grey = rng.normal(100 + 80 * np.tri(48), 10)
    grey[rng.random(grey.shape) < 0.05] = 0
    for image in (grey.astype(dtype) for dtype in (np.uint8, np.uint16, np.float32)):
        arguments = {"shape_em": [np.array([image, image])], "detect_change": [image, image.T]}.get(method, [image])
        give_way()
        result = getattr(api, method)(*arguments, max_iterations=3)
        give_way()
        result.summary()
    for name in result.map_names:
        give_way()
        getattr(result, name)
    if method == "evidential_em":
        seeds = np.zeros(grey.shape, np.uint8)
        seeds[2, 30:], seeds[-2, :18] = 1, 2
        give_way()
        api.evidential_em(rng.integers(0, 255, (*grey.shape, 3), np.uint8), seeds=seeds, channel_axis=-1)
        give_way()
        api.evidential_em(rng.poisson(grey / 50).astype(np.uint8), classes=3)
