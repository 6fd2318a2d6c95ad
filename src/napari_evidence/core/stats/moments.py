"""The M-step of Gaussian classes: weighted sums over (C, ...) float32 planes, and the Gaussians that they give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..compiled import BLOCK, ONE, ZERO, Doubles, Floats, f32, rows, summing_kernel
from .gaussians import VARIANCE_FLOOR, Gaussians


def memberships(index: NDArray, classes: int, counts: Floats | None = None) -> Floats:
    """(K, ...) weights that put each pixel wholly in the class of its index, or in none if there is no such class."""
    chosen = index == np.arange(classes, dtype=index.dtype).reshape((-1,) + (1,) * index.ndim)
    return chosen.astype(np.float32) if counts is None else chosen * counts


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums for each class, about a centre near its mean so that float32 products lose nothing."""

    centres: Doubles
    sums: Doubles
    """(K, C + 1, C + 1): the weighted products of (1, x - centre) with itself."""

    @classmethod
    def of(cls, values: Floats, weights: Floats, centres: Doubles | None = None) -> Moments:
        """From (C, ...) values and (K, ...) weights. Moments add up only if they share their centres."""
        near = np.zeros((len(weights), len(values))) if centres is None else centres
        near = np.array(near, np.float32, order="C")
        sums = np.zeros((len(weights), len(values) + 1, len(values) + 1))
        add_moments(rows(values), rows(weights), near, sums)
        return cls(near.astype(np.float64), sums)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.centres, self.sums + other.sums)

    @classmethod
    def total(cls, parts: list[Moments]) -> Moments:
        return sum(parts[1:], parts[0])

    @property
    def counts(self) -> Doubles:
        return self.sums[:, 0, 0]

    @cached_property
    def _averages(self) -> Doubles:
        # A class with no pixels to speak of stays at its centre.
        counts = self.sums[:, :1, :1]
        return self.sums / np.where(counts > 1e-12, counts, np.inf)

    @property
    def means(self) -> Doubles:
        return self.centres + self._averages[:, 0, 1:]

    def covariances(self, about_centres: bool = False) -> Doubles:
        shift = self._averages[:, 0, 1:] * (not about_centres)
        return self._averages[:, 1:, 1:] - shift[:, :, None] * shift[:, None, :]

    def gaussians(self, floor: float = VARIANCE_FLOOR, about_centres: bool = False) -> Gaussians:
        """The M-step."""
        # The floor also covers the rounding of the float32 sums, which could leave a covariance indefinite.
        covariances = self.covariances(about_centres)
        diagonals = np.einsum("kii->ki", covariances)  # a view
        diagonals += floor + 1e-6 * self._averages[:, 1:, 1:].trace(axis1=1, axis2=2)[:, None]
        return Gaussians(self.means, covariances)


@summing_kernel
def add_moments(values: Floats, weights: Floats, centres: Floats, sums: Doubles) -> None:
    channels, count = values.shape
    for start in range(0, count, BLOCK):
        stop = min(start + BLOCK, count)
        for k in range(len(weights)):
            weight, out = weights[k, start:stop], sums[k]
            if channels == 3:
                _add_colour_moments(values, start, weight, centres[k], out)
                continue
            for i in range(channels):
                first, centre = values[i, start:stop], centres[k, i]
                total = linear = square = ZERO
                for n in range(stop - start):
                    d = first[n] - centre
                    total += weight[n]
                    linear += weight[n] * d
                    square += weight[n] * d * d
                out[0, 0] += total * (ZERO if i else ONE)
                out[i + 1, 0] += linear
                out[i + 1, i + 1] += square
                for j in range(i):
                    second, other, product = values[j, start:stop], centres[k, j], f32(0)
                    for n in range(stop - start):
                        product += weight[n] * (first[n] - centre) * (second[n] - other)
                    out[i + 1, j + 1] += product
    for k in range(len(sums)):
        for i in range(channels + 1):
            for j in range(i):
                sums[k, j, i] = sums[k, i, j]


@summing_kernel
def _add_colour_moments(values: Floats, start: int, weight: Floats, centre: Floats, out: Doubles) -> None:
    red, green, blue = values[0, start:], values[1, start:], values[2, start:]
    m0, m1, m2 = centre[0], centre[1], centre[2]
    total = sr = sg = sb = rr = gr = gg = br = bg = bb = ZERO
    for n in range(len(weight)):
        w, r, g, b = weight[n], red[n] - m0, green[n] - m1, blue[n] - m2
        total, sr, sg, sb = total + w, sr + w * r, sg + w * g, sb + w * b
        rr, gr, gg = rr + w * r * r, gr + w * g * r, gg + w * g * g
        br, bg, bb = br + w * b * r, bg + w * b * g, bb + w * b * b
    at = 0
    triangle = (total, sr, rr, sg, gr, gg, sb, br, bg, bb)
    for i in range(4):
        for j in range(i + 1):
            out[i, j] += triangle[at]
            at += 1
