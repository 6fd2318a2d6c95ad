"""EM on the histogram of the evidence, for the levels of no change and of each kind of change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from ...core.compiled import Doubles
from .comparison import MIN_SPREAD, Comparison
from .modes import APART

MIN_SHARE = 1e-5
PAINTED_SHARE = 0.1
"""The strokes of a class weigh as much in the fit as this share of the scene."""
BINS = 256
STARTS, TRIAL = (0.4, 0.1, 0.01), 25
"""EM starts from each of these shares of change, and goes on from the one that is best after this many steps."""


@dataclass(frozen=True)
class Levels:
    """Gaussians for quiet and for noisy unchanged ground, which have one mean, and then for the kinds of change."""

    means: Doubles
    variances: Doubles
    shares: Doubles
    spread: float = 0.0
    log_likelihood: float = 0.0


def iterate(comparisons: Sequence[Comparison]) -> Iterator[Levels]:
    sides = np.array(comparisons[0].sensor.sides)
    sample = np.concatenate([one.sample for one in comparisons])
    noise = float(np.mean([one.noise for one in comparisons]))
    nearest = comparisons[0].sensor.clear * float(np.mean([one.tail for one in comparisons]))
    groups = [sample, *(np.concatenate(parts) for parts in zip(*(one.painted for one in comparisons), strict=True))]
    every = np.concatenate(groups)
    edges = np.linspace(float(every.min()) - MIN_SPREAD, float(every.max()) + MIN_SPREAD, BINS + 1)
    counts = np.array([np.histogram(group, edges)[0] / max(len(group), 1) for group in groups])
    counts[1:] *= PAINTED_SHARE
    values = (edges[1:] + edges[:-1]) / 2

    def started(side: int, share: float) -> Iterator[Levels]:
        """With this share of the sample, from one end, as change."""
        rest, tail = np.split(np.sort(side * sample), [min(int(len(sample) * (1 - share)), len(sample) - 1)])
        centre = side * np.median(rest) if len(rest) else 0.0
        means = np.r_[centre, centre, np.where(sides == side, side * tail.mean(), centre + 5 * noise * sides)]
        variance = min(noise**2, rest.var() + MIN_SPREAD**2 if len(rest) else np.inf)
        variances = variance * np.r_[0.7, np.full(len(means) - 1, 1.5)]
        shares = np.r_[np.array([0.6, 0.4]) * (1 - share), np.where(sides == side, share, 0.005)]
        return _em(values, counts, sides, nearest, Levels(means, variances, shares))

    def merit(start: tuple[int, float]) -> tuple[bool, float]:
        """To swap no change with a change would be as likely, so that is ruled out first."""
        fit = next(islice(started(*start), TRIAL, None))
        calibrated = any(one.calibrated for one in comparisons)
        return bool(np.abs(fit.means).argmin() == 0 if calibrated else fit.shares[:2].sum() > 0.5), fit.log_likelihood

    return started(*max(product(sides, STARTS), key=merit))


def _em(values: Doubles, counts: Doubles, sides: Doubles, nearest: float, fit: Levels) -> Iterator[Levels]:
    """`counts` are three histograms over the values: of the scene, and under the strokes of each class."""
    least = MIN_SPREAD**2 + (values[1] - values[0]) ** 2
    while True:
        yield fit
        means, variances, shares = (array[:, None] for array in (fit.means, fit.variances, fit.shares))
        joint = np.log(shares / np.sqrt(variances)) - (values - means) ** 2 / (2 * variances)
        weights, log_likelihood = np.zeros_like(joint), 0.0
        for own, allowed in zip(counts, (slice(None), slice(2), slice(2, None)), strict=True):
            total = np.logaddexp.reduce(joint[allowed], axis=0)
            weights[allowed] += own * np.exp(joint[allowed] - total)
            log_likelihood += float(own @ total)
        sizes = weights.sum(axis=1) + 1e-12
        means, shares = weights @ values / sizes, np.maximum(sizes / sizes.sum(), MIN_SHARE)
        means[:2] = np.average(means[:2], weights=shares[:2])
        variances = (weights * (values - means[:, None]) ** 2).sum(axis=1) / sizes + least
        spread = float(np.sqrt(shares @ variances))
        # Quiet ground has its own variance, or the tails of uneven noise would pass for change.
        variances[1:] = np.average(variances[1:], weights=shares[1:])
        means[2:] = means[0] + sides * np.maximum(sides * (means[2:] - means[0]), max(APART * spread, nearest))
        fit = Levels(means, variances, shares, spread, log_likelihood)
