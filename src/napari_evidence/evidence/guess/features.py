"""What the network is shown: brightness, its detail and two colours, free of the image's units and channel order."""

import numpy as np

from ...core.compiled import Booleans, Doubles, Floats, f32, kernel, log, rows
from ...core.stats.linear import principal_axes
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
    axes = principal_axes(colour @ colour.T - np.ones((channels, channels)))[: min(channels, most) - 1]
    return np.vstack([np.full(channels, 1 / channels), axes / np.sqrt(channels)])


def features(planes: Floats, valid: Booleans) -> Floats:
    """(PLANES, images, y, x), less any colours that the images lack, from their `components`.

    The images share one normalisation.
    """
    out = np.empty((len(planes) + 2, *valid.shape), np.float32)
    brightness, detail, present = out[0], out[1], out[-1]
    present[:] = valid
    points = np.flatnonzero(valid)
    points = points[:: len(points) // SAMPLE_POINTS | 1]
    if not len(points):
        return np.zeros_like(out)
    sample = rows(planes).take(points, axis=1)
    middle, about_mean = np.median(sample, axis=1), sample - sample.mean(axis=1, keepdims=True)
    spread = np.linalg.norm(sample - middle[:, None], axis=0).mean()
    signs = np.where((about_mean * about_mean * about_mean).sum(axis=1) < 0, -1, 1)  # the colours' longer tails go up
    for plane, centre, target in zip(planes, middle, (brightness, *out[2:-1]), strict=True):
        np.multiply(np.subtract(plane, centre, out=target), present, out=target)
    unit = max(spread, 1e-6, *(1e-3 * max(plane.max(), -plane.min()) for plane in (brightness, *out[2:-1])))
    total, count = Window.box(DETAIL_WIDTH, (1, *valid.shape[1:])).smooth(out[:: len(out) - 1])
    np.multiply(brightness - total / np.maximum(count, f32(0.3)), present, out=detail)
    units = unit, 2 * np.median(np.abs(detail.ravel()[points])) + 0.03 * unit, *(unit * signs[1:])
    for plane, own in zip(rows(out), units, strict=False):
        _arcsinh(plane, f32(1 / own))
    return out


@kernel
def _arcsinh(values: Floats, scale: np.float32) -> None:
    for n in range(len(values)):
        value = scale * values[n]
        values[n] = np.copysign(log(abs(value) + np.sqrt(value * value + f32(1))), value)
