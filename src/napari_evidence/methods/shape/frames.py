"""The plain frame that letterboxing, scanning or a screenshot leaves around an image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.input.scene import Region, Scene, Triple
from ...core.tiling.sampling import usable

PLAIN = 0.02
"""A line belongs to a frame if its values stay within this share of the image's range."""
ABRUPT = 0.6
"""A picture begins along more than this share of the frame's inner edge. An object on a plain ground does not."""

Side = tuple[int, int]
"""An axis, and 1 for its start or -1 for its end."""


def content_of(scene: Scene) -> Region:
    """The part of a scene in memory that lies inside its frame."""
    good = usable(scene)
    image = np.where(good, scene.image, np.float64(np.nan))
    plain = PLAIN * (np.nanmax(image) - np.nanmin(image)) if good.any() else 0.0
    widths: dict[Side, int] = {}
    begun: dict[Side, Any] = {}
    for side in [(axis, end) for axis in range(3) for end in (1, -1) if scene.grid[axis] > 4]:
        lines = np.moveaxis(image, side[0] + 1, 0)[:: side[1]]
        fill = lines[0, :, :1, :1]
        if width := next((i for i, line in enumerate(lines) if not (abs(line - fill) <= plain).all()), 0):
            # Two lines, as the first may be a blend of frame and picture.
            widths[side], begun[side] = width, (abs(lines[width : width + 2] - fill) > plain).any(axis=(0, 1))
    inside = _without(widths, scene.grid)
    if any(begun[side][inside[: side[0]] + inside[side[0] + 1 :]].mean() <= ABRUPT for side in widths):
        # Some of the margins are plain background, so each of the others must be abrupt from end to end.
        inside = _without({side: width for side, width in widths.items() if begun[side].mean() > ABRUPT}, scene.grid)
    return inside if widths and _is_picture(image[(..., *inside)], plain) else _without({}, scene.grid)


def _without(widths: dict[Side, int], grid: Triple) -> Region:
    return tuple(slice(widths.get((axis, 1), 0), n - widths.get((axis, -1), 0)) for axis, n in enumerate(grid))


def _is_picture(content: NDArray, plain: float) -> bool:
    """Whether neighbours resemble each other more than in noise. An even rectangle is the object itself."""
    pairs = np.array([content[..., 1:], content[..., :-1]]).reshape(2, len(content), -1)
    pairs = pairs[..., np.isfinite(pairs).all(axis=(0, 1))]
    if not pairs.size:
        return False
    here, beside = pairs - pairs.mean(axis=2, keepdims=True)
    return bool(np.mean(here * beside) > max(4 * here.var() / np.sqrt(here.size), (plain / 4) ** 2))
