"""Connected pieces, found on runs of equal pixels, which are far fewer than the pixels."""

from dataclasses import dataclass

import numpy as np

from ...core.compiled import Booleans, kernel
from ..by_id import maxima


@dataclass(frozen=True, eq=False)
class Pieces:
    """Of pixels that share faces and values, in reading order. They cover the image, whose rim is piece 0."""

    shape: tuple[int, ...]
    starts: np.ndarray
    """The flat index of each run's first pixel."""
    lengths: np.ndarray
    owner: np.ndarray
    """Each run's piece."""
    first_runs: np.ndarray
    values: np.ndarray
    """Each piece's, in the first plane."""

    @classmethod
    def of(cls, *planes: np.ndarray) -> "Pieces":
        """From contiguous planes, each of which has one value all around its rim."""
        shape, begins = planes[0].shape, np.zeros(planes[0].size, bool)
        for flat in map(np.ravel, planes):
            begins[1:] |= flat[1:] != flat[:-1]
        begins[0] = True
        starts = np.flatnonzero(begins)
        values = np.array([plane.ravel()[starts] for plane in planes], np.int32)
        bounds, roots = np.append(starts, begins.size), np.arange(len(starts))
        _join(bounds, values[0], values[-1], np.array(begins.reshape(shape).strides[:-1]), roots)
        first = roots == np.arange(len(roots))
        return cls(
            shape, starts, np.diff(bounds), (np.cumsum(first) - 1)[roots], np.flatnonzero(first), values[0, first]
        )

    def sizes(self) -> np.ndarray:
        return np.bincount(self.owner, self.lengths).astype(np.intp)

    def maxima(self, plane: np.ndarray) -> np.ndarray:
        return maxima(self.owner, np.maximum.reduceat(plane.ravel(), self.starts), len(self.first_runs))

    def numbered(self, chosen: Booleans) -> np.ndarray:
        """An image with the chosen pieces as 1, 2, and so on."""
        return np.repeat((np.cumsum(chosen, dtype=np.int32) * chosen)[self.owner], self.lengths).reshape(self.shape)


@kernel
def _join(bounds: np.ndarray, first: np.ndarray, second: np.ndarray, strides: np.ndarray, parent: np.ndarray) -> None:
    """Gives each run the earliest one that it is connected to."""
    for stride in strides:
        above = 0
        for run in range(len(parent)):
            while bounds[above + 1] + stride <= bounds[run]:
                above += 1
            other = above
            while other < run and bounds[other] + stride < bounds[run + 1]:
                if first[other] == first[run] and second[other] == second[run]:
                    ours, theirs = root(parent, run), root(parent, other)
                    parent[max(ours, theirs)] = min(ours, theirs)
                other += 1
    for run in range(len(parent)):
        parent[run] = parent[parent[run]]


@kernel
def root(parent: np.ndarray, node: int) -> int:
    """The end of a chain of parents, to which the chain is shortened."""
    end = node
    while parent[end] != end:
        end = parent[end]
    while parent[node] != end:
        parent[node], node = end, parent[node]
    return end
