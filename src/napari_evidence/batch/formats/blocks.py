"""How stored arrays are cut into Dask blocks."""

import numpy as np
from dask.array.core import normalize_chunks

BLOCK_BYTES = 2**22


def block_shape(shape: tuple[int, ...], dtype: np.dtype, chunks: tuple[int, ...]) -> tuple[int, ...]:
    """A few megabytes, made of whole stored chunks, so that none is decoded twice."""
    chunks = tuple(map(min, chunks, shape))
    blocks = normalize_chunks("auto", shape, BLOCK_BYTES, dtype, previous_chunks=chunks)
    return tuple(-(-sizes[0] // chunk) * chunk for sizes, chunk in zip(blocks, chunks, strict=True))
