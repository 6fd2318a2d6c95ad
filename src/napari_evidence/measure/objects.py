"""From a mask to numbered objects and a table of their measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .by_id import typical
from .inputs import alike, as_mask, channels_of, in_memory, no_data, one_image, steps_of
from .splitting import separate
from .tables import Table, measure

SPECK = 0.02
"""Unless `min_size` is set, what is under this share of the typical size is no object."""
SPECK_WIDTH = 5
"""A speck is also smaller than a square or cube of this many pixels a side, however large the other objects are."""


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
    mask = checked_mask(one_image(mask, "mask", whole=True))
    steps, region = steps_of(spacing, mask.ndim), alike(region, "region", mask.shape)
    check_options(eagerness, min_size)
    guides = [in_memory(plane, np.nan) for plane in channels_of(guide, "guide", mask.shape, channel_axis).values()]
    measured = channels_of(image, "image", mask.shape, channel_axis, channel_names)
    uncertainty = alike(uncertainty, "uncertainty", mask.shape)

    outside = outside_of(mask, region, guides)
    labels = separate(mask, guides, outside, steps, eagerness * split, fill_holes)
    pixels = np.bincount(labels[labels > 0], minlength=1)
    labels = renumbering(large_enough(pixels, min_size, steps, mask.shape))[labels]
    region = None if outside is None else ~outside
    table = measure(labels, image=measured, spacing=spacing, uncertainty=uncertainty, region=region)
    if drop_border:
        labels, table = renumbering(np.r_[False, ~table["on_border"]])[labels], off_the_border(table)
    return Objects(labels, table)


def checked_mask(mask: Any) -> np.ndarray:
    mask = in_memory(mask, 0)
    if mask.dtype != bool and np.any((mask != 0) & (mask != mask.max())):
        raise ValueError(
            "mask has several values besides 0. Pass `result.foreground`, or `labels == id` for one class. "
            "Objects that are numbered already go to `measure`."
        )
    return as_mask(mask)


def check_options(eagerness: float, min_size: float | None) -> None:
    if min_size is not None and not min_size >= 0:
        raise ValueError(f"min_size must be 0 or more; got {min_size!r}.")
    if not 0 <= eagerness <= 1:
        raise ValueError(f"eagerness must be from 0 to 1; got {eagerness!r}.")


def outside_of(mask: np.ndarray, region: Any, guides: Sequence[np.ndarray]) -> np.ndarray | None:
    """What was not segmented, or None if that is nothing."""
    missing = no_data(guides)
    if region is None:
        return None if missing is None else missing & ~mask
    return ~as_mask(region) if missing is None else ~as_mask(region) | (missing & ~mask)


def large_enough(pixels: np.ndarray, min_size: float | None, steps: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if min_size is None:
        return (pixels > 0) & (pixels >= min(SPECK * typical(pixels, pixels), SPECK_WIDTH ** sum(n > 1 for n in shape)))
    return (pixels > 0) & (pixels * steps.prod() >= min_size)


def renumbering(kept: np.ndarray) -> np.ndarray:
    return np.cumsum(kept, dtype=np.int32) * kept


def off_the_border(table: Table) -> Table:
    kept = ~table["on_border"]
    return {name: column[kept] for name, column in table.items()} | {"label": np.arange(1, kept.sum() + 1)}
