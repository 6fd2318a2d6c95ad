"""A table applied to every pixel."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel
from .threads import in_parts


def looked_up(table: NDArray, ids: NDArray) -> NDArray:
    """`table[ids]`, without the 64-bit copy of the ids that NumPy makes."""
    flat, out = ids.ravel(), np.empty(ids.size, table.dtype)
    in_parts(lambda start, stop: _look_up(table, flat[start:stop], out[start:stop]), ids.size, ids.size)
    return out.reshape(ids.shape)


@kernel
def _look_up(table: NDArray, ids: NDArray, out: NDArray) -> None:
    for n in range(len(ids)):
        out[n] = table[ids[n]]
