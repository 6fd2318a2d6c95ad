"""What the network is shown: brightness, its detail and two colours, free of the image's units and channel order."""

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, f32, kernel, log
from ...core.stats.windows import Window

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
    centred = (planes - middle[..., None, None]) * present
    centred /= f32(max(spread, 1e-3 * centred.max(), -1e-3 * centred.min(), 1e-6))
    total, count = Window.box(DETAIL_WIDTH, (1, *valid.shape[1:])).smooth(np.array([centred[0], present]))
    detail = (centred[0] - total / np.maximum(count, f32(0.3))) * present
    skews = ((sample - sample.mean(axis=1, keepdims=True)) ** 3).sum(axis=1)[1:, None, None, None]
    out[0], out[2 : 1 + len(planes)] = centred[0], np.where(skews < 0, -centred[1:], centred[1:])  # longer tails go up
    out[1] = detail / f32(2 * np.median(np.abs(detail.ravel()[points])) + 0.03)
    _arcsinh(out[: 1 + len(planes)].reshape(-1))
    return out


@kernel
def _arcsinh(values: Floats) -> None:
    for n in range(len(values)):
        size = abs(values[n])
        values[n] = np.copysign(log(size + np.sqrt(size * size + f32(1))), values[n])
