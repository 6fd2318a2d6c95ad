"""Turn a result into the pictures that the layers show. Reading a map computes it, so this runs in the worker."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..layers.axes import Axes
from ..layers.snapshot import PixelBox, corner_of
from ..messages import SEGMENTATION, Picture

if TYPE_CHECKING:
    from ...core.model.result import Result

MAPS = ("mass", "ignorance", "conflict", "shading", "direction", "uncertainty")
MASS_LAYERS = 8
"""Classes beyond this many get no mass layer."""


def labels_picture(
    result: "Result", labels: np.ndarray, *, complete: bool, window: PixelBox | None = None, title: str = SEGMENTATION
) -> Picture:
    class_ids, background = tuple(map(int, result.class_ids)), result.background
    return Picture(
        "segmentation",
        title,
        labels,
        complete,
        corner_of(window),
        visible=True,
        class_ids=class_ids,
        background=background,
        details={"class_ids": class_ids, "background": background},
    )


def read_maps(result: "Result", names: tuple[str, ...], pixels: Axes, window: PixelBox | None = None) -> dict[str, Any]:
    """Those of the named maps that the result has, in memory and in the layer's order of axes."""
    box = window or ...
    maps = {}
    for name in names:
        if name == "mass" and name in result.map_names:
            maps[name] = [pixels.unpack(mass)[box] for mass in result.mass]
        elif name == "labels" or name in result.map_names:
            maps[name] = pixels.unpack(getattr(result, name))[box]
    if isinstance(result.labels, np.ndarray):
        return maps
    import dask

    return dask.compute(maps)[0]  # Together, so that maps of one block share its pass.


def map_pictures(
    result: "Result", maps: dict[str, Any], *, complete: bool, window: PixelBox | None = None
) -> Iterator[Picture]:
    corner = corner_of(window)
    for class_id, mass in zip(result.class_ids[:MASS_LAYERS], maps.get("mass", ()), strict=False):
        details = {"class_id": int(class_id)}
        yield Picture("mass", f"mass {class_id}", mass, complete, corner, background=result.background, details=details)
    for name in MAPS[1:]:
        if name in maps:
            yield Picture(name, name, maps[name], complete, corner, visible=True, limits=_limits(name, maps[name]))
    if (prior := getattr(result, "prior", None)) is not None:
        yield Picture("prior", "prior", np.asarray(prior), complete)


def _limits(name: str, values: np.ndarray) -> tuple[float, float]:
    if name not in ("shading", "direction"):
        return (0, 1)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    reach = max(-low, high) or 1.0
    return (low, high) if name == "shading" and low < high else (-reach, reach)
