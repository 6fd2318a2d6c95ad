"""What one image says about its object before any shape is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...core.compiled import Floats
from ...core.input.scene import Scene
from ...core.input.units import Units
from ...core.stats.starts import otsu_thresholds
from ...core.stats.windows import Window, halo_of
from ...core.tiling.lattice import Lattice
from ...core.tiling.tiles import read_tile
from ...evidence.enclosure import enclosure
from .stack import picked

SMOOTHING, NOISY = 0.7, 0.2
EDGE = 4.0
"""A pixel counts half as an edge if its squared gradient is this many times the image's median."""


@dataclass(frozen=True, eq=False)
class Hints:
    """Its maps lie on a lattice over its scene, and run from 0 to 1."""

    enclosed: Floats
    edges: Floats
    noisy: bool
    """Whether smoothing takes much of the variation away."""

    @classmethod
    def of(cls, scene: Scene, lattice: Lattice, units: Units) -> Hints:
        part = picked(scene, lattice)
        window = Window.gaussian(SMOOTHING, part.anisotropy())
        tile = read_tile(part, units, halo=halo_of(window))
        smooth, valid = window.mean(tile.values, tile.valid)[(..., *tile.core)], tile.valid[tile.core]
        barriers = enclosure(smooth, valid)
        enclosed = (barriers / (2 * min(otsu_thresholds(barriers.ravel(), 2)[0], 1e9) + 1e-9)).clip(0, 1)
        slopes = _squared_slopes(smooth)
        edges = slopes / (slopes + EDGE * np.median(slopes[valid] if valid.any() else 0) + 1e-5)
        values = tile.values[(..., *tile.core)][:, valid]
        noisy = bool(valid.any() and (values - smooth[:, valid]).var(axis=1).sum() > NOISY * values.var(axis=1).sum())
        return cls(enclosed.astype(np.float32), edges.astype(np.float32), noisy)

    def on_edges(self, foreground: Floats) -> float:
        """The share of a foreground's outline that runs along edges."""
        outline = np.sqrt(_squared_slopes(foreground[None]))
        return float(np.vdot(outline, self.edges) / (outline.sum() + 1e-6))


def _squared_slopes(planes: Floats) -> Floats:
    slopes = (np.square(np.gradient(planes, axis=axis)).sum(axis=0) for axis in (1, 2, 3) if planes.shape[axis] > 1)
    return sum(slopes, np.zeros(planes.shape[1:], np.float32))
