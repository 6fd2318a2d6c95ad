"""What is written for one input, and what is reported about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....core.atomic import scratch_beside
from ....core.input.arrays import is_lazy
from ....core.model.result import foreground_of
from ...formats.geojson import check_can_be_outlined
from ...formats.registry import output_ending
from ...formats.writing import write_like
from ..loading import Loaded
from ..plan import Item, Plan
from .records import MEASURED, SEGMENTED, OutputRecord, identity
from .scores import doubt, scores_against_truth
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


def record_of(item: Item, plan: Plan) -> OutputRecord:
    return OutputRecord(plan.folder, (MEASURED if plan.method == "measure" else SEGMENTED) + item.name)


def output_names(item: Item, plan: Plan) -> dict[str, str]:
    """The file name for each kind of output. Labels come first, where `results_in` looks for them."""
    ending = ".ome.zarr" if plan.zarr else output_ending(item.path)
    kinds = [] if plan.method == "measure" else ["labels", *["binary"] * plan.binary, *plan.maps]
    names = {kind: f"{item.name}_{kind}{ending}" for kind in (*kinds, *["objects"] * (plan.objects is not None))}
    if plan.geojson:
        names["outlines"] = f"{item.name}_objects.geojson"
    if plan.objects is not None or plan.method == "measure":
        names["table"] = f"{item.name}_objects.csv"
    return names


def write_outputs(loaded: Loaded, found: ItemResult, plan: Plan, key: Any) -> None:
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
        if is_lazy(maps["labels"]):
            from .staging import computed_once

            maps, classes = computed_once(maps, classes, scratch)
            if sum(row["pixels"] > 0 for row in classes) < 2 and not found.notes:  # Lazy results cannot know.
                found = replace(found, notes=("No second class was found: every pixel has the same label.",))
        scores = {} if loaded.truth is None else scores_against_truth(loaded, maps["labels"], found.background, plan)
        counts = _write(loaded, maps, found.background, plan, scratch)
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
        "unit": raster.size_unit,
        "doubt": doubt(classes, found.background),
        "scores": scores,
        "counts": counts,
        "notes": (*raster.notes, *found.notes),
        "warned": bool(found.notes),
    }
    record_of(loaded.item, plan).finish(key, list(output_names(loaded.item, plan).values()), report)


def _named(row: dict[str, Any], names: dict[int, str]) -> dict[str, Any]:
    return {"class_name": names[row["class_id"]], **row} if any(names.values()) else row


def _write(loaded: Loaded, maps: dict[str, Any], background: int | None, plan: Plan, scratch: Path) -> dict[str, int]:
    """Gives the counts of objects, if they were asked for."""
    raster, labels = loaded.raster, maps["labels"]
    record, names = record_of(loaded.item, plan), output_names(loaded.item, plan)
    arrays = {name: maps[name] for name in ("labels", *plan.maps)}
    if plan.binary:
        arrays["binary"] = foreground_of(labels, background) * np.uint8(255)
    if plan.objects is not None:
        from .objects import objects_of_result, write_objects

        ids, table = objects_of_result(loaded, maps, background, plan, scratch)

    record.claim(list(names.values()))
    for kind, array in arrays.items():
        axes = "c" * (array.ndim - len(raster.label_axes)) + raster.label_axes
        write_like(plan.folder / names[kind], array, axes, raster, (background or 0) if kind == "labels" else None)
    write_thumbnail(record.thumbnail, raster, labels)
    if plan.objects is None:
        return {}
    write_objects(plan.folder, names, ids, table, raster)
    return {"objects": len(table["label"]), "objects_on_border": int(table["on_border"].sum())}
