"""White noise, from the second differences of a sample's tiles. They ignore slopes, but not edges."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import ZERO, Booleans, Doubles, Floats, kernel
from ..tiling.tiles import Tile
from .windows import neighbour_steps

LEAST_SQUARE = {1: 6.0, 4: 1.7, 9: 0.85}
"""The mean of the least squared second difference among so many directions, for Gaussian noise of variance 1."""


def noise_covariance(tiles: list[Tile], inliers: list[Booleans]) -> Doubles:
    """Along the quietest axis, and without the largest fifth of the differences, which are edges."""
    channels, estimates = len(tiles[0].values), []
    in_four_fifths = 0.35 if channels == 1 else 0.5  # of a Gaussian's variance
    for axis in range(3):
        parts = []
        for tile, good in zip(tiles, inliers, strict=True):
            step, flat, good = good.strides[axis], tile.values.reshape(channels, -1), good.ravel()
            if tile.scene.grid[axis] > 2:
                kept = np.flatnonzero(good[2 * step :] & good[step:-step] & good[: -2 * step])
                parts.append((flat[:, 2 * step :] - 2 * flat[:, step:-step] + flat[:, : -2 * step]).take(kept, axis=1))
        if sum(part.shape[1] for part in parts) >= 20:
            differences = np.concatenate(parts, axis=1)
            sizes = np.square(differences).sum(axis=0)
            cut = len(sizes) * 4 // 5
            differences *= sizes <= np.partition(sizes, cut)[cut]
            estimates.append((differences @ differences.T).astype(np.float64) / (6 * len(sizes) * in_four_fifths))
    return min(estimates, key=np.trace, default=np.zeros((channels, channels)))


def noise_deviation(tiles: list[Tile], planes: list[Floats], inliers: list[Booleans]) -> float:
    """The deviation with its long tails, which speckle and photon noise have.

    No difference is dropped. Each pixel gives that of its quietest direction, which runs along an edge or a line.
    """
    least = plain = count = 0.0
    for tile, plane, good in zip(tiles, planes, inliers, strict=True):
        steps = neighbour_steps(tile.scene.grid, good.shape)
        if len(steps):
            sums = np.zeros(len(steps) + 2)
            _sum_squared_bends(np.where(good, plane, np.float32(np.nan)).ravel(), steps, sums)
            least, plain, count = (
                least + sums[-2] / LEAST_SQUARE[len(steps)],
                plain + sums[:-2].min() / 6,
                count + sums[-1],
            )
    return float(np.sqrt(min(least, plain) / max(count, 1)))


@kernel
def _sum_squared_bends(plane: Floats, steps: NDArray[np.intp], sums: Doubles) -> None:
    """For each direction, then for each pixel's least, then the count: over pixels with no NaN around them."""
    squares, edge = np.empty(len(steps), np.float32), steps[-1]
    for n in range(edge, len(plane) - edge, 3):  # a sample is enough
        total, least = ZERO, np.float32(np.inf)
        for i in range(len(steps) if plane[n] == plane[n] else 0):
            bend = plane[n - steps[i]] + plane[n + steps[i]] - plane[n] - plane[n]
            squares[i] = bend * bend
            total, least = total + squares[i], squares[i] if squares[i] < least else least
        if total + least < np.inf:
            for i in range(len(steps)):
                sums[i] += squares[i]
            sums[-2] += least
            sums[-1] += 1


def are_counts(values: Floats) -> bool:
    """Whether (C, N) values are a few whole steps above their lowest, as photon counts are."""
    for channel in values[:, :: values.shape[1] // 2**12 | 1]:
        levels = np.unique(channel)
        if len(levels) < 3 or len(levels) > 25 or np.ptp(np.diff(levels[:4])) > 0.01 * (levels[1] - levels[0]):
            return False
    return True
