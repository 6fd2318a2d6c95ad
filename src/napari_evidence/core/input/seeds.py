"""Seeds that need no painting."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

BORDER = 0.05
"""The width of the band, as a share of each axis."""
CENTRE = 0.15
"""The radius of the disc, as a share of each axis."""


def border_and_centre_seeds(shape: Sequence[int]) -> NDArray[np.uint8]:
    """1 on a band along the border and 2 in a central disc or ball; 0 elsewhere."""
    if not 0 < len(shape) <= 3 or min(shape) < 1:
        raise ValueError(f"shape must have 1 to 3 positive lengths; got {tuple(shape)}.")
    return border_and_centre_at(np.ix_(*map(np.arange, shape)), shape)


def border_and_centre_at(where: Sequence[NDArray], shape: Sequence[int]) -> NDArray[np.uint8]:
    """The same seeds at the given coordinates only."""
    shortest = min((n for n in shape if n > 1), default=1)
    border, distance = np.zeros((), bool), np.zeros((), np.float32)
    for along, n in zip(where, shape, strict=True):
        # A thin slab has no border across its thickness: that would be most of it.
        border = border | ((np.minimum(along, n - 1 - along) < BORDER * n) & (n > 2))
        radius = max(CENTRE * (shortest if n <= 2 * shortest else n), 0.9)
        distance = distance + np.square((along - (n - 1) / 2) / radius, dtype=np.float32)
    return np.where(distance <= 1, np.uint8(2), border.astype(np.uint8))
