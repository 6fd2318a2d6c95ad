"""The default's local pass: each source gives a pixel weights of evidence, which are fused with its neighbours'."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ....core.compiled import ONE, ZERO, Booleans, Doubles, Floats, f32, kernel, rows
from ....core.input.arrays import Array
from ....core.input.scene import Scene
from ....core.model.maps import Evidence, LocalPass
from ....core.model.painted import keep_painted
from ....core.stats.fusion import TEMPER, Fusion, support
from ....core.stats.linear import linear
from ....core.stats.padding import is_content
from ....core.stats.windows import Window, halo_of
from ....core.tiling.tile_map import TileMap
from ....core.tiling.tiles import Halo, Tile
from ....evidence.impulses import add_impulses
from ....evidence.levels import two_classes
from ....evidence.levels.many_classes import ManyClasses
from ....evidence.levels.two_classes import CAP, TEXTURE, TwoClasses
from ....evidence.prior import prior_weights
from .context import Context

EDGE = 8.0
"""Where its neighbours differ by this many deviations, they count half for a pixel."""
LEANING = 0.3
"""A sensitivity of 1 moves the border by this share of the way between the classes."""
GUESS_LEANING = 2.0
"""And the guess by this weight of evidence."""
APART = 4.0
"""Evidence is pooled until the two closest of many classes are this many deviations of the noise apart."""
EMPTY = "No second class was found: the image looks like noise and shading alone."
DOUBT = 0.4
"""The log odds that are left to a label which the guess does not back at all."""
OUTLINE_ODDS, SCENE_ODDS = 3.0, 1.3
"""How much surer than the network a label may be: than its outline, if the levels part the classes cleanly, and than
its reading of the whole scene. With these the size bounds hold on about three real images in four."""


@dataclass(frozen=True)
class Settings:
    class_ids: tuple[int, ...]
    background: int | None
    """Its index, like that of `objects`."""
    objects: int
    fusion: Fusion
    sensitivity: float
    confidence: float


def local_pass(scene: Scene, context: Context, settings: Settings) -> LocalPass:
    signal, shading, levels, ids = context.signal, context.shading, context.levels, settings.class_ids
    grid, fusion, impulse_weights = scene.grid, settings.fusion, context.impulse_weights
    pool = Window.gaussian(0.0, scene.anisotropy())
    if isinstance(levels, TwoClasses):
        appearance, variance, cap = _two_classes(levels, context, settings), levels.spread**2, levels.cap
        impulse_weights = impulse_weights if impulse_weights is None or settings.objects else impulse_weights[[1, 0]]
    else:
        appearance, variance, cap = _many_classes(levels, context, settings), levels.covariance[0, 0], CAP
        pool = Window.gaussian(_pooling_width(scene, levels, context), scene.anisotropy())
    edge = f32(EDGE * np.sqrt(TEXTURE * variance + signal.noise**2))

    confidence = SCENE_ODDS * settings.confidence + DOUBT
    least = DOUBT if context.guess and context.guess.outlines else confidence
    limits = f32(min(OUTLINE_ODDS, DOUBT + cap) / TEMPER), f32(least / TEMPER), f32(confidence / TEMPER)

    def weights(tile: Tile) -> Floats:
        reading, present = signal.read(tile, grid), np.empty(tile.valid.shape, np.float32)
        values, edge_weight = reading.signal, reading.local_range
        values -= shading.cells.interpolate(shading.offset, tile.region)
        if shading.gain is not None:
            values *= shading.cells.interpolate(shading.gain, tile.region)
        guess = context.guess.over(tile.region) if context.guess else None
        own = appearance(values, reading.reliability, guess)
        _edge_weights(edge_weight.ravel(), reading.reliability.ravel(), tile.valid.ravel(), edge, present.ravel())
        if impulse_weights is not None:
            add_impulses(reading.impulses.ravel(), impulse_weights, rows(own))
        if tile.scene.class_prior is not None:
            own += prior_weights(tile.cut(tile.scene.class_prior), present)
        if context.blank is not None and settings.background is not None:
            padding = ~is_content(tile.cut(tile.scene.image), context.blank)
            own[:, padding] = f32(CAP) * (np.arange(len(ids)) == settings.background)[:, None]
            present[padding] = edge_weight[padding] = 0
        own = keep_painted(own, tile, ids)
        start = pool.sum(own) * f32(pool.noise_gain**-2) if any(pool.radius) else None
        fused = fusion(own, present, edge_weight, start)
        if guess is not None:
            pair = rows(fused)[1 - settings.objects], rows(fused)[settings.objects]
            _discount(*pair, guess.ravel(), *limits)
        return keep_painted(fused, tile, ids)

    return LocalPass(
        weights,
        context.units,
        halo_of(*signal.windows(grid), pool, *[fusion.window] * fusion.rounds),
        Evidence(len(ids), temper=TEMPER),
        {"shading": partial(_shading, scene, context)},
        (EMPTY,) * context.empty,
    )


Appearance = Callable[[Floats, Floats, Floats | None], Floats]
"""From a tile's signal less its shading, its reliability and the guess, to (K, z, y, x) weights of evidence."""


def _two_classes(levels: TwoClasses, context: Context, settings: Settings) -> Appearance:
    # What the user calls foreground is made fuller, and an empty field is all background, whichever class that is.
    swapped = settings.objects == settings.background
    objects = 1 - settings.objects if swapped and context.empty else settings.objects
    leaning = (-1 if swapped else 1) * settings.sensitivity * (not context.empty)
    slope = levels.slope(context.signal.noise)
    level = f32(levels.polarity * slope), f32(LEANING * leaning * slope * levels.contrast), f32(levels.cap)

    guessing = (
        f32(two_classes.GUESS_DISCOUNT),
        f32(GUESS_LEANING * leaning * bool(context.guess and context.guess.outlines)),
    )

    def weights(values: Floats, reliability: Floats, guess: Floats | None) -> Floats:
        own = np.empty((2, *reliability.shape), np.float32)
        guessed = np.zeros_like(reliability) if guess is None else guess
        sources = values.ravel(), reliability.ravel(), *level, guessed.ravel(), *guessing
        _weigh_two(*sources, rows(own)[1 - objects], rows(own)[objects])
        return own

    return weights


def _many_classes(levels: ManyClasses, context: Context, settings: Settings) -> Appearance:
    """With a shared covariance, each class's log-likelihood is linear in the signal."""
    means, background = levels.means, settings.background or 0
    covariance = TEXTURE * levels.covariance + context.signal.noise**2 * np.eye(means.shape[1])
    directions = np.linalg.solve(covariance, means.T).T.astype(np.float64)
    shift = -0.5 * (directions * means).sum(axis=1)
    apart = ((directions - directions[background]) * (means - means[background])).sum(axis=1)
    shift[background] -= LEANING * settings.sensitivity * np.sort(apart)[1]
    return lambda values, reliability, guess: support(linear(values, directions, shift), CAP, reliability)


def _pooling_width(scene: Scene, levels: ManyClasses, context: Context) -> float:
    """In strong noise no single pixel speaks clearly for a middle class, so fusion starts from pooled evidence."""
    means: Doubles = levels.means
    distances = np.linalg.norm(means[:, None] - means, axis=-1)[np.triu_indices(len(means), 1)]
    pixels = (APART * context.signal.noise / max(distances.min(), 1e-9)) ** 2
    return min(scene.width_to_average(pixels), context.signal.smoothing) if pixels > 4 else 0.0


def _shading(scene: Scene, context: Context) -> Array:
    """In the image's own units, averaged over the channels."""
    units, signal, shading = context.units, context.signal, context.shading
    back = np.linalg.pinv(signal.directions)[:, 0] * units.scale
    field = (shading.level - signal.shift[0]) * back.mean() + units.origin.mean()
    field = field.clip(np.finfo(f32).min / 4, np.finfo(f32).max / 4).astype(f32)
    return TileMap(lambda tile: shading.cells.interpolate(field, tile.region), units, Halo(), 1).over(scene)[0]


@kernel
def _weigh_two(
    values: Floats,
    reliability: Floats,
    slope: np.float32,
    lead: np.float32,
    cap: np.float32,
    guess: Floats,
    discount: np.float32,
    leaning: np.float32,
    against: Floats,
    towards: Floats,
) -> None:
    """The level and the guess each support one class, so where they differ there is conflict."""
    for n in range(len(values)):
        level = reliability[n] * min(max(slope * values[n] + lead, -cap), cap)
        guessed = discount * guess[n] + leaning
        against[n] = max(-level, ZERO) + max(-guessed, ZERO)
        towards[n] = max(level, ZERO) + max(guessed, ZERO)


@kernel
def _discount(
    against: Floats, towards: Floats, guess: Floats, scale: np.float32, least: np.float32, most: np.float32
) -> None:
    """Neighbours share the guess's doubt, so their agreement cannot lift a pixel above it. No label moves."""
    for n in range(len(guess)):
        lead = towards[n] - against[n]
        limit = min(least + scale * max(guess[n] if lead > ZERO else -guess[n], ZERO), most)
        share = limit / np.sqrt(f32(0.25) * limit * limit + lead * lead)
        against[n], towards[n] = share * against[n], share * towards[n]


@kernel
def _edge_weights(ranges: Floats, reliability: Floats, valid: Booleans, edge: np.float32, present: Floats) -> None:
    """In place. On a strong edge a pixel knows better than its neighbours, unless it is corrupted."""
    for n in range(len(ranges)):
        steep = reliability[n] * ranges[n] / edge
        present[n] = f32(valid[n])
        ranges[n] = present[n] / (ONE + steep * steep * steep * steep)
