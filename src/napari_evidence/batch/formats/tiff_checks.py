"""tifffile skips missing pages and fills missing tiles with zeros, which must not be segmented as if measured."""

import struct
from math import prod

import numpy as np
import tifffile

from .limits import BEST_COMPRESSION, DAMAGED, RefusedError, check_claim, check_whole
from .tiff_metadata import ome_pixels

HARMLESS_PLANES = 100_000


def check_pages(file: tifffile.TiffFile) -> None:
    """Come before `file.series`, which makes a list of all the planes that a file claims."""
    if not len(file.pages) or not _last_page_is_last(file):
        raise RefusedError(f"some of its pages are missing; {DAMAGED}")
    for pixels in ome_pixels(file) if file.is_ome else ():
        planes = prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT")
        if planes > max(HARMLESS_PLANES, file.filehandle.size):
            raise RefusedError(f"it claims {planes:,} planes but holds only {file.filehandle.size:,} bytes; {DAMAGED}")


def _last_page_is_last(file: tifffile.TiffFile) -> bool:
    file.filehandle.seek(file.pages.next_page_offset or 0)
    link = file.filehandle.read(file.tiff.offsetsize)
    return len(link) == file.tiff.offsetsize and struct.unpack(file.tiff.offsetformat, link)[0] < file.filehandle.size


def check_pixels(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    page = series.keyframe
    if not series.is_multifile:
        packed = BEST_COMPRESSION if page.compression != tifffile.COMPRESSION.NONE else 8 * series.dtype.itemsize
        check_claim(series.shape, series.dtype, file.filehandle.size, packed)
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= file.filehandle.size
    else:
        check_whole(page.chunks, series.dtype)
        whole = all(
            plane is not None
            and len(plane.dataoffsets) >= prod(page.chunked)
            and np.add(plane.dataoffsets, plane.databytecounts).max() <= plane.parent.filehandle.size
            for plane in series
        )
    if not whole or (file.imagej_metadata or {}).get("images", 1) > prod(series.shape) // page.size:
        raise RefusedError(f"some of its pixels are missing; {DAMAGED}")
