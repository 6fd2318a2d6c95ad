"""Two dates as one scene, whose channels are those of the first date followed by those of the second."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.input.arrays import owned_pixels
from ...core.input.batches import Batch, check_batch
from ...core.input.scene import Scene, loaded, painted_ids
from ...core.tiling.sampling import NothingToSegmentError, sample_parts, some_values, usable

UNCHANGED, CHANGED = CLASS_IDS = (1, 2)
SAMPLE_PIXELS = 2**19


def read_pair(before: Any, after: Any, *, seeds: Any = None, mask: Any = None, **layout: Any) -> Batch:
    first, second = check_batch(before, seeds=seeds, mask=mask, **layout), check_batch(after, **layout)
    sizes = [[(scene.shape, scene.channels) for scene in date.scenes] for date in (first, second)]
    if sizes[0] != sizes[1]:
        told = [f"{len(date)} image(s) of shape {date[0][0]} with {date[0][1]} channel(s)" for date in sizes]
        raise ValueError(
            f"before and after must have the same shape; got {told[0]}, and {told[1]}. "
            "Register them to one grid, with the same bands."
        )
    if unknown := set(painted_ids(first.scenes)) - set(CLASS_IDS):
        raise ValueError(f"seeds has the ids {sorted(unknown)}. Paint 1 for unchanged and 2 for changed.")
    return replace(first, scenes=[_joined(*dates) for dates in zip(first.scenes, second.scenes, strict=True)])


def _joined(before: Scene, after: Scene) -> Scene:
    masks = [date.mask for date in (before, after) if date.mask is not None]
    mask = masks[0] & masks[-1] if masks else None
    image = owned_pixels(before.image, after.image)
    return replace(before, image=image, mask=mask)


def padded_dates(scene: Scene, parts: list[Scene]) -> tuple[int, ...]:
    """Which of the dates have a border of zeros from registration or from the end of a swath."""
    edges = [
        scene.image[(slice(None),) * axis + (end,)][:, :: 1 + rows // 256, :: 1 + columns // 256]
        for axis in (1, 2, 3)
        if scene.image.shape[axis] > 1
        for rows, columns in [np.delete(scene.grid, axis - 1).tolist()]
        for end in (0, -1)
    ]
    if not edges:
        return ()
    rim = np.asarray(np.concatenate([edge.reshape(scene.channels, -1) for edge in edges], axis=1))
    inside = some_values(parts, 2**12)
    return tuple(date for date in (0, 1) if is_zero(rim, date).mean() > 0.15 and is_zero(inside, date).mean() < 0.6)


def is_zero(values: NDArray, *dates: int) -> NDArray[np.bool_]:
    """Where any of these dates is 0 in all of its channels."""
    return (values.reshape(2, -1, *values.shape[1:])[list(dates)] == 0).all(axis=1).any(axis=0)


def sample_of(scene: Scene) -> list[Scene]:
    """Parts of a scene in memory: the same ones however it is stored, so that blocks and whole arrays agree."""
    parts = sample_parts([scene], SAMPLE_PIXELS // 64) if scene.size > SAMPLE_PIXELS else loaded([scene])
    if not (parts := [part for part in parts if usable(part).any()]):
        raise NothingToSegmentError
    return parts
