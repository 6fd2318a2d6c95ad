"""Optical: multivariate alteration detection finds what no linear map between the dates' bands can explain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from ...core.compiled import Booleans, Doubles, Floats
from ...core.input.scene import Triple
from ...core.input.units import Units
from ...core.stats.linear import linear, principal_axes
from ...core.stats.windows import Window
from ...core.tiling.tiles import Tile
from .modes import densest

RESOLUTION = 1e-3
"""Differences below this share of the range are rounding, even in a pair without noise."""
DRIFTING = 0.8
"""Light and haze are taken to drift if that leaves less than this share of the difference between the dates."""
STEEPEST = 0.5
"""A gain that varies more than this across the scene is not light: it would explain a large change away."""
ASKEW = 1.5
"""More pixels may enter the fit of the variates until what those leave unexplained is this many times larger."""


@dataclass(frozen=True, eq=False)
class Alteration:
    sides: ClassVar = (1,)
    """A length has no sign."""
    reach: ClassVar = 0.6
    rarity: ClassVar = 0.5
    clear: ClassVar = 1.25
    """Uneven noise gives a length a long tail, so change lies at least this many times as far out as that goes."""
    units: Units
    variates: Floats
    """(C, 2 C): differences of canonical variates, each with variance 1 where nothing changed."""
    brightness: Floats
    """(1, 2 C): the sum over the bands of the standardised difference."""
    trend: Floats
    """(2 C, terms): each band's regression on `_terms`, where nothing changed."""
    drifts_over: Triple | None
    """The grid of the scene, if light or haze drift across it."""

    @classmethod
    def of(cls, values: Doubles, places: NDArray, grid: Triple) -> Alteration:
        """From (2 C, N) values at (3, N) pixel coordinates."""
        units = Units.of(values)
        values, bands = units.convert(values), len(values) // 2
        constant, smooth = (np.array(np.broadcast_arrays(*_terms(values, places, over))) for over in (None, grid))
        steady = min((_trimmed(values, constant, kept) for kept in _starts(values, units)), key=_Fit.unexplained)
        drifting = _trimmed(values, smooth, steady.better_half())
        gains = drifting.variates @ drifting.trend[:, len(smooth) // 2 + 1 :]
        gentle = np.linalg.norm(gains) < STEEPEST * np.linalg.norm(drifting.variates)
        drifts = gentle and drifting.unexplained() < DRIFTING * steady.unexplained()
        fit, terms = (drifting, smooth) if drifts else (steady, constant)
        tight, widening = fit.unexplained(), chdtri(bands, 0.025) / chdtri(bands, 0.5)
        for _ in range(3):  # All pixels that are consistent with the better half join it, unless they pull it askew.
            wider = _Fit.of(values, terms, fit.distances <= widening * np.median(fit.distances))
            fit = wider if wider.unexplained() < ASKEW * tight else fit
        brightness = np.repeat([[-1, 1]], bands, axis=1) / np.sqrt(np.diag(fit.covariance) + RESOLUTION**2)
        variates, brightness, trend = (array.astype(np.float32) for array in (fit.variates, brightness, fit.trend))
        return cls(units, variates, brightness, trend, grid if drifts else None)

    def _along(self, directions: Floats, tile: Tile) -> Floats:
        """The departure of a tile's pixels from unchanged ground, along (V, 2 C) directions."""
        places = np.ix_(*(np.arange(s.start, s.stop, dtype=np.float32) for s in tile.region))
        out = linear(tile.values, directions)
        for factors, term in zip(
            (directions @ self.trend).T, _terms(tile.values, places, self.drifts_over), strict=True
        ):
            out -= factors[:, None, None, None] * term
        return out * tile.valid

    def evidence(self, tile: Tile, window: Window) -> Floats:
        """A geometric mean, so that strong change does not spread to its neighbours."""
        logs = np.log(_root_length(self._along(self.variates, tile)))
        return np.exp(window.mean(logs * tile.valid, tile.valid))

    def offset(self, tile: Tile, window: Window) -> Floats:
        """Like the evidence, but noise cancels before the length is taken."""
        return _root_length(window.mean(self._along(self.variates, tile), tile.valid))

    def calibrated(self, offsets: Floats, most: float, noise: float) -> float | None:
        return None

    def brightening(self, tile: Tile, window: Window, evidence: Floats) -> Floats:
        return window.sum(self._along(self.brightness, tile)[0])


def _root_length(variates: Floats) -> Floats:
    """The root makes a length nearly Gaussian, and the 1 shortens the lower tail of a single variate."""
    return np.sqrt(np.sqrt(1 + np.square(variates).sum(axis=0)))


def _terms(values: NDArray, places: Sequence[NDArray] | NDArray, grid: Triple | None) -> list[NDArray]:
    """A constant; and, given the grid, a quadratic in position for haze, and the same times brightness for light."""
    terms = [np.ones_like(values[0])]
    if grid is not None:
        axes = [(2 * along + 1) / n - 1 for along, n in zip(places, grid, strict=True) if n > 2]
        smooth = [*axes, *(one * other - (one is other) / 3 for i, one in enumerate(axes) for other in axes[: i + 1])]
        brightness = values.mean(axis=0)
        terms += [*smooth, *(term * brightness for term in smooth)]
    return terms


@dataclass(frozen=True, eq=False)
class _Fit:
    trend: Doubles
    covariance: Doubles
    variates: Doubles
    distances: Doubles
    """(N,) the squared length of each pixel's variates."""

    @classmethod
    def of(cls, values: Doubles, terms: Doubles, kept: Booleans) -> _Fit:
        some = terms[:, kept]
        trend = np.linalg.solve(some @ some.T + 1e-6 * np.eye(len(some)), some @ values[:, kept].T).T.astype(float)
        rest = values - trend @ terms
        covariance = rest[:, kept] @ rest[:, kept].T / kept.sum()
        variates = _mad_variates(covariance)
        return cls(trend, covariance, variates, np.square(variates @ rest).sum(axis=0))

    def better_half(self) -> Booleans:
        return self.distances <= np.median(self.distances)

    def unexplained(self) -> float:
        """What is left of the date that the other explains less well, among pixels that are surely unchanged."""
        log_gain = min(np.linalg.slogdet(date)[1] for date in np.hsplit(self.variates, 2)) / len(self.variates)
        return float(np.sqrt(np.quantile(self.distances, 0.3)) * np.exp(-log_gain))


def _trimmed(values: Doubles, terms: Doubles, kept: Booleans) -> _Fit:
    """Least trimmed squares: fit, keep the half that agrees best, and fit again."""
    for _ in range(4):
        fit = _Fit.of(values, terms, kept)
        kept = fit.better_half()
    return fit


def _starts(values: Doubles, units: Units) -> Iterator[Booleans]:
    """Halves of the pixels that may be unchanged: by regression, by their difference as it is, and over the ranges."""
    dates = np.split(values - values.mean(axis=1, keepdims=True), 2)
    ridge = RESOLUTION**2 * values.shape[1] * np.eye(len(values) // 2)
    unexplained = np.vstack([y - np.linalg.solve(x @ x.T + ridge, x @ y.T).T @ x for x, y in (dates, dates[::-1])])
    before, after = np.split(values * (units.scale / units.scale.max())[:, None], 2)
    plain = after - before - (after - before).mean(axis=1, keepdims=True)
    for residuals in (unexplained, plain, dates[1] - dates[0]):
        along = principal_axes(residuals @ residuals.T)[0] @ residuals
        low, high = densest(along, 0.5)
        yield (along >= low) & (along <= high)


def _mad_variates(covariance: Doubles) -> Doubles:
    """Canonical correlation analysis of the two dates (Nielsen, Conradsen and Simpson 1998)."""
    bands = len(covariance) // 2
    covariance = covariance + RESOLUTION**2 * np.eye(2 * bands)
    first = np.linalg.inv(np.linalg.cholesky(covariance[:bands, :bands]))
    second = np.linalg.inv(np.linalg.cholesky(covariance[bands:, bands:]))
    left, correlations, right = np.linalg.svd(first @ covariance[:bands, bands:] @ second.T)
    return np.hstack([left.T @ first, -right @ second]) / np.sqrt(2 * (1 - correlations))[:, None]
