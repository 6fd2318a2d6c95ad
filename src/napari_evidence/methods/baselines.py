"""K-means and the Gaussian mixture (standard EM). Neither looks at a pixel's neighbours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.compiled import Doubles
from ..core.input.batches import Batch
from ..core.input.scene import Scene, painted_ids
from ..core.input.seeds import border_and_centre_at
from ..core.input.units import Units
from ..core.model.fitting import class_ids_of, run
from ..core.model.maps import LocalPass, Posteriors
from ..core.model.model import ImageModel, Update, Updates, guess_background
from ..core.model.steps import Steps
from ..core.stats import pixels
from ..core.stats.gaussians import VARIANCE_FLOOR, Gaussians, normalise
from ..core.stats.moments import Moments, memberships
from ..core.stats.nearest import sum_by_winner
from ..core.stats.padding import without_padding
from ..core.stored import stored
from ..core.tiling.sampling import in_memory, measure_units
from ..core.tiling.threads import parallel_map
from ..core.tiling.tiles import Halo, read_tile, split, whole


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianModel(ImageModel[None]):
    """One Gaussian per class."""

    units: Units
    gaussians: Gaussians

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gaussians.means.shape != (len(self.class_ids), self.channels):
            raise ValueError("The model needs one Gaussian per class, over all its channels.")

    def marginals(self, channel: int = 0) -> tuple[Doubles, Doubles]:
        """The mean and the standard deviation of each class along one channel, in the image's own units."""
        deviations = np.sqrt(self.gaussians.covariances[:, channel, channel]) * self.units.scale[channel]
        return self.units.restore(self.gaussians.means)[:, channel], deviations

    @property
    def channels(self) -> int:
        return self.units.channels


@stored("gaussian-mixture", "units", "gaussians", "weights")
@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureModel(GaussianModel):
    method = "gaussian_mixture"
    weights: Doubles

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights.shape != (len(self.class_ids),) or not ((self.weights > 0) & (self.weights <= 1)).all():
            raise ValueError("The model needs one positive weight per class.")

    def local_pass(self, scene: Scene, context: None) -> LocalPass:
        return LocalPass(
            lambda tile: self.gaussians.log_density(tile.values, np.log(self.weights)),
            self.units,
            Halo(),
            Posteriors(len(self.class_ids)),
            by_value=True,
        )

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        sample = content_sample(scenes, len(self.class_ids))
        units = measure_units(sample)
        return self.iterate(pixels.read_chunks(sample, units), units, self.gaussians, self.weights, self._updated)

    def _updated(self, units: Units, gaussians: Gaussians, weights: Doubles, shares: Doubles) -> MixtureModel:
        return replace(self, units=units, gaussians=gaussians, weights=weights)

    @staticmethod
    def iterate(
        chunks: list[pixels.Chunk], units: Units, gaussians: Gaussians, weights: Doubles, build: Build
    ) -> Updates:
        def expect(chunk: pixels.Chunk) -> tuple[Moments, float]:
            posteriors = gaussians.log_density(chunk.values, np.log(weights))
            log_likelihood = normalise(posteriors, chunk.counts)
            return Moments.of(chunk.values, posteriors, gaussians.means), log_likelihood

        while True:
            parts, log_likelihoods = zip(*parallel_map(expect, chunks), strict=True)
            moments, previous = Moments.total(list(parts)), gaussians
            gaussians, weights = moments.gaussians(), _shares(moments.counts)
            yield Update(
                np.abs(gaussians.means - previous.means).max(),
                partial(build, units, gaussians, weights, weights),
                sum(log_likelihoods) / moments.counts.sum() - units.log_volume,
            )


@stored("k-means")
@dataclass(frozen=True, eq=False, kw_only=True)
class KMeansModel(MixtureModel):
    """The nearest centre wins. As a mixture: equal weights, and one round covariance that only sets the probability."""

    method = "kmeans"

    @staticmethod
    def iterate(
        chunks: list[pixels.Chunk], units: Units, gaussians: Gaussians, weights: Doubles, build: Build
    ) -> Updates:
        classes = len(gaussians)
        metric = np.maximum(units.scale / units.scale.max(), 1e-6) ** 2  # distances are in the image's own units

        def round_gaussians(means: Doubles, variance: float) -> Gaussians:
            return Gaussians(means, np.tile(np.diag(variance / metric), (classes, 1, 1)))

        def assign(chunk: pixels.Chunk) -> Doubles:
            # The squared distance, less the part that is the same for every centre.
            return sum_by_winner(chunk.values, chunk.counts, means * metric, -(means**2 @ metric) / 2)

        def squares(chunk: pixels.Chunk) -> Doubles:
            counts = np.ones_like(chunk.values[:1]) if chunk.counts is None else chunk.counts[None]
            return np.concatenate([Moments.of(channel[None], counts).sums for channel in chunk.values])

        totals = np.sum(parallel_map(squares, chunks), axis=0)
        mean_squares = totals[:, 1, 1] / totals[:, 0, 0]
        means = np.array(gaussians.means, order="C")
        while True:
            sums, previous = np.sum(parallel_map(assign, chunks), axis=0), means
            counts, shares = sums[:, -1:], _shares(sums[:, -1])
            means = np.where(counts > 0, sums[:, :-1] / np.maximum(counts, 1), previous)
            variance = max((mean_squares - shares @ means**2) @ metric / metric.sum(), VARIANCE_FLOOR)
            yield Update(
                np.abs(means - previous).max(),
                partial(build, units, round_gaussians(means, variance), np.full(classes, 1 / classes), shares),
            )


Build = Callable[[Units, Gaussians, Doubles, Doubles], MixtureModel]
"""Makes a model from its units, Gaussians and weights, and the share of the pixels in each class."""


def content_sample(scenes: Sequence[Scene], classes: int) -> list[Scene]:
    """The pixels that a fit sees, in memory and without blank borders."""
    return in_memory([without_padding(scene, classes) for scene in scenes])


def _shares(counts: Doubles) -> Doubles:
    return np.maximum(counts / counts.sum(), 1e-30)


def segment(
    batch: Batch,
    family: type[MixtureModel],
    *,
    classes: int,
    start: str,
    background: int | None,
    shared_model: bool,
    max_iterations: int,
    tolerance: float | None,
) -> Steps:
    seeded = bool(painted_ids(batch.scenes))
    if start == "border-centre" and not seeded and classes != 2:
        raise ValueError(f"The border-centre start gives 2 classes, not {classes}. Start from thresholds or seeds.")

    def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...]) -> Updates:
        sample = content_sample(scenes, len(class_ids))
        units = measure_units(sample)
        chunks = pixels.read_chunks(sample, units)
        if seeded:
            gaussians, shares = pixels.seeded_start(sample, units, class_ids)
        elif start == "border-centre":
            gaussians, shares = _border_centre_start([without_padding(scene, 2) for scene in scenes], units)
        else:
            gaussians, shares = pixels.threshold_start(chunks, units, len(class_ids))

        def build(units: Units, gaussians: Gaussians, weights: Doubles, shares: Doubles) -> MixtureModel:
            named = seeded or start == "border-centre"
            order = np.arange(len(class_ids)) if named else pixels.by_brightness(gaussians.means, units)
            guess = guess_background(class_ids, shares[order]) if seeded or not named else 1
            return family(
                class_ids=class_ids, background=guess, units=units, gaussians=gaussians[order], weights=weights[order]
            )

        return family.iterate(chunks, units, gaussians, _shares(shares), build)

    return run(
        batch,
        fit,
        class_ids_of(batch, classes),
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=family.tolerance if tolerance is None else tolerance,
    )


def _border_centre_start(scenes: Sequence[Scene], units: Units) -> tuple[Gaussians, Doubles]:
    def train(scene: Scene, part: Scene, region: tuple[slice, ...]) -> Moments:
        tile = read_tile(part, units, region)
        seeds = border_and_centre_at(np.ix_(*(np.arange(s.start, s.stop) for s in tile.region)), scene.grid)
        return Moments.of(tile.values, memberships(seeds * tile.valid, 3)[1:])

    parts = [(scene, part, region) for scene in scenes for part in in_memory([scene]) for region in split(whole(part))]
    moments = Moments.total(parallel_map(lambda part: train(*part), parts))
    if not moments.counts.all():
        raise ValueError("The border or the centre has no pixel to segment. Start from thresholds or paint seeds.")
    return pixels.trained(moments)
