"""TIFF in its dialects (plain, ImageJ, OME, GeoTIFF), through tifffile."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ...core.atomic import whole_or_nothing
from . import tiff_metadata as metadata
from .limits import check_series
from .raster import UNKNOWN, Raster, hidden_where, in_order
from .tiff_checks import check_pages, check_pixels

LAZY_FROM = 2**27
"""Values. Smaller images are read whole."""
THREADED_FROM = 2**22
"""Bytes. Smaller results are compressed sooner than threads start."""
LETTERS = {"T": "t", "C": "c", "E": "c", "S": "s", "Z": "z", "Y": "y", "X": "x"}
TILE = 512
STRETCH = 64 * TILE


def read(path: Path, series: int | None, as_ids: bool) -> Raster:
    with tifffile.TiffFile(path) as file:
        check_pages(file)
        notes = check_series(series, len(file.series))
        chosen = file.series[series or 0]
        page = chosen.keyframe
        check_pixels(file, chosen)
        if prod(chosen.shape) < LAZY_FROM:
            data: Any = chosen.asarray()
        else:
            from .tiff_blocks import lazy_series

            data = lazy_series(path, series or 0, chosen)
        spacing, unit = metadata.calibration(file, series or 0)
        raster = Raster(
            data,
            "".join(LETTERS.get(axis, UNKNOWN) for axis in chosen.axes),
            spacing=spacing,
            unit=unit,
            nodata=metadata.nodata(page),
            placement=metadata.placement(page),
            header={
                "geo": metadata.placing_tags(page, metadata.PLACING_TAGS),
                "printing": {"resolution": page.resolution, "resolutionunit": page.resolutionunit},
                "orientation": metadata.placing_tags(page, (metadata.ORIENTATION,)),
            },
            notes=notes,
            colour=page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR),
        )
        # In ImageJ's files a palette or an inversion is only a way to show measured values.
        if not as_ids and not file.is_imagej:
            raster = _as_seen(raster, page)
        return _samples_as_channels(_without_alpha(raster, page, as_ids))


def _as_seen(raster: Raster, page: tifffile.TiffPage) -> Raster:
    data = raster.data
    if page.photometric == PHOTOMETRIC.MINISWHITE and data.dtype.kind in "bu":
        return replace(raster, data=~data if data.dtype == bool else 2**page.bitspersample - 1 - data)
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return raster
    colours = [
        data.map_blocks(row.take, dtype=row.dtype) if raster.is_lazy else row.take(data) for row in page.colormap
    ]
    if (page.colormap == page.colormap[0]).all():
        return replace(raster, data=colours[0])
    return replace(raster, data=np.stack(colours, axis=-1), axes=raster.axes + "s", colour=True)


def _without_alpha(raster: Raster, page: tifffile.TiffPage, as_ids: bool) -> Raster:
    if not page.extrasamples or page.extrasamples[-1] == EXTRASAMPLE.UNSPECIFIED or "s" not in raster.axes:
        return raster
    rest, alpha = raster.take("s", slice(-1)), raster.take("s", slice(-1, None)).data
    if not raster.header["geo"]:
        return replace(rest, data=rest.data * (alpha > 0)) if as_ids else rest
    # GDAL calls the last of four 8-bit bands alpha unless told otherwise. True alpha on a map is on or off.
    middle = tuple(slice(max(0, length // 2 - TILE), length // 2 + TILE) for length in alpha.shape)
    if np.unique(np.asarray(alpha[middle])).size > 2:
        return replace(raster, colour=False).noting("The last band is marked as alpha but varies, so it was used.")
    return replace(rest, data=hidden_where(rest.data, alpha == 0))


def _samples_as_channels(raster: Raster) -> Raster:
    if "s" not in raster.axes or "c" not in raster.axes:
        return replace(raster, axes=raster.axes.replace("s", "c"))
    data = np.moveaxis(raster.data, (raster.axes.index("c"), raster.axes.index("s")), (-2, -1))
    axes = raster.axes.replace("c", "").replace("s", "") + "c"
    return replace(raster, data=data.reshape(*data.shape[:-2], -1), axes=axes, colour=False)


def write(path: Path, data: Any, axes: str, source: Raster) -> None:
    """Write GeoTIFF for GeoTIFF, else ImageJ's dialect, or OME-TIFF for what that cannot hold."""
    data, axes = in_order(data, axes, "tzcyx")
    lazy = not isinstance(data, np.ndarray)
    geo = source.header.get("geo", [])
    sizes = dict(zip([axis for axis in axes if axis in "zyx"], source.spacing_along(axes) or (), strict=False))
    symbol = metadata.SYMBOLS.get(source.unit or "")
    described: dict[str, Any] = {"axes": axes.upper()}
    keywords: dict[str, Any] = {"extratags": [*geo, *source.header.get("orientation", [])], "metadata": described}
    printing = source.header.get("printing", {})
    if not sizes and min(printing.get("resolution", (0,))) > 1:
        keywords |= printing
    if geo:
        keywords["planarconfig"] = "separate" if data.ndim > 2 else None
    elif data.dtype.char in "BHf" and not lazy:
        keywords["imagej"] = True
        if sizes:
            keywords["resolution"] = (1 / sizes["x"], 1 / sizes["y"])
            described |= {"spacing": sizes["z"]} if "z" in sizes else {}
            described |= {"unit": symbol.replace("µm", "micron")} if symbol else {}
    else:
        keywords["ome"] = True
        for axis, size in sizes.items():
            described[f"PhysicalSize{axis.upper()}"] = size
            described[f"PhysicalSize{axis.upper()}Unit"] = symbol or "reference frame"
    keywords |= {"photometric": "minisblack", "maxworkers": os.cpu_count() if data.nbytes > THREADED_FROM else 1}
    if data.dtype == np.uint8 and not lazy:  # Labels are long runs, which this packs as well and four times as fast.
        keywords["compression"] = "packbits"
    else:
        keywords |= {"compression": "zlib", "compressionargs": {"level": 1}}
    if lazy:
        keywords |= {"shape": data.shape, "dtype": data.dtype, "tile": (TILE, TILE), "bigtiff": True}
    with whole_or_nothing(path) as partial:
        tifffile.imwrite(partial, _tiles(data) if lazy else data, **keywords)


def _tiles(blocks: Any) -> Iterator[np.ndarray]:
    """In the order of the file, read a stretch of a row at a time."""
    height, width = blocks.shape[-2:]
    for plane in np.ndindex(blocks.shape[:-2]):
        for top, left in product(range(0, height, TILE), range(0, width, STRETCH)):
            stretch = np.asarray(blocks[*plane, top : top + TILE, left : left + STRETCH])
            yield from np.split(stretch, range(TILE, stretch.shape[1], TILE), axis=1)
