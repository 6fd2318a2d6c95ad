"""One image at one resolution, and the fusion of its evidence."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...core.compiled import ONE, ZERO, Booleans, Doubles, Floats, exp, f32, kernel, rows, summing_kernel
from ...core.input.scene import Region, Scene, Triple
from ...core.stats.fusion import Fusion, support
from ...core.stats.gaussians import normalise
from ...core.stats.windows import Window, grown
from ...core.tiling.tiles import Halo, Tile
from .appearance import POSITION, Appearance
from .poses import box_of, indices_of, warp
from .stack import CLASS_IDS, FOREGROUND

APPEARANCE_CAP = 4.0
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
    prior_shares: tuple[float, float]
    """How much of the shape's weight a pixel counts, in a cluttered image and in one with white noise."""
    sigma: float
    strength: float
    rounds: int

    def budget(self, grid: Triple) -> int:
        return self.points[min(grid) > 1]

    def prior_share(self, whiteness: float) -> float:
        cluttered, noisy = self.prior_shares
        return cluttered + whiteness * (noisy - cluttered)

    def fusion(self, scene: Scene) -> Fusion:
        return Fusion(Window.gaussian(self.sigma, scene.anisotropy()), self.strength, self.rounds)


COARSE = Stage((6000, 2**15), prior_shares=(1.0, 0.2), sigma=1.5, strength=2.0, rounds=4)
"""Finds the object. The prior leads, and neighbours hold the outline loosely so that it can move."""
FINE = Stage((2**17, 2**19), prior_shares=(0.6, 0.12), sigma=1.2, strength=10.0, rounds=8)
"""Draws its outline. Neighbours repeat each other's prior, so each pixel counts only a share of it."""


def halo_of(fusion: Fusion) -> Halo:
    """The fusion's own, and a pixel more for the gradient along each axis that it spans."""
    return Halo(tuple(reach + bool(reach) for reach in fusion.halo.reach), fusion.halo.margin)


@dataclass(frozen=True, eq=False)
class ImageView:
    """The pixels of a tile, with a margin of left-out ones around the image."""

    values: Floats
    features: Floats
    """The values, followed by the position."""
    inside: Floats
    """1 where the pixel takes part, else 0."""
    trust: Floats
    edge_level: float
    painted: NDArray | None
    box: Doubles
    """From its indices to the image's box."""
    fusion: Fusion

    @classmethod
    def of(
        cls,
        tile: Tile,
        fusion: Fusion,
        box: Doubles,
        axes: Triple,
        painted: NDArray | None,
        edge_level: float | None = None,
    ) -> ImageView:
        """`box` is the scene's. Colours may vary along `axes`. Without an `edge_level`, the tile's is measured."""
        inside, edges = tile.valid.astype(np.float32), np.zeros(tile.valid.shape, np.float32)
        for radius, stride in zip(fusion.window.radius, edges.strides, strict=True):
            if radius:
                _add_squared_slopes(rows(tile.values), inside.reshape(-1), stride // edges.itemsize, edges.reshape(-1))
        if edge_level is None:
            edge_level = EDGE * float(edges.sum(dtype=np.float64) / (np.count_nonzero(tile.valid) + 1)) + 1e-9
        trust = inside / (1 + np.square(edges / edge_level))
        shift = np.eye(4)
        shift[:3, 3] = [s.start for s in tile.region]
        painted = None if painted is None else painted * tile.valid
        box, indices = box @ shift, np.indices(inside.shape, sparse=True)
        places = [np.broadcast_to(POSITION * (box[a, a] * indices[a] + box[a, 3]), inside.shape) for a in axes]
        return cls(
            tile.values, np.array([*tile.values, *places], np.float32), inside, trust, edge_level, painted, box, fusion
        )

    def sees(self, field: Floats, pose: Doubles) -> Floats:
        """A field of the common frame at these pixels."""
        return warp(field, indices_of(field.shape) @ pose @ self.box, self.inside.shape)

    def shows(self, planes: Floats, pose: Doubles, frame: Triple) -> Floats:
        """Planes of these pixels in the common frame."""
        return warp(planes, np.linalg.solve(pose @ self.box, box_of(frame)), frame)

    def colour(self, appearance: Appearance | None) -> Floats:
        """(2, z, y, x) weights of evidence from each pixel's value. No appearance means no object."""
        if appearance is None:
            return np.array([np.full_like(self.inside, PAINTED / 2), np.zeros_like(self.inside)])
        return support(appearance.log_likelihoods(self.features), APPEARANCE_CAP, self.inside)

    def fused(self, colour: Floats, odds: Floats) -> Floats:
        """Dempster's rule over colour, the shape's discounted log odds, strokes and neighbours."""
        own = np.empty_like(colour)
        _add_odds(rows(colour), odds.reshape(-1), rows(own))
        if self.painted is not None:
            own += np.float32(PAINTED) * np.stack([self.painted == class_id for class_id in CLASS_IDS])
        return self.fusion(own, self.trust)

    def strays(self, foreground: Booleans, shape: Booleans) -> Booleans:
        """The regions of foreground, with their rims, that touch neither the shape nor a foreground stroke."""
        regions, count = ndimage.label(foreground)
        anchored = np.zeros(count + 1, bool)
        anchored[regions[shape if self.painted is None else shape | (self.painted == FOREGROUND)]] = True
        if anchored[1:].all() or not anchored[1:].any():
            return np.zeros_like(foreground)
        kept = anchored[regions] & foreground
        return grown(foreground & ~kept) & ~kept

    def unshaped(self, colour: Floats) -> Floats:
        """The beliefs that colour and firm neighbours give without the shape."""
        beliefs = Fusion(self.fusion.window, FINE.strength, FINE.rounds)(colour, self.trust)
        normalise(beliefs, self.inside)
        return beliefs

    def whiteness(self, colour: Floats) -> float:
        """1 if the colours mislead pixel by pixel, as noise does; near 0 if in patches, as clutter does."""
        errors, window = self._unexplained(colour, self.unshaped(colour)), self.fusion.window
        smooth = window.sum(errors) * self.inside
        return min(1, _energy(errors) * window.noise_gain**2 / (_energy(smooth) + 1e-9))

    def overruled(self, colour: Floats, beliefs: Floats) -> Floats:
        """The foreground that the colours show but the beliefs lack, or the reverse; shrunk where it is mostly noise.

        In a faint image the beliefs only echo the shape, with its tips rounded off. The colours are noisy but free of
        that bias, and their noise cancels over the stack.
        """
        smooth = self.fusion.window.sum(self._unexplained(colour, beliefs)) * self.inside
        return smooth / np.float32(1 + _energy(smooth) / (self.inside.sum() + 1e-9))

    def _unexplained(self, colour: Floats, beliefs: Floats) -> Floats:
        """The colours' leaning, rescaled to average 0 and 1 in the two classes, less the belief in the foreground."""
        difference = np.empty_like(self.inside)
        _leaning_beyond(rows(colour), rows(beliefs), self.inside.reshape(-1), difference.reshape(-1))
        return difference if self.painted is None else difference * (self.painted == 0)


@kernel
def _add_odds(colour: Floats, odds: Floats, out: Floats) -> None:
    first, second, against, towards = colour[0], colour[1], out[0], out[1]
    for n in range(len(odds)):
        against[n] = first[n] - (odds[n] if odds[n] < ZERO else ZERO)
        towards[n] = second[n] + (odds[n] if odds[n] > ZERO else ZERO)


@summing_kernel
def _leaning_beyond(colour: Floats, beliefs: Floats, inside: Floats, out: Floats) -> None:
    first, second, ground, figure = colour[0], colour[1], beliefs[0], beliefs[1]
    low = high = ZERO
    grounds = figures = f32(1e-6)
    for n in range(len(out)):
        odds = exp(second[n] - first[n])
        out[n] = leaning = (odds - ONE) / (odds + ONE)
        low, high = low + leaning * ground[n], high + leaning * figure[n]
        grounds, figures = grounds + ground[n], figures + figure[n]
    low /= grounds
    scale = ONE / max(high / figures - low, f32(1e-3))
    for n in range(len(out)):
        out[n] = (out[n] - low) * scale * inside[n] - figure[n]


def _energy(plane: Floats) -> float:
    return float(np.vdot(plane, plane))


@dataclass(frozen=True, eq=False)
class PlacedShape:
    """The shape as a source of evidence about one image."""

    odds: Floats
    """Log odds in the common frame."""
    pose: Doubles
    share: float
    strays: Floats | None
    """Over the image's box, 1 on other objects."""

    def at(self, view: ImageView) -> Floats:
        odds = np.float32(self.share) * view.sees(self.odds, self.pose)
        return (
            odds if self.strays is None else odds - np.float32(2 * APPEARANCE_CAP) * view.sees(self.strays, np.eye(4))
        )


def fused_tile(
    fusion: Fusion,
    grid: Triple,
    axes: Triple,
    content: Region,
    edge_level: float,
    appearance: Appearance | None,
    shape: PlacedShape,
    tile: Tile,
) -> Floats:
    """The local pass at full resolution. Outside the `content` lies a frame, which is background."""
    painted = None if tile.scene.seeds is None else tile.cut(tile.scene.seeds)
    view = ImageView.of(tile, fusion, box_of(grid), axes, painted, edge_level)
    odds = shape.at(view)
    for axis, (here, kept, n) in enumerate(zip(tile.region, content, grid, strict=True)):
        along = np.arange(here.start, here.stop).clip(0, n - 1)
        np.moveaxis(odds, axis, 0)[(along < kept.start) | (along >= kept.stop)] = -PAINTED / 2
    return view.fused(view.colour(appearance), odds)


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
