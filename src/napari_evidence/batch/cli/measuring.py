"""The command `measure`: tables for label files that exist already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.atomic import scratch_beside
from ...core.model.steps import drain
from ...measure.series import Numbering
from ..formats.geojson import check_can_be_outlined, write_geojson
from ..formats.raster import Raster
from ..formats.reading import describe_image, read_labels
from ..formats.writing import write_like
from ..tables import write_csv
from .inputs import check_inputs_are_spared, find_items
from .jobs import failure, key_of
from .loading import naming
from .monitor import Monitor
from .outputs.objects import frames, numbered, series_of, write_pooled, write_table
from .outputs.records import OutputRecord, background_of, records_in
from .outputs.reports import POOLED, SUMMARY
from .outputs.writing import output_names
from .plan import IMAGE_ROLE, Item, Plan

PREFIX = "measured-"
"""Of the records, which a run of `segment` must not take for its own."""


def measure_files(paths: Sequence[Path], plan: Plan, monitor: Monitor) -> bool:
    """Tell whether every input now has its table."""
    if records_in(plan.folder, "input-"):
        raise ValueError(
            f"{plan.folder} holds the results of a segmentation; write the measurements to another folder."
        )
    items, _ = find_items(paths, plan)
    if not items:
        raise ValueError("There is no label file among the inputs. Subfolders are searched only with --recursive.")
    if plan.overwrite and plan.objects is not None:
        check_inputs_are_spared(items, plan)
    plan.folder.mkdir(parents=True, exist_ok=True)
    reports = OutputRecord(plan.folder, "measurements")
    reports.is_done(None, [SUMMARY, POOLED], plan.overwrite)

    failed, skipped = [], 0
    for done, item in enumerate(items):
        monitor.advance("Files", done, len(items))
        try:
            skipped += not _measure(item, plan)
        except Exception as error:  # Decoders raise all kinds, and the other inputs must still be done.
            why = failure(item, error).why
            monitor.complain(f"{item.path}: {why}")
            failed.append({"name": item.name, "file": str(item.path), "status": "failed", "notes": why})
    monitor.advance("Files", len(items), len(items))

    finished = [stored for record in records_in(plan.folder, PREFIX) if "report" in (stored := record.read())]
    reports.claim([SUMMARY, POOLED])
    write_csv(plan.folder / SUMMARY, [stored["report"] for stored in finished] + failed)
    write_pooled(plan.folder / POOLED, finished)
    reports.finish(None, [SUMMARY, POOLED], {})
    done = len(items) - skipped - len(failed)
    monitor.say(f"{done} done, {skipped} skipped, {len(failed)} failed. See {plan.folder / POOLED}")
    return not failed


def _measure(item: Item, plan: Plan) -> bool:
    """False if it has been done before."""
    record, key = OutputRecord(plan.folder, PREFIX + item.name), key_of(item, plan)
    names = output_names(item, replace(plan, objects={}))
    outputs = [names["table"], *[names["objects"]] * (plan.objects is not None)]
    outputs += [names["outlines"]] if plan.geojson else []
    if record.is_done(key, outputs, plan.overwrite):
        return False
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
            mask, guides = (ids != 0) & (ids != (background or 0)), list(series.channels.values())
            ids = numbered(series, raster, mask, guides, None, Numbering(**options), scratch / "split")
        elif background or _is_mask(ids):
            raise ValueError("it holds a mask or classes, and no numbered objects; pass --objects to number them")
        if distance is not None:
            everywhere = np.broadcast_to(True, ids.shape)
            ids = numbered(series, raster, everywhere, [], ids, Numbering(distance=distance), scratch / "grown")
        table = drain(series.measure(frames(ids, raster)))
        record.claim(outputs)
        if plan.objects is not None:
            write_like(plan.folder / names["objects"], ids, raster.axes, raster, 0)
        if plan.geojson:
            write_geojson(plan.folder / names["outlines"], ids, table, raster)
    write_table(plan.folder / names["table"], table)
    source = {"name": item.name, "file": str(item.path), "status": "done", **item.place()}
    unit = raster.unit or ("" if raster.spacing else "pixel")
    record.finish(
        key, outputs, source | {"objects": len(table["label"]), "unit": unit, "notes": " ".join(raster.notes)}
    )
    return True


def _calibrated(labels: Raster, item: Item) -> Raster:
    """Other tools often save labels without the pixel size, which the image still has."""
    path = next((path for role, path in item.companions.items() if role.startswith(IMAGE_ROLE)), None)
    if labels.spacing or path is None:
        return labels
    with naming("image", path):
        image = describe_image(path)
    if image.label_shape != labels.label_shape or not image.spacing:
        return labels
    return replace(
        image, data=labels.data, axes=image.label_axes, background=labels.background, colour=False, channel_names=()
    )


def _is_mask(ids: Any) -> bool:
    return ids.dtype == bool or bool(ids.max() == 255 and not ((ids > 0) & (ids < 255)).any())
