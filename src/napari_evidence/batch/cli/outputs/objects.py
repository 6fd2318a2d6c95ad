"""One input's numbered objects and their table, and the table that pools all inputs."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ....core.model.result import foreground_of
from ....core.model.steps import drain
from ....measure.series import Numbering, Series, Table, planes, rows_of, with_planes
from ...formats.axes import Layout
from ...formats.geojson import write_geojson
from ...formats.places import check_same_place, turned
from ...formats.raster import Raster
from ...formats.reading import read_ids, read_image
from ...formats.writing import write_like
from ...tables import write_rows
from ..loading import Loaded, naming
from ..plan import IMAGE_ROLE, Item, Plan
from .records import fingerprint

WHOLE_PIXELS = 2**26
"""Larger images are split in blocks, since splitting takes some 40 bytes a pixel."""
CHUNK = {2: 1024, 3: 128}


def objects_of_result(
    loaded: Loaded, maps: dict[str, Any], background: int | None, plan: Plan, scratch: Path
) -> tuple[Any, Table]:
    """The segmented channels guide the splitting, and all channels are measured."""
    raster, labels, everything = loaded.raster, maps["labels"], loaded.all_channels
    guides = [_planes(replace(raster, data=image), raster, "after" * date) for date, image in enumerate(loaded.images)]
    channels = _planes(everything, raster) | (guides[1] if len(guides) > 1 else {})
    series = series_of(loaded.item, raster, plan, channels, uncertainty=maps["uncertainty"], region=labels)
    mask, guide = foreground_of(labels, background), [plane for date in guides for plane in date.values()]
    seeds = _ids(loaded.item, "grow_from", raster) if "grow_from" in loaded.item.companions else None
    ids = numbered(series, raster, mask, guide, seeds, Numbering(**plan.objects or {}), scratch)
    return ids, drain(series.measure(frames(ids, raster)))


def series_of(item: Item, raster: Raster, plan: Plan, channels: dict[str, Any], **maps: Any) -> Series:
    """With the further images, parents and children that the command names."""
    for role, path in item.companions.items():
        if role in ("parents", "children"):
            maps[role] = _ids(item, role, raster)
        elif role.startswith(IMAGE_ROLE):
            with naming("image", path):
                image = _read_beside(path, item.companion_series.get(role), raster, plan)
            name = role.removeprefix(IMAGE_ROLE).strip()
            channels = with_planes(channels, _planes(image, raster, name or ("image" if channels else "")))
    in_frames = {name: frames(values, raster) for name, values in maps.items()}
    return Series(raster.spacing_along(raster.axes), _coordinates(raster), channels, in_frames, "t" in raster.axes)


def numbered(
    series: Series, raster: Raster, mask: Any, guides: list[Any], seeds: Any, how: Numbering, scratch: Path
) -> Any:
    """Ids with the axes of the raster's labels."""
    paths = (scratch.absolute() / f"objects-{item}" for item in itertools.count())

    def store(shape: tuple[int, ...]) -> Any:
        import zarr

        chunks = tuple(min(length, CHUNK[len(shape)]) for length in shape)
        return zarr.create_array(next(paths), shape=shape, dtype="int32", chunks=chunks, fill_value=0)

    mask, seeds = frames(mask, raster), None if seeds is None else frames(seeds, raster)
    large = raster.is_lazy or prod(mask.shape[1:]) > WHOLE_PIXELS
    ids = drain(series.number(mask, guides, how, seeds, store if large else None))
    return np.moveaxis(ids, 0, raster.label_axes.index("t")) if "t" in raster.axes else ids[0]


def frames(values: Any, raster: Raster) -> Any:
    """An array like the raster's labels, or like one image of them, with axis 0 counting images."""
    axes = raster.label_axes if values.ndim == len(raster.label_axes) else raster.spatial_axes
    return _planes(Raster(values, axes), raster)[""]


def _read_beside(path: Path, series: int | None, raster: Raster, plan: Plan) -> Raster:
    """Another image of the same pixels. The user's word on the input's axes holds for it too, where it fits."""
    image = read_image(path, Layout(series=series))
    if set(image.spatial_axes) != set(raster.spatial_axes) and plan.layout.axes:
        image = read_image(path, Layout(axes=plan.layout.axes, series=series))
    if image.orientation != 1 and raster.orientation != 1:
        image = turned(image, raster.orientation)
    if image.label_shape == raster.label_shape and set(image.label_axes) != set(raster.label_axes):
        letters = iter(raster.label_axes)  # One file calls its pages slices, and the other separate images.
        image = replace(image, axes="".join(axis if axis == "c" else next(letters) for axis in image.axes))
    if any(image.length(axis) != raster.length(axis) for axis in ("tzyx" if image.length("t") > 1 else "zyx")):
        raise ValueError(
            f"it has shape {image.label_shape} and the objects {raster.label_shape}; they must be the same"
        )
    check_same_place(image, raster)
    return image


def _ids(item: Item, role: str, raster: Raster) -> Any:
    with naming(role, item.companions[role]):
        return read_ids(item.companions[role], raster, series=item.companion_series.get(role))


def _planes(image: Raster, like: Raster, prefix: str = "") -> dict[str, Any]:
    shape = (like.length("t"), *map(like.length, like.spatial_axes))
    named = planes(image.data, image.axes, like.spatial_axes, image.channel_names, prefix)
    return {name: np.broadcast_to(plane, shape) for name, plane in named.items()}


def _coordinates(raster: Raster) -> dict[str, np.ndarray]:
    axes = raster.spatial_axes
    if raster.placement is not None:
        rows = raster.placement[:, [*map("xyz".index, axes), 3]]
        return {axis: row for axis, row in zip("xyz", rows, strict=True) if axis in axes or row.any()}
    scale = np.diag(raster.spacing_along(axes) or np.ones(len(axes)))
    return {axis: np.r_[scale[axes.index(axis)], raster.origin.get(axis, 0)] for axis in sorted(axes)}


def write_objects(folder: Path, names: dict[str, str], ids: Any, table: Table, raster: Raster) -> None:
    """The table, and the ids and outlines if they are among the `names`."""
    if "objects" in names:
        write_like(folder / names["objects"], ids, raster.label_axes, raster, 0)
    if "outlines" in names:
        write_geojson(folder / names["outlines"], ids, rows_of(table), raster)
    # A few rows at a time, as Python's numbers for millions of objects would fill the memory.
    parts = (
        (column[start : start + 4096].tolist() for column in table.values())
        for start in range(0, len(table["label"]), 4096)
    )
    write_rows(folder / names["table"], list(table), (row for part in parts for row in zip(*part, strict=True)))


def write_pooled(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """The rows of the inputs' tables, read one by one. A table that has been changed since its run is left out."""
    tables = []
    for record in records:
        report, own = record["report"], path.with_name(f"{record['report']['name']}_objects.csv")
        if own.exists() and record["outputs"].get(own.name) == fingerprint(own):
            source = {"name": report["name"], "file": report["file"], **report.get("place", {}), "unit": report["unit"]}
            tables.append((source, own, next(_lines(own))))
    first = dict.fromkeys(name for source, _, _ in tables for name in source)
    header = list(first | dict.fromkeys(name for _, _, columns in tables for name in columns))

    def rows() -> Iterator[list[Any]]:
        for source, own, columns in tables:
            for line in itertools.islice(_lines(own), 1, None):
                cells = source | dict(zip(columns, map(_number, line), strict=True))
                yield [cells.get(name) for name in header]

    write_rows(path, header, rows(), text=[text for source, _, _ in tables for text in source.values()])


def _lines(path: Path) -> Iterator[list[str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        yield from csv.reader(file)


def _number(cell: str) -> Any:
    if cell in ("", "True", "False"):
        return cell == "True" if cell else None
    return int(cell) if cell.isdecimal() else float(cell)
