"""The checks on what `objects`, `grow` and `measure` are given."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.input.arrays import Array, as_array, axis_index, checked_spacing

MAX_PIXELS = 2**28
Shape = tuple[int, ...]


def one_image(data: Any, name: str, *, whole: bool = False) -> Array:
    """A 2D or 3D array. It stays lazy unless it is needed `whole`."""
    shape = np.shape(data)
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"{name} must be one 2D image or 3D volume; got shape {shape}. Pass time points one by one.")
    if whole and math.prod(shape) > MAX_PIXELS:
        raise ValueError(
            f"{name} has {math.prod(shape)} pixels, over the limit of {MAX_PIXELS}. Pass it region by region."
        )
    return as_array(data, name)


def alike(data: Any, name: str, shape: Shape) -> Array | None:
    if data is not None and np.shape(data) != shape:
        raise ValueError(f"{name} must have the objects' shape {shape}; got {np.shape(data)}.")
    return None if data is None else as_array(data, name)


def steps_of(spacing: Sequence[float] | None, ndim: int) -> np.ndarray:
    return np.ones(ndim) if spacing is None else np.array(checked_spacing(spacing, ndim))


def channels_of(
    image: Any, name: str, shape: Shape, channel_axis: int | None, names: Sequence[Any] | None = None
) -> dict[str, Array]:
    """Each channel under its name or index. An image with no channel axis has the name ""."""
    if image is None:
        return {}
    if isinstance(image, Mapping):
        names, planes = list(image), [as_array(plane, name) for plane in image.values()]
    elif (image := as_array(image, name)).ndim > len(shape) and channel_axis is not None:
        planes = list(np.moveaxis(image, axis_index(channel_axis, image.ndim, "channel_axis"), 0))
        names = range(len(planes)) if names is None else names
    else:
        planes, names = [image], [""] if names is None else names
    if wrong := [plane.shape for plane in planes if plane.shape != shape]:
        raise ValueError(
            f"{name} has shape {wrong[0]} and the objects {shape}. "
            "They must be the same, apart from an axis of colours that is named as channel_axis."
        )
    if isinstance(names, str) or not len(names) == len(set(map(str, names))) == len(planes):
        raise ValueError(f"channel_names must be {len(planes)} different names, one for each channel; got {names!r}.")
    return dict(zip(map(str, names), planes, strict=True))


def in_memory(data: Array, missing: float) -> np.ndarray:
    """With `missing` where a masked array is masked."""
    data = data.compute() if hasattr(data, "compute") else data
    return np.where(data.mask, missing, data.data) if np.ma.is_masked(data) else np.asarray(data)


def as_mask(data: Array) -> np.ndarray:
    """True where the data are neither 0 nor missing."""
    data = in_memory(data, 0)
    return np.nan_to_num(data) != 0 if data.dtype.kind == "f" else data.astype(bool, copy=False)


def as_ids(data: Array, name: str) -> np.ndarray:
    ids = in_memory(data, 0)
    ids = np.nan_to_num(ids, posinf=-1) if ids.dtype.kind == "f" else ids
    if ids.min() < 0 or (ids.dtype.kind == "f" and (ids % 1).any()):
        raise ValueError(f"{name} must hold whole numbers, with 0 as background; got {ids.min()} to {ids.max()}.")
    return ids if ids.dtype.kind in "iu" else ids.astype(np.int64)


def no_data(channels: Sequence[np.ndarray]) -> np.ndarray | None:
    """Where no channel has a finite value, or None if that is nowhere."""
    if not channels or any(channel.dtype.kind != "f" for channel in channels):
        return None
    missing = np.logical_and.reduce([~np.isfinite(channel) for channel in channels])
    return missing if missing.any() else None
