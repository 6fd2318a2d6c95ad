"""Pixel size, origin, timing and channel names, as each dialect of TIFF states them."""

import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..raster import Raster, Timing, as_floats
from ..units import TIMES, in_one_unit, unit_named
from .contents import Chosen

LABELS_MARK = "napari-evidence labels, background "
"""Starts the Software tag of the label files that we write."""
DEFAULT_DOTS = (0.01, 72 / 2.54, 96 / 2.54)
"""Per centimetre: one to the metre, and the resolutions of screens."""
POLYNOMIALS = range(4)
"""ImageJ's numbers for its calibration functions of degree 1 to 4."""


def calibrated(raster: Raster, chosen: Chosen) -> Raster:
    file, page = chosen.file, chosen.series.keyframe
    if mark := re.fullmatch(rf"{LABELS_MARK}(\d+)", page.software):
        raster = replace(raster, background=int(mark[1]))
    if chosen.ome is not None:
        return _from_ome(raster, chosen.ome)
    if file.is_lsm:
        return _from_lsm(raster, file.lsm_metadata or {})
    if file.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return replace(raster, spacing=dict.fromkeys("yx", float(found[1].replace(",", "."))), unit="micrometer")
    imagej = file.imagej_metadata
    sizes = {axis: 1 / dots if dots > 0 else 1.0 for axis, dots in zip("xy", page.resolution, strict=True)}
    unit = "centimeter" if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    if _is_for_printing(page) and "unit" not in (imagej or {}):
        sizes, unit = dict.fromkeys("xy", 1.0), None
    if imagej is not None:
        return _from_imagej(raster, imagej, sizes, unit)
    if file.is_qpi:
        described = (
            ElementTree.fromstring(plane.aspage().description.encode("utf-16")) for plane in chosen.series if plane
        )
        raster = replace(raster, channel_names=tuple(channel.findtext("Name", "") for channel in described))
    if unit and (file.is_qpi or file.is_ndpi):
        return replace(raster, spacing={axis: size * 1e4 for axis, size in sizes.items()}, unit="micrometer")
    return replace(raster, spacing=sizes, unit=unit) if unit else raster


def _is_for_printing(page: tifffile.TiffPage) -> bool:
    """Dots per inch are a setting that most programs write regardless, and so are the usual defaults per centimetre."""
    if page.resolutionunit == tifffile.RESUNIT.CENTIMETER:
        return bool(np.isclose(page.resolution[0], DEFAULT_DOTS, rtol=1e-3).any())
    return page.resolutionunit == tifffile.RESUNIT.INCH


def _from_ome(raster: Raster, pixels: ElementTree.Element) -> Raster:
    def lengths(element: ElementTree.Element, name: str, usual: str) -> dict[str, tuple[float, object]]:
        stated = (axis for axis in "XYZ" if f"{name}{axis}" in element.attrib)
        return {a.lower(): (float(element.attrib[name + a]), element.get(f"{name}{a}Unit", usual)) for a in stated}

    sizes = lengths(pixels, "PhysicalSize", "µm")
    unit = unit_named(sizes["x"][1]) if "x" in sizes else None
    first = pixels.find("{*}Plane[@TheZ='0']")
    step = float(pixels.get("TimeIncrement", 0))
    return replace(
        raster,
        spacing=in_one_unit(sizes, unit),
        unit=unit,
        origin={} if first is None else in_one_unit(lengths(first, "Position", "reference frame"), unit),
        timing=Timing(step, unit_named(pixels.get("TimeIncrementUnit", "s"), TIMES)) if step else None,
        channel_names=tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
    )


def _from_lsm(raster: Raster, lsm: dict[str, Any]) -> Raster:
    return replace(
        raster,
        spacing={axis.lower(): float(lsm[f"VoxelSize{axis}"]) * 1e6 for axis in "XYZ"},
        unit="micrometer",
        timing=Timing(float(lsm["TimeIntervall"]), "second") if lsm.get("TimeIntervall") else None,
        channel_names=tuple((lsm.get("ChannelColors") or {}).get("ColorNames", ())),
    )


def _from_imagej(raster: Raster, imagej: dict[str, Any], sizes: dict[str, float], unit: str | None) -> Raster:
    unit = unit_named(imagej.get("unit")) or unit
    sizes = sizes | {"z": abs(float(imagej.get("spacing", 1))) or 1.0}
    spacing = in_one_unit({axis: (size, imagej.get(f"{axis}unit", unit)) for axis, size in sizes.items()}, unit)
    # Each plane has a label, which names its channel if all planes of that channel share it.
    labels, channels = imagej.get("Labels", []), raster.length("c")
    names = labels[:channels] if isinstance(labels, list) and labels[channels:] == labels[:-channels] else []
    step = float(imagej.get("finterval", 0))
    return replace(
        raster,
        spacing=spacing,
        unit=unit,
        origin={a: -float(imagej[f"{a}origin"]) * size for a, size in spacing.items() if f"{a}origin" in imagej},
        timing=Timing(step, unit_named(imagej.get("tunit", "sec"), TIMES)) if step else None,
        channel_names=tuple(name.partition("\n")[0] for name in names if not name.startswith("c:")),
    )


def with_imagej_values(raster: Raster, imagej: dict[str, Any], as_ids: bool) -> Raster:
    """Apply ImageJ's calibration of 8- and 16-bit values, which is also how it stores signed ones."""
    if "cf" not in imagej or raster.data.dtype.char not in "BH":
        return raster
    coefficients = [float(imagej[f"c{power}"]) for power in range(5) if f"c{power}" in imagej]
    if as_ids and coefficients != [-32768, 1]:
        return raster
    if imagej["cf"] not in POLYNOMIALS:
        return raster.noting("ImageJ's calibration of its values is no polynomial, so the stored values were used.")
    stored = as_floats(raster.data)
    values = np.zeros_like(stored)
    for coefficient in reversed(coefficients):
        values = values * stored + coefficient
    return raster.converted_to(values)
