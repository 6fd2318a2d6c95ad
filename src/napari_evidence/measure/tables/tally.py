"""What is counted of the objects in one block, in a form that adds up over blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..by_id import GroupMoments, Runs, maxima, sums
from .hulls import corners
from .outlines import RIM, outlines


@dataclass(frozen=True, eq=False)
class Tally:
    """Objects lie along the last axis of every array."""

    ids: np.ndarray
    positions: GroupMoments
    outline: np.ndarray
    on_border: np.ndarray
    values: list[GroupMoments]
    """For each channel, of its finite values."""
    extremes: np.ndarray
    """(channels, 2, objects): the negated least value, and the greatest."""
    corners: np.ndarray

    @classmethod
    def of(
        cls, padded: np.ndarray, edge: np.ndarray, channels: Sequence[np.ndarray], corner: np.ndarray, steps: np.ndarray
    ) -> "Tally":
        """`padded` has the labels with a rim. `edge` is true on the pixels that put an object on the border."""
        labels = padded[(slice(RIM, -RIM),) * padded.ndim]
        runs = Runs.of(labels, corner)
        count, values, extremes = len(runs.ids), [], np.empty((len(channels), 2, len(runs.ids)))
        inside, first = labels != 0, np.cumsum(runs.length) - runs.length
        for channel, ends in zip(channels, extremes, strict=True):
            pixels = channel[inside].astype(float)
            missing = ~np.isfinite(pixels)
            pixels[missing] = np.nan
            of_runs = np.array([-np.fmin.reduceat(pixels, first), np.fmax.reduceat(pixels, first)])
            ends[:] = maxima(runs.owner, np.where(np.isnan(of_runs), -np.inf, of_runs), count)
            pixels[missing] = 0
            finite, total = np.add.reduceat(~missing, first, dtype=int), np.add.reduceat(pixels, first)
            pixels -= np.repeat(total / np.maximum(finite, 1), runs.length)
            pixels[missing] = 0
            scatter = np.add.reduceat(pixels * pixels, first)
            values.append(GroupMoments(finite, total[None], scatter[None, None]).pooled(runs.owner, count))
        outline, on_border = outlines(padded, runs.ids, steps), np.isin(runs.ids, labels[edge])
        return cls(runs.ids, runs.moments(), outline, on_border, values, extremes, corners(runs))

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        ids, owner = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
        owners = np.split(owner, np.cumsum([len(part.ids) for part in parts]))

        def pooled(moments: Sequence[GroupMoments]) -> GroupMoments:
            fields = zip(*((each.count, each.total, each.scatter) for each in moments), strict=True)
            return GroupMoments(*(np.concatenate(field, axis=-1) for field in fields)).pooled(owner, len(ids))

        return cls(
            ids,
            pooled([part.positions for part in parts]),
            sums(owner, np.concatenate([part.outline for part in parts]), len(ids)),
            sums(owner, np.concatenate([part.on_border for part in parts]), len(ids)) > 0,
            [pooled(channel) for channel in zip(*(part.values for part in parts), strict=True)],
            maxima(owner, np.concatenate([part.extremes for part in parts], axis=-1), len(ids)),
            np.hstack([np.vstack([owners[n][part.corners[0]], part.corners[1:]]) for n, part in enumerate(parts)]),
        )


def overlaps(children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Columns (child, parent, pixels that they share)."""
    both = (children != 0) & (parents != 0)
    pairs = np.array([children[both], parents[both]], np.int64)
    first = np.flatnonzero(np.diff(pairs, prepend=0).any(axis=0))
    return _added(np.vstack([pairs[:, first], np.diff(first, append=pairs.shape[1])]))


def parentage(shared: Sequence[np.ndarray]) -> np.ndarray:
    """Columns (child, parent), from the `overlaps` of all blocks. Of two equal parents, the lower id wins."""
    pairs = _added(np.hstack(shared))
    pairs = pairs[:, np.lexsort((-pairs[2], pairs[0]))]
    return pairs[:2, np.unique(pairs[0], return_index=True)[1]]


def _added(shared: np.ndarray) -> np.ndarray:
    shared = shared[:, np.lexsort(shared[1::-1])]
    first = np.flatnonzero(np.diff(shared[:2], prepend=0).any(axis=0))
    return np.vstack([shared[:2, first], np.add.reduceat(shared[2], first)])
