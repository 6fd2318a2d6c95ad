"""From a file to what the methods take: an image with settled axes, and the seeds, masks and truth that go with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .axes import name_axes, without_single_axes
from .formats import module_for
from .formats.limits import DAMAGED, RefusedError
from .picture import Picture, hidden_where, in_order
from .plan import Layout

FLOAT_EXTREME = 3.4e38


def read_image(path: Path, layout: Layout) -> Picture:
    """An image with a letter for every axis, only the chosen channels, and NaN where it has no data."""
    picture = without_single_axes(name_axes(_open(path, layout.series, as_ids=False), layout))
    if layout.channel is not None:
        if max(layout.channel) >= picture.length("c"):
            raise ValueError(f"it has {picture.length('c')} channels, numbered from 0, so --channel is out of range")
        if "c" in picture.axes:
            picture = without_single_axes(replace(picture.take("c", list(layout.channel)), colour=False))
    spatial = [axis for axis in picture.axes if axis in "zyx"]
    if layout.spacing is not None:
        if len(layout.spacing) != len(spatial):
            raise ValueError(f"--spacing needs one value for each of its axes {', '.join(spatial)}")
        picture = replace(picture, spacing=dict(zip(spatial, layout.spacing, strict=True)), unit=None)
    elif picture.spacing and "z" in spatial and "z" not in picture.spacing:
        picture = picture.noting("The file gives no distance between slices, so cubes were assumed; see --spacing.")
    return _hide_nodata(picture)


def read_ids(path: Path, image: Picture, missing: float = 0) -> Any:
    """Seeds, a mask or truth, arranged like the labels of the image. Nodata becomes `missing`."""
    ids = without_single_axes(_open(path, None, as_ids=True))
    check_same_place(ids, image)
    if "c" in ids.axes and ids.data.shape != image.label_shape:
        ids = _one_colour(ids)
    data = ids.data
    if ids.nodata:  # A nodata value of 0 is how GIS programs make the background transparent.
        data = np.where(_is_nodata(data, ids.nodata), missing, data)
    if data.dtype.kind == "f":
        data = np.where(np.isnan(data), missing, data)
    spatial_shape = tuple(image.length(axis) for axis in image.label_axes if axis != "t")
    if set(ids.axes) <= set(image.label_axes):
        data, _ = in_order(data, ids.axes, image.label_axes)
    if data.shape not in (image.label_shape, spatial_shape):
        raise ValueError(f"it has shape {data.shape} and the image {image.label_shape}; they must be the same")
    return data


def check_same_place(picture: Picture, image: Picture) -> None:
    """Refuse a pair whose files put them more than a pixel apart, at any corner."""
    if picture.placement is None or image.placement is None:
        return
    corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*(image.length(a) - 1 for a in "xyz"), 1]
    apart = np.linalg.norm((picture.placement - image.placement) @ corners.T, axis=0).max()
    if apart > np.linalg.norm(image.placement[:, :2], axis=0).max():
        raise ValueError("its affine or georeferencing puts it elsewhere than the image; resample it to the same grid")


def _open(path: Path, series: int | None, as_ids: bool) -> Picture:
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty; copy or export it again")
    module = module_for(path)
    try:
        picture = module.read(path, series, as_ids)
    except (RefusedError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise ValueError(f"it cannot be read ({error}); unless its ending is wrong, {DAMAGED}") from error
    if picture.data.dtype.kind not in "biuf":
        raise ValueError(f"its values are of type {picture.data.dtype}; save real numbers, such as their magnitude")
    calibrated = picture.unit or set(picture.spacing.values()) != {1}
    return picture if calibrated else replace(picture, spacing={})


def _is_nodata(data: Any, nodata: float) -> Any:
    """Programs round the extremes of float32 and float64 in different ways when they write them as text."""
    if data.dtype.char in "fd" and abs(nodata) >= FLOAT_EXTREME:
        return data >= FLOAT_EXTREME if nodata > 0 else data <= -FLOAT_EXTREME
    return data == nodata


def _hide_nodata(picture: Picture) -> Picture:
    if picture.nodata is None or np.isnan(picture.nodata):
        return picture
    missing = _is_nodata(picture.data, picture.nodata)
    if picture.colour:  # A pure red is not missing for having no blue.
        missing = missing.all(axis=picture.position("c"), keepdims=True)
    return replace(picture, data=hidden_where(picture.data, missing)) if picture.is_lazy or missing.any() else picture


def _one_colour(ids: Picture) -> Picture:
    """Ids saved as grey RGB, or a mask in one colour on black."""
    channels = np.moveaxis(np.asarray(ids.data), ids.axes.index("c"), -1)
    painted = channels[channels.any(axis=-1)]
    if not (painted == painted[:, :1]).all() and not (painted == painted[:1]).all():
        raise ValueError("it has several colours, which do not say which class is which; save it with ids or a palette")
    return replace(ids, data=channels.max(axis=-1), axes=ids.label_axes)
