"""What is written for one input, and what is reported about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..core.scores import score
from .atomic import scratch_beside
from .formats import module_for, output_ending
from .loading import Loaded, naming
from .picture import Picture
from .plan import Item, Plan
from .records import Record
from .tables import write_csv
from .thumbnails import write_thumbnail

MAX_OBJECT_PIXELS = 2**28


@dataclass(frozen=True)
class Found:
    """A result, or the part of one that belongs to one input."""

    read: Callable[[str], Any]
    """Gives labels or a map by name."""
    map_names: tuple[str, ...]
    background: int | None
    summary: Callable[[], Any]
    """Gives the rows or, for lazy labels, a `dask.delayed` of them."""
    notes: tuple[str, ...]


def output_names(item: Item, plan: Plan) -> dict[str, str]:
    """The file name for each kind of output."""
    ending = ".ome.zarr" if plan.zarr else output_ending(item.path)
    kinds = ["labels", *["binary"] * plan.binary, *plan.maps, *["objects"] * (plan.objects is not None)]
    names = {kind: f"{item.name}_{kind}{ending}" for kind in kinds}
    return names | ({"table": f"{item.name}_objects.csv"} if plan.objects is not None else {})


def write_outputs(loaded: Loaded, found: Found, plan: Plan, record: Record, key: Any) -> None:
    """Write the outputs and finish the record."""
    if missing := [name for name in plan.maps if name not in found.map_names]:
        raise ValueError(f"this method gives no map {missing[0]!r}; --maps takes {', '.join(found.map_names)}")
    if (plan.binary or plan.objects is not None) and found.background is None:
        raise ValueError("no class stands out as the background; name it with --background")
    if plan.objects is not None and prod(loaded.picture.label_shape) > MAX_OBJECT_PIXELS:
        raise ValueError("--objects needs the whole image in memory, and this one is too large; leave that flag out")
    needed = ["labels", *plan.maps, *["uncertainty"] * (plan.objects is not None)]
    maps, classes = {name: found.read(name) for name in needed}, found.summary()
    with scratch_beside(plan.folder / loaded.item.name, "blocks") as scratch:
        if not isinstance(maps["labels"], np.ndarray):
            from .staging import computed_once

            maps, classes = computed_once(maps, classes, scratch)
            if sum(row["pixels"] > 0 for row in classes) < 2 and not found.notes:  # Lazy results cannot know.
                found = replace(found, notes=("No second class was found: every pixel has the same label.",))
        scores = {} if loaded.truth is None else _scores(loaded, maps["labels"], found.background, plan)
        _write(loaded, maps, found.background, plan, record)
    picture = loaded.picture
    report = {
        "name": loaded.item.name,
        "file": str(loaded.item.path),
        "classes": classes,
        "unit": picture.unit or ("" if picture.spacing else "pixel"),
        "doubt": _doubt(classes, found.background),
        "scores": scores,
        "notes": (*picture.notes, *found.notes),
        "warned": bool(found.notes),
    }
    record.finish(key, list(output_names(loaded.item, plan).values()), report)


def _write(loaded: Loaded, maps: dict[str, Any], background: int | None, plan: Plan, record: Record) -> None:
    picture, names = loaded.picture, output_names(loaded.item, plan)
    labels = maps["labels"]
    arrays = {name: maps[name] for name in ("labels", *plan.maps)}
    if plan.binary or plan.objects is not None:
        foreground = (labels != 0) & (labels != background)
    if plan.binary:
        arrays["binary"] = foreground * np.uint8(255)
    if plan.objects is not None:
        arrays["objects"], table = _objects(picture, foreground, maps["uncertainty"], plan.objects)

    record.claim(list(names.values()))
    for kind, array in arrays.items():
        path = plan.folder / names[kind]
        per_class = "c" * (array.ndim - len(picture.label_axes))
        module_for(path).write(path, array, per_class + picture.label_axes, picture)
    if plan.objects is not None:
        rows = (dict(zip(table, values, strict=True)) for values in zip(*table.values(), strict=True))
        write_csv(plan.folder / names["table"], rows, columns=list(table))
    write_thumbnail(record.thumbnail, picture, labels)


def _doubt(classes: list[dict[str, Any]], background: int | None) -> float:
    """The share of what may be foreground that is not surely so; 1 where there is none."""
    lower, upper = (
        sum(row[end] for row in classes if row["class_id"] != background) for end in ("size_lower", "size_upper")
    )
    return round(1 - lower / upper, 4) if upper else 1.0


def _scores(loaded: Loaded, labels: Any, background: int | None, plan: Plan) -> dict[str, Any]:
    truth, axes = loaded.truth, loaded.picture.label_axes
    if truth.ndim < labels.ndim:
        truth = np.broadcast_to(truth[(slice(None),) * axes.index("t") + (None,)], labels.shape)
    unnamed = plan.method not in ("shape", "change") and not plan.model and "seeds" not in loaded.sources
    with naming("truth", loaded.item.companions["truth"]):
        found = score(labels, truth, match=unnamed, background=background, **plan.scoring)
    return {
        "accuracy": found.accuracy,
        "kappa": found.kappa,
        **{f"dice_{class_id}": value for class_id, value in found.dice.items()},
        **{f"iou_{class_id}": value for class_id, value in found.iou.items()},
        "unscored": found.left_out,
        "truth_read_as": found.reading,
    }


def _objects(
    picture: Picture, foreground: Any, uncertainty: Any, options: dict[str, Any]
) -> tuple[Any, dict[str, list]]:
    """Number the objects in each of the separate images, from 1 in each."""
    from ..core.objects import objects

    axis = picture.label_axes.find("t")
    masks, doubts = (np.asarray(array) for array in (foreground, uncertainty))
    numbered: list[Any] = []
    table: dict[str, list] = {}
    for index in range(picture.length("t")):
        frame, at = (picture, ()) if axis < 0 else (picture.take("t", index), (slice(None),) * axis + (index,))
        measured = objects(
            masks[at],
            image=np.asarray(frame.data),
            channel_axis=frame.position("c"),
            uncertainty=doubts[at],
            spacing=frame.spacing_along(frame.axes),
            **options,
        )
        numbered.append(measured.labels)
        count = len(next(iter(measured.table.values())))
        for column, values in (({} if axis < 0 else {"item": [index] * count}) | measured.table).items():
            table.setdefault(column, []).extend(np.asarray(values).tolist())
    ids = numbered[0] if axis < 0 else np.stack(numbered, axis)
    return ids.astype(np.promote_types(np.uint16, np.min_scalar_type(int(ids.max())))), table
