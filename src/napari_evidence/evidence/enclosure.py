"""How far each pixel is shut off from the image's edge. Background reaches the edge, and objects mostly do not."""

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from ..core.compiled import Booleans, Floats, rows
from ..core.stats.linear import linear, principal_axes

MOST_CHANNELS = 4


def enclosure(values: Floats, valid: Booleans) -> Floats:
    """For (C, z, y, x) values, the least that a path to the edge must climb plus the least that it must descend.

    That is close to the minimum barrier distance, summed over the channels. Left-out pixels count as edge.
    """
    if len(values) > MOST_CHANNELS:
        values = linear(values, principal_axes(np.cov(rows(values), bias=True))[:MOST_CHANNELS])
    long = [n > 2 for n in valid.shape]
    cross = ndimage.generate_binary_structure(3, 1)[tuple(slice(None) if is_long else slice(1, 2) for is_long in long)]
    inner, barriers = ndimage.binary_erosion(valid, cross), np.zeros(valid.shape, np.float32)
    for channel in (*values, *-values):
        level = np.where(valid, channel, channel.min())
        barriers += level - reconstruction(np.where(inner, level.min(), level), level, footprint=cross)
    return barriers
