"""Two dates as one scene, whose channels are those of the first date followed by those of the second."""

from dataclasses import replace
from typing import Any

from ...core.input.arrays import owned_pixels
from ...core.input.batches import Batch, check_batch
from ...core.input.scene import Scene, painted_ids

UNCHANGED, CHANGED = CLASS_IDS = (1, 2)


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
