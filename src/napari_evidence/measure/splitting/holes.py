"""The background that a mask encloses."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.compiled import Booleans
from ..by_id import Runs, maxima
from .pieces import Pieces

ROUND = 0.96
"""A hole is round if it fills this share of the ellipse with the same second moments."""
SMALL = 0.15
"""The share of its clump from which a hole may be the inside of a ring of objects."""


@dataclass(frozen=True, eq=False)
class Holes:
    pixels: np.ndarray
    """Flat indices."""
    owner: np.ndarray
    inner: Booleans
    """For each hole, whether it seems to lie inside one object: round, or too small to tell. Gaps are pointed."""

    @classmethod
    def of(cls, pieces: Pieces, outside: Booleans) -> "Holes":
        """From the mask's pieces. Background that touches `outside`, which includes a rim around the image, is open."""
        enclosed = (pieces.values == 0) & (pieces.maxima(outside) == 0)
        chosen, ndim, sizes = enclosed[pieces.owner], outside.ndim, pieces.sizes()
        starts, lengths, size = pieces.starts[chosen], pieces.lengths[chosen], sizes[enclosed]
        owner = (np.cumsum(enclosed) - 1)[pieces.owner[chosen]]
        first_pixels = np.array(np.unravel_index(starts, outside.shape))
        moments = Runs(np.arange(len(size)), owner, first_pixels, lengths).moments()
        spread = np.linalg.det((moments.scatter / size).T + np.eye(ndim) / 12)
        ellipse = (math.pi * (ndim + 2)) ** (ndim / 2) / math.gamma(ndim / 2 + 1) * np.sqrt(spread)
        clump = sizes[pieces.owner[pieces.first_runs[enclosed] - 1]]
        pixels = np.arange(lengths.sum()) + np.repeat(starts + lengths - np.cumsum(lengths), lengths)
        inner = (size <= 3**ndim) | ((size >= ROUND * ellipse) & (size < SMALL * clump))
        return cls(pixels, np.repeat(owner, lengths), inner)

    @property
    def within_objects(self) -> np.ndarray:
        return self.pixels[self.inner[self.owner]]

    def fill(self, labels: np.ndarray) -> None:
        """Give each hole to the object around it, and clear those that several objects share."""
        flat, strides = labels.reshape(-1), np.array(labels.strides) // labels.itemsize
        flat[self.pixels] = 0
        around = flat[self.pixels + np.r_[strides, -strides][:, None]]
        highest = maxima(self.owner, around.max(axis=0), len(self.inner))
        lowest = -maxima(self.owner, np.where(around, -around, -np.inf).max(axis=0), len(self.inner))
        flat[self.pixels] = np.where(highest == lowest, highest, 0)[self.owner]
