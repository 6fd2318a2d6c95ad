"""Statistics of values that each have an owner, numbered from 0."""

from dataclasses import dataclass

import numpy as np


def sums(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis."""
    rows = values.reshape(int(np.prod(values.shape[:-1])), len(owner))
    return np.array([np.bincount(owner, row, count) for row in rows], float).reshape(*values.shape[:-1], count)


def maxima(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Along the last axis, and minus infinity for an owner of nothing."""
    largest = np.full((*values.shape[:-1], count), -np.inf)
    for row in np.ndindex(values.shape[:-1]):
        np.maximum.at(largest[row], owner, values[row].astype(float, copy=False))
    return largest


def typical(values: np.ndarray, pixels: np.ndarray) -> float:
    """A median over objects, weighted by their width so that neither many specks nor one large clump decides it."""
    return float(np.quantile(values, 0.5, weights=np.sqrt(pixels), method="inverted_cdf")) if pixels.any() else 0.0


def speck(pixels: np.ndarray, ndim: int) -> float:
    """The size under which a piece is no object: 2% of the typical one, but at most that of 5 pixels a side."""
    return min(0.02 * typical(pixels, pixels), 5**ndim)


@dataclass(frozen=True, eq=False)
class GroupMoments:
    """Of N groups of points in D dimensions."""

    count: np.ndarray
    total: np.ndarray
    """(D, N)."""
    scatter: np.ndarray
    """(D, D, N), about each group's own mean, which keeps it exact far from the origin."""

    @property
    def mean(self) -> np.ndarray:
        return self.total / np.maximum(self.count, 1)

    def pooled(self, owner: np.ndarray, count: int) -> "GroupMoments":
        counts, total = sums(owner, self.count, count), sums(owner, self.total, count)
        offset = self.mean - (total / np.maximum(counts, 1))[:, owner]
        return GroupMoments(counts, total, sums(owner, self.scatter + self.count * offset * offset[:, None], count))


@dataclass(frozen=True, eq=False)
class Runs:
    """A label image as stretches of one id along its last axis, without the background."""

    ids: np.ndarray
    """The different ids, in order."""
    owner: np.ndarray
    """Each run's place in `ids`."""
    start: np.ndarray
    """(D, N), each run's first pixel."""
    length: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, corner: np.ndarray | int = 0) -> "Runs":
        begins = np.ones(labels.shape, bool)
        np.not_equal(labels[..., 1:], labels[..., :-1], out=begins[..., 1:])
        flat = np.flatnonzero(begins)
        start = np.unravel_index(flat, labels.shape)
        values = labels[start]
        kept = values != 0
        ids, owner = np.unique(values[kept], return_inverse=True)
        return cls(ids, owner, (np.array(start)[:, kept].T + corner).T, np.diff(flat, append=labels.size)[kept])

    def moments(self) -> GroupMoments:
        """Of the positions of each id's pixels."""
        middle, scatter = self.start.astype(float), np.zeros((len(self.start), *self.start.shape))
        middle[-1] += (self.length - 1) / 2
        scatter[-1, -1] = self.length * (self.length**2.0 - 1) / 12
        return GroupMoments(self.length, middle * self.length, scatter).pooled(self.owner, len(self.ids))
