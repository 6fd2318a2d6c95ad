"""OME-Zarr 0.1 to 0.5, the bioformats2raw layout, and bare Zarr arrays."""

from itertools import accumulate
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr

from ..pyramid import write_pyramid
from .blocks import block_shape
from .limits import BEST_COMPRESSION, RefusedError, check_claim, check_series, check_whole
from .raster import UNKNOWN, Raster

LAZY_FROM = 2**24
"""Values. Smaller arrays are read whole."""


def read(path: Path, series: int | None, as_ids: bool) -> Raster:
    node: Any = zarr.open(store=path, mode="r")
    if "bioformats2raw.layout" in _attributes(node):
        count = sum(name.isdigit() for name in node.group_keys())
        notes = check_series(series, count)
        node = node[str(series or 0)]
    else:
        notes = check_series(series, 1)

    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        axes = "".join(map(_letter, names)) if names else UNKNOWN * node.ndim
        return Raster(_pixels(node, path, as_ids), axes, notes=notes)
    if "multiscales" not in _attributes(node):
        raise RefusedError("it is a Zarr group without an OME image: unfinished, or a plate; name an image inside it")

    pyramid = _attributes(node)["multiscales"][0]
    finest = pyramid["datasets"][0]
    stored = node[finest["path"]]
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx")]
    axes = "".join(_letter(axis["name"], axis.get("type")) for axis in described)
    scale, origin = np.ones(len(axes)), np.zeros(len(axes))
    for step in finest.get("coordinateTransformations", []) + pyramid.get("coordinateTransformations", []):
        scale, origin = scale * step.get("scale", 1), origin * step.get("scale", 1) + step.get("translation", 0)
    return Raster(
        _pixels(stored, path, as_ids),
        axes,
        spacing={axis: size for axis, size in zip(axes, scale.tolist(), strict=True) if axis in "zyx" and size > 0},
        unit=described[-1].get("unit"),
        origin=dict(zip(axes, origin.tolist(), strict=True)),
        notes=notes,
    )


def write(path: Path, data: Any, axes: str, source: Raster) -> None:
    origin = [source.origin.get(axis, 0.0) for axis in axes if axis in "zyx"]
    write_pyramid(path, data, axes=axes, spacing=source.spacing_along(axes), unit=source.unit, origin=origin)


def _attributes(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)  # Version 0.5 nests them.


def _letter(name: str | None, kind: str | None = None) -> str:
    name = (name or "").lower()
    return name if name in tuple("tczyx") else {"time": "t", "channel": "c", "band": "c"}.get(kind or name, UNKNOWN)


def _pixels(stored: zarr.Array, path: Path, as_ids: bool) -> Any:
    check_whole(stored.chunks, stored.dtype)
    if stored.size < LAZY_FROM:
        return stored[...]
    if not as_ids:  # Blank chunks are not stored, so strokes on a huge image rightly take next to no room.
        held = 0
        for held in accumulate(file.stat().st_size for file in path.rglob("*") if file.is_file()):
            if held * BEST_COMPRESSION >= stored.nbytes:
                break
        check_claim(stored.shape, stored.dtype, held)
    return da.from_array(stored, block_shape(stored.shape, stored.dtype, stored.chunks), name=False)
