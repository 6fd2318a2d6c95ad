"""The robust variant's model: from a pixel's signal to its evidence, which is then fused with its neighbours'."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import ONE, Booleans, Doubles, Floats, f32, kernel, rows
from ....core.input.arrays import Array
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.model.maps import Evidence, LocalPass
from ....core.model.model import ImageModel, Updates
from ....core.model.painted import keep_painted
from ....core.stats.fusion import Fusion, support
from ....core.stats.padding import find_padding, is_content
from ....core.stats.windows import Window, halo_of
from ....core.stored import stored
from ....core.tiling.tile_map import TileMap
from ....core.tiling.tiles import Halo, Tile
from ....evidence.prior import prior_weights
from .appearance import Context
from .many_classes import ManyClasses
from .signal import Signal, project
from .survey import Survey, survey
from .two_classes import TwoClasses

CAP = 10.0
"""The most that one pixel's appearance can weigh. It is what makes the class tails heavy."""
TEXTURE = 0.3
"""The share of a class's own variation that counts as noise. The rest is smooth, and neighbours share it."""
EDGE = 8.0
"""Where its neighbours differ by this many deviations, a pixel heeds them half."""
TEMPER = 0.4
"""Neighbours have heard each other, so their evidence overlaps. This calibrates the masses, and moves no label."""
LEANING = 0.3
"""A sensitivity of 1 moves the border by this share of the way between the classes."""
APART = 4.0
"""Evidence is pooled until the two closest classes are this many deviations of the noise apart."""
EMPTY = "No second class was found: the image looks like noise and shading alone."

Surveyed = tuple[Survey, NDArray | None]
"""The survey of a scene, and the value of its blank border."""


@stored(
    "evidential-robust",
    "units",
    "signal",
    "appearance",
    "impulse_weights",
    "alpha",
    "reach",
    "rounds",
    "sensitivity",
    "pixel_size",
)
@dataclass(frozen=True, eq=False, kw_only=True)
class RobustModel(ImageModel[Surveyed]):
    tolerance = 0.01
    units: Units
    signal: Signal
    appearance: TwoClasses | ManyClasses
    impulse_weights: Doubles
    """(K, 2): the weights of evidence of pepper and of salt. They are 0 unless one class is clipped more often."""
    alpha: float
    reach: float
    """The width of the fusion window, in pixels."""
    rounds: int
    sensitivity: float
    pixel_size: float | None
    """Of the image that was fitted, if known. At another pixel size every width is rescaled."""

    def __post_init__(self) -> None:
        super().__post_init__()
        classes, weights = len(self.class_ids), self.impulse_weights
        shapes = self.appearance.means.shape, weights.shape, self.signal.directions.shape[1]
        if shapes != ((classes, len(self.signal.shift)), (classes, 2), self.channels):
            raise ValueError("The model's appearance does not match its classes and channels.")
        fusion = 0 < self.alpha <= 1 and 0 < self.reach <= 8 and 0 <= self.rounds <= 32
        scale = self.pixel_size is None or 0 < self.pixel_size < np.inf
        if not (fusion and scale and abs(self.sensitivity) <= 1 and ((weights >= 0) & (weights <= CAP)).all()):
            raise ValueError("The model's constants are out of range.")

    @property
    def channels(self) -> int:
        return self.units.channels

    def _zoom(self, scene: Scene) -> float:
        size = scene.pixel_size()
        return float(np.clip(self.pixel_size / size, 1 / 8, 8)) if self.pixel_size and size else 1.0

    def local_pass(self, scene: Scene, surveyed: Surveyed) -> LocalPass:
        zoom, grid = self._zoom(scene), scene.grid
        context, blank = self.appearance.context(surveyed[0], zoom), surveyed[1]
        window = Window.gaussian(self.reach * zoom, scene.anisotropy(), 2.0)
        fusion = Fusion.with_alpha(window, self.alpha, self.rounds)
        pool = Window.gaussian(self._pooling_width(scene) * zoom, scene.anisotropy())
        covariance = TEXTURE * self.appearance.covariance + self.signal.noise**2 * np.eye(len(self.signal.shift))
        directions, shift = self._discriminants(covariance)
        edge, impulse_weights = f32(EDGE * np.sqrt(covariance[0, 0])), np.array(self.impulse_weights, f32, order="C")

        def weights(tile: Tile) -> Floats:
            reading, present = self.signal.read(tile, grid), np.empty(tile.valid.shape, np.float32)
            signal, reliability, heed = reading.signal, reading.reliability, reading.relief
            signal -= context.lattice.interpolate(context.offset, tile.region)
            if context.gain is not None:
                signal *= context.lattice.interpolate(context.gain, tile.region)
            own = support(project(signal, directions, shift), CAP, reliability)
            _relief_to_heed(heed.ravel(), reliability.ravel(), tile.valid.ravel(), edge, present.ravel())
            if impulse_weights.any():
                _add_impulses(reading.impulses.ravel(), impulse_weights, rows(own))
            if tile.scene.class_prior is not None:
                own += prior_weights(tile.cut(tile.scene.class_prior), present)
            if blank is not None and self.background:
                padding = ~is_content(tile.cut(tile.scene.image), blank)
                own[:, padding] = f32(CAP) * (np.array(self.class_ids) == self.background)[:, None]
                present[padding] = heed[padding] = 0
            own = keep_painted(own, tile, self.class_ids)
            start = pool.sum(own) * f32(pool.noise_gain**-2) if any(pool.radius) else None
            fused = fusion(own, present, heed, start)
            return keep_painted(fused, tile, self.class_ids)

        return LocalPass(
            weights,
            self.units,
            halo_of(*self.signal.windows(grid), pool, *[window] * self.rounds),
            Evidence(len(self.class_ids), temper=TEMPER),
            {"shading": partial(self._shading, scene, context)},
            (EMPTY,) if np.count_nonzero(context.shares) == 1 else (),
        )

    def _pooling_width(self, scene: Scene) -> float:
        """In strong noise no single pixel speaks clearly for a middle class, so fusion starts from pooled evidence."""
        means = self.appearance.means
        distances = np.linalg.norm(means[:, None] - means, axis=-1)[np.triu_indices(len(means), 1)]
        pixels = (APART * self.signal.noise / max(distances.min(), 1e-9)) ** 2
        return min(scene.width_to_average(pixels), self.signal.smoothing) if len(means) > 2 and pixels > 4 else 0.0

    def context(self, scene: Scene) -> Surveyed:
        content, blank = find_padding(scene, len(self.class_ids))
        return survey(content, self.units, self.signal, self._zoom(scene)), blank

    def _discriminants(self, covariance: Doubles) -> tuple[Doubles, Doubles]:
        """With a shared covariance, each class's log-likelihood is linear in the signal."""
        means = self.appearance.means
        directions = np.linalg.solve(covariance, means.T).T.astype(np.float64)
        shift = -0.5 * (directions * means).sum(axis=1)
        background = self.class_ids.index(self.background or self.class_ids[0])
        apart = ((directions - directions[background]) * (means - means[background])).sum(axis=1)
        shift[background] -= LEANING * self.sensitivity * np.sort(apart)[1]
        return directions, shift

    def _shading(self, scene: Scene, context: Context) -> Array:
        """In the image's own units, averaged over the channels."""
        back = np.linalg.pinv(self.signal.directions)[:, 0] * self.units.scale
        field = (context.shading - self.signal.shift[0]) * back.mean() + self.units.origin.mean()
        field = field.clip(np.finfo(f32).min / 4, np.finfo(f32).max / 4).astype(f32)
        shading = TileMap(lambda tile: context.lattice.interpolate(field, tile.region), self.units, Halo(), 1)
        return shading.over(scene)[0]

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        from .fit import fit

        return fit(scenes, self.class_ids, alpha=self.alpha, sensitivity=self.sensitivity, like=self)


@kernel
def _add_impulses(impulses: NDArray[np.uint8], weights: Floats, own: Floats) -> None:
    for k in range(len(own)):
        row, pepper, salt = own[k], weights[k, 0], weights[k, 1]
        for n in range(len(impulses)):
            row[n] += pepper * f32(impulses[n] == 1) + salt * f32(impulses[n] == 2)


@kernel
def _relief_to_heed(relief: Floats, reliability: Floats, valid: Booleans, edge: np.float32, present: Floats) -> None:
    """In place. On a strong edge a pixel knows better than its neighbours, unless it is corrupted."""
    for n in range(len(relief)):
        steep = reliability[n] * relief[n] / edge
        present[n] = f32(valid[n])
        relief[n] = present[n] / (ONE + steep * steep * steep * steep)
