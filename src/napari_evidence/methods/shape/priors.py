"""The shape as a source of evidence, and where it starts."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...core.compiled import Floats
from ...core.input.scene import Scene, Triple
from .poses import blurred, box_coordinates, resized
from .stack import BACKGROUND, FOREGROUND

RARE = 0.03
"""What a smaller share of the images shows is clutter, not shape."""
DEPARTURE, REACH = 0.04, 0.05
"""How often an object departs from the shape, and how far, as a share of the frame."""
DOUBT = 1e-4
"""How often the shape is wrong even far from its outline."""
DOME = 0.6


def log_odds(prior: Floats) -> Floats:
    """The shape's evidence for the foreground. It grows with the distance from the outline, and stays finite."""
    sure = ((prior - np.float32(RARE)) / np.float32(1 - 2 * RARE)).clip(0, 1)
    held = sure + np.float32(DEPARTURE) * (blurred(sure, REACH * max(prior.shape)) - sure)
    held = held.clip(DOUBT, 1 - DOUBT)
    return np.log(held / (1 - held))


def surroundings(prior: Floats) -> Floats:
    """1 on and near the object that a given prior means, and falling to 0 away from it."""
    near = blurred(prior, DEPARTURE * max(prior.shape))
    return (near / np.float32(0.3 * near.max() + 1e-9)).clip(0, 1)


def reduced(prior: Floats, points: int) -> Floats:
    """With about this many pixels at most."""
    shrink = (prior.size / points) ** (1 / max(np.squeeze(prior).ndim, 1))
    if shrink <= 1:
        return prior
    return resized(blurred(prior, shrink / 3), tuple(min(n, max(2, round(n / shrink))) for n in prior.shape))


def dome(grid: Triple) -> Floats:
    """A soft form of border and centre."""
    return np.float32(DOME) * np.clip(1 - sum(np.square(along) for along in box_coordinates(grid)), 0, 1)


def from_strokes(scenes: Sequence[Scene], grid: Triple) -> Floats | None:
    """High near the foreground strokes of any image, and low near background strokes and the border."""
    painted = {class_id: np.zeros(grid, bool) for class_id in (BACKGROUND, FOREGROUND)}
    for scene in scenes:
        where, ids = scene.strokes
        cells = (2 * where + 1) * np.array(grid)[:, None] // (2 * np.array(scene.grid)[:, None])
        for class_id, marks in painted.items():
            marks[tuple(cells[:, ids == class_id])] = True
    if not any(marks.any() for marks in painted.values()):
        return None
    background, foreground = painted.values()
    if not foreground.any():
        away = ndimage.distance_transform_edt(~background) / (REACH * max(grid))
        return dome(grid) * away.clip(0, 1).astype(np.float32)
    background[...] |= ~np.pad(np.ones([n - 2 * (n > 2) for n in grid], bool), [(int(n > 2),) for n in grid])
    to_background, to_foreground = (ndimage.distance_transform_edt(~marks) + 0.1 for marks in painted.values())
    return (to_background / (to_background + to_foreground)).astype(np.float32)
