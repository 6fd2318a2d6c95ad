"""OME-Zarr 0.1 to 0.5, plates, the bioformats2raw layout, and bare Zarr arrays."""

from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr

from ..pyramid import write_pyramid
from .blocks import block_shape
from .limits import BEST_COMPRESSION, RefusedError, check_claim, check_series, check_whole
from .raster import UNKNOWN, Raster, ReadOptions, Timing
from .registry import stem
from .units import TIMES, in_one_unit, unit_named

LAZY_FROM = 2**24
"""Values. Smaller arrays are read whole."""


def series(path: Path) -> list[str]:
    node: Any = zarr.open(store=path, mode="r")
    if "bioformats2raw.layout" not in _attributes(node):
        return [""]
    return sorted(filter(str.isdigit, node.group_keys()), key=int)


def fields(path: Path) -> list[tuple[Path, str, str]]:
    """The images of a plate that lie at or below this path, each with a name and its well. Empty outside a plate."""
    within = path.resolve()
    plates = (folder for folder in (within, *within.parents[:3]) if "plate" in _attributes_at(folder))
    if not (plate := next(plates, None)):
        return []
    found = []
    for well in (plate / entry["path"] for entry in _attributes_at(plate)["plate"]["wells"]):
        if well.is_relative_to(within) or within.parent == well:
            name = well.parent.name + well.name
            listed = _attributes_at(well).get("well", {}).get("images", [{"path": "0"}])  # A lost well must show.
            images = (well / image["path"] for image in listed)
            found += [(image, name) for image in images if image.is_relative_to(within)]
    return [(path / image.relative_to(within), f"{stem(plate)}_{well}_{image.name}", well) for image, well in found]


def read(path: Path, options: ReadOptions) -> Raster:
    node: Any = zarr.open(store=path, mode="r")
    if {"plate", "well"} & set(_attributes(node)):
        raise RefusedError("it is a plate or a well; name an image inside it, such as A/1/0")
    names = series(path)
    notes = check_series(options.series, len(names))
    node = node[name] if (name := names[options.series or 0]) else node
    if isinstance(node, zarr.Array):
        dimensions: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        axes = "".join(map(_letter, dimensions)) if dimensions else UNKNOWN * node.ndim
        return Raster(_pixels(node, path, options), axes, notes=notes)
    if "multiscales" not in (attributes := _attributes(node)):
        raise RefusedError("it is a Zarr group without an OME image, or unfinished; name an image inside it")

    pyramid = attributes["multiscales"][0]
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    properties = attributes.get("image-label", {}).get("properties", ())
    raster = Raster(
        _pixels(node[pyramid["datasets"][0]["path"]], path, options),
        "".join(_letter(axis["name"], axis.get("type")) for axis in described),
        channel_names=tuple(channel.get("label", "") for channel in attributes.get("omero", {}).get("channels", ())),
        background=next((label["label-value"] for label in properties if label.get("background")), None),
        notes=notes,
    )
    return _calibrated(raster, pyramid, [axis.get("unit") for axis in described], options.as_ids)


def _calibrated(raster: Raster, pyramid: dict[str, Any], spellings: list[str | None], as_ids: bool) -> Raster:
    steps = [step for level in (pyramid["datasets"][0], pyramid) for step in level.get("coordinateTransformations", [])]
    scale, shift = np.ones(len(spellings)), np.zeros(len(spellings))
    for step in steps:
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    if (t := raster.position("t")) is not None and (spellings[t] or scale[t] != 1 or shift[t]):
        raster = replace(raster, timing=Timing(float(scale[t]), unit_named(spellings[t], TIMES), float(shift[t])))
    unit = unit_named(spellings[raster.axes.find("x")])
    space = {axis: place for place, axis in enumerate(raster.axes) if axis in "zyx"}
    sizes, origin = (
        in_one_unit({axis: (values[at], spellings[at] or unit) for axis, at in space.items()}, unit)
        for values in (scale, shift)
    )
    raster = replace(raster, spacing={axis: abs(size) for axis, size in sizes.items()}, unit=unit, origin=origin)
    # Many programs write labels without their image's offset.
    if not any(origin.values()) and (as_ids or (not unit and set(sizes.values()) <= {1})):
        return raster
    placement = np.column_stack([np.diag([sizes.get(a, 0.0) for a in "xyz"]), [origin.get(a, 0.0) for a in "xyz"]])
    return replace(raster, placement=placement, frame="stage")


def coarser_levels(path: Path, number: int) -> list[da.Array]:
    """Those after the finest, without the axes that have length 1 there."""
    node: Any = zarr.open(store=path / series(path)[number], mode="r")
    if isinstance(node, zarr.Array):
        return []
    finest, *coarser = (da.from_zarr(node[level["path"]]) for level in _attributes(node)["multiscales"][0]["datasets"])
    return [level[tuple(0 if length == 1 else slice(None) for length in finest.shape)] for level in coarser]


def write(path: Path, raster: Raster) -> None:
    write_pyramid(
        path,
        raster.data,
        axes=raster.axes,
        spacing=raster.spacing_along(raster.axes),
        unit=raster.unit,
        origin=[raster.origin.get(axis, 0.0) for axis in raster.spatial_axes],
        time=raster.timing,
        background=raster.background,
    )


def _attributes_at(folder: Path) -> Any:
    is_group = any((folder / name).is_file() for name in (".zgroup", "zarr.json"))
    return _attributes(zarr.open(store=folder, mode="r")) if is_group else {}


def _attributes(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)  # Version 0.5 nests them.


def _letter(name: str | None, kind: str | None = None) -> str:
    name = (name or "").lower()
    return name if name in tuple("tczyx") else {"time": "t", "channel": "c", "band": "c"}.get(kind or name, UNKNOWN)


def _pixels(stored: zarr.Array, path: Path, options: ReadOptions) -> Any:
    check_whole(stored.chunks, stored.dtype)
    if stored.size < LAZY_FROM and not options.lazy:
        return stored[...]
    if not options.as_ids:  # Blank chunks are not stored, so strokes on a huge image rightly take next to no room.
        held = 0
        for held in accumulate(file.stat().st_size for file in path.rglob("*") if file.is_file()):
            if held * BEST_COMPRESSION >= stored.nbytes:
                break
        check_claim(stored.shape, stored.dtype, held)
    return da.from_array(stored, block_shape(stored.shape, stored.dtype, stored.chunks), name=False)
