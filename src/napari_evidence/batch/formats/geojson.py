"""The outlines of a map's objects, as RFC 7946 has them: in longitude and latitude, and wound to the left."""

import json
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ...core.atomic import whole_or_nothing
from .raster import Raster

MAX_PIXELS = 2**28


def check_can_be_outlined(raster: Raster) -> None:
    if not raster.header.get("crs") or raster.header["points"] or raster.label_axes != "yx":
        raise ValueError("--geojson needs one plane with a coordinate system, and warped if it has control points")
    if prod(raster.label_shape) > MAX_PIXELS:
        raise ValueError("--geojson needs the objects in memory, and this map is too large; cut it into tiles")


def write_geojson(path: Path, ids: Any, rows: list[dict[str, Any]], source: Raster) -> None:
    """A feature for each row of the objects' table, with its measures."""
    from rasterio import features, warp

    ids = np.asarray(ids, np.int32)
    shapes = list(features.shapes(ids, ids > 0, transform=source.header["transform"]))
    outlines = warp.transform_geom(source.header["crs"], "EPSG:4326", [outline for outline, _ in shapes])
    polygons: dict[int, list[Any]] = {}
    for outline, (_, label) in zip(outlines, shapes, strict=True):  # One that crosses 180 degrees has been cut in two.
        pieces = [outline["coordinates"]] if outline["type"] == "Polygon" else outline["coordinates"]
        polygons.setdefault(int(label), []).extend(map(_wound, pieces))
    objects = [
        {
            "type": "Feature",
            "geometry": {"type": "MultiPolygon", "coordinates": polygons[row["label"]]},
            "properties": {name: value if np.isfinite(value) else None for name, value in row.items()},
        }
        for row in rows
    ]
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": objects}), encoding="utf-8")


def _wound(rings: list[Any]) -> list[Any]:
    """With the outer ring anticlockwise, and its holes clockwise."""

    def is_anticlockwise(ring: Any) -> bool:
        x, y = np.subtract(ring, ring[0]).T
        return bool(x[:-1] @ y[1:] > x[1:] @ y[:-1])

    return [ring if is_anticlockwise(ring) == (place == 0) else ring[::-1] for place, ring in enumerate(rings)]
