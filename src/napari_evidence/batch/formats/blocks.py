"""Stored arrays as Dask arrays."""

from typing import Any

import dask.array as da

BLOCK_BYTES = 2**22


def in_blocks(stored: Any, chunks: tuple[int, ...]) -> da.Array:
    """Wrap anything that can be sliced, in blocks that are made of whole stored chunks where those are small."""
    blocks = da.core.normalize_chunks("auto", stored.shape, BLOCK_BYTES, stored.dtype, previous_chunks=chunks)
    grown = tuple(max(sizes[0], chunk) for sizes, chunk in zip(blocks, chunks, strict=True))
    meta = da.utils.meta_from_array(None, len(grown), stored.dtype)
    return da.from_array(stored, chunks=grown, name=False, meta=meta, fancy=False)
