"""The job that numbers and measures the objects of a segmentation."""

from typing import Any

import numpy as np

from ..messages import Picture, Progress, Value
from .runner import Job
from .segmenting import Outcome


def count_objects(outcome: Outcome, labels: np.ndarray, class_id: int | None, options: dict[str, Any]) -> Job:
    """Gives the picture and the table. `labels` may have the user's corrections; no `class_id` means the foreground."""
    from ...measure.objects import objects

    if outcome.window is not None:
        raise ValueError("This image is too large to measure here. Crop it, or write the labels from the Keep tab.")
    background = outcome.result.background
    if class_id is None and background is None:
        raise ValueError("No class stands out as the background. Choose a class under Objects of, or set Background.")
    axes = outcome.inputs.axes
    pixels, batch = axes.pixels, "t" in axes.letters
    mask = (labels != 0) & (labels != background) if class_id is None else labels == class_id
    arrays = pixels.pack(mask), outcome.inputs.packed_images[-1], pixels.pack(outcome.maps["uncertainty"])
    masks, images, doubts = arrays if batch else (array[None] for array in arrays)
    channel_axis = None if axes.channel_axis is None else axes.channel_axis - batch

    numbered, rows = np.zeros(masks.shape, np.uint32), []  # type: ignore[var-annotated]
    for item in range(len(masks)):
        yield Progress("Measuring objects", item / len(masks))
        found = objects(
            masks[item],
            image=np.asarray(images[item]),
            channel_axis=channel_axis,
            uncertainty=doubts[item],
            spacing=outcome.inputs.spacing,
            **options,
        )
        # Ids run on through the separate images, so that each names one object.
        numbered[item] = np.where(found.labels, found.labels.astype(np.uint32) + len(rows), 0)
        columns = {name: np.asarray(column).tolist() for name, column in found.table.items()}
        columns["label"] = [label + len(rows) for label in columns["label"]]
        for cells in zip(*columns.values(), strict=True):
            rows.append(({"image": item} if batch else {}) | dict(zip(columns, cells, strict=True)))
    numbered = (pixels.unpack(numbered) if batch else numbered[0]).astype(np.min_scalar_type(len(rows)))
    yield Value((Picture("objects", "objects", numbered, True, visible=True, details={"objects": options}), rows))
