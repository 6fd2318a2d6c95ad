"""EM on the evidence of change, and the fusion that turns its classes into a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...core.compiled import Doubles, Floats
from ...core.input.batches import Batch
from ...core.input.scene import Scene
from ...core.model.maps import Evidence, LocalPass
from ...core.model.model import ImageModel, Update, Updates
from ...core.model.painted import keep_painted
from ...core.stats.fusion import Fusion, support
from ...core.stats.gaussians import Gaussians, normalise
from ...core.stats.moments import Moments
from ...core.stats.windows import Window, halo_of
from ...core.stored import stored
from ...core.tiling.sampling import NothingToSegmentError
from ...core.tiling.tile_map import TileMap
from ...core.tiling.tiles import Tile
from .dates import CLASS_IDS, UNCHANGED, read_pair
from .evidence import Comparison
from .sensors import SENSORS

ALPHA = 0.5
ROUNDS = 4
CAP = 8.0
"""The most weight that a pixel's own evidence has."""
RARITY = 0.9
"""The weight of the classes' shares. Below 1, because the neighbours say much the same again."""
APART = 2.75
"""Change lies at least this many standard deviations from no change, so that noise is never cut in two."""
SHARED = slice(1, None)
"""The Gaussians with one variance. Quiet ground has its own, or the tails of uneven noise would pass for change."""
MIN_SPREAD = 0.01
MIN_SHARE = 1e-5
PAINTED_SHARE = 0.1
"""The strokes of a class weigh as much in the fit as this share of the scene."""
PADDED = "A date has a border of zeros. Where it is 0 nothing can be compared, and the label is unchanged."


@stored("change", "sensor", "bands", "levels", "shares", "spread", "alpha", "sensitivity")
@dataclass(frozen=True, eq=False, kw_only=True)
class ChangeModel(ImageModel[Comparison]):
    method = "detect_change"
    tolerance = 7e-3
    sensor: str
    bands: int
    levels: Doubles
    """The mean evidence of the unchanged pixels, and of the sensor's two kinds of change."""
    shares: Doubles
    spread: float
    alpha: float
    sensitivity: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sensor not in SENSORS or self.class_ids != CLASS_IDS or self.bands < 1:
            raise ValueError("The model's sensor, classes or bands are not those of change detection.")
        if self.levels.shape != (3,) or self.shares.shape != (3,) or not np.abs(self.levels).max() < 1e3:
            raise ValueError("A change model needs three finite levels, each with its share.")
        positive = np.array([*self.shares, self.alpha, self.spread / 1e3])
        if not ((positive > 0) & (positive <= 1)).all() or self.spread < MIN_SPREAD or abs(self.sensitivity) > 1:
            raise ValueError("The model's shares, spread, alpha or sensitivity are out of range.")

    @property
    def channels(self) -> int:
        return 2 * self.bands

    def read(self, before: Any, after: Any, **layout: Any) -> Batch:  # type: ignore[override]
        batch = read_pair(before, after, **layout)
        if batch.scenes[0].channels != self.channels:
            raise ValueError(
                f"The model was fitted on {self.bands} channel(s), but these images have "
                f"{batch.scenes[0].channels // 2}. Check channel_axis, or fit a new model."
            )
        return batch

    def context(self, scene: Scene) -> Comparison:
        try:
            return Comparison.of(scene, self.sensor)
        except NothingToSegmentError:  # an empty pair in a batch: any comparison leaves all of it out
            return Comparison.of(Scene(np.ones((self.channels, 1, 1, 1)), (1,)), self.sensor)

    def local_pass(self, scene: Scene, comparison: Comparison) -> LocalPass:
        window = Window.gaussian(comparison.sensor.reach, scene.anisotropy())
        fusion = Fusion.with_alpha(window, self.alpha, ROUNDS)
        halo, units = halo_of(comparison.window, *[window] * ROUNDS), comparison.sensor.units
        # Sensitivity moves the levels of change, and with them the boundary, by up to half of their distance.
        levels = self.levels[0] + (self.levels - self.levels[0]) * (1 - self.sensitivity / 2)
        gaussians = Gaussians(levels[:, None], np.full((3, 1, 1), self.spread**2))

        def fused(tile: Tile, evidence: Floats) -> Floats:
            scores = gaussians.log_density(evidence[None], RARITY * np.log(self.shares))
            np.maximum(scores[1], scores[2], out=scores[1])
            present = tile.valid.astype(np.float32)
            own = keep_painted(support(scores[:2], CAP, present), tile, CLASS_IDS)
            return keep_painted(fusion(own, present), tile, CLASS_IDS)

        def weights(tile: Tile) -> Floats:
            tile = comparison.seen(tile)
            return fused(tile, comparison.evidence(tile))

        def direction(tile: Tile) -> np.ndarray:
            tile = comparison.seen(tile)
            evidence = comparison.evidence(tile)
            unchanged, changed = fused(tile, evidence)
            brighter = comparison.sensor.brightening(tile, comparison.window, evidence) > 0
            return (np.where(brighter, np.int8(1), np.int8(-1)) * ((changed > unchanged) & tile.valid))[None]

        directions = TileMap(direction, units, halo, 1, np.int8)
        maps = {"direction": lambda: directions.over(scene)[0]}
        return LocalPass(weights, units, halo, Evidence(2), maps, (PADDED,) if comparison.padded else ())

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        return fit(scenes, CLASS_IDS, sensor=self.sensor, alpha=self.alpha, sensitivity=self.sensitivity)


def fit(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], *, sensor: str, alpha: float | None, sensitivity: float
) -> Updates:
    """Four Gaussians: quiet and noisy unchanged ground about one level, and two kinds of change."""
    contexts = {}
    for scene in scenes:
        try:
            contexts[scene] = Comparison.of(scene, sensor)
        except NothingToSegmentError:
            continue
    if not (comparisons := list(contexts.values())):
        raise NothingToSegmentError
    values, counts, barred = _training(comparisons)
    sides = np.array(SENSORS[sensor].sides)
    # A quarter of a Gaussian lies within 0.32 standard deviations of its mean.
    spread = max(float(np.mean([np.ptp(c.sensor.calm_quarter(c.sample)) for c in comparisons])) / 0.64, MIN_SPREAD)
    levels, variances = np.r_[0, 0, 4 * sides] * spread, np.array([0.7, 2, 2, 2]) * spread**2
    shares = np.array([0.6, 0.3, 0.05, 0.05])
    while True:
        posteriors = Gaussians(levels[:, None], variances[:, None, None]).log_density(values, np.log(shares))
        posteriors -= barred
        normalise(posteriors, counts)
        moments = Moments.of(values, posteriors, levels[:, None])
        previous = np.array([levels, np.sqrt(variances)])
        levels, shares = moments.means[:, 0], np.maximum(moments.counts / moments.counts.sum(), MIN_SHARE)
        levels[:2] = np.average(levels[:2], weights=shares[:2])
        variances = moments.covariances()[:, 0, 0] + (moments.means[:, 0] - levels) ** 2 + MIN_SPREAD**2
        spread = max(float(np.sqrt(shares @ variances)), MIN_SPREAD)
        variances[SHARED] = np.average(variances[SHARED], weights=shares[SHARED])
        distances = np.sign(sides) * (levels[2:] - levels[0])
        levels[2:] = levels[0] + np.sign(sides) * np.maximum(distances, APART * spread)
        model = partial(
            ChangeModel,
            class_ids=class_ids,
            background=UNCHANGED,
            sensor=sensor,
            bands=scenes[0].channels // 2,
            levels=levels[1:],
            shares=np.array([min(shares[:2].sum(), 1), *shares[2:]]),
            spread=spread,
            alpha=float(alpha or ALPHA),
            sensitivity=float(sensitivity),
        )
        change = np.abs([levels, np.sqrt(variances)] - previous).sum(axis=0) @ np.sqrt(shares) / spread
        yield Update(change, model, contexts=contexts)


def _training(comparisons: Sequence[Comparison]) -> tuple[Floats, Floats, Floats]:
    """(1, N) evidence, the weight of each value, and a (4, N) penalty on the Gaussians that its stroke rules out."""
    groups = [np.concatenate(parts) for parts in zip(*((c.sample, *c.painted) for c in comparisons), strict=True)]
    sizes = [len(group) for group in groups]
    counts = np.repeat(np.array([1, PAINTED_SHARE, PAINTED_SHARE]) / np.maximum(sizes, 1), sizes)
    barred = np.repeat(np.array([[0, 0, 1], [0, 0, 1], [0, 1, 0], [0, 1, 0]], np.float32) * 1e9, sizes, axis=1)
    return np.concatenate(groups)[None], counts.astype(np.float32), barred
