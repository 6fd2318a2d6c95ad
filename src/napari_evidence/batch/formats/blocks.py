"""Pixels that are read at once if they are few, and otherwise in Dask blocks."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ...measure.grid import Box
from .limits import check_whole

LAZY_FROM = 2**27
"""Values. Smaller images are read whole."""
BLOCK_BYTES = 2**22


def is_large(shape: tuple[int, ...]) -> bool:
    return prod(shape) >= LAZY_FROM


def pixels(
    read: Callable[[Box], np.ndarray], shape: tuple[int, ...], dtype: np.dtype, chunks: tuple[int, ...], lazy: bool
) -> Any:
    """The array of which `read` gives any box. It should hold a path and no open file, to be sent to a cluster."""
    if not lazy and not is_large(shape):
        return read(tuple(slice(0, length) for length in shape))
    import dask.array as da

    check_whole(tuple(map(min, chunks, shape)), dtype)
    blocks = da.core.normalize_chunks(block_shape(shape, dtype, chunks), shape)
    return da.map_blocks(partial(_block, read), chunks=blocks, meta=np.empty((0,) * len(shape), dtype))


def _block(read: Callable[[Box], np.ndarray], block_info: Any) -> np.ndarray:
    return read(tuple(slice(*ends) for ends in block_info[None]["array-location"]))


def block_shape(shape: tuple[int, ...], dtype: np.dtype, chunks: tuple[int, ...]) -> tuple[int, ...]:
    """A few megabytes, made of whole stored chunks, so that none is decoded twice."""
    from dask.array.core import normalize_chunks

    chunks = tuple(map(min, chunks, shape))
    blocks = normalize_chunks("auto", shape, BLOCK_BYTES, dtype, previous_chunks=chunks)
    return tuple(-(-sizes[0] // chunk) * chunk for sizes, chunk in zip(blocks, chunks, strict=True))


def plane_by_plane(read: Callable[..., np.ndarray], box: Box, counting: int) -> np.ndarray:
    """Fill a box whose first `counting` axes count planes, from `read(*indices)`."""
    ranges = [range(part.start, part.stop) for part in box[:counting]]
    planes = [
        read(*(indices[at] for indices, at in zip(ranges, place, strict=True)))
        for place in np.ndindex(*map(len, ranges))
    ]
    return np.stack(planes).reshape([part.stop - part.start for part in box])
