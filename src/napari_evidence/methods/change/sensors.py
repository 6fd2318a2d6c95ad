"""How each kind of sensor turns two dates into one plane of evidence, whatever their overall gain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from ...core.compiled import ONE, ZERO, Doubles, Floats, f32, kernel, log, rows
from ...core.input.units import Units
from ...core.stats.starts import principal_axis
from ...core.stats.windows import Window
from ...core.tiling.tiles import Tile

DARK = 0.08
"""Added to both amplitudes, as a share of the mean, so that the ratio of two near-zeros says nothing."""
HEADROOM = 1e3
"""Keeps bright radar targets below the value at which tiles are clamped."""
RESOLUTION = 1e-3
"""Optical differences below this share of the range are rounding, even in a pair without noise."""


def local_mean(planes: Floats, tile: Tile, window: Window) -> Floats:
    """The mean over the usable pixels around each one. Changes `planes`."""
    planes *= tile.valid
    return window.mean(planes, tile.valid)


def densest_quarter(values: NDArray) -> NDArray:
    """The ends of the shortest interval that holds a quarter of the values.

    Unlike the median, it stays among the unchanged pixels even if nearly half of the scene changed.
    """
    ordered, count = np.sort(values), len(values) // 4
    first = np.argmin(ordered[count:] - ordered[: len(ordered) - count])
    return ordered[[first, first + count]]


@dataclass(frozen=True, eq=False)
class LogRatio:
    """Radar. Speckle multiplies, so the log of the ratio is equally noisy in dark and bright places."""

    sides: ClassVar = (1, -1)
    """The side of the unchanged pixels on which each kind of change lies: increase and decrease."""
    reach: ClassVar = 3.5
    """The width of the fusion, in pixels."""
    units: Units

    @classmethod
    def of(cls, values: Doubles) -> LogRatio:
        """From (2 C, N) amplitudes."""
        if (values < 0).mean(axis=1).max() > 0.25:
            raise ValueError(
                "Radar amplitudes cannot be negative, and many of these are. Convert decibels with "
                "10 ** (image / 20), or pass sensor='optical'."
            )
        # The mean of the roots, which a few bright targets cannot move.
        level = (np.sqrt(values.clip(0)).sum(axis=1) / np.maximum((values > 0).sum(axis=1), 1)) ** 2
        return cls(Units(np.zeros(len(values)), np.where(level > 0, level, 1) * HEADROOM))

    def evidence(self, tile: Tile, window: Window) -> Floats:
        # Averaging fourth roots keeps borders in place: amplitudes would widen bright regions, and logs dark ones.
        roots = np.maximum(tile.values, ZERO)
        roots += f32(DARK / HEADROOM)
        roots = local_mean(np.sqrt(np.sqrt(roots, out=roots), out=roots), tile, window)
        out = np.zeros(tile.valid.shape, np.float32)
        _mean_log_ratio(rows(roots), out.reshape(-1))
        return out

    def brightening(self, tile: Tile, window: Window, evidence: Floats) -> Floats:
        return evidence

    def calm_quarter(self, evidence: Floats) -> NDArray:
        """The ends of an interval that holds a quarter of the evidence, from the middle of the unchanged pixels."""
        return densest_quarter(evidence)


@kernel
def _mean_log_ratio(roots: Floats, out: Floats) -> None:
    channels = len(roots) // 2
    share, tiny = f32(4 / channels), f32(1e-20)
    for c in range(channels):
        before, after = roots[c], roots[channels + c]
        for n in range(len(out)):
            out[n] += share * log((after[n] + tiny) / (before[n] + tiny))


@dataclass(frozen=True, eq=False)
class Alteration:
    """Optical. Multivariate alteration detection: what no linear map between the dates' bands can explain."""

    sides: ClassVar = (1, 2)
    """A length has no sign, but a long tail: moderate and strong change."""
    reach: ClassVar = 1.0
    units: Units
    variates: Floats
    """(V, 2 C): differences of canonical variates, each with variance 1 where nothing changed."""
    centre: Floats
    """(2 C,): the mean of the unchanged pixels."""
    brightness: Floats
    """(2 C,): the mean over the bands of the standardised difference."""

    @classmethod
    def of(cls, values: Doubles) -> Alteration:
        """From (2 C, N) values. It trusts the half that agrees best, and then all that are consistent with those."""
        units = Units.of(values)
        values = units.convert(values)
        kept = values[:, _likely_unchanged(values)]
        for share in (0.5,) * 4 + (0.975,) * 3:
            centre = kept.mean(axis=1, keepdims=True)
            covariance = (kept - centre) @ (kept - centre).T / kept.shape[1]
            variates = _mad_variates(covariance)
            distances = np.square(variates @ (values - centre)).sum(axis=0)
            middle, freedom = np.median(distances), len(variates)
            kept = values[:, distances <= middle * max(chdtri(freedom, 1 - share) / chdtri(freedom, 0.5), 1)]
        brightness = np.repeat([-1, 1], len(values) // 2) / np.sqrt(np.diag(covariance) + RESOLUTION**2)
        return cls(units, *(array.astype(np.float32) for array in (variates, centre[:, 0], brightness)))

    def evidence(self, tile: Tile, window: Window) -> Floats:
        out = np.empty(tile.valid.shape, np.float32)
        _log_length(rows(tile.values), self.centre, self.variates, out.reshape(-1))
        return local_mean(out, tile, window)

    def brightening(self, tile: Tile, window: Window, evidence: Floats) -> Floats:
        difference = np.einsum("c,c...", self.brightness, tile.values) - self.brightness @ self.centre
        return local_mean(difference, tile, window)

    def calm_quarter(self, evidence: Floats) -> NDArray:
        return np.quantile(evidence, (0.25, 0.5))


def _likely_unchanged(values: Doubles) -> NDArray[np.bool_]:
    """The half of the pixels around the mode of what the dates leave unexplained in each other."""
    dates = np.split(values - values.mean(axis=1, keepdims=True), 2)
    ridge = RESOLUTION**2 * values.shape[1] * np.eye(len(values) // 2)
    residuals = np.vstack([y - np.linalg.solve(x @ x.T + ridge, x @ y.T).T @ x for x, y in (dates, dates[::-1])])
    along = principal_axis(residuals @ residuals.T) @ residuals
    distances = np.abs(along - densest_quarter(along).mean())
    return distances <= np.median(distances)


def _mad_variates(covariance: Doubles) -> Doubles:
    """Canonical correlation analysis of the two dates (Nielsen, Conradsen and Simpson 1998)."""
    bands = len(covariance) // 2
    covariance = covariance + RESOLUTION**2 * np.eye(2 * bands)
    first = np.linalg.inv(np.linalg.cholesky(covariance[:bands, :bands]))
    second = np.linalg.inv(np.linalg.cholesky(covariance[bands:, bands:]))
    left, correlations, right = np.linalg.svd(first @ covariance[:bands, bands:] @ second.T)
    return np.hstack([left.T @ first, -right @ second]) / np.sqrt(2 * (1 - correlations))[:, None]


@kernel
def _log_length(values: Floats, centre: Floats, variates: Floats, out: Floats) -> None:
    along = np.empty(1024, np.float32)
    for start in range(0, len(out), len(along)):
        total = out[start : start + len(along)]
        for v in range(len(variates)):
            for c in range(len(values)):
                source, mean, factor = values[c, start:], centre[c], variates[v, c]
                for n in range(len(total)):
                    along[n] = (along[n] if c else ZERO) + factor * (source[n] - mean)
            for n in range(len(total)):
                # The 1 keeps the log of a single variate, which often passes through 0, from a long lower tail.
                total[n] = (total[n] if v else ONE) + along[n] * along[n]
        for n in range(len(total)):
            total[n] = f32(0.5) * log(total[n])


SENSORS: dict[str, type[LogRatio | Alteration]] = {"radar": LogRatio, "optical": Alteration}
