"""From a widget to a work file."""

from pathlib import Path
from typing import Any

import numpy as np

from ..layers.tags import role_of, tag_of
from ..messages import SEGMENTATION, Progress, Value
from ..running.runner import Job
from ..running.saving import model_bytes
from ..segmenter import Segmenter
from .archive import Work, write_work
from .stored_layers import describe, refer_to_file

_READING = ("axes", "channels", "truth_is", "ignore")
"""The fields that are neither layers nor options, in the order in which they are set."""


def gather(host: Segmenter) -> tuple[Work, Any]:
    """All that the work on the chosen image consists of, and its model if there is one. On the main thread."""
    source, axes = host.inputs.source()
    chosen = host.inputs.layers
    layers = [
        layer
        for layer in host.viewer.layers
        if layer in chosen or (role_of(layer) == "objects" and layer.data.size == axes.pixels.size)
    ]
    described = [describe(layer) for layer in layers]
    fields = (*host.inputs.images, *host.inputs.others.values())
    corrections = host.outputs.corrections(source, axes)
    if corrections and corrections.pixels.shape != axes.pixels.shape:
        raise ValueError("Your corrections were painted under another Read as. Set it back, or press Run, and save.")
    work = Work(
        {
            "method": host.method.__name__,
            "layers": [entry for entry, _ in described],
            "inputs": {field.name: layers.index(field.value) for field in fields if field.value is not None},
            "more_channels": [layers.index(layer) for layer in host.more_channels.value],
            "fields": {name: host[name].value for name in (*_READING, *host.method.options, "live")},
            "class_names": host.class_names.value,
            "listed_background": host.class_names.background,
            "maps": sorted(host.maps_shown),
        },
        {f"layer_{index}": data for index, (_, data) in enumerate(described) if data is not None}
        | {"corrected_pixels": corrections.where, "corrected_ids": corrections.ids},
    )
    segmentation = host.outputs.layer(source, SEGMENTATION)
    if segmentation and segmentation.data.size == axes.pixels.size:
        work.header["segmentation"] = {"name": segmentation.name, "tag": dict(tag_of(segmentation))}
        work.arrays["segmentation"] = np.array(segmentation.data).reshape(axes.pixels.shape)
    if not (host.has_result and host.outcome and host.last_run and host.last_run.source is source):
        return work, None
    work.header["model_file"] = host.outcome.model_file and str(host.outcome.model_file)
    return work, host.portable_model(host.outcome)


def save_work(work: Work, model: Any, path: Path) -> Job:
    yield Progress(f"Saving {path.name}")
    for index, entry in enumerate(work.header["layers"]):
        if refer_to_file(entry, work.arrays.get(f"layer_{index}"), path.absolute().parent):
            del work.arrays[f"layer_{index}"]
    if model is not None:
        work.arrays["model"] = np.frombuffer(model_bytes(model), np.uint8)
    write_work(work, path)
    yield Value(f"Saved the work as {path.name}. To go on later, open that file in napari.")
