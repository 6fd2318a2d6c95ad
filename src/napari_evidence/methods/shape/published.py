"""Shape-model EM as published: one Bernoulli prior per pixel, and two Gaussians per image.

docs/shape-model.md derives the steps.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.compiled import Floats
from ...core.input.scene import Scene
from ...core.input.seeds import border_and_centre_at
from ...core.model.maps import LocalPass, Posteriors
from ...core.model.model import Update, Updates
from ...core.stats.gaussians import Gaussians
from ...core.stats.moments import Moments, memberships
from ...core.stats.pixels import trained
from ...core.stored import stored
from ...core.tiling.sampling import NothingToSegmentError
from ...core.tiling.tiles import Halo, Tile
from .matching import overlap, shows_object
from .model import ImageFit, ShapeModel
from .poses import resized
from .stack import CLASS_IDS
from .sweeps import Pixels, Stack, Sweep

TOLERANCE = 1e-4
START_MARGIN = 1e-3
"""A given prior is kept this far from 0 and 1, which EM could never leave."""
MARGIN = 1e-7
"""A learned one is kept this far, so that its log odds stay finite."""


@stored("published-shape", "prior")
@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedShapeModel(ShapeModel[Gaussians]):
    """Its fit hands over the Gaussians of the whole stack, two for each image."""

    def find(self, scenes: Sequence[Scene], contexts: Mapping[Scene, Gaussians]) -> list[ImageFit]:
        priors = {grid: resized(self.prior, grid) for grid in {scene.grid for scene in scenes}}
        logs = {grid: _logs(prior) for grid, prior in priors.items()}

        def fitted(index: int, pixels: Pixels) -> ImageFit:
            prior, log_prior = priors[scenes[index].grid], logs[scenes[index].grid]
            if scenes[index] in contexts:
                return _found(pixels, contexts[scenes[index]][2 * index + np.arange(2)], prior, log_prior)
            gaussians = _first_appearance(scenes[index], pixels, np.stack([1 - prior, prior]))
            for _ in range(100):
                sweep = Sweep(gaussians, log_prior)
                sweep.add(0, pixels, np.zeros_like(prior))
                before, gaussians = gaussians, sweep.appearance()
                if np.abs(gaussians.means - before.means).max() < TOLERANCE:
                    break
            return _found(pixels, gaussians, prior, log_prior)

        return Stack(scenes).each(fitted)


def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...], *, start: Floats | None) -> Updates[Gaussians]:
    grid = scenes[0].grid
    if any(scene.grid != grid for scene in scenes):
        raise ValueError("The published shape model needs images of one size. Use variant='robust', or resize them.")
    stack = Stack(scenes)
    if start is None:
        prior, training = np.full(grid, 0.5, np.float32), _seeded_places(scenes)
    else:
        prior = resized(start, grid).clip(START_MARGIN, 1 - START_MARGIN)
        training = np.stack([1 - prior, prior])
    starts = stack.each(lambda index, pixels: (_first_appearance(scenes[index], pixels, training), pixels.empty))
    each, empty = zip(*starts, strict=True)
    if all(empty):
        raise NothingToSegmentError
    first = Gaussians(np.concatenate([g.means for g in each]), np.concatenate([g.covariances for g in each]))
    return _iterate(stack, prior, first)


def _iterate(stack: Stack, prior: Floats, appearance: Gaussians) -> Updates[Gaussians]:
    cover = np.zeros_like(prior)
    for part in stack.by_runs(lambda run: np.sum([pixels.valid for _, pixels in run], axis=0, dtype=np.float32)):
        cover += part
    count, seen = max(cover.sum(dtype=np.float64), 1), cover > 0

    def expectation(sweep: Sweep, run: Sequence[tuple[int, Pixels]]) -> tuple[Floats, float]:
        total = np.zeros_like(cover)
        return total, sum(sweep.add(index, pixels, total) for index, pixels in run)

    while True:
        sweep, posteriors, log_likelihood = Sweep(appearance, _logs(prior)), np.zeros_like(prior), 0.0
        for total, own in stack.by_runs(partial(expectation, sweep)):
            posteriors += total
            log_likelihood += own
        learned, fitted = np.divide(posteriors, cover, out=prior.copy(), where=seen).clip(0, 1), sweep.appearance()
        change = max(np.abs(fitted.means - appearance.means).max(), np.abs(learned - prior).mean())
        prior, appearance = learned, fitted
        model = partial(PublishedShapeModel, prior=prior)
        yield Update(change, model, float(log_likelihood / count), dict.fromkeys(stack.scenes, appearance))


def _logs(prior: Floats) -> Floats:
    both = np.array([1 - prior, prior])
    return np.log(np.maximum(both, np.float32(MARGIN), out=both), out=both)


def _found(pixels: Pixels, gaussians: Gaussians, prior: Floats, log_prior: Floats) -> ImageFit:
    posterior = np.zeros_like(prior)
    Sweep(gaussians, log_prior).add(0, pixels, posterior)
    blank = not shows_object(pixels.values(), pixels.valid.astype(np.float32), prior)
    local = LocalPass(
        partial(_scores, None if pixels.flat else gaussians, log_prior), pixels.units, Halo(), Posteriors(2)
    )
    return ImageFit.of(local, np.eye(4), 0.0 if blank else overlap(posterior, prior * pixels.valid), blank)


def _scores(gaussians: Gaussians | None, log_prior: Floats, tile: Tile) -> Floats:
    if gaussians is None:
        return _logs(np.zeros_like(tile.values[0]))
    scores = gaussians.log_density(tile.values)
    scores += tile.cut(log_prior)
    np.nextafter(scores[1], np.float32(np.inf), out=scores[1], where=scores[0] == scores[1])  # 0.5 is foreground
    return scores


def _first_appearance(scene: Scene, pixels: Pixels, common: Floats) -> Gaussians:
    """From the image's own strokes, for each class that has some, and otherwise from the common training weights."""
    training, (where, ids) = common * pixels.valid, scene.strokes
    for class_id in scene.painted_ids:
        painted = np.zeros_like(pixels.valid)
        painted[tuple(where[:, ids == class_id])] = True
        training[CLASS_IDS.index(class_id)] = painted & pixels.valid
    # A class that has no training pixels here, under a mask for example, starts from all of them.
    training[~training.any(axis=(1, 2, 3))] = pixels.valid
    moments = Moments.of(pixels.values(), training)
    return moments.gaussians() if pixels.flat else trained(moments)[0]


def _seeded_places(scenes: Sequence[Scene]) -> Floats:
    """Training weights: where each class is painted on any image, or else the border or the centre."""
    grid = scenes[0].grid
    painted = np.zeros((2, *grid), np.float32)
    for scene in scenes:
        where, ids = scene.strokes
        painted[(ids - CLASS_IDS[0], *where)] += 1
    unpainted = border_and_centre_at(np.ix_(*map(np.arange, grid)), grid) * ~painted.any(axis=0)
    return np.where(painted.any(axis=(1, 2, 3), keepdims=True), painted, memberships(unpainted, 3)[1:])
