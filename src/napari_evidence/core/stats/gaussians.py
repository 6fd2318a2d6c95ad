"""Gaussian class appearance: densities and the E-step, on (C, ...) float32 planes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..compiled import BLOCK, HALF, ZERO, Doubles, Floats, exp, highest, kernel, log, rows, summing_kernel
from ..stored import stored

VARIANCE_FLOOR = 1e-7
"""Keeps flat classes and duplicated channels invertible. Values have a range of about 1 by now."""


@stored("gaussians", "means", "covariances")
@dataclass(frozen=True, eq=False)
class Gaussians:
    means: Doubles
    """(K, C)"""
    covariances: Doubles
    """(K, C, C)"""

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.covariances.shape != (*self.means.shape, self.means.shape[1]):
            raise ValueError("Each Gaussian needs one mean and one covariance over the same channels.")
        if not np.isfinite(self.means.sum() + self.covariances.sum() + self.factors[2].sum()):
            raise ValueError("Means and covariances must be finite, and the covariances positive definite.")

    def __len__(self) -> int:
        return len(self.means)

    def __getitem__(self, chosen: NDArray) -> Gaussians:
        return Gaussians(self.means[chosen], self.covariances[chosen])

    @cached_property
    def factors(self) -> tuple[Floats, Floats, Doubles]:
        """As kernels take them: the means, the matrices that whiten, and the log density at each mean."""
        whiten, log_peaks = np.zeros(self.covariances.shape, np.float32), np.zeros(len(self))
        _factorise(np.array(self.covariances, np.float64, order="C"), whiten, log_peaks)
        return np.array(self.means, np.float32, order="C"), whiten, log_peaks

    def log_density(self, values: Floats, log_weights: Doubles | float = 0.0) -> Floats:
        """(K, ...): the log of each Gaussian's weight times its density."""
        means, whiten, log_peak = self.factors
        out = np.empty((len(means), *values.shape[1:]), np.float32)
        fill_log_density(rows(values), means, whiten, (log_peak + log_weights).astype(np.float32), rows(out))
        return out


@kernel
def _factorise(matrices: Doubles, whiten: Floats, log_peaks: Doubles) -> None:
    """The inverse of each Cholesky factor, or NaN. For a few channels, NumPy's calls cost 20 times the work."""
    size = matrices.shape[1]
    inverse = np.empty((size, size))
    for k in range(len(matrices)):
        lower = matrices[k]
        for i in range(size):
            for j in range(i + 1):
                for m in range(j):
                    lower[i, j] -= lower[i, m] * lower[j, m]
                lower[i, j] = np.sqrt(lower[i, j]) if i == j else lower[i, j] / lower[j, j]
            for j in range(i + 1):
                rest = 1.0 if i == j else 0.0
                for m in range(j, i):
                    rest -= lower[i, m] * inverse[m, j]
                whiten[k, i, j] = inverse[i, j] = rest / lower[i, i]
            log_peaks[k] -= np.log(lower[i, i] * np.sqrt(2 * np.pi))


@kernel
def fill_log_density(values: Floats, means: Floats, whiten: Floats, offsets: Floats, out: Floats) -> None:
    channels, count = values.shape
    along = np.empty(BLOCK, np.float32)
    for start in range(0, count, BLOCK):
        stop = min(start + BLOCK, count)
        for k in range(len(means)):
            target, mean, w, offset = out[k, start:stop], means[k], whiten[k], offsets[k]
            if channels == 3:  # colour is common enough for a loop that stays in registers
                red, green, blue = values[0, start:stop], values[1, start:stop], values[2, start:stop]
                m0, m1, m2 = mean[0], mean[1], mean[2]
                w00, w10, w11, w20, w21, w22 = w[0, 0], w[1, 0], w[1, 1], w[2, 0], w[2, 1], w[2, 2]
                for n in range(stop - start):
                    r, g, b = red[n] - m0, green[n] - m1, blue[n] - m2
                    z0, z1, z2 = w00 * r, w10 * r + w11 * g, w20 * r + w21 * g + w22 * b
                    target[n] = offset - HALF * (z0 * z0 + z1 * z1 + z2 * z2)
                continue
            for i in range(channels):
                first = 0
                while first < i and w[i, first] == 0:  # so that a diagonal covariance costs no square
                    first += 1
                for j in range(first, i + 1):
                    source, centre, factor = values[j, start:stop], mean[j], w[i, j]
                    for n in range(stop - start):
                        along[n] = (along[n] if j > first else ZERO) + factor * (source[n] - centre)
                for n in range(stop - start):
                    target[n] = (target[n] if i else offset) - HALF * along[n] * along[n]


def normalise(scores: Floats, counts: Floats | None = None) -> float:
    """The E-step, in place: (K, ...) log joint densities become posteriors, times each pixel's count if given.

    Returns the log-likelihood, summed over the pixels.
    """
    flat, weights = rows(scores), np.ones(scores[0].size, np.float32) if counts is None else counts.reshape(-1)
    log_totals = np.empty(len(weights), np.float32)
    softmax(flat, weights, flat, log_totals)
    return _weighted_sum(log_totals, weights)


def log_sum(scores: Floats, out: Floats) -> None:
    """The log of the sum of the exponentials of (K, N) scores."""
    softmax(scores, out, scores[:0], out)


@kernel
def softmax(scores: Floats, scale: Floats, posteriors: Floats, log_totals: Floats) -> None:
    """Of (K, N) scores: the posteriors times `scale`, and the log-sum-exp. Either may be empty, if it is not wanted."""
    top, total = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    odds = np.empty((len(scores), BLOCK), np.float32)
    for start in range(0, len(scale), BLOCK):
        weight, logs = scale[start : start + BLOCK], log_totals[start : start + BLOCK]
        highest(scores, start, top[: len(weight)])
        for k in range(len(scores)):
            row, own = scores[k, start:], odds[k]
            for n in range(len(weight)):
                own[n] = exp(row[n] - top[n])
                total[n] = (total[n] if k else ZERO) + own[n]
        for n in range(len(logs)):
            logs[n] = top[n] + log(total[n])
        for n in range(len(weight) if len(posteriors) else 0):
            total[n] = weight[n] / total[n]
        for k in range(len(posteriors)):
            row, own = posteriors[k, start:], odds[k]
            for n in range(len(weight)):
                row[n] = own[n] * total[n]


@summing_kernel
def _weighted_sum(values: Floats, weights: Floats) -> float:
    total = 0.0
    for n in range(len(values)):
        total += np.float64(values[n] * weights[n])
    return total


def winners(scores: Floats) -> NDArray[np.uint8]:
    """The index of the highest of (K, ...) scores; ties go to the first."""
    out = np.zeros(scores.shape[1:], np.uint8)
    _winners(rows(scores), out.reshape(-1))
    return out


@kernel
def _winners(scores: Floats, out: NDArray[np.uint8]) -> None:
    top = np.empty(BLOCK, np.float32)
    for start in range(0, len(out), BLOCK):
        best = out[start : start + BLOCK]
        for k in range(len(scores)):
            row, index = scores[k, start : start + BLOCK], np.uint8(k)
            for n in range(len(best)):
                better = (k == 0) | (row[n] > top[n])
                top[n] = row[n] if better else top[n]
                best[n] = index if better else best[n]
