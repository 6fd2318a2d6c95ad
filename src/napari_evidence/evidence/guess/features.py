"""What the network is shown: brightness, its detail and two colours, free of the image's units and channel order."""

import numpy as np
from scipy import ndimage

from ...core.compiled import Booleans, Doubles, Floats, f32

PLANES = 5
"""Brightness, its detail, two colours, and where there is image."""
DETAIL_WIDTH = 17
SAMPLE_POINTS = 2**13


def components(values: Floats, most: int = 3) -> Doubles:
    """Directions, as rows, for (C, N) values: their mean, and the principal components of what that leaves."""
    channels = len(values)
    colour = values - values.mean(axis=0, dtype=np.float64)
    colour -= colour.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(colour @ colour.T - np.ones((channels, channels)))[1].T[::-1][: min(channels, most) - 1]
    return np.vstack([np.full(channels, 1 / channels), axes / np.sqrt(channels)])


def features(planes: Floats, valid: Booleans) -> Floats:
    """(PLANES, images, y, x) from the `components` of some images, which share one normalisation."""
    out = np.zeros((PLANES, *valid.shape), np.float32)
    present = out[-1] = valid.astype(np.float32)
    points = np.flatnonzero(valid)
    points = points[:: len(points) // SAMPLE_POINTS | 1]
    if not len(points):
        return out
    sample = planes.reshape(len(planes), -1)[:, points]
    middle = np.median(sample, axis=1, keepdims=True)
    spread = np.linalg.norm(sample - middle, axis=0).mean()
    spread = max(spread, 1e-3 * np.abs(planes - middle[..., None, None])[:, valid].max(), 1e-6)
    centred = (planes - middle[..., None, None]) * (present / f32(spread))
    total, count = ndimage.uniform_filter([centred[0], present], DETAIL_WIDTH, mode="constant", axes=(-2, -1))
    detail = (centred[0] - total / np.maximum(count, f32(1e-3))) * present
    skews = ((sample - sample.mean(axis=1, keepdims=True)) ** 3).sum(axis=1)[1:, None, None, None]
    out[0], out[2 : 1 + len(planes)] = centred[0], np.where(skews < 0, -centred[1:], centred[1:])  # longer tails go up
    out[1] = detail / f32(2 * np.median(np.abs(detail.ravel()[points])) + 0.03)
    np.arcsinh(out[:-1], out=out[:-1])
    return out
