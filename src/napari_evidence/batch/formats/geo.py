"""What GDAL knows about a TIFF or an ordinary picture: its place on the map, its mask, and the scale of its values."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine, from_gcps

from .blocks import Box, pixels
from .raster import Raster, ReadOptions
from .sidecars import sidecars

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

EARTH_CENTRED = "EPSG:4978"
TRUE_TO_SCALE = 0.01
"""A projection such as UTM, whose lengths are within this share of those on the ground, is taken at its word."""


def on_map(raster: Raster, path: Path, options: ReadOptions, nodata_is_hidden: bool = False) -> Raster:
    with rasterio.open(path.absolute()) as file:
        if (file.height, file.width) != (raster.length("y"), raster.length("x")):  # GDAL sees only the first series.
            return raster
        flags = set(file.mask_flag_enums[0])
        has_own_mask = flags == {MaskFlags.per_dataset}
        hides_more = MaskFlags.all_valid not in flags and not nodata_is_hidden
        if has_own_mask or (hides_more and not (options.as_ids and file.nodata == 0)):
            read = partial(_masked, path.absolute())
            masked = pixels(read, file.shape, np.dtype(bool), file.block_shapes[0], raster.is_lazy)
            raster = raster.hiding(masked[tuple(slice(None) if axis in "yx" else None for axis in raster.axes)])
        if (bands := raster.length("c")) <= file.count and not options.as_ids:
            along = [bands if axis == "c" else 1 for axis in raster.axes]
            raster = raster.rescaled(*(np.reshape(terms[:bands], along) for terms in (file.scales, file.offsets)))
            raster = replace(raster, channel_names=raster.channel_names or file.descriptions[:bands])
        points, points_crs = file.gcps
        transform, crs = (from_gcps(points), points_crs) if points else (file.transform, file.crs)
    if transform.is_identity or transform.is_degenerate:
        worlds = [file.name for file in sidecars(path) if file.suffix.lower().endswith(("w", "wld"))]
        why = "it needs six plain numbers, one to a line"
        return raster.noting(f"{worlds[0]} was not used: {why}.") if worlds else raster
    if not crs and (projection := path.with_suffix(".prj")).is_file():
        crs = CRS.from_user_input(projection.read_text(encoding="utf-8-sig", errors="replace"))
    centred = transform * Affine.translation(0.5, 0.5)
    placement = np.array([[centred.a, centred.b, 0, centred.c], [centred.d, centred.e, 0, centred.f], [0, 0, 0, 0]])
    header = {**raster.header, "crs": crs or None, "transform": transform, "points": points}
    raster = replace(raster.placed(placement, "map"), unit=None, header=header)
    return _in_metres(raster) if crs else raster


def _masked(path: Path, box: Box) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.dataset_mask(window=rasterio.windows.Window.from_slices(*box)) == 0


def _in_metres(raster: Raster) -> Raster:
    """With the size of a pixel on the ground, which degrees and the metres of Web Mercator are not."""
    crs, height = raster.header["crs"], raster.length("y")
    factor = crs.units_factor[1]
    stated = {axis: size * factor for axis, size in raster.spacing.items()}
    ground = _on_the_ground(raster, height / 2)
    if not crs.is_geographic and (not ground or all(abs(ground[a] / stated[a] - 1) < TRUE_TO_SCALE for a in "xy")):
        origin = {axis: place * factor for axis, place in raster.origin.items()}
        return replace(raster, spacing=stated, origin=origin, unit="meter")
    if not ground:
        return raster
    raster = replace(raster, spacing=ground, origin={}, unit="meter")
    edges = (_on_the_ground(raster, row) or ground for row in (0, height - 1))
    error = max(abs(edge["x"] * edge["y"] / (ground["x"] * ground["y"]) - 1) for edge in edges)
    note = f"Sizes count each pixel as large as the central one; at the edge they differ from it by {error:.0%}."
    return raster.noting(note) if error > TRUE_TO_SCALE else raster


def _on_the_ground(raster: Raster, row: float) -> dict[str, float]:
    """The width of the middle pixel of a row, and the height that gives its area. Empty if it is not on the Earth."""
    column = raster.length("x") / 2
    corners = raster.header["transform"] * (column + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
    try:
        corner, right, below = np.transpose(warp.transform(raster.header["crs"], EARTH_CENTRED, *corners, [0, 0, 0]))
    except Exception:  # GDAL's errors have no public class.
        return {}
    width, area = np.linalg.norm(right - corner), np.linalg.norm(np.cross(right - corner, below - corner))
    return {"x": float(width), "y": float(area / width)} if 0 < area < np.inf else {}


def reprojected(points: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """Map coordinates, one point to a column, in another system. NaN if it cannot hold them."""
    try:
        return np.array([*warp.transform(source, target, *points[:2]), points[2]])
    except Exception:  # As above.
        return points * np.nan


def tiny_geotiff(raster: Raster) -> bytes:
    """One pixel with the raster's georeferencing, as GDAL puts it into tags."""
    header = raster.header
    place = {"gcps": header["points"]} if header["points"] else {"transform": header["transform"]}
    with rasterio.MemoryFile() as memory:
        memory.open("GTiff", 1, 1, 1, dtype="uint8", crs=header["crs"], **place).close()
        return memory.read()
