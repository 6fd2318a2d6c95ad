"""One image at one resolution, and the fusion of its evidence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import ZERO, Doubles, Floats, kernel, rows
from ...core.fusion import Fusion, support
from ...core.gaussians import normalise
from ...core.mixtures import Mixture
from ...core.scene import Scene, Triple
from ...core.tiles import Halo, Tile
from ...core.windows import Window
from .poses import box_of, warp
from .stack import CLASS_IDS

APPEARANCE_CAP = 6.0
"""The most weight of evidence that one pixel's colour has."""
PAINTED = 60.0
"""The weight of a stroke, which outweighs all other sources together."""
EDGE = 3.0
"""A pixel whose squared gradient is this many times the image's mean is trusted half."""


@dataclass(frozen=True)
class Stage:
    """A resolution at which to work, and the balance of the sources there."""

    points: tuple[int, int]
    """The most pixels of an image, and of a volume."""
    prior_share: float
    sigma: float
    strength: float
    rounds: int

    def budget(self, scene: Scene) -> int:
        return self.points[min(scene.grid) > 1]

    def fusion(self, scene: Scene) -> Fusion:
        return Fusion(Window.gaussian(self.sigma, scene.anisotropy()), self.strength, self.rounds)

    def halo(self, scene: Scene) -> Halo:
        """The fusion's, and a pixel more for the gradient."""
        halo, long = self.fusion(scene).halo, [n > 1 for n in scene.grid]
        return Halo(tuple(np.add(halo.reach, long).tolist()), tuple(np.maximum(halo.margin, long).tolist()))


COARSE = Stage((6000, 2**15), prior_share=1.0, sigma=1.5, strength=2.0, rounds=4)
"""Finds the object. The prior leads, and neighbours hold the outline loosely so that it can move."""
FINE = Stage((2**17, 2**19), prior_share=0.25, sigma=1.5, strength=10.0, rounds=8)
"""Draws its outline. Neighbours repeat each other's prior, so each pixel counts only a share of it."""


@dataclass(frozen=True, eq=False)
class View:
    """The pixels of a tile, with a margin of left-out ones around the image."""

    values: Floats
    inside: Floats
    """1 where the pixel takes part, else 0."""
    trust: Floats
    edge_level: float
    painted: NDArray | None
    box: Doubles
    """From its indices to the image's box."""
    fusion: Fusion
    prior_share: float

    @classmethod
    def of(
        cls, tile: Tile, stage: Stage, fusion: Fusion, box: Doubles, painted: NDArray | None, edge_level: float | None
    ) -> View:
        """`box` is that of the tile's scene. Without an `edge_level` the tile's own is measured."""
        inside, edges = tile.valid.astype(np.float32), np.zeros(tile.valid.shape, np.float32)
        for length, stride in zip(edges.shape, edges.strides, strict=True):
            if length > 1:
                _add_squared_slopes(rows(tile.values), inside.reshape(-1), stride // edges.itemsize, edges.reshape(-1))
        if edge_level is None:
            edge_level = EDGE * float(edges.sum(dtype=np.float64)) / max(np.count_nonzero(tile.valid), 1) + 1e-9
        trust = inside / (1 + np.square(edges / np.float32(edge_level)))
        shift = np.eye(4)
        shift[:3, 3] = [s.start for s in tile.region]
        painted = None if painted is None else painted * tile.valid
        return cls(tile.values, inside, trust, edge_level, painted, box @ shift, fusion, stage.prior_share)

    def sees(self, field: Floats, pose: Doubles) -> Floats:
        """A field of the common frame at these pixels."""
        return warp(field, np.linalg.solve(box_of(field.shape), pose @ self.box), self.inside.shape)

    def shows(self, plane: Floats, pose: Doubles, frame: Triple) -> Floats:
        """A plane of these pixels in the common frame."""
        return warp(plane, np.linalg.solve(pose @ self.box, box_of(frame)), frame)

    def fused(self, appearance: tuple[Mixture, Mixture] | None, prior: Floats) -> Floats:
        """(2, z, y, x) weights of evidence from colour, the prior's log odds, strokes and neighbours.

        An image without an appearance of its own shows no object, which conflicts with the prior.
        """
        own = np.zeros((2, *prior.shape), np.float32)
        if appearance is None:
            own[0] = PAINTED / 2
        else:
            for mixture, scores in zip(appearance, own, strict=True):
                mixture.log_density(self.values, scores)
            support(own, APPEARANCE_CAP, self.inside)
        if self.painted is not None:
            for class_id, weights in zip(CLASS_IDS, own, strict=True):
                weights[self.painted == class_id] += PAINTED
        shape = np.maximum([-prior, prior], 0)
        # The first beliefs take the prior in full, so that they start on the right side of the outline.
        return self.fusion(own + np.float32(self.prior_share) * shape, self.trust, start=own + shape)

    def beliefs(self, appearance: tuple[Mixture, Mixture] | None, prior: Floats) -> Floats:
        """(2, z, y, x): each pixel's share in each class, and 0 where it is left out."""
        weights = self.fused(appearance, prior)
        normalise(weights, self.inside)
        return weights


@kernel
def _add_squared_slopes(values: Floats, inside: Floats, stride: int, out: Floats) -> None:
    """Central differences along one axis, where all three pixels take part."""
    count = len(inside) - 2 * stride
    here, before, after, target = inside[stride:], inside[:count], inside[2 * stride :], out[stride:]
    for c in range(len(values)):
        low, high = values[c, :count], values[c, 2 * stride :]
        for n in range(count):
            slope = high[n] - low[n] if here[n] * before[n] * after[n] > ZERO else ZERO
            target[n] += slope * slope
