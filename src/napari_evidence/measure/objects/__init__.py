"""From a mask to numbered objects and a table of their measurements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .by_id import means, touch_border, typical
from .splitting import separate

MAX_PIXELS = 2**28
SPECK = 0.02
"""Unless `min_size` is set, what is under this share of the typical size is no object."""
SPECK_WIDTH = 5
"""A speck is also smaller than a square or cube of this many pixels a side, however large the other objects are."""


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
    labels = separate(mask.reshape([mask.shape[axis] for axis in axes]), steps[axes], split, fill_holes)
    pixels = np.bincount(labels[labels > 0], minlength=1)
    if min_size is None:
        min_size = min(SPECK * typical(pixels, pixels), SPECK_WIDTH**labels.ndim) * steps.prod()
    on_border = touch_border(labels, len(pixels))
    keep = (pixels > 0) & (pixels * steps.prod() >= min_size) & ~(on_border & drop_border)
    labels = (np.cumsum(keep, dtype=np.int32) * keep)[labels].reshape(mask.shape)

    where = np.nonzero(labels)
    owner, count = labels[where] - 1, int(keep.sum())
    table = {"label": np.arange(1, count + 1), "pixels": pixels[keep], "size": pixels[keep] * steps.prod()}
    table |= {f"centroid_{axis}": means(owner, along, count) * steps[axis] for axis, along in enumerate(where)}
    table["on_border"] = on_border[keep]
    table |= {name: means(owner, np.asarray(values)[where], count) for name, values in averaged.items()}
    return Objects(labels, table)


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
