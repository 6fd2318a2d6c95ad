"""tifffile skips missing pages and fills missing tiles with zeros, which must not be segmented as if measured."""

import struct
from math import prod
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from ..limits import BEST_COMPRESSION, DAMAGED, RefusedError, check_claim, check_complete, check_whole

HARMLESS_PLANES = 100_000


def check_pages(file: tifffile.TiffFile) -> None:
    if not len(file.pages) or not _last_page_is_last(file):
        raise RefusedError(f"some of its pages are missing; {DAMAGED}")


def check_planes(pixels: Element, stored: int) -> None:
    """Come before `file.series`, which makes a list of all the planes that OME's XML claims."""
    planes = prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT")
    if planes > max(HARMLESS_PLANES, stored):
        raise RefusedError(f"it claims {planes:,} planes but holds only {stored:,} bytes; {DAMAGED}")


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
    listed = 1 if series.kind == "ome" else (file.imagej_metadata or {}).get("images", 1)
    check_complete(whole and listed <= prod(series.shape) // page.size)
