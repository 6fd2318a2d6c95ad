"""The model of change: its levels, and the fusion that turns them into a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.compiled import Doubles, Floats
from ...core.input.batches import Batch
from ...core.input.scene import Scene
from ...core.model.maps import Evidence, LocalPass
from ...core.model.model import ImageModel, Update, Updates
from ...core.model.painted import keep_painted
from ...core.stats.fusion import Fusion, support
from ...core.stats.gaussians import Gaussians
from ...core.stats.windows import Window, halo_of
from ...core.stored import stored
from ...core.tiling.sampling import NothingToSegmentError
from ...core.tiling.tile_map import TileMap
from ...core.tiling.tiles import Tile
from .comparison import MIN_SPREAD, SENSORS, Comparison
from .dates import CLASS_IDS, UNCHANGED, read_pair
from .levels import iterate

ALPHA = 0.5
ROUNDS = 4
CAP = 8.0
"""The most weight that a pixel's own evidence has."""
BLANK = "A date has a blank border or gap. Nothing can be compared there, and the label is unchanged."


@stored("change", "sensor", "bands", "levels", "shares", "spread", "alpha", "reach", "sensitivity")
@dataclass(frozen=True, eq=False, kw_only=True)
class ChangeModel(ImageModel[Comparison]):
    method = "detect_change"
    tolerance = 7e-3
    sensor: str
    bands: int
    levels: Doubles
    """The mean evidence of the unchanged pixels, and of the sensor's kinds of change."""
    shares: Doubles
    spread: float
    alpha: float
    reach: float
    """The width of the fusion, in pixels."""
    sensitivity: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sensor not in SENSORS or self.class_ids != CLASS_IDS or self.bands < 1:
            raise ValueError("The model's sensor, classes or bands are not those of change detection.")
        kinds = len(SENSORS[self.sensor].sides)
        if not (self.levels.shape == self.shares.shape == (1 + kinds,) and np.abs(self.levels).max() < 1e3):
            raise ValueError("A change model needs a finite level and a share for no change and for each kind of it.")
        positive = np.array([*self.shares, self.alpha, self.reach / 8, self.spread / 1e3])
        if not ((positive > 0) & (positive <= 1)).all() or self.spread < MIN_SPREAD or abs(self.sensitivity) > 1:
            raise ValueError("The model's shares, spread, alpha, reach or sensitivity are out of range.")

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
        window = Window.gaussian(self.reach, scene.anisotropy())
        fusion = Fusion.with_alpha(window, self.alpha, ROUNDS)
        halo, units = halo_of(*comparison.windows(scene), *[window] * ROUNDS), comparison.sensor.units
        # Sensitivity moves the levels of change, and with them the boundary, by up to half of their distance.
        levels = self.levels[0] + (self.levels - self.levels[0]) * (1 - self.sensitivity / 2)
        gaussians = Gaussians(levels[:, None], np.full((len(levels), 1, 1), self.spread**2))

        def fused(tile: Tile, evidence: Floats) -> Floats:
            scores = gaussians.log_density(evidence[None], comparison.sensor.rarity * np.log(self.shares))
            np.maximum(scores[1], scores[-1], out=scores[1])
            present = tile.valid.astype(np.float32)
            own = support(scores[:2], CAP, present)
            if comparison.blanks:
                own[0, comparison.blanks.clipped(tile.cut(tile.scene.image))] = CAP
            return keep_painted(fusion(keep_painted(own, tile, CLASS_IDS), present), tile, CLASS_IDS)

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
        return LocalPass(weights, units, halo, Evidence(2), maps, (BLANK,) if any(comparison.blanks.gaps) else ())

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        return fit(scenes, CLASS_IDS, sensor=self.sensor, alpha=self.alpha, sensitivity=self.sensitivity)


def fit(
    scenes: Sequence[Scene], class_ids: tuple[int, ...], *, sensor: str, alpha: float | None, sensitivity: float
) -> Updates:
    contexts = {}
    for scene in scenes:
        try:
            contexts[scene] = Comparison.of(scene, sensor)
        except NothingToSegmentError:
            continue
    if not (comparisons := list(contexts.values())):
        raise NothingToSegmentError
    for before, now in pairwise(iterate(comparisons)):
        model = partial(
            ChangeModel,
            class_ids=class_ids,
            background=UNCHANGED,
            sensor=sensor,
            bands=scenes[0].channels // 2,
            levels=now.means[1:],
            shares=np.r_[min(now.shares[:2].sum(), 1), now.shares[2:]],
            spread=now.spread,
            alpha=float(alpha or ALPHA),
            reach=SENSORS[sensor].reach,
            sensitivity=float(sensitivity),
        )
        moved = np.abs(now.means - before.means) + np.abs(np.sqrt(now.variances) - np.sqrt(before.variances))
        yield Update(moved @ np.sqrt(now.shares) / now.spread, model, contexts=contexts)
