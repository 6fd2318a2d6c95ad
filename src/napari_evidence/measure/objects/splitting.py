"""Cuts a mask into objects at its necks, and fills their holes."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import measure, morphology, segmentation

from ...core.tiling.threads import parallel_map
from .by_id import maxima, means, touch_border, typical

NECK = 0.94
"""Two bulges are two objects if the neck between them is under this share of the narrower one's width."""
SMOOTHING = 1 / 8
"""Dents in an outline below this share of the typical radius are not necks."""
MAX_SMOOTHING = 6
"""In pixels. It bounds the time that a few huge regions take."""
ROUND = 0.95
"""A hole is round if it is this wide, relative to the ellipse with the same second moments."""
GROUP_PIXELS = 2**16
"""Clumps that start in one tile of this size are split together, while their surroundings are in the cache."""

Box = tuple[slice, ...]


def separate(mask: np.ndarray, steps: np.ndarray, split: bool, fill_holes: bool) -> np.ndarray:
    """One id for each object, with gaps in the numbering."""
    if not fill_holes:
        return _split(mask, steps) if split else measure.label(mask, connectivity=1)
    holes, count = ndimage.label(~mask)
    enclosed = ~touch_border(holes, count + 1)
    enclosed[0] = False
    if not split:
        return measure.label(mask | enclosed[holes], connectivity=1)
    # Round holes lie inside objects, and would pass for necks. Pointed ones may be gaps between objects.
    holes *= enclosed[holes]
    filled = enclosed & _is_round(holes, count + 1)
    labels = _split(mask | filled[holes], steps)
    for hole, box in enumerate(ndimage.find_objects(holes), 1):
        if box and not filled[hole]:
            box = tuple(slice(side.start - 1, side.stop + 1) for side in box)
            inside = holes[box] == hole
            around = labels[box][ndimage.binary_dilation(inside) & ~inside]
            if around.min() == around.max():
                labels[box][inside] = around[0]
    return labels


def _split(mask: np.ndarray, steps: np.ndarray) -> np.ndarray:
    clumps, count = ndimage.label(mask)
    if not count or mask.all():
        return clumps
    groups = parallel_map(lambda group: _Group.of(clumps, *group, steps), _grouped(clumps))
    radius = typical(*map(np.concatenate, zip(*((group.radii, group.sizes) for group in groups), strict=True)))
    widths = min(SMOOTHING * radius, MAX_SMOOTHING * steps.min()) / steps
    for group, parts in zip(groups, parallel_map(lambda group: group.parts(widths), groups), strict=True):
        np.copyto(clumps[group.box], parts + count, where=parts > 0)
        count += parts.max()
    return clumps


def _grouped(clumps: np.ndarray) -> list[tuple[Box, np.ndarray]]:
    """Groups of nearby clumps: the box around each, with a rim of one pixel, and the ids in it."""
    ends = np.array([[(side.start, side.stop) for side in box] for box in ndimage.find_objects(clumps)])
    members = defaultdict(list)
    for index, tile in enumerate((ends[:, :, 0] // round(GROUP_PIXELS ** (1 / clumps.ndim))).tolist()):
        members[tuple(tile)].append(index)
    groups = [np.array(indices) for indices in members.values()]
    if sum(np.ptp(ends[group], axis=(0, 2)).prod() for group in groups) > 2 * clumps.size:
        groups = [np.arange(len(ends))]  # long clumps make the boxes overlap
    return [
        (tuple(map(slice, (ends[group, :, 0].min(0) - 1).clip(0), ends[group, :, 1].max(0) + 1)), group + 1)
        for group in groups
    ]


@dataclass(frozen=True, eq=False)
class _Group:
    box: Box
    clumps: np.ndarray
    """Numbered from 1 within the group."""
    depth: np.ndarray
    """Below the outline."""
    radii: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, everything: np.ndarray, box: Box, ids: np.ndarray, steps: np.ndarray) -> "_Group":
        clumps, count = ndimage.label(np.isin(everything[box], ids, kind="table"))
        mask = clumps > 0
        depth, owner = ndimage.distance_transform_edt(mask, steps).astype(np.float32), clumps[mask]
        return cls(box, clumps, depth, maxima(owner, depth[mask], count + 1), np.bincount(owner))

    def parts(self, widths: np.ndarray) -> np.ndarray:
        """Flood from each peak of the smoothed depth, then join the basins that no neck divides.

        Clumps with one peak are left as 0.
        """
        mask = self.clumps > 0
        depth = ndimage.gaussian_filter(self.depth, widths, truncate=3) * mask
        peaks, count = ndimage.label(morphology.local_maxima(depth, connectivity=1) & mask)
        on_peak = peaks > 0
        clump_of_peak = maxima(peaks[on_peak], self.clumps[on_peak], count + 1)
        crowded = np.bincount(clump_of_peak[1:], minlength=len(self.sizes)) > 1
        basins = segmentation.watershed(-depth, peaks, mask=crowded[self.clumps])
        return _join_basins(basins, depth, maxima(peaks[on_peak], depth[on_peak], count + 1))[basins]


def _join_basins(basins: np.ndarray, depth: np.ndarray, summits: np.ndarray) -> np.ndarray:
    """The basin that each one ends up in. Going from the widest pass down, the lower summit joins the higher."""
    pairs, heights = [], []
    for axis in range(basins.ndim):
        ids, depths = np.moveaxis(basins, axis, 0), np.moveaxis(depth, axis, 0)
        meet = np.nonzero((ids[:-1] != ids[1:]) & (ids[:-1] > 0) & (ids[1:] > 0))
        pairs.append(ids[:-1][meet].astype(np.int64) * len(summits) + ids[1:][meet])
        heights.append(np.minimum(depths[:-1][meet], depths[1:][meet]))
    passes, index = np.unique(np.concatenate(pairs), return_inverse=True)
    widths = maxima(index, np.concatenate(heights), len(passes))
    parent = list(range(len(summits)))

    def root(basin: int) -> int:
        while parent[basin] != basin:
            parent[basin] = basin = parent[parent[basin]]
        return basin

    for widest in np.argsort(-widths, kind="stable"):
        lower, higher = sorted(map(root, divmod(int(passes[widest]), len(summits))), key=summits.__getitem__)
        if widths[widest] >= NECK * summits[lower]:
            parent[lower] = higher
    return np.array([root(basin) for basin in range(len(summits))], np.int32)


def _is_round(labels: np.ndarray, count: int) -> np.ndarray:
    """For each id, whether its region is about as compact as an ellipse, or too small to tell."""
    where = np.nonzero(labels)
    owner, ndim = labels[where], labels.ndim
    offsets = [along - means(owner, along, count)[owner] for along in where]
    moments = np.array([[means(owner, a * b, count) for a in offsets] for b in offsets])
    spread = np.linalg.det(np.nan_to_num(moments.T) + np.eye(ndim) / 12)
    ellipse = (math.pi * (ndim + 2)) ** (ndim / 2) / math.gamma(ndim / 2 + 1) * np.sqrt(spread)
    pixels = np.bincount(owner, minlength=count)
    return (pixels >= ROUND**ndim * ellipse) | (pixels <= 3**ndim)
