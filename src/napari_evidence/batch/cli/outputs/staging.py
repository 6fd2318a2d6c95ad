"""Lazy results, computed in one pass and kept on disk while they are written, scored and measured."""

from pathlib import Path
from typing import Any

import dask
import dask.array as da
import zarr
from dask.core import flatten, get_dependencies, quote

from ...pyramid import UNCHECKED


def computed_once(arrays: dict[str, Any], also: Any, scratch: Path) -> tuple[dict[str, Any], Any]:
    """The same arrays, from now on read from `scratch`, and the value of `also`, which may be a `dask.delayed`."""
    group: Any = zarr.open_group(scratch.absolute(), mode="w", zarr_format=2)
    stored, storing = {}, []
    for name, array in arrays.items():
        blocks: Any = da.asarray(array, name=False)
        stored[name] = group.create_array(
            name, shape=blocks.shape, dtype=blocks.dtype, chunks=blocks.chunksize, config=UNCHECKED
        )
        storing.append(da.store(blocks.rechunk(blocks.chunksize), stored[name], lock=False, compute=False))
    value = _compute_together(dask.delayed(also), storing)
    return {name: da.from_array(array, array.chunks, name=False) for name, array in stored.items()}, value


def _compute_together(total: Any, storing: list[Any]) -> Any:
    """Run a total over blocks beside the stores, sharing their tasks, in the memory of a few rows of blocks.

    Given a last task that needs every block, Dask would finish that branch first and hold all blocks for the stores.
    So that task runs afterwards. The graphs are not optimised, which would give each a copy of what they share.
    """
    graph = {key: task for collection in (total, *storing) for key, task in collection.dask.items()}
    parts = list(get_dependencies(graph, total.key))
    last = graph.pop(total.key)
    stores = list(flatten([collection.__dask_keys__() for collection in storing]))
    run: Any = dask.base.get_scheduler(collections=storing)
    values, _ = run(graph, [parts, stores])
    return dask.get(dict(zip(parts, map(quote, values), strict=True)) | {total.key: last}, total.key)
