"""From a mask to numbered objects and a table of their measurements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import measure, morphology, segmentation

MAX_PIXELS = 2**28
NECK = 0.94
"""Two bulges are two objects if the neck between them is under this share of the narrower one's width."""
SMOOTHING = 1 / 8
"""Dents in an outline below this share of the typical radius are not necks."""
MAX_SMOOTHING = 6
"""In pixels. It bounds the time that a few huge regions take."""
SPECK = 0.02
"""Unless `min_size` is set, what is under this share of the typical size is no object."""
SPECK_WIDTH = 5
"""A speck is also smaller than a square or cube of this many pixels a side, however large the other objects are."""
ROUND = 0.95
"""A hole is round if it is this wide, relative to the ellipse with the same second moments."""


@dataclass(frozen=True, eq=False)
class Objects:
    """Numbered objects, and what was measured on them."""

    labels: np.ndarray
    """1..N on a background of 0."""
    table: dict[str, np.ndarray]
    """Columns with one row per object: `label`, `pixels`, `size`, `centroid_0`..., `on_border`, and where the input
    was given, `mean` (`mean_0`... with a channel axis) and `uncertainty`."""


def objects(
    mask: Any,
    *,
    image: Any = None,
    channel_axis: int | None = None,
    uncertainty: Any = None,
    spacing: Sequence[float] | None = None,
    split: bool = True,
    min_size: float | None = None,
    fill_holes: bool = True,
    drop_border: bool = False,
) -> Objects:
    """Number the objects of a 2D or 3D mask, and measure them.

    Parameters
    ----------
    mask
        True on the objects, such as `result.foreground` or `result.labels == 3`.
    image, channel_axis, uncertainty
        What to average over each object.
    spacing
        The pixel size along each axis. Sizes and centroids are in its units.
    split
        Cut touching objects apart at their necks.
    min_size
        The smallest area or volume to keep. By default 2% of the typical one, but at most 25 pixels or 125 voxels.
    fill_holes
        Fill the holes in objects. Gaps between several touching objects stay open if `split` is on.
    drop_border
        Leave out the objects that touch the edge of the image.
    """
    mask, steps = _checked_mask(mask, spacing)
    if min_size is not None and not min_size >= 0:
        raise ValueError(f"min_size must be 0 or more; got {min_size!r}.")
    averaged = dict(_averaged_columns(mask.shape, image, channel_axis, uncertainty))

    # An axis of length 1 has neither border nor depth.
    axes = [axis for axis, length in enumerate(mask.shape) if length > 1] or [0]
    labels = _separate(mask.reshape([mask.shape[axis] for axis in axes]), steps[axes], split, fill_holes)
    pixels = np.bincount(labels[labels > 0], minlength=1)
    if min_size is None:
        min_size = min(SPECK * _typical(pixels, pixels), SPECK_WIDTH**labels.ndim) * steps.prod()
    on_border = _on_border(labels, len(pixels))
    keep = (pixels > 0) & (pixels * steps.prod() >= min_size) & ~(on_border & drop_border)
    labels = (np.cumsum(keep, dtype=np.int32) * keep)[labels].reshape(mask.shape)

    where = np.nonzero(labels)
    owner, count = labels[where] - 1, int(keep.sum())
    table = {"label": np.arange(1, count + 1), "pixels": pixels[keep], "size": pixels[keep] * steps.prod()}
    table |= {f"centroid_{axis}": _means(owner, along, count) * steps[axis] for axis, along in enumerate(where)}
    table["on_border"] = on_border[keep]
    table |= {name: _means(owner, np.asarray(values)[where], count) for name, values in averaged.items()}
    return Objects(labels, table)


def _separate(mask: np.ndarray, steps: np.ndarray, split: bool, fill_holes: bool) -> np.ndarray:
    """One id for each object, with gaps in the numbering."""
    if not fill_holes:
        return _split(mask, steps) if split else measure.label(mask, connectivity=1)
    holes, count = ndimage.label(~mask)
    enclosed = ~_on_border(holes, count + 1)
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
    """Flood from each peak of the depth below the outline, then join the basins that no neck divides."""
    clumps, count = ndimage.label(mask)
    if not count or mask.all():
        return clumps
    depth = ndimage.distance_transform_edt(mask, steps).astype(np.float32)
    clump_of_pixel = clumps[mask]
    radius = _typical(_maxima(clump_of_pixel, depth[mask], count + 1), np.bincount(clump_of_pixel))
    width = min(SMOOTHING * radius, MAX_SMOOTHING * steps.min())
    depth = ndimage.gaussian_filter(depth, width / steps, truncate=3) * mask

    peaks, peak_count = ndimage.label(morphology.local_maxima(depth, connectivity=1) & mask)
    on_peak = peaks > 0
    clump_of_peak = _maxima(peaks[on_peak], clumps[on_peak], peak_count + 1)
    crowded = (np.bincount(clump_of_peak, minlength=count + 1) > 1)[clumps]
    basins = segmentation.watershed(-depth, peaks, mask=crowded)
    joined = _join_basins(basins, depth, _maxima(peaks[on_peak], depth[on_peak], peak_count + 1))
    return np.where(crowded, count + joined[basins], clumps)


def _join_basins(basins: np.ndarray, depth: np.ndarray, summits: np.ndarray) -> np.ndarray:
    """The basin that each one ends up in. Going from the widest pass down, the lower summit joins the higher."""
    pairs, heights = [], []
    for axis in range(basins.ndim):
        ids, depths = np.moveaxis(basins, axis, 0), np.moveaxis(depth, axis, 0)
        meet = np.nonzero((ids[:-1] != ids[1:]) & (ids[:-1] > 0) & (ids[1:] > 0))
        pairs.append(ids[:-1][meet].astype(np.int64) * len(summits) + ids[1:][meet])
        heights.append(np.minimum(depths[:-1][meet], depths[1:][meet]))
    passes, index = np.unique(np.concatenate(pairs), return_inverse=True)
    widths = _maxima(index, np.concatenate(heights), len(passes))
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
    offsets = [along - _means(owner, along, count)[owner] for along in where]
    moments = np.array([[_means(owner, a * b, count) for a in offsets] for b in offsets])
    spread = np.linalg.det(np.nan_to_num(moments.T) + np.eye(ndim) / 12)
    ellipse = (math.pi * (ndim + 2)) ** (ndim / 2) / math.gamma(ndim / 2 + 1) * np.sqrt(spread)
    pixels = np.bincount(owner, minlength=count)
    return (pixels >= ROUND**ndim * ellipse) | (pixels <= 3**ndim)


def _typical(values: np.ndarray, pixels: np.ndarray) -> float:
    """A median over objects, weighted by their width so that neither many specks nor one large clump decides it."""
    return float(np.quantile(values, 0.5, weights=np.sqrt(pixels), method="inverted_cdf")) if pixels.any() else 0.0


def _on_border(labels: np.ndarray, count: int) -> np.ndarray:
    touches = np.zeros(count, bool)
    for axis in range(labels.ndim):
        touches[labels.take([0, -1], axis)] = True
    return touches


def _maxima(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    largest = np.zeros(count, values.dtype)
    np.maximum.at(largest, owner, values)
    return largest


def _means(owner: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of each owner's finite values, or NaN if it has none."""
    finite = np.isfinite(values)
    if not finite.all():
        owner, values = owner[finite], values[finite]
    with np.errstate(invalid="ignore"):
        return np.bincount(owner, values, count) / np.bincount(owner, minlength=count)


def _checked_mask(mask: Any, spacing: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
    shape = np.shape(mask)
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"mask must be one 2D image or 3D volume; got shape {shape}. Pass time points one by one.")
    if math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"mask has {math.prod(shape)} pixels, over the limit of {MAX_PIXELS}. Pass it region by region."
        )
    steps = np.ones(len(shape)) if spacing is None else np.asarray(spacing, float)
    if steps.shape != (len(shape),) or not np.all(np.isfinite(steps) & (steps > 0)):
        raise ValueError(f"spacing must be {len(shape)} positive numbers, one for each axis; got {spacing!r}.")
    mask = np.ma.filled(mask, 0)
    if mask.dtype != bool and np.any((mask != 0) & (mask != mask.max())):
        raise ValueError(
            "mask has several values besides 0. Pass `result.foreground`, or `labels == id` for one class."
        )
    return mask.astype(bool, copy=False), steps


def _averaged_columns(
    shape: tuple[int, ...], image: Any, channel_axis: int | None, uncertainty: Any
) -> Iterator[tuple[str, Any]]:
    columns = [] if image is None else [("mean", image)]
    if image is not None and channel_axis is not None:
        channels = np.moveaxis(np.asarray(image), channel_axis, 0)
        columns = [(f"mean_{index}", channel) for index, channel in enumerate(channels)]
    for name, values in columns if uncertainty is None else [*columns, ("uncertainty", uncertainty)]:
        if np.shape(values) != shape:
            raise ValueError(
                f"Cannot average values of shape {np.shape(values)} over a mask of shape {shape}. "
                "Give image and uncertainty the mask's shape, and name any axis of colours as channel_axis."
            )
        yield name, values
