"""Regions and the borders between them, each with statistics that add up when regions merge."""

import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...core.compiled import Doubles, Floats, kernel
from ..by_id import maxima, sums

DEPTH, LEVEL, DETAIL = range(3)
"""The planes: depth below the outline, the guide, and the guide less its surroundings."""
SIZE, TOTALS, SQUARES = 0, slice(1, 4), slice(4, 7)
"""The rows of the sums, for regions and borders alike."""
OUTLINE, OUTLINE_LEVEL, POSITIONS, PRODUCTS = 7, 8, slice(9, 12), slice(12, 18)
"""Further rows for regions. The products are zz, yy, xx, zy, zx and yx."""
STEP, CUT = 7, 8
"""Further rows for borders: how much the guide changes across them, and how much of them the outline alone cuts."""
COARSE = 2
"""The rows of the peaks are DEPTH, LEVEL and this, the smoothed guide."""


@dataclass(frozen=True, eq=False)
class RegionGraph:
    region_sums: Doubles
    region_peaks: Doubles
    ends: np.ndarray
    """(2, borders), the two regions of each."""
    border_sums: Doubles
    border_peaks: Doubles

    @classmethod
    def of(cls, labels: np.ndarray, count: int, planes: list[Floats], steps: Doubles) -> "RegionGraph":
        """`labels` are 1..count, with an empty rim. Region 0 is label 1."""
        strides, faces = np.array(labels.strides) // labels.itemsize, steps.prod() / steps
        flat = [plane.ravel() for plane in planes]
        level = flat[LEVEL]
        volume = labels.reshape((1,) * (3 - labels.ndim) + labels.shape)
        totals, peaks, contacts = _regions(volume, count, *flat, strides, faces, np.r_[1.0, steps][-3:])
        here, axis = np.divmod(contacts, 3)
        there, area = here + strides[axis], faces[axis]
        values = np.array([(plane[here] + plane[there]) / 2 for plane in flat])
        step = abs(level[here] - level[there])
        border_sums = area * np.vstack([np.ones_like(step), values, values**2, step, np.zeros_like(step)])
        ends = labels.ravel()[np.array([here, there])].astype(np.int64) - 1
        values[COARSE] = values[LEVEL] - values[DETAIL]
        return cls(totals.T, peaks.T, *_distinct(ends, border_sums, values, count))

    def clumps(self) -> np.ndarray:
        """Each region's group of touching regions."""
        return connected_components(coo_array((self.border_sums[SIZE], self.ends), (len(self),) * 2), directed=False)[1]

    def __len__(self) -> int:
        return self.region_sums.shape[1]

    @property
    def is_guided(self) -> bool:
        return bool(self.region_sums[SQUARES][LEVEL].any())

    def blind(self) -> "RegionGraph":
        """As it would be without a guide."""
        graph = copy.deepcopy(self)
        for totals, peaks in ((graph.region_sums, graph.region_peaks), (graph.border_sums, graph.border_peaks)):
            totals[TOTALS][LEVEL:] = totals[SQUARES][LEVEL:] = peaks[LEVEL:] = 0
        graph.region_sums[OUTLINE_LEVEL] = graph.border_sums[STEP] = 0
        return graph

    def cut_into(self, parts: np.ndarray) -> "RegionGraph":
        totals = self.border_sums.copy()
        totals[CUT] = totals[SIZE] * np.not_equal(*parts[self.ends])
        return replace(self, border_sums=totals)

    def merged(self, owner: np.ndarray, count: int) -> "RegionGraph":
        """`owner` gives each region its new number."""
        ends = owner[self.ends]
        apart = ends[0] != ends[1]
        return RegionGraph(
            sums(owner, self.region_sums, count),
            maxima(owner, self.region_peaks, count),
            *_distinct(ends[:, apart], self.border_sums[:, apart], self.border_peaks[:, apart], count),
        )


def _distinct(ends: np.ndarray, totals: Doubles, peaks: Doubles, count: int) -> tuple[np.ndarray, Doubles, Doubles]:
    pairs, owner = np.unique(ends.min(axis=0) * count + ends.max(axis=0), return_inverse=True)
    return np.array(np.divmod(pairs, count)), sums(owner, totals, len(pairs)), maxima(owner, peaks, len(pairs))


@kernel
def _regions(
    volume: np.ndarray,
    count: int,
    depth: Floats,
    level: Floats,
    detail: Floats,
    strides: np.ndarray,
    faces: Doubles,
    steps: Doubles,
) -> tuple[Doubles, Doubles, np.ndarray]:
    """Sums, peaks, and each face between two regions as 3 * pixel + axis."""
    labels, size = volume.reshape(-1), steps[0] * steps[1] * steps[2]
    totals, peaks, contacts = np.zeros((count, 18)), np.full((count, 3), -np.inf), []
    for row in range(volume.shape[0] * volume.shape[1]):
        z, y = row // volume.shape[1] * steps[0], row % volume.shape[1] * steps[1]
        pixel, end = row * volume.shape[2], (row + 1) * volume.shape[2]
        while pixel < end:
            own, first = labels[pixel], pixel
            if not own:
                pixel += 1
                continue
            # A run's sums stay in registers.
            a = b = c = aa = bb = cc = outline = outline_level = 0.0
            deepest = highest = coarse = -np.inf
            while labels[pixel] == own:
                free = 0.0
                for axis in range(len(strides)):
                    before, after = labels[pixel - strides[axis]], labels[pixel + strides[axis]]
                    free += faces[axis] * ((before == 0) + (after == 0))
                    if after and after != own:
                        contacts.append(3 * pixel + axis)
                u, v, w = np.float64(depth[pixel]), np.float64(level[pixel]), np.float64(detail[pixel])
                a, b, c, aa, bb, cc = a + u, b + v, c + w, aa + u * u, bb + v * v, cc + w * w
                outline, outline_level = outline + free / size, outline_level + free / size * v
                deepest, highest, coarse = max(deepest, u), max(highest, v), max(coarse, v - w)
                pixel += 1
            n = np.float64(pixel - first)
            x = (first % volume.shape[2] + (n - 1) / 2) * steps[2]
            xx = x * x + (n * n - 1) / 12 * steps[2] ** 2
            for index, term in enumerate((n, a, b, c, aa, bb, cc, outline, outline_level)):
                totals[own - 1, index] += size * term
            for index, term in enumerate((z, y, x, z * z, y * y, xx, z * y, z * x, y * x)):
                totals[own - 1, POSITIONS.start + index] += size * n * term
            for index, term in enumerate((deepest, highest, coarse)):
                peaks[own - 1, index] = max(peaks[own - 1, index], term)
    return totals, peaks, np.array(contacts)
