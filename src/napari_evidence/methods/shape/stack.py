"""Reading a stack and its prior, and walking through a stack that does not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.compiled import Floats
from ...core.input import arrays as checks
from ...core.input.batches import Batch, read_batch
from ...core.input.scene import Scene, loaded, painted_ids
from ...core.input.units import Units
from ...core.tiling.lattice import Lattice
from ...core.tiling.sampling import NothingToSegmentError, measure_units

BACKGROUND, FOREGROUND = CLASS_IDS = (1, 2)
GROUP_VALUES = 2**23
"""About how many values of a lazy stack are in memory at a time."""


def read_stack(
    images: Any,
    *,
    seeds: Any = None,
    mask: Any = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
) -> Batch:
    if not isinstance(images, list | tuple):
        images = checks.as_array(images, "images")
        if images.ndim - (channel_axis is not None) < 3 or (images.ndim == 3 and images.shape[-1] in (3, 4)):
            raise ValueError(
                f"An array of shape {images.shape} is one image, and the shape model needs a stack whose axis 0 "
                "counts the images. Stack several, or pass a list."
            )
    batch = read_batch(images, seeds=seeds, mask=mask, channel_axis=channel_axis, spacing=spacing, batch_axis=0)
    if unknown := set(painted_ids(batch.scenes)) - set(CLASS_IDS):
        raise ValueError(f"Paint the background with 1 and the foreground with 2; seeds also has {sorted(unknown)}.")
    return batch


def read_prior(prior: Any, scene: Scene) -> Floats:
    """A picture of foreground probabilities as (Z, Y, X). It may have any size, since it spans the image."""
    prior = np.asarray(checks.as_array(prior, "prior"))
    if prior.ndim == len(scene.shape) + 1 and prior.shape[-1] <= 4:
        colours = prior[..., : 3 if prior.shape[-1] > 2 else 1]  # without alpha
        if (colours != colours[..., :1]).any():
            raise ValueError("prior is a colour picture. Save it as grey, bright where the object usually is.")
        prior = colours[..., 0]
    prior = checks.owned_probabilities(prior, "prior")
    wanted = tuple(n > 1 for n in scene.grid)
    lengths = iter(np.squeeze(prior).shape)
    if np.squeeze(prior).ndim != sum(wanted):
        raise ValueError(
            f"prior must be one grey picture with the axes of an image, {scene.shape}; got shape {prior.shape}."
        )
    if prior.min() == prior.max():
        raise ValueError(f"prior is {prior.max():g} everywhere, so it shows no shape. Leave it out, or draw one.")
    return np.ascontiguousarray(prior).reshape([next(lengths) if long else 1 for long in wanted])


def picked(scene: Scene, lattice: Lattice) -> Scene:
    """The scene at the points of a lattice, without its seeds, which could fall between them."""
    spacing = tuple(size * step for size, step in zip(scene.spacing or (1, 1, 1), lattice.steps, strict=True))
    arrays = {name: array[(..., *lattice.region)] for name, array in replace(scene, seeds=None).arrays.items()}
    if not scene.lazy:
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return Scene(**arrays, shape=lattice.shape, spacing=spacing)


def groups(scenes: Sequence[Scene], copies: int = 1) -> Iterator[range]:
    """Runs of indices whose scenes fit in memory together, if each stands for this many."""
    count = max(GROUP_VALUES // copies // max(scene.size * scene.channels for scene in scenes), 2)
    return (range(first, min(first + count, len(scenes))) for first in range(0, len(scenes), count))


def present(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes in memory."""
    return loaded(scenes) if any(scene.lazy for scene in scenes) else list(scenes)


def units_of(scene: Scene) -> Units:
    """Each image has its own, so that exposure and type may differ through the stack."""
    try:
        return measure_units([scene])
    except NothingToSegmentError:
        return Units(np.zeros(scene.channels), np.ones(scene.channels))
