"""How far each pixel is shut off from the image's edge. Background reaches the edge, and objects mostly do not."""

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import Booleans, Floats, f32, kernel, rows
from ..core.stats.linear import linear, principal_axes

MOST_CHANNELS = 4


def enclosure(values: Floats, valid: Booleans) -> Floats:
    """For (C, z, y, x) values, the least that a path to the edge must climb plus the least that it must descend.

    That is close to the minimum barrier distance, summed over the channels. Left-out pixels count as edge.
    """
    if len(values) > MOST_CHANNELS:
        values = linear(values, principal_axes(np.cov(rows(values), bias=True))[:MOST_CHANNELS])
    padding = [(int(n > 2),) for n in valid.shape]
    inside, barriers = np.pad(valid, padding), np.zeros(valid.shape, np.float32)
    strides, core = np.array(inside.strides)[np.array(valid.shape) > 2], tuple(slice(p, -p or None) for (p,) in padding)
    for channel in (*values, *-values):
        level = np.pad(np.where(valid, channel, channel.min()), padding)
        lowest = np.where(inside & bool(len(strides)), f32(-np.inf), f32(np.inf))
        _reconstruct(level.ravel(), inside.ravel(), strides, lowest.ravel())
        barriers += (level - np.minimum(lowest, level))[core]
    return barriers


@kernel
def _reconstruct(level: Floats, inside: Booleans, strides: NDArray[np.intp], lowest: Floats) -> None:
    """Raises `lowest` to the lowest level on the best path to the outside, by sweeps to and fro (Vincent 1993)."""
    rising, back = True, False
    while rising:
        rising, back = False, not back
        for i in range(len(level)):
            n = len(level) - 1 - i if back else i
            if inside[n] and lowest[n] < level[n]:
                best = lowest[n]
                for stride in strides:
                    best = max(best, lowest[n - stride], lowest[n + stride])
                rising |= best > lowest[n]
                lowest[n] = min(best, level[n])
