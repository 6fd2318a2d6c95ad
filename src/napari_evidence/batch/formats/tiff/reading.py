"""The values that a TIFF file stands for."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from ..axes import letters_for, with_channels
from ..blocks import is_large
from ..raster import Raster, ReadOptions
from ..sidecars import sidecars
from .blocks import lazy_series
from .checks import check_pixels
from .contents import opened
from .metadata import calibrated, with_imagej_values
from .tags import GDAL_METADATA, NODATA, ORIENTATION, placing_tags

FLOAT_EXTREME = 3.4e38
MIDDLE = 1024


def read(path: Path, options: ReadOptions) -> Raster:
    with opened(path, options.series) as chosen:
        file, series, page = chosen.file, chosen.series, chosen.series.keyframe
        check_pixels(file, series)
        lazy = options.lazy or is_large(series.shape)
        raster = Raster(
            lazy_series(path, options.series, series) if lazy else series.asarray(),
            letters_for(series.axes),
            colour=page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR),
            orientation=int(page.tags.valueof(ORIENTATION, 1)),
            header={"printing": {"resolution": page.resolution, "resolutionunit": page.resolutionunit}},
            notes=chosen.notes,
        )
        tags, beside = placing_tags(page), sidecars(path)
        raster, transparent = _without_alpha(calibrated(raster, chosen), page, options.as_ids, bool(tags or beside))
        nodata = _nodata(raster, page, options.as_ids)
        if file.is_imagej:  # There a palette or an inversion is only a way to show measured values.
            raster = with_imagej_values(raster, file.imagej_metadata or {}, options.as_ids)
        elif not options.as_ids:
            raster = _as_seen(raster, page)
        for missing in (transparent, nodata):
            if missing is not None:
                raster = raster.hiding(missing if missing.ndim == raster.data.ndim else missing[..., None])
        raster = with_channels(raster)
        if not (tags or beside or GDAL_METADATA in page.tags or any(one.keyframe.is_mask for one in file.series)):
            return raster
    from ..geo import on_map

    raster = on_map(raster, path, options, nodata_is_hidden=bool(page.extrasamples) or NODATA in page.tags)
    return raster if beside else replace(raster, header={**raster.header, "tags": tags})


def _without_alpha(raster: Raster, page: tifffile.TiffPage, as_ids: bool, is_map: bool) -> tuple[Raster, Any]:
    """Also gives the pixels that a map leaves blank, or None."""
    if not page.extrasamples or page.extrasamples[-1] == EXTRASAMPLE.UNSPECIFIED or "s" not in raster.axes:
        return raster, None
    rest, alpha = raster.take("s", slice(-1)), raster.take("s", slice(-1, None)).data
    if not is_map:
        return replace(rest, data=rest.data * (alpha > 0)) if as_ids else rest, None
    # GDAL calls the last of four 8-bit bands alpha unless told otherwise. True alpha on a map is on or off.
    middle = tuple(slice(max(0, (length - MIDDLE) // 2), (length + MIDDLE) // 2) for length in alpha.shape)
    if np.unique(np.asarray(alpha[middle])).size > 2:
        note = "The last band is marked as alpha but varies, so it was used."
        return replace(raster, colour=False).noting(note), None
    return rest, alpha == 0


def _nodata(raster: Raster, page: tifffile.TiffPage, as_ids: bool) -> Any:
    """Where the pixels have GDAL's value for missing ones, or None."""
    value = float(page.tags.valueof(NODATA, "").replace(",", ".").strip() or "nan")
    if np.isnan(value) or (as_ids and value == 0):  # That is how GIS programs make a background transparent.
        return None
    if raster.data.dtype.char in "fd" and abs(value) >= FLOAT_EXTREME:  # Programs round these in different ways.
        return raster.data >= FLOAT_EXTREME if value > 0 else raster.data <= -FLOAT_EXTREME
    missing = raster.data == value
    # A pure red is not missing for having no blue.
    return missing.all(axis=raster.position("s"), keepdims=True) if raster.colour else missing


def _as_seen(raster: Raster, page: tifffile.TiffPage) -> Raster:
    data = raster.data
    if page.photometric == PHOTOMETRIC.MINISWHITE and data.dtype.kind in "bu":
        return raster.converted_to(~data if data.dtype == bool else 2**page.bitspersample - 1 - data)
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return raster
    colours = [
        data.map_blocks(row.take, dtype=row.dtype) if raster.is_lazy else row.take(data) for row in page.colormap
    ]
    if (page.colormap == page.colormap[0]).all():
        return raster.converted_to(colours[0])
    return replace(raster.converted_to(np.stack(colours, axis=-1)), axes=raster.axes + "s", colour=True)
