"""The command `measure`: tables for label files that exist already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.atomic import scratch_beside
from ...core.input.arrays import is_lazy
from ...core.model.result import foreground_of
from ...core.model.steps import drain
from ...measure.series import Numbering
from ..formats.axes import Layout
from ..formats.geojson import check_can_be_outlined
from ..formats.raster import Raster
from ..formats.reading import describe_image, read_labels
from .inputs import check_inputs_are_spared, find_items
from .jobs import ItemStatus, failure, is_done, key_of
from .loading import naming
from .monitor import Monitor
from .outputs.objects import frames, numbered, series_of, write_objects, write_pooled
from .outputs.records import MEASURED, SEGMENTED, background_of, finished_in, records_in
from .outputs.reports import POOLED, SUMMARY, free_reports, write_summary
from .outputs.writing import output_names, record_of
from .plan import IMAGE_ROLE, Item, Plan
from .running import conclude, follow

REPORTS = [SUMMARY, POOLED]


def measure_files(paths: Sequence[Path], plan: Plan, monitor: Monitor) -> bool:
    """Tell whether every input now has its table."""
    if records_in(plan.folder, SEGMENTED):
        raise ValueError(f"{plan.folder} holds the results of a segmentation; write the tables to another folder.")
    items, _ = find_items(paths, plan)
    if not items:
        raise ValueError("There is no label file among the inputs. Subfolders are searched only with --recursive.")
    if plan.overwrite:
        check_inputs_are_spared(items, plan, REPORTS)
    plan.folder.mkdir(parents=True, exist_ok=True)
    reports = free_reports(plan, REPORTS)

    outcomes = follow((_measure_item(item, plan) for item in items), len(items), monitor)
    finished = finished_in(plan.folder, MEASURED).values()
    reports.claim(REPORTS)
    failures = [(outcome.item, outcome.why) for outcome in outcomes if outcome.why]
    write_summary(plan.folder, [stored["report"] for stored in finished], failures)
    write_pooled(plan.folder / POOLED, finished)
    reports.finish(None, REPORTS, {})
    return conclude(outcomes, plan.folder / POOLED, monitor)


def _measure_item(item: Item, plan: Plan) -> ItemStatus:
    try:
        if is_done(item, plan, key := key_of(item, plan)):
            return ItemStatus(item, "skipped")
        _measure(item, plan, key)
    except Exception as error:  # As in segment_item.
        return failure(item, error)
    return ItemStatus(item, "done")


def _measure(item: Item, plan: Plan, key: Any) -> None:
    record, names = record_of(item, plan), output_names(item, plan)
    raster = _calibrated(read_labels(item.path, item.layout(plan)), item)
    ids, background = raster.data, raster.background or background_of(item.path)
    if "c" in raster.axes:
        raise ValueError("it has channels, so it is an image; give the labels as the input, and the image as --image")
    if plan.geojson:
        check_can_be_outlined(raster)
    series = series_of(item, raster, plan, {}, **({"region": ids} if background else {}))
    with scratch_beside(plan.folder / item.name, "blocks") as scratch:
        options = dict(plan.objects or {})
        distance = options.pop("distance", None)
        if options:
            mask, guides = foreground_of(ids, background), list(series.channels.values())
            ids = numbered(series, raster, mask, guides, None, Numbering(**options), scratch / "split")
        elif background or _is_mask(frames(ids, raster)):
            raise ValueError("it holds a mask or classes, and no numbered objects; pass --objects to number them")
        if distance is not None:
            everywhere = np.broadcast_to(True, ids.shape)
            ids = numbered(series, raster, everywhere, [], ids, Numbering(distance=distance), scratch / "grown")
        table = drain(series.measure(frames(ids, raster)))
        record.claim(list(names.values()))
        write_objects(plan.folder, names, ids, table, raster)
    report = {"name": item.name, "file": str(item.path), "place": item.place(), "objects": len(table["label"])}
    record.finish(key, list(names.values()), report | {"unit": raster.size_unit, "notes": " ".join(raster.notes)})


def _calibrated(labels: Raster, item: Item) -> Raster:
    """Other tools often save labels without the pixel size, which the image still has."""
    role = next((role for role in item.companions if role.startswith(IMAGE_ROLE)), None)
    if labels.spacing or role is None:
        return labels
    with naming("image", item.companions[role]):
        image = describe_image(item.companions[role], Layout(series=item.companion_series.get(role)))
    if image.label_shape != labels.label_shape or not image.spacing:
        return labels
    own = {"data": labels.data, "background": labels.background, "header": {**labels.header, **image.header}}
    return replace(image, axes=image.label_axes, colour=False, channel_names=(), **own)


def _is_mask(ids: Any) -> bool:
    """Whether (images, ...) values are 0 and 255, or 0 and 1 where the 1 is not a single object."""
    from scipy import ndimage

    top = int(ids.max())
    if ids.dtype != bool and top == 1 and not is_lazy(ids):
        return any(ndimage.label(one, np.ones((3,) * one.ndim))[1] > 1 for one in ids)
    return top in (1, 255) and not ((ids > 0) & (ids < top)).any()
