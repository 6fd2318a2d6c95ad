"""What is written for one input, and what is reported about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....core.atomic import scratch_beside
from ...formats.geojson import check_can_be_outlined, write_geojson
from ...formats.registry import output_ending
from ...formats.writing import write_like
from ..loading import Loaded
from ..plan import Item, Plan
from .measures import doubt, scores_against_truth
from .records import OutputRecord, identity
from .thumbnails import write_thumbnail


@dataclass(frozen=True)
class ItemResult:
    """A result, or the part of one that belongs to one input."""

    read: Callable[[str], Any]
    """Gives labels or a map by name."""
    map_names: tuple[str, ...]
    background: int | None
    summary: Callable[[], Any]
    """Gives the rows or, for lazy labels, a `dask.delayed` of them."""
    notes: tuple[str, ...]
    class_names: dict[int, str]


def output_names(item: Item, plan: Plan) -> dict[str, str]:
    """The file name for each kind of output."""
    ending = ".ome.zarr" if plan.zarr else output_ending(item.path)
    kinds = ["labels", *["binary"] * plan.binary, *plan.maps, *["objects"] * (plan.objects is not None)]
    names = {kind: f"{item.name}_{kind}{ending}" for kind in kinds}
    names |= {"outlines": f"{item.name}_objects.geojson"} if plan.geojson else {}
    return names | ({"table": f"{item.name}_objects.csv"} if plan.objects is not None else {})


def write_outputs(loaded: Loaded, found: ItemResult, plan: Plan, record: OutputRecord, key: Any) -> None:
    """Write the outputs and finish the record."""
    if missing := [name for name in plan.maps if name not in found.map_names]:
        raise ValueError(f"this method gives no map {missing[0]!r}; --maps takes {', '.join(found.map_names)}")
    if (plan.binary or plan.objects is not None) and found.background is None:
        raise ValueError("no class stands out as the background; name it with --background")
    if plan.geojson:
        check_can_be_outlined(loaded.raster)
    needed = ["labels", *plan.maps, *["uncertainty"] * (plan.objects is not None)]
    maps, classes = {name: found.read(name) for name in needed}, found.summary()
    with scratch_beside(plan.folder / loaded.item.name, "blocks") as scratch:
        if not isinstance(maps["labels"], np.ndarray):
            from .staging import computed_once

            maps, classes = computed_once(maps, classes, scratch)
            if sum(row["pixels"] > 0 for row in classes) < 2 and not found.notes:  # Lazy results cannot know.
                found = replace(found, notes=("No second class was found: every pixel has the same label.",))
        scores = {} if loaded.truth is None else scores_against_truth(loaded, maps["labels"], found.background, plan)
        counts = _write(loaded, maps, found.background, plan, record, scratch)
    raster = loaded.raster
    report = {
        "name": loaded.item.name,
        "file": str(loaded.item.path),
        "source": identity(loaded.item.path),
        "place": loaded.item.place(),
        "space": raster.spatial_axes,
        "origin": raster.origin,
        "background": found.background,
        "classes": [_named(row, found.class_names) for row in classes],
        "unit": raster.unit or ("" if raster.spacing else "pixel"),
        "doubt": doubt(classes, found.background),
        "scores": scores,
        "counts": counts,
        "notes": (*raster.notes, *found.notes),
        "warned": bool(found.notes),
    }
    record.finish(key, list(output_names(loaded.item, plan).values()), report)


def _named(row: dict[str, Any], names: dict[int, str]) -> dict[str, Any]:
    return {"class_name": names[row["class_id"]], **row} if any(names.values()) else row


def _write(
    loaded: Loaded, maps: dict[str, Any], background: int | None, plan: Plan, record: OutputRecord, scratch: Path
) -> dict[str, int]:
    """Gives the counts of objects, if they were asked for."""
    raster, names = loaded.raster, output_names(loaded.item, plan)
    labels = maps["labels"]
    arrays = {name: maps[name] for name in ("labels", *plan.maps)}
    if plan.binary:
        arrays["binary"] = ((labels != 0) & (labels != background)) * np.uint8(255)
    if plan.objects is not None:
        from .objects import objects_of_result, write_table

        arrays["objects"], table = objects_of_result(loaded, maps, background, plan, scratch)

    backgrounds = {"labels": background or 0, "objects": 0}
    record.claim(list(names.values()))
    for kind, array in arrays.items():
        path = plan.folder / names[kind]
        per_class = "c" * (array.ndim - len(raster.label_axes))
        write_like(path, array, per_class + raster.label_axes, raster, backgrounds.get(kind))
    if plan.objects is not None:
        write_table(plan.folder / names["table"], table)
    if plan.geojson:
        write_geojson(plan.folder / names["outlines"], arrays["objects"], table, raster)
    write_thumbnail(record.thumbnail, raster, labels)
    return (
        {}
        if plan.objects is None
        else {"objects": len(table["label"]), "objects_on_border": int(table["on_border"].sum())}
    )
