"""From a file to what the methods take: an image with settled axes, and the seeds, masks and truth that go with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .axes import Layout, name_axes, without_single_axes
from .limits import DAMAGED, RefusedError
from .raster import Raster, hidden_where, in_order
from .registry import module_for

FLOAT_EXTREME = 3.4e38
AS_STORED = Layout()


def read_image(path: Path, layout: Layout = AS_STORED) -> Raster:
    """An image with a letter for every axis, only the chosen channels, and NaN where it has no data."""
    raster = without_single_axes(name_axes(_open(path, layout.series, as_ids=False), layout))
    if layout.channel is not None:
        if max(layout.channel) >= raster.length("c"):
            raise ValueError(f"it has {raster.length('c')} channels, numbered from 0, so --channel is out of range")
        if "c" in raster.axes:
            raster = without_single_axes(replace(raster.take("c", list(layout.channel)), colour=False))
    spatial = [axis for axis in raster.axes if axis in "zyx"]
    if layout.spacing is not None:
        if len(layout.spacing) != len(spatial):
            raise ValueError(f"--spacing needs one value for each of its axes {', '.join(spatial)}")
        raster = replace(raster, spacing=dict(zip(spatial, layout.spacing, strict=True)), unit=None)
    elif raster.spacing and "z" in spatial and "z" not in raster.spacing:
        raster = raster.noting("The file gives no distance between slices, so cubes were assumed; see --spacing.")
    return _hide_nodata(raster)


def describe_image(path: Path, layout: Layout = AS_STORED) -> Raster:
    """The image that `read_image` gives, for its axes, shape and calibration."""
    return read_image(path, layout)


def read_ids(path: Path, image: Raster, missing: float = 0) -> Any:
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


def check_same_place(raster: Raster, image: Raster) -> None:
    """Refuse a pair whose files put them more than a pixel apart, at any corner."""
    if raster.placement is None or image.placement is None:
        return
    corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*(image.length(a) - 1 for a in "xyz"), 1]
    apart = np.linalg.norm((raster.placement - image.placement) @ corners.T, axis=0).max()
    if apart > np.linalg.norm(image.placement[:, :2], axis=0).max():
        raise ValueError("its affine or georeferencing puts it elsewhere than the image; resample it to the same grid")


def _open(path: Path, series: int | None, as_ids: bool) -> Raster:
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty; copy or export it again")
    module = module_for(path)
    try:
        raster = module.read(path, series, as_ids)
    except (RefusedError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise ValueError(f"it cannot be read ({error}); unless its ending is wrong, {DAMAGED}") from error
    if raster.data.dtype.kind not in "biuf":
        raise ValueError(f"its values are of type {raster.data.dtype}; save real numbers, such as their magnitude")
    calibrated = raster.unit or set(raster.spacing.values()) != {1}
    return raster if calibrated else replace(raster, spacing={})


def _is_nodata(data: Any, nodata: float) -> Any:
    """Programs round the extremes of float32 and float64 in different ways when they write them as text."""
    if data.dtype.char in "fd" and abs(nodata) >= FLOAT_EXTREME:
        return data >= FLOAT_EXTREME if nodata > 0 else data <= -FLOAT_EXTREME
    return data == nodata


def _hide_nodata(raster: Raster) -> Raster:
    if raster.nodata is None or np.isnan(raster.nodata):
        return raster
    missing = _is_nodata(raster.data, raster.nodata)
    if raster.colour:  # A pure red is not missing for having no blue.
        missing = missing.all(axis=raster.position("c"), keepdims=True)
    return replace(raster, data=hidden_where(raster.data, missing)) if raster.is_lazy or missing.any() else raster


def _one_colour(ids: Raster) -> Raster:
    """Ids saved as grey RGB, or a mask in one colour on black."""
    channels = np.moveaxis(np.asarray(ids.data), ids.axes.index("c"), -1)
    painted = channels[channels.any(axis=-1)]
    if not (painted == painted[:, :1]).all() and not (painted == painted[:1]).all():
        raise ValueError("it has several colours, which do not say which class is which; save it with ids or a palette")
    return replace(ids, data=channels.max(axis=-1), axes=ids.label_axes)
