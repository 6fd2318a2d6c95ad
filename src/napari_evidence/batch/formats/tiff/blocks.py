"""Large TIFF files, read a block at a time. A task holds only a path, so it can be sent to a cluster.

tifffile's own Zarr store is not used: it cannot serve the byte ranges that newer versions of Zarr ask for.
"""

import functools
import itertools
from collections.abc import Callable
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..blocks import Box, pixels
from .contents import opened


def lazy_series(path: Path, number: int | None, series: tifffile.TiffPageSeries) -> Any:
    page, path = series.keyframe, path.absolute()
    # The axes that count pages, then a page's own: separate samples, depth, rows, columns, interleaved samples.
    shape = (*_page_grid(series), *page.shaped)
    if series.dataoffset is not None:
        within: tuple[int, ...] = (1, 1, 256, 256, page.shaped[-1])
        stored = series.dtype.newbyteorder(page.parent.byteorder)
        read = functools.partial(_read_mapped, path, stored, series.dataoffset, shape)
    else:
        within = _segment_shape(page)
        read = functools.partial(_read_segments, path, number, path.stat().st_mtime_ns)
    return pixels(read, shape, series.dtype, (1,) * (len(shape) - 5) + within, lazy=True).reshape(series.shape)


def _read_mapped(path: Path, dtype: np.dtype, offset: int, shape: tuple[int, ...], box: Box) -> np.ndarray:
    return np.array(np.memmap(path, dtype, "r", offset, shape)[box], dtype.newbyteorder("="))


def _segment_shape(page: tifffile.TiffPage) -> tuple[int, ...]:
    space = (
        (page.tiledepth, page.tilelength, page.tilewidth) if page.is_tiled else (1, page.rowsperstrip, page.imagewidth)
    )
    return (1, *space, page.shaped[-1])


def _read_segments(path: Path, number: int | None, modified: int, box: Box) -> np.ndarray:
    """Decode the strips or tiles of a box that starts where one of them does."""
    planes, decode = _parsed(path, number, modified)
    page = planes.flat[0].keyframe
    sizes = _segment_shape(page)
    within = box[-5:]
    counts = [-(-length // size) for length, size in zip(page.shaped, sizes, strict=True)]
    block = np.full([part.stop - part.start for part in box], page.nodata, page.dtype)
    for place, plane in np.ndenumerate(planes[*box[:-5], ...]):
        with Path(plane.parent.filehandle.path).open("rb") as file:
            for corner in itertools.product(
                *(range(p.start, p.stop, size) for p, size in zip(within, sizes, strict=True))
            ):
                index = int(np.ravel_multi_index(np.floor_divide(corner, sizes), counts))
                if not plane.databytecounts[index]:  # GDAL leaves out tiles that are all nodata.
                    continue
                file.seek(plane.dataoffsets[index])
                encoded = file.read(plane.databytecounts[index])
                segment = decode(encoded, index, jpegtables=plane.jpegtables, jpegheader=page.jpegheader)[0]
                starts = [at - part.start for at, part in zip(corner, within, strict=True)]
                target = block[place][tuple(slice(at, at + size) for at, size in zip(starts, sizes, strict=True))]
                target[...] = segment[None][tuple(map(slice, target.shape))]
    return block


@functools.lru_cache(maxsize=8)
def _parsed(path: Path, number: int | None, modified: int) -> tuple[Any, Callable[..., Any]]:
    """The pages along their axes, and their decoder. Parsing a large file takes longer than reading a block of it."""
    with opened(path, number) as chosen:
        series = chosen.series
        return np.fromiter(series, object).reshape(_page_grid(series)), series.keyframe.decode


def _page_grid(series: tifffile.TiffPageSeries) -> tuple[int, ...]:
    return next(series.shape[:n] for n in range(series.ndim + 1) if prod(series.shape[n:]) <= series.keyframe.size)
