"""Evidential EM as Chen, Hu and Cremers published it. Equation numbers are the paper's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.compiled import Doubles, Floats, kernel, log, rows
from ...core.input.scene import Scene, painted_ids
from ...core.model.maps import Evidence, LocalPass
from ...core.model.model import Update, Updates, guess_background
from ...core.stats import pixels
from ...core.stats.fusion import RULES, masses, weight_of
from ...core.stats.gaussians import Gaussians, normalise
from ...core.stats.moments import Moments
from ...core.stats.windows import Window, halo_of
from ...core.stored import stored
from ...core.tiling.sampling import measure_units
from ...core.tiling.threads import parallel_map
from ...core.tiling.tiles import Tile, read_tile, split, whole
from ..baselines import GaussianModel, content_sample

DEFAULT_ALPHA = 0.5


@stored("evidential-published", "units", "gaussians", "alpha", "neighbourhood", "rule")
@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedModel(GaussianModel):
    alpha: float
    neighbourhood: int
    rule: str

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.neighbourhood not in range(1, 32, 2):
            raise ValueError(f"neighbourhood must be odd, from 1 to 31; got {self.neighbourhood}.")
        if not 0 < self.alpha <= 1 or self.rule not in RULES:
            raise ValueError("The model's alpha or rule is out of range.")

    def likelihoods(self, tile: Tile) -> Floats:
        """Equation 12 without alpha: each class's share of the likelihood, and 0 where a pixel is left out."""
        shares = self.gaussians.log_density(tile.values)
        normalise(shares, tile.valid.astype(np.float32))
        return shares

    def fused_weights(self, window: Window, tile: Tile) -> Floats:
        """Equation 16, as the sum of each class's weights of evidence, followed by their total."""
        weights = np.empty((len(self.class_ids) + 1, *tile.valid.shape), np.float32)
        odds = self.alpha * math.exp(weight_of(self.alpha))
        _weights_of_evidence(rows(self.likelihoods(tile)), np.float32(odds), rows(weights))
        weights[-1] = tile.valid * np.float32(weight_of(self.alpha))
        return window.sum(weights)

    def local_pass(self, scene: Scene, context: None) -> LocalPass:
        window = Window.box(self.neighbourhood, scene.grid)
        reading = Evidence(len(self.class_ids), self.rule, has_total=True)
        return LocalPass(partial(self.fused_weights, window), self.units, halo_of(window), reading)

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        classes = len(self.class_ids)
        scenes = content_sample(scenes, classes)
        start = replace(self, units=measure_units(scenes))
        return iterate(start, scenes, np.full(classes, 1 / (classes + 1)), lambda model, shares: model)


@kernel
def _weights_of_evidence(shares: Floats, odds: np.float32, out: Floats) -> None:
    for k in range(len(shares)):
        share, weight = shares[k], out[k]
        for n in range(len(share)):
            weight[n] = log(np.float32(1) + odds * share[n])


def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float, neighbourhood: int, rule: str) -> Updates:
    """Step (i): training sets from two thresholds, or from the seeds."""
    scenes = content_sample(scenes, len(class_ids))
    units, seeded = measure_units(scenes), bool(painted_ids(scenes))
    if seeded:
        gaussians = pixels.seeded_start(scenes, units, class_ids)[0]
        priors = np.full(len(class_ids), 1 / (len(class_ids) + 1))  # the area of a stroke says nothing
    else:
        gaussians, priors = pixels.threshold_start(pixels.read_chunks(scenes, units), units, len(class_ids))

    def finish(model: PublishedModel, shares: Doubles) -> PublishedModel:
        order = np.arange(len(class_ids)) if seeded else pixels.by_brightness(model.gaussians.means, units)
        return replace(model, gaussians=model.gaussians[order], background=guess_background(class_ids, shares[order]))

    start = PublishedModel(
        class_ids=class_ids,
        background=None,
        units=units,
        gaussians=gaussians,
        alpha=float(alpha),
        neighbourhood=int(neighbourhood),
        rule=rule,
    )
    return iterate(start, scenes, priors, finish)


def iterate(
    model: PublishedModel,
    scenes: Sequence[Scene],
    priors: Doubles,
    finish: Callable[[PublishedModel, Doubles], PublishedModel],
) -> Updates:
    """Steps (ii) to (vi). `priors` are those of the classes; the rest is the prior of "either"."""
    tiles = []
    for scene in scenes:
        window = Window.box(model.neighbourhood, scene.grid)
        for region in split(whole(scene), window.radius, 2**16):
            tile = read_tile(scene, model.units, region, halo_of(window))
            counted = np.zeros(tile.valid.shape, np.float32)
            counted[tile.core] = tile.valid[tile.core]
            tiles.append((tile, window, counted))
    pixel_count = sum(float(counted.sum()) for _, _, counted in tiles)

    def posteriors(mass: Floats, ignorance: Floats | np.float32, counted: Floats) -> Floats:
        """The fraction that equations 13 to 15 share."""
        mass *= priors.astype(np.float32)[:, None, None, None]
        either = ignorance * np.float32(max(1 - priors.sum(), 0))
        mass *= counted / np.maximum(mass.sum(axis=0) + either, np.float32(1e-35))
        return mass

    def prior_sums(tile: Tile, window: Window, counted: Floats) -> Doubles:
        unfused = model.likelihoods(tile) * np.float32(model.alpha)
        return rows(posteriors(unfused, np.float32(1 - model.alpha), counted)).sum(axis=1).astype(np.float64)

    def class_moments(tile: Tile, window: Window, counted: Floats) -> Moments:
        weights = model.fused_weights(window, tile)
        fused = masses(weights[:-1], model.rule, weights[-1])
        return Moments.of(tile.values, posteriors(fused[:-2], fused[-2], counted), model.gaussians.means)

    while True:
        priors = np.sum(parallel_map(lambda tile: prior_sums(*tile), tiles), axis=0) / pixel_count  # equation 13
        moments = Moments.total(parallel_map(lambda tile: class_moments(*tile), tiles))
        # Equations 14 and 15, divided by the sum of the weights. As printed, they leave the grey range.
        gaussians: Gaussians = moments.gaussians(about_centres=True)
        change = np.abs(gaussians.means - model.gaussians.means).max()
        model = replace(model, gaussians=gaussians)
        yield Update(change, partial(finish, model, moments.counts))
