"""Find where a stroke would help most."""

import numpy as np

from ..layers.axes import Axes
from ..messages import Value
from .runner import Job

_WIDTH = 7
"""Every border is doubtful along a thin line. Averaging over this many pixels leaves the real patches."""
_MOST_REGIONS = 50


def doubtful_regions(uncertainty: np.ndarray, pixels: Axes) -> Job:
    """Gives the most doubtful pixel of each doubtful region, the largest region first."""
    from scipy import ndimage

    spatial = [letter != "t" for letter in pixels.letters]
    doubt = ndimage.uniform_filter(uncertainty, [_WIDTH if letter in "yx" else 1 for letter in pixels.letters])
    neighbours = np.zeros((3,) * doubt.ndim, bool)
    neighbours[tuple(slice(None) if fused else 1 for fused in spatial)] = True
    regions, _ = ndimage.label(doubt > max(doubt.max() / 2, 1e-3), neighbours)
    sizes, boxes = np.bincount(regions.ravel())[1:], ndimage.find_objects(regions)
    places = []
    for index in np.argsort(-sizes, kind="stable")[:_MOST_REGIONS]:
        box = boxes[index]
        inside = np.where(regions[box] == index + 1, doubt[box], -1)
        places.append(np.add(np.unravel_index(inside.argmax(), inside.shape), [part.start for part in box]))
    yield Value(places)
