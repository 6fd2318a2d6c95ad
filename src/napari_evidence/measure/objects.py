"""From a mask to numbered objects and a table of their measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .inputs import alike, as_mask, channels_of, in_memory, no_data, one_image, steps_of
from .numbering import Field, Numbering
from .tables import Table, measure


@dataclass(frozen=True, eq=False)
class Objects:
    """Numbered objects, and what was measured on them."""

    labels: np.ndarray
    """1..N on a background of 0."""
    table: Table
    """The columns of `measure`, with one row for each object."""


def objects(
    mask: Any,
    *,
    guide: Any = None,
    region: Any = None,
    image: Any = None,
    channel_axis: int | None = None,
    channel_names: Sequence[Any] | None = None,
    uncertainty: Any = None,
    spacing: Sequence[float] | None = None,
    split: bool = True,
    eagerness: float = 0.5,
    min_size: float | None = None,
    fill_holes: bool = True,
    drop_border: bool = False,
) -> Objects:
    """Number the objects of a 2D or 3D mask, and measure them.

    Parameters
    ----------
    mask
        True on the objects, such as `result.foreground` or `result.labels == 3`.
    guide
        The image whose valleys and edges part touching objects, usually the one that was segmented.
    region
        True where the image was segmented. Its edge counts as a border, as does that of missing data.
    image, channel_names, uncertainty
        What to measure in each object, as in `measure`.
    channel_axis
        The axis of channels, of whichever of `guide` and `image` has one more axis than the mask.
    spacing
        The pixel size along each axis. Lengths, sizes and centroids are in its units.
    split
        Cut touching objects apart.
    eagerness
        From 0, which cuts nothing, to 1, which cuts at every dent and valley.
    min_size
        The smallest area or volume to keep. By default 2% of the typical one, but at most 25 pixels or 125 voxels.
    fill_holes
        Fill the holes in objects. Background that several objects enclose stays open.
    drop_border
        Leave out the objects on the border.

    Returns
    -------
    Objects
        With `labels` and `table`.

    Examples
    --------
    >>> y, x = np.indices((30, 50))
    >>> touching = (np.hypot(y - 15, x - 16) < 10) | (np.hypot(y - 15, x - 33) < 10)
    >>> objects(touching).table["label"]
    array([1, 2])
    """
    mask = in_memory(one_image(mask, "mask", whole=True), 0)
    if mask.dtype != bool and np.any((mask != 0) & (mask != mask.max())):
        raise ValueError(
            "mask has several values besides 0. Pass `result.foreground`, or `labels == id` for one class. "
            "Objects that are numbered already go to `measure`."
        )
    how, steps = Numbering(split, eagerness, min_size, fill_holes, drop_border), steps_of(spacing, mask.ndim)
    region, uncertainty = alike(region, "region", mask.shape), alike(uncertainty, "uncertainty", mask.shape)
    guides = [in_memory(plane, np.nan) for plane in channels_of(guide, "guide", mask.shape, channel_axis).values()]
    channels = channels_of(image, "image", mask.shape, channel_axis, channel_names)
    channels = {name: in_memory(plane, np.nan) for name, plane in channels.items()}
    for missing in (no_data(guides), no_data(list(channels.values()))):
        if missing is not None:
            region = (as_mask(mask) | ~missing) & (region is None or as_mask(region))

    labels = np.empty(mask.shape, np.int32)
    Field(mask, guides, region, steps).number(labels, how)
    return Objects(labels, measure(labels, image=channels, spacing=spacing, uncertainty=uncertainty, region=region))
