"""Pixel size and georeferencing, as each dialect of TIFF states them."""

from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

METRES = {"nanometer": 1e-9, "micrometer": 1e-6, "millimeter": 1e-3, "centimeter": 1e-2, "meter": 1.0, "inch": 0.0254}
SYMBOLS = {"nanometer": "nm", "micrometer": "µm", "millimeter": "mm", "centimeter": "cm", "meter": "m", "inch": "in"}
UNITS = {name: unit for unit, symbol in SYMBOLS.items() for name in (unit, symbol)} | dict.fromkeys(
    ("um", "micron", "microns", "\\u00B5m"), "micrometer"
)
PIXEL_SCALE, TIE_POINTS, TRANSFORMATION = 33550, 33922, 34264
ORIENTATION, NODATA = 274, 42113
PLACING_TAGS = (PIXEL_SCALE, TIE_POINTS, TRANSFORMATION, 34735, 34736, 34737, 50844)
GEO_METRE = 9001


def calibration(file: tifffile.TiffFile, series: int) -> tuple[dict[str, float], str | None]:
    """The pixel size by axis, and its unit."""
    page = file.series[series].keyframe
    across, down = (1 / dots if dots > 0 else 1.0 for dots in page.resolution)
    if (frame := placement(page)) is not None:
        in_metres = (page.geotiff_tags or {}).get("ProjLinearUnitsGeoKey") == GEO_METRE
        return dict(zip("xy", np.hypot(*frame[:2, :2]).tolist(), strict=True)), "meter" if in_metres else None
    if file.series[series].kind == "ome":
        return _ome_calibration(ome_pixels(file)[series])
    unit = "centimeter" if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    if (imagej := file.imagej_metadata) is not None:
        unit = UNITS.get(imagej.get("unit", ""), unit)
        depth = abs(float(imagej.get("spacing", 1))) or 1.0
        if unit and (z_unit := UNITS.get(imagej.get("zunit", ""))):
            depth *= METRES[z_unit] / METRES[unit]
        return {"x": across, "y": down, "z": depth}, unit
    if unit:
        return {"x": across, "y": down}, unit
    return {}, None  # Dots per inch are a setting for printing, which most programs write regardless.


def ome_pixels(file: tifffile.TiffFile) -> list[dict[str, str]]:
    """The attributes of each image of an OME-TIFF."""
    return [pixels.attrib for pixels in ElementTree.fromstring(file.ome_metadata or "").iterfind("{*}Image/{*}Pixels")]


def _ome_calibration(pixels: dict[str, str]) -> tuple[dict[str, float], str | None]:
    units = {axis: UNITS.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), "") for axis in "XYZ"}
    sizes = {
        axis.lower(): size * (METRES.get(units[axis], 1) / METRES.get(units["X"], 1))
        for axis in "XYZ"
        if (size := float(pixels.get(f"PhysicalSize{axis}", 0))) > 0
    }
    return sizes, (units["X"] or None) if sizes else None


def placement(page: tifffile.TiffPage) -> np.ndarray | None:
    """The rows that take (x, y, z, 1) in pixels to map coordinates, for a GeoTIFF."""
    if TRANSFORMATION in page.tags:
        return np.reshape(page.tags.valueof(TRANSFORMATION), (4, 4))[:3]
    if PIXEL_SCALE in page.tags and TIE_POINTS in page.tags:
        across, down = page.tags.valueof(PIXEL_SCALE)[:2]
        column, row, _, east, north = page.tags.valueof(TIE_POINTS)[:5]
        return np.array([[across, 0, 0, east - column * across], [0, -down, 0, north + row * down], [0, 0, 0, 0]])
    return None


def nodata(page: tifffile.TiffPage) -> float | None:
    """GDAL's value for missing pixels. tifffile's own reading gives 0 where there is none."""
    text = page.tags.valueof(NODATA, "").replace(",", ".").strip()
    return float(text) if text else None


def placing_tags(page: tifffile.TiffPage, codes: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """Those of the tags that the page has, in the form that tifffile writes."""
    tags = (page.tags[code] for code in codes if code in page.tags)
    return [
        (tag.code, int(tag.dtype), tag.count, tag.value.encode() if isinstance(tag.value, str) else tag.value, True)
        for tag in tags
    ]
