"""From a file to what the methods take: an image with settled axes, and the seeds, masks and truth that go with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.model.result import foreground_of
from .axes import Layout, name_axes, without_single_axes
from .limits import DAMAGED, RefusedError
from .places import check_same_place, turned
from .raster import Raster, ReadOptions, in_order
from .registry import module_for
from .units import in_one_unit, unit_named

AS_STORED = Layout()


def read_image(path: Path, layout: Layout = AS_STORED) -> Raster:
    """An image with a letter for every axis, only the chosen channels, and NaN where it has no data."""
    return pick_channels(_settled(open_raster(path, ReadOptions(layout.series)), layout), layout.channel)


def describe_image(path: Path, layout: Layout = AS_STORED) -> Raster:
    """As `read_image`, for its axes, shape and calibration. Where the format allows, no pixels are read yet."""
    return pick_channels(_settled(open_raster(path, ReadOptions(layout.series, lazy=True)), layout), layout.channel)


def read_labels(path: Path, layout: Layout = AS_STORED) -> Raster:
    """A file of ids on its own, with 0 where it has no data."""
    ids = open_raster(path, ReadOptions(layout.series, as_ids=True))
    ids = _settled(_one_colour(ids) if ids.colour else ids, layout)
    data = _filled(ids.data, 0)
    return replace(ids, data=data.astype(np.int64) if ids.converted else data)  # They were floats only to hold NaN.


def read_ids(path: Path, image: Raster, missing: float = 0, series: int | None = None) -> Any:
    """Seeds or truth, arranged like the labels of the image. Nodata becomes `missing`."""
    return _arranged(open_raster(path, ReadOptions(series, as_ids=True)), image, missing)


def read_mask(path: Path, image: Raster, background: int | None = None, series: int | None = None) -> Any:
    """True where the ids are neither 0 nor the background, which our own label files name themselves."""
    stored = open_raster(path, ReadOptions(series, as_ids=True))
    ids = _arranged(stored, image, 0)
    return foreground_of(ids, stored.background or background)


def _arranged(ids: Raster, image: Raster, missing: float) -> Any:
    ids = without_single_axes(ids)
    check_same_place(ids, image)
    if "c" in ids.axes and ids.data.shape != image.label_shape:
        ids = _one_colour(ids)
    # Ids that name no orientation were painted on the stored pixels, as in napari, unless their shape says otherwise.
    if {"y", "x"} <= set(ids.axes) and (ids.orientation != 1 or ids.length("y") != image.length("y")):
        ids = turned(ids, image.orientation)
    data = _filled(ids.data, missing)
    if set(ids.axes) <= set(image.label_axes):
        data, _ = in_order(data, ids.axes, image.label_axes)
    if data.shape not in (image.label_shape, tuple(map(image.length, image.spatial_axes))):
        raise ValueError(f"it has shape {data.shape} and the image {image.label_shape}; they must be the same")
    return data


def pick_channels(raster: Raster, channels: tuple[int, ...] | None) -> Raster:
    if channels is not None and max(channels) >= raster.length("c"):
        raise ValueError(f"it has {raster.length('c')} channels, numbered from 0, so --channel is out of range")
    if channels is None or "c" not in raster.axes:
        return raster
    names = tuple(raster.channel_names[channel] for channel in channels if raster.channel_names)
    return without_single_axes(replace(raster.take("c", list(channels)), colour=False, channel_names=names))


def series_in(path: Path) -> list[str]:
    """The names of a file's images, which may be empty."""
    module = module_for(path)
    with _explained():
        return module.series(path) if hasattr(module, "series") else [""]


def parts_of(path: Path, series: int | None = None) -> list[Path]:
    """The files that decide what an image is. Of one that cannot be read, only its own; reading it tells why."""
    try:
        return module_for(path).parts(path, series)
    except Exception:  # Also that of a format which has no parts.
        return [path]


def open_raster(path: Path, options: ReadOptions) -> Raster:
    """As its format has it, before the user has a say."""
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty; copy or export it again")
    module = module_for(path)
    with _explained():
        raster = module.read(path, options)
    if raster.data.dtype.kind not in "biuf":
        raise ValueError(f"its values are of type {raster.data.dtype}; save real numbers, such as their magnitude")
    spacing = {axis: size for axis, size in raster.spacing.items() if 0 < size < np.inf}
    if "x" in spacing and (raster.unit or set(spacing.values()) != {1}):
        return replace(raster, spacing=spacing)
    return replace(raster, spacing={}, unit=None)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (RefusedError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each format's library has errors of its own.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ValueError(f"it cannot be read ({cause}); unless its ending is wrong, {DAMAGED}") from error


def _settled(raster: Raster, layout: Layout) -> Raster:
    raster = without_single_axes(name_axes(raster, layout))
    names = raster.channel_names
    if not all(names) or not len(set(names)) == len(names) == raster.length("c"):
        raster = replace(raster, channel_names=())
    spatial = raster.spatial_axes
    if layout.spacing is not None:
        if len(layout.spacing) != len(spatial):
            raise ValueError(f"--spacing needs one value for each of its axes {', '.join(spatial)}")
        unit, origin = unit_named(layout.unit), raster.origin
        if unit and raster.unit:
            origin = in_one_unit({axis: (at, raster.unit) for axis, at in origin.items()}, unit)
        return replace(raster, spacing=dict(zip(spatial, layout.spacing, strict=True)), unit=unit, origin=origin)
    if raster.spacing and "z" in spatial and "z" not in raster.spacing:
        return raster.noting("The file gives no distance between slices, so cubes were assumed; see --spacing.")
    return raster


def _filled(ids: Any, missing: float) -> Any:
    return np.where(np.isnan(ids), missing, ids) if ids.dtype.kind == "f" else ids


def _one_colour(ids: Raster) -> Raster:
    """Ids saved as grey RGB, or a mask in one colour on black."""
    channels = np.moveaxis(np.asarray(ids.data), ids.axes.index("c"), -1)
    painted = channels[(channels > 0).any(axis=-1)]
    if not (painted == painted[:, :1]).all() and not (painted == painted[:1]).all():
        raise ValueError("it has several colours, which do not say which class is which; save it with ids or a palette")
    return replace(ids, data=channels.max(axis=-1), axes=ids.label_axes, colour=False)
