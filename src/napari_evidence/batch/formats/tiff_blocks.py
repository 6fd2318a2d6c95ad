"""Large TIFF files, read a block at a time."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import tifffile
import zarr

from .blocks import in_blocks


@dataclass(frozen=True)
class TiffSlices:
    """Unlike an open file, this can be sent to a cluster."""

    path: Path
    series: int
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int | None
    """Where the pixels start, if they lie uncompressed in one run."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: Any) -> np.ndarray:
        if self.offset is not None:
            return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[key])
        return np.asarray(_opened(self.path, self.series, self.path.stat().st_mtime_ns)[key])


@functools.lru_cache(maxsize=8)
def _opened(path: Path, series: int, modified: int) -> zarr.Array:
    """Kept, because finding the tiles of a large file takes longer than reading a block of them."""
    return zarr.open_array(tifffile.imread(path, series=series, level=0, aszarr=True), mode="r")


def lazy_series(path: Path, number: int, series: tifffile.TiffPageSeries) -> da.Array:
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.keyframe.parent.byteorder)
        chunks = tuple(
            min(length, 256 if axis in "YXS" else 1) for axis, length in zip(series.axes, series.shape, strict=True)
        )
    else:
        dtype = series.dtype
        chunks = _opened(path.absolute(), number, path.stat().st_mtime_ns).chunks
    return in_blocks(TiffSlices(path.absolute(), number, series.shape, dtype, series.dataoffset), chunks)
