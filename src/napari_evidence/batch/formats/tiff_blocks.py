"""Large TIFF files, read a block at a time."""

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
    """Opens the file for each slice, so that it can be sent to a cluster and holds nothing open between reads."""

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
        with tifffile.imread(self.path, series=self.series, level=0, aszarr=True) as store:
            return np.asarray(zarr.open_array(store, mode="r")[key])


def lazy_series(path: Path, number: int, series: tifffile.TiffPageSeries) -> da.Array:
    if series.dataoffset is not None:
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        chunks = tuple(
            min(length, 256 if axis in "YXS" else 1) for axis, length in zip(series.axes, series.shape, strict=True)
        )
    else:
        dtype = series.dtype
        with series.aszarr(level=0) as store:
            chunks = zarr.open_array(store, mode="r").chunks
    return in_blocks(TiffSlices(path.absolute(), number, series.shape, dtype, series.dataoffset), chunks)
