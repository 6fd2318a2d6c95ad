"""The shape command, whose inputs are fitted together and written one by one."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.model.result import Result
from ..formats.places import turned
from ..formats.raster import Raster
from ..formats.reading import read_image
from ..formats.writing import write_like
from .jobs import ItemStatus, Watch, failure, is_done, key_of, planned_model, whole_result
from .loading import Loaded, load, naming, pooled_arguments, separate_images
from .outputs.records import OutputRecord, OverwriteError, digest_of
from .outputs.writing import ItemResult, write_outputs
from .plan import METHODS, Item, Plan
from .pooling import POOL_BYTES, alike, save_model, try_loading

PRIOR = "shape_prior.tif"


def segment_stack(items: list[Item], plan: Plan, watch: Watch) -> Iterator[ItemStatus]:
    """Each result depends on every image, so all are made anew when one changes."""
    plan = replace(plan, layout=replace(plan.layout, is_stack=len(items) == 1))
    stack, keys, held = [], {}, 0
    for item in items:
        loaded = try_loading(item, plan)
        if isinstance(loaded, ItemStatus):
            yield loaded
            continue
        keys[item.name] = key_of(item, plan)
        held += loaded.raster.data.nbytes
        stack.append(loaded if held <= POOL_BYTES else _read_when_needed(loaded, plan))
    stack, odd = alike(stack)
    for loaded in odd:
        yield ItemStatus(loaded.item, "failed", "its axes or channels differ from those of most other inputs")
    together = None if plan.model else digest_of([keys[loaded.item.name] for loaded in stack])

    waiting = set()
    for loaded in stack:
        keys[loaded.item.name]["stack"] = together
        try:
            if is_done(loaded.item, plan, keys[loaded.item.name]):
                yield ItemStatus(loaded.item, "skipped")
            else:
                waiting.add(loaded.item.name)
        except OverwriteError as error:
            yield failure(loaded.item, error)
    if not stack:
        return
    prior = OutputRecord(plan.folder, "shape")
    prior_done = bool(plan.model) or prior.is_done(together, [PRIOR], plan.overwrite)
    if prior_done and not waiting and not plan.save_model:
        return

    frames = [frame for loaded in stack for frame in separate_images(loaded)]
    result = _fit_shape([_upright(frame) for frame in frames], plan, watch)
    if plan.save_model:
        save_model(result.model, plan)
    if not prior_done:
        prior.claim([PRIOR])
        _write_prior(plan.folder / PRIOR, np.asarray(result.prior))
        prior.finish(together, [PRIOR], {})
    summary, first = functools.cache(result.summary), 0
    for loaded in stack:
        item, positions = loaded.item, range(first, first := first + loaded.raster.length("t"))
        if item.name in waiting:
            try:
                found = _part_of(result, summary, positions, loaded, _pixel(loaded) / _pixel(stack[0]))
                write_outputs(loaded, found, plan, keys[item.name])
                yield ItemStatus(item, "done")
            except Exception as error:  # As in segment_item.
                yield failure(item, error)


def _upright(frame: Loaded) -> Loaded:
    """Photographs show one shape only as they are meant to be seen, however the camera was held."""
    raster = frame.raster
    sources = {
        role: turned(replace(raster, data=ids, axes=raster.label_axes), 1).data for role, ids in frame.sources.items()
    }
    return replace(frame, images=(turned(raster, 1).data,), sources=sources)


def _fit_shape(frames: list[Loaded], plan: Plan, watch: Watch) -> Result:
    images, arguments = [frame.images[0] for frame in frames], pooled_arguments(frames)
    if plan.model:
        return planned_model(plan).apply(images, **arguments)
    if path := frames[0].item.companions.get("prior"):
        with naming("prior", path):
            prior = read_image(path)
            arguments["prior"] = prior.data.mean(axis=prior.position("c")) if "c" in prior.axes else prior.data
    return watch(METHODS["shape"].steps(images, **arguments, **plan.options))


def _write_prior(path: Path, prior: np.ndarray) -> None:
    axes = "zyx"[-prior.ndim :]
    write_like(path, prior.astype(np.float32), axes, Raster(prior, axes))


def _pixel(loaded: Loaded) -> float:
    return math.prod(loaded.raster.spacing_along(loaded.raster.axes) or ())


def _part_of(
    result: Result, summary: Callable[[], list[dict[str, Any]]], positions: range, loaded: Loaded, zoom: float
) -> ItemResult:
    """One file's share of the result. The stack has one pixel size, and the file's own is `zoom` times that."""
    whole, axes, space = whole_result(result), loaded.raster.label_axes, len(loaded.raster.spatial_axes)

    def read(name: str) -> Any:
        maps = getattr(result, name)
        parts = [maps[i] if isinstance(maps, list) else maps[..., i, *[slice(None)] * space] for i in positions]
        part = np.stack(parts, axes.index("t") - len(axes)) if "t" in axes else parts[0]
        part = turned(Raster(part, "c" * (part.ndim - len(axes)) + axes), loaded.raster.orientation).data
        return np.asarray(part) if part.nbytes < POOL_BYTES // 8 else part

    rows = [
        row
        | {"item": row["item"] - positions.start, "fit": float(result.fit[row["item"]])}
        | {size: row[size] * zoom for size in ("size", "size_lower", "size_upper")}
        for row in summary()
        if row["item"] in positions
    ]
    rows = rows if "t" in axes else [{name: row[name] for name in row if name != "item"} for row in rows]
    own = tuple(f"Image {position}: " for position in positions)
    notes = tuple(
        note.partition(": ")[2] if note.startswith(own) and "t" not in axes else note
        for note in whole.notes
        if note.startswith(own) or not note.startswith("Image ")
    )
    map_names = tuple(name for name in result.map_names if name != "prior")
    return replace(whole, read=read, map_names=map_names, summary=lambda: rows, notes=notes)


def _read_when_needed(loaded: Loaded, plan: Plan) -> Loaded:
    """Let go of the pixels, and read the file again whenever they are asked for."""
    import dask
    import dask.array as da

    if loaded.raster.is_lazy:
        return loaded
    again = dask.delayed(load)(dask.delayed(loaded.item, traverse=False), dask.delayed(plan, traverse=False))

    def like(array: Any, delayed: Any) -> Any:
        return None if array is None else da.from_delayed(delayed, array.shape, array.dtype)

    data = like(loaded.raster.data, again.raster.data)
    sources = {role: like(array, again.sources[role]) for role, array in loaded.sources.items()}
    all_channels = replace(loaded.all_channels, data=like(loaded.all_channels.data, again.all_channels.data))
    truth = like(loaded.truth, again.truth)
    return Loaded(loaded.item, replace(loaded.raster, data=data), (data,), sources, truth, all_channels)
