"""The checks that every array passes on its way in."""

import math
from typing import Any

import numpy as np

Array = Any
"""A NumPy array, or a Dask array that stands for one."""

MAX_CHANNELS = 256
MAX_VALUES_IN_MEMORY = 2**32
MAX_CLASS_ID = 2**31 - 1
BAND_BYTES = 2**19
"""Rows are copied a band at a time, or each interleaved channel would take all the image through the cache."""


def is_lazy(array: Any) -> bool:
    return hasattr(array, "__dask_graph__")


def as_array(data: Any, name: str) -> Array:
    """Real numbers as a NumPy array or, if they are stored in chunks, as a Dask array. Nothing is copied."""
    if hasattr(data, "dims") and hasattr(data, "data"):  # xarray
        data = data.data
    if not is_lazy(data) and getattr(data, "chunks", None) is not None:
        import dask.array

        data = dask.array.from_array(data, name=False, inline_array=True)
    if not is_lazy(data):
        data = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
        if data.size > MAX_VALUES_IN_MEMORY:
            raise ValueError(
                f"{name} has {data.size:,} values, and the limit in memory is {MAX_VALUES_IN_MEMORY:,}. "
                "Pass it as a Dask or Zarr array to segment it block by block."
            )
    elif np.isnan(data.shape).any():
        raise ValueError(f"{name} has chunks of unknown size. Call compute_chunk_sizes() on it first.")
    if data.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be an array of real numbers; got type {data.dtype}.")
    if math.prod(data.shape) == 0 or data.ndim == 0:
        raise ValueError(f"{name} has no pixels; its shape is {data.shape}.")
    return data


def axis_index(axis: Any, ndim: int, name: str) -> int:
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer) or not -ndim <= axis < ndim:
        raise ValueError(f"{name} must be one of the image's {ndim} axes, from {-ndim} to {ndim - 1}; got {axis!r}.")
    return int(axis) % ndim


def owned_pixels(*images: Array) -> Array:
    """A private, contiguous copy of (C, Z, Y, X) images, joined, in a type that kernels take. Lazy if any is."""
    dtype = np.result_type(*(image.dtype for image in images)).newbyteorder("=")
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    elif dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    if any(map(is_lazy, images)):
        return np.concatenate([image if is_lazy(image) else image.copy() for image in images]).astype(dtype)
    out = np.empty((sum(map(len, images)), *images[0].shape[1:]), dtype)
    step = BAND_BYTES * out.shape[2] // out.nbytes + 1 if len(out) > 1 else out.shape[2]
    for band in (np.s_[:, :, y : y + step] for y in range(0, out.shape[2], step)):
        np.concatenate([image[band] for image in images], out=out[band], casting="unsafe")
    return out


def without_mask(image: Array) -> tuple[Array, Array | None]:
    """The values and, for a masked array in memory or lazy, which of them are masked out."""
    if not isinstance(getattr(image, "_meta", image), np.ma.MaskedArray):
        return image, None
    masked: Any = np.ma
    if is_lazy(image):
        import dask.array

        masked = dask.array.ma
    return masked.getdata(image), masked.getmaskarray(image)


def owned_mask(mask: Array) -> Array:
    mask = np.ma.filled(mask, 0) if isinstance(mask, np.ma.MaskedArray) else mask
    inside = (mask != 0) & (mask == mask) if mask.dtype.kind == "f" else mask.astype(bool)  # NaN is outside
    return inside if is_lazy(inside) else np.ascontiguousarray(inside)


def owned_seeds(seeds: Array) -> Array:
    """A copy of the painted ids in an unsigned type."""
    if is_lazy(seeds):
        return seeds.map_blocks(lambda block: owned_seeds(block).astype(np.uint32), meta=np.empty(0, np.uint32))
    seeds = np.ma.filled(seeds, 0)
    low, high = seeds.min(initial=0), seeds.max(initial=0)
    if not 0 <= low <= high <= MAX_CLASS_ID or (seeds.dtype.kind == "f" and (seeds % 1).any()):
        raise ValueError(
            f"seeds must hold whole numbers from 0 (unpainted) to {MAX_CLASS_ID}; got {seeds.dtype} values "
            f"from {low} to {high}."
        )
    return np.array(seeds, np.min_scalar_type(int(high)), order="C")


def owned_probabilities(prior: Array, name: str) -> Array:
    """Float32 in 0..1, from probabilities or from an 8- or 16-bit picture of them."""
    low, high = float(prior.min()), float(prior.max())
    if not 0 <= low <= high <= 65535:
        raise ValueError(f"{name} must hold probabilities, as 0..1 or 0..255; got values from {low:g} to {high:g}.")
    full = next(full for full in (1.001, 255, 65535) if high <= full)
    return (prior.astype(np.float32) / np.float32(round(full))).clip(0, 1)


def checked_spacing(spacing: Any, ndim: int) -> tuple[float, ...]:
    sizes = np.atleast_1d(np.asarray(spacing, float))
    if sizes.shape != (ndim,) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"spacing needs a positive size for each of the {ndim} spatial axes; got {spacing!r}.")
    return tuple(sizes.tolist())
