"""Shape-model EM as published: one Bernoulli prior per pixel, and two Gaussians per image.

docs/shape-model.md derives the steps.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Floats
from ...core.gaussians import Gaussians, Moments, memberships, normalise
from ...core.maps import LocalPass, Posteriors
from ...core.pixels import trained
from ...core.sampling import NothingToSegmentError
from ...core.scene import Batch, Scene
from ...core.seeds import border_and_centre_at
from ...core.steps import Iteration
from ...core.threads import parallel_map
from ...core.tiles import Halo, Tile, read_tile
from ...core.units import Units
from .matching import overlap, shows_object
from .model import Fitting, Found, ShapeModel, ShapeResult
from .poses import resized
from .stack import CLASS_IDS, groups, present, units_of

Answer = TypeVar("Answer")

TOLERANCE = 1e-4
START_MARGIN = 1e-3
"""A given prior is kept this far from 0 and 1, which EM could never leave."""
MARGIN = 1e-7
"""A learned one is kept this far, so that u stays finite."""
RUN = 5
"""Images whose posteriors one thread adds up. It is fixed, so that the number of threads does not change the sums."""


@dataclass(frozen=True, eq=False)
class Pixels:
    values: Floats
    inside: Floats | None
    """1 where the pixel takes part; None if all do."""
    units: Units
    flat: bool
    """A constant image has no likelihood to maximise, and takes no part."""

    @classmethod
    def of(cls, scene: Scene) -> Pixels:
        units = units_of(scene)
        tile = read_tile(scene, units)
        flat = not tile.values.any()
        inside = None if tile.valid.all() and not flat else (tile.valid & (not flat)).astype(np.float32)
        return cls(tile.values, inside, units, flat)

    @property
    def weights(self) -> Floats:
        return np.ones_like(self.values[0]) if self.inside is None else self.inside

    def start(self, training: Floats) -> Gaussians:
        """The appearance that (2, Z, Y, X) training weights give."""
        moments = Moments.of(self.values, training * self.weights)
        return trained(moments)[0] if moments.counts.any() else moments.gaussians()

    def step(self, gaussians: Gaussians, log_prior: Floats) -> tuple[Floats, float, Moments]:
        """The E-step (5): the foreground's posterior, the log-likelihood (2), and the sums for the M-step (b)."""
        posterior = gaussians.log_density(self.values)
        posterior += log_prior
        log_likelihood = normalise(posterior, self.inside)
        moments = Moments.of(self.values, posterior, gaussians.means)
        return posterior[1], log_likelihood - moments.counts.sum() * self.units.log_volume, moments

    def found(self, gaussians: Gaussians, prior: Floats, log_prior: Floats) -> Found:
        blank = not shows_object(self.values, self.weights, prior)
        fit = 0.0 if blank else overlap(self.step(gaussians, log_prior)[0], prior * self.weights)
        scores = partial(_scores, None if self.flat else gaussians, log_prior)
        return Found.of(LocalPass(scores, self.units, Halo(), Posteriors(2)), np.eye(4), fit, blank)


def _scores(gaussians: Gaussians | None, log_prior: Floats, tile: Tile) -> Floats:
    if gaussians is None:
        return _logs(np.zeros_like(tile.values[0]))
    scores = gaussians.log_density(tile.values) + log_prior[(..., *tile.region)]
    np.nextafter(scores[1], np.float32(np.inf), out=scores[1], where=scores[0] == scores[1])  # 0.5 is foreground
    return scores


def _logs(prior: Floats) -> Floats:
    return np.log(np.maximum([1 - prior, prior], np.float32(MARGIN)))


class Stack:
    """The pixels of all images: kept if they came in memory, else read again for every sweep."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self._kept = None if any(scene.lazy for scene in scenes) else parallel_map(Pixels.of, scenes)

    def sweep(self, function: Callable[[Sequence[tuple[int, Pixels]]], Answer]) -> Iterator[Answer]:
        """The answers for runs of consecutive images, each given with its index."""
        runs = [range(first, min(first + RUN, len(self.scenes))) for first in range(0, len(self.scenes), RUN)]
        if kept := self._kept:
            yield from parallel_map(lambda run: function([(i, kept[i]) for i in run]), runs)
            return
        for group in groups([self.scenes[run[0]] for run in runs], RUN):
            indices = [i for at in group for i in runs[at]]
            read = parallel_map(Pixels.of, present([self.scenes[i] for i in indices]))
            held = dict(zip(indices, read, strict=True))
            yield from parallel_map(function, [[(i, held[i]) for i in runs[at]] for at in group])

    def each(self, function: Callable[[int, Pixels], Answer]) -> list[Answer]:
        return [answer for run in self.sweep(lambda run: [function(*item) for item in run]) for answer in run]


@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedShapeModel(ShapeModel):
    kind = "published-shape"

    def find(self, scenes: Sequence[Scene]) -> list[Found]:
        priors = {grid: resized(self.prior, grid) for grid in {scene.grid for scene in scenes}}
        logs = {grid: _logs(prior) for grid, prior in priors.items()}

        def fitted(index: int, pixels: Pixels) -> Found:
            prior, log_prior = priors[scenes[index].grid], logs[scenes[index].grid]
            gaussians = pixels.start(_training(scenes[index], np.stack([1 - prior, prior])))
            for _ in range(100):
                before, gaussians = gaussians, pixels.step(gaussians, log_prior)[2].gaussians()
                if np.abs(gaussians.means - before.means).max() < TOLERANCE:
                    break
            return pixels.found(gaussians, prior, log_prior)

        return Stack(scenes).each(fitted)


def fit(batch: Batch, start: Floats | None, max_iterations: int, tolerance: float) -> Fitting:
    scenes, grid = batch.scenes, batch.scenes[0].grid
    if any(scene.grid != grid for scene in scenes):
        raise ValueError("The published shape model needs images of one size. Use variant='robust', or resize them.")
    stack = Stack(scenes)
    if start is None:
        prior, training = np.full(grid, 0.5, np.float32), _seeded_places(scenes)
    else:
        prior = resized(start, grid).clip(START_MARGIN, 1 - START_MARGIN)
        training = np.stack([1 - prior, prior])
    appearance = stack.each(lambda index, pixels: pixels.start(_training(scenes[index], training)))
    for record, *parameters in islice(_iterate(stack, prior, appearance), max_iterations):
        yield record, partial(_result, batch, stack, *parameters)
        if record.change < tolerance:
            return True
    return False


def _iterate(
    stack: Stack, prior: Floats, appearance: list[Gaussians]
) -> Iterator[tuple[Iteration, Floats, list[Gaussians]]]:
    cover = sum(stack.sweep(lambda run: sum(pixels.weights for _, pixels in run)))
    if not any(stack.each(lambda _, pixels: not pixels.flat)):
        raise NothingToSegmentError
    count, seen = np.sum(cover, dtype=np.float64), cover > 0

    def sums(log_prior: Floats, run: Sequence[tuple[int, Pixels]]) -> tuple[Floats, float, list[Gaussians]]:
        total, log_likelihood, fitted = np.zeros_like(prior), 0.0, []
        for index, pixels in run:
            posterior, own, moments = pixels.step(appearance[index], log_prior)
            total += posterior
            log_likelihood += own
            fitted.append(moments.gaussians())
        return total, log_likelihood, fitted

    while True:
        total, log_likelihood, fitted = np.zeros_like(prior), 0.0, []
        for part in stack.sweep(partial(sums, _logs(prior))):
            total += part[0]
            log_likelihood += part[1]
            fitted += part[2]
        learned = np.divide(total, cover, out=prior.copy(), where=seen).clip(0, 1)  # the M-step (6)
        moved = np.abs([new.means - old.means for new, old in zip(fitted, appearance, strict=True)]).max()
        change = max(float(moved), float(np.abs(learned - prior).mean()))
        prior, appearance = learned, fitted
        yield Iteration(change, float(log_likelihood / count)), prior, appearance


def _result(
    batch: Batch, stack: Stack, prior: Floats, appearance: list[Gaussians], history: Sequence[Iteration], done: bool
) -> ShapeResult:
    log_prior = _logs(prior)
    found = stack.each(lambda index, pixels: pixels.found(appearance[index], prior, log_prior))
    return ShapeResult(batch, found, PublishedShapeModel(prior=prior), history, done)


def _seeded_places(scenes: Sequence[Scene]) -> Floats:
    """Training weights: where each class is painted on any image, or else the border or the centre."""
    grid = scenes[0].grid
    painted = np.zeros((2, *grid), np.float32)
    for scene in scenes:
        where, ids = scene.strokes
        painted[(ids - CLASS_IDS[0], *where)] += 1
    unpainted = border_and_centre_at(np.ix_(*map(np.arange, grid)), grid) * ~painted.any(axis=0)
    return np.where(painted.any(axis=(1, 2, 3), keepdims=True), painted, _classes(unpainted))


def _training(scene: Scene, common: Floats) -> Floats:
    """An image's own strokes, for each class that has some, and otherwise the common weights."""
    training = common.copy() if scene.painted_ids else common
    where, ids = scene.strokes
    for class_id in scene.painted_ids:
        training[class_id - 1] = 0
        training[(class_id - 1, *where[:, ids == class_id])] = 1
    return training


def _classes(seeds: NDArray) -> Floats:
    return memberships(seeds, 3)[1:]
