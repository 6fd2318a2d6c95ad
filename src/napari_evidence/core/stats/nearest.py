"""Both steps of k-means in one pass over the pixels."""

import numpy as np

from ..compiled import BLOCK, ZERO, Doubles, Floats, f32, summing_kernel


def sum_by_winner(values: Floats, counts: Floats | None, slopes: Doubles, offsets: Doubles) -> Doubles:
    """(K, C + 1): for each class, the sum and the count of the (C, N) values at which its linear score is highest."""
    sums = np.zeros((len(slopes), len(values) + 1))
    weights = np.empty(0, np.float32) if counts is None else counts
    _sum_by_winner(values, weights, np.array(slopes, np.float32, order="C"), offsets.astype(np.float32), sums)
    return sums


@summing_kernel
def _sum_by_winner(values: Floats, counts: Floats, slopes: Floats, offsets: Floats, sums: Doubles) -> None:
    """Channels go three at a time, so that colour takes one sweep. Missing ones repeat the last, at no weight."""
    score, top, winner = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32), np.empty(BLOCK, np.float32)
    weight, last = np.ones(BLOCK, np.float32), len(values) - 1
    for start in range(0, values.shape[1], BLOCK):
        size = min(BLOCK, values.shape[1] - start)
        if len(counts):
            weight = counts[start : start + size]
        for k in range(len(slopes)):
            offset, index = offsets[k], f32(k)
            for c in range(0, last + 1, 3):
                x, y, z = values[c, start:], values[min(c + 1, last), start:], values[min(c + 2, last), start:]
                u, v, w = (
                    slopes[k, c],
                    slopes[k, c + 1] if c < last else ZERO,
                    slopes[k, c + 2] if c + 1 < last else ZERO,
                )
                for n in range(size):
                    score[n] = (score[n] if c else offset) + u * x[n] + v * y[n] + w * z[n]
            for n in range(size):
                new, best, held = score[n], top[n], winner[n]
                better = (k == 0) | (new > best)
                top[n], winner[n] = new if better else best, index if better else held
        for k in range(len(slopes)):
            index = f32(k)
            for c in range(0, last + 1, 3):
                x, y, z = values[c, start:], values[min(c + 1, last), start:], values[min(c + 2, last), start:]
                count = first = second = third = ZERO
                for n in range(size):
                    share = weight[n] * f32(winner[n] == index)
                    count, first, second, third = (
                        count + share,
                        first + share * x[n],
                        second + share * y[n],
                        third + share * z[n],
                    )
                for step, total in enumerate((first, second, third)):
                    if c + step <= last:
                        sums[k, c + step] += total
                if c == 0:
                    sums[k, -1] += count
