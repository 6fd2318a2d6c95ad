"""Lazy results, computed in one pass and kept on disk while they are written, scored and measured."""

from pathlib import Path
from typing import Any

import dask
import dask.array as da
import zarr


def computed_once(arrays: dict[str, Any], also: Any, scratch: Path) -> tuple[dict[str, Any], Any]:
    """The same arrays, from now on read from `scratch`, and the value of `also`, which may be a `dask.delayed`."""
    group: Any = zarr.open_group(scratch.absolute(), mode="w", zarr_format=2)
    stored, storing = {}, []
    for name, array in arrays.items():
        blocks: Any = da.asarray(array, name=False)
        stored[name] = group.create_array(name, shape=blocks.shape, dtype=blocks.dtype, chunks=blocks.chunksize)
        storing.append(da.store(blocks.rechunk(blocks.chunksize), stored[name], lock=False, compute=False))
    # Optimising each on its own would give each a copy of the tasks that they share.
    value, *_ = dask.compute(also, *storing, optimize_graph=False)
    return {name: da.from_array(array, array.chunks, name=False) for name, array in stored.items()}, value
