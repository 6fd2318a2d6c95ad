"""GeoTIFF for a map, else ImageJ's dialect, or OME-TIFF for what that cannot hold."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ....core.atomic import whole_or_nothing
from ..raster import Raster, in_order
from ..units import LENGTHS, TIMES
from .metadata import LABELS_MARK
from .tags import NODATA, ORIENTATION, placing_tags

THREADED_FROM = 2**22
"""Bytes. Smaller results are compressed sooner than threads start."""
TILE = 512
STRETCH = 64 * TILE
IMAGEJ_UNITS = {"micrometer": "micron", "angstrom": "\\u00C5", "inch": "inch", "second": "sec", "microsecond": "usec"}
"""Its description is ASCII. The other units go by their symbols."""


def write(path: Path, raster: Raster) -> None:
    data, axes = in_order(raster.data, raster.axes, "tzcyx")
    raster = replace(raster, data=data, axes=axes)
    sizes = dict(zip(raster.spatial_axes, raster.spacing_along(axes) or (), strict=False))
    if raster.header.get("tags") or raster.frame == "map":
        keywords = _geotiff(raster)
    elif data.dtype.char in "BHf" and not raster.is_lazy:
        keywords = _imagej(raster, sizes)
    else:
        keywords = _ome(raster, sizes)
    printing = raster.header.get("printing", {})
    if not sizes and min(printing.get("resolution", (0,))) > 1:
        keywords |= printing
    if raster.orientation in range(2, 9):
        keywords.setdefault("extratags", []).append((ORIENTATION, "H", 1, raster.orientation, True))
    if raster.background is not None:
        keywords["software"] = f"{LABELS_MARK}{raster.background}"
    keywords |= {"photometric": "minisblack", "maxworkers": os.cpu_count() if data.nbytes > THREADED_FROM else 1}
    if data.dtype == np.uint8 and not raster.is_lazy:
        keywords["compression"] = "packbits"  # Labels are long runs, which this packs as well and four times as fast.
    else:
        keywords |= {"compression": "zlib", "compressionargs": {"level": 1}}
    if raster.is_lazy:
        keywords |= {"shape": data.shape, "dtype": data.dtype, "tile": (TILE, TILE), "bigtiff": True}
    with whole_or_nothing(path) as partial:
        tifffile.imwrite(partial, _tiles(data) if raster.is_lazy else data, **keywords)


def _geotiff(raster: Raster) -> dict[str, Any]:
    if not (tags := raster.header.get("tags")):
        from ..geo import tiny_geotiff

        with tifffile.TiffFile(io.BytesIO(tiny_geotiff(raster))) as file:
            tags = placing_tags(file.pages.first)
    return {
        "extratags": tags + [(NODATA, "s", 0, "0", True)] * (raster.background is not None),
        "metadata": {"axes": raster.axes.upper()},
        "planarconfig": "separate" if raster.data.ndim > 2 else None,
    }


def _imagej(raster: Raster, sizes: dict[str, float]) -> dict[str, Any]:
    described: dict[str, Any] = {"axes": raster.axes.upper()}
    if "z" in sizes:
        described["spacing"] = sizes["z"]
    if raster.unit in LENGTHS:
        described["unit"] = IMAGEJ_UNITS.get(raster.unit, LENGTHS[raster.unit].symbol)
    for axis in raster.spatial_axes:
        if origin := raster.origin.get(axis):
            described[f"{axis}origin"] = -origin / sizes.get(axis, 1)
    if (timing := raster.timing) and "t" in raster.axes:
        described["finterval"] = timing.step
        described["tunit"] = IMAGEJ_UNITS.get(timing.unit, TIMES[timing.unit].symbol) if timing.unit else "frame"
    resolution = {"resolution": (1 / sizes["x"], 1 / sizes["y"])} if sizes else {}
    return {"imagej": True, "metadata": described, **resolution}


def _ome(raster: Raster, sizes: dict[str, float]) -> dict[str, Any]:
    described: dict[str, Any] = {"axes": raster.axes.upper()}
    symbol = LENGTHS[raster.unit].symbol if raster.unit in LENGTHS else "reference frame"
    for axis, size in sizes.items():
        described |= {f"PhysicalSize{axis.upper()}": size, f"PhysicalSize{axis.upper()}Unit": symbol}
    if any(raster.origin.get(axis) for axis in raster.spatial_axes):
        planes = [dict(zip(raster.axes, at, strict=False)) for at in np.ndindex(raster.data.shape[:-2])]
        described["Plane"] = {}
        for axis in raster.spatial_axes:
            places = [raster.origin.get(axis, 0) + plane.get(axis, 0) * sizes.get(axis, 1) for plane in planes]
            name = f"Position{axis.upper()}"
            described["Plane"] |= {name: places, f"{name}Unit": [symbol] * len(planes)}
    if (timing := raster.timing) and timing.unit and "t" in raster.axes:
        described |= {"TimeIncrement": timing.step, "TimeIncrementUnit": TIMES[timing.unit].symbol}
    return {"ome": True, "metadata": described}


def _tiles(blocks: Any) -> Iterator[np.ndarray]:
    """In the order of the file, read a stretch of a row at a time."""
    height, width = blocks.shape[-2:]
    for plane in np.ndindex(blocks.shape[:-2]):
        for top, left in product(range(0, height, TILE), range(0, width, STRETCH)):
            stretch = np.asarray(blocks[*plane, top : top + TILE, left : left + STRETCH])
            yield from np.split(stretch, range(TILE, stretch.shape[1], TILE), axis=1)
