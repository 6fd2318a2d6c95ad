"""From the arrays of a call to checked scenes, and from their maps back to the caller's layout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import arrays as checks
from .arrays import Array, is_lazy
from .scene import Scene


@dataclass(frozen=True, eq=False)
class Batch:
    """The separate images of a call, and how to put their maps back in the caller's layout."""

    scenes: Sequence[Scene]
    axis: int | None = None
    """Where the items lie among the axes of the labels."""

    def assemble(self, maps: Sequence[Array]) -> Any:
        """One (..., Z, Y, X) map per scene, as the user expects it: one array, or a list if the sizes differ."""
        shaped = [array.reshape(array.shape[:-3] + scene.shape) for array, scene in zip(maps, self.scenes, strict=True)]
        if self.axis is None:
            return shaped[0]
        if len({scene.shape for scene in self.scenes}) > 1:
            return shaped
        return np.stack(shaped, axis=maps[0].ndim - 3 + self.axis)


def check_class_prior(batch: Batch, classes: int) -> None:
    for scene in batch.scenes:
        if scene.class_prior is not None and len(scene.class_prior) != classes:
            raise ValueError(
                f"class_prior has {len(scene.class_prior)} maps, but there are {classes} classes. "
                "Give one map per class, or change classes."
            )


def read_batch(image: Any, **layout: Any) -> Batch:
    """Check a call's arrays and copy them, so that nothing the caller does later can change the result."""
    batch = check_batch(image, **layout)
    return replace(batch, scenes=[replace(scene, image=checks.owned_pixels(scene.image)) for scene in batch.scenes])


def check_batch(
    image: Any,
    *,
    seeds: Any = None,
    mask: Any = None,
    class_prior: Any = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    batch_axis: int | None = None,
) -> Batch:
    """Scenes whose images are still views of the caller's."""
    if batch_axis == 0 and isinstance(image, list | tuple):
        images, position = [checks.as_array(item, "image") for item in image], 0
        if not images:
            raise ValueError("The list of images is empty.")
        if len({item.ndim for item in images}) > 1:
            raise ValueError("The images differ in their number of axes. Make them all grey or all colour.")
        ndim = images[0].ndim + 1
    else:
        image = checks.as_array(image, "image")
        images, position, ndim = [image], None, image.ndim
    if channel_axis is not None:
        channel_axis = checks.axis_index(channel_axis, ndim, "channel_axis")
    if batch_axis is not None:
        batch_axis = position = checks.axis_index(batch_axis, ndim, "batch_axis")
        if channel_axis == batch_axis:
            raise ValueError(f"Axis {batch_axis} cannot hold both the channels and the separate images.")
        if channel_axis is not None:
            position -= channel_axis < batch_axis
            channel_axis -= batch_axis < channel_axis
        if not isinstance(image, list | tuple):
            images = _unstack(image, batch_axis)
    images = [_channels_first(item, channel_axis) for item in images]
    if len({len(item) for item in images}) > 1:
        raise ValueError(f"The images differ in their number of channels: {sorted({len(item) for item in images})}.")

    shapes = [item.shape[1:] for item in images]
    masks = _per_item(mask, "mask", checks.owned_mask, shapes, position)
    strokes = _per_item(seeds, "seeds", checks.owned_seeds, shapes, position)
    priors = _per_item(
        class_prior, "class_prior", lambda prior: checks.owned_probabilities(prior, "class_prior"), shapes, position, 1
    )
    sizes = None if spacing is None else checks.checked_spacing(spacing, len(shapes[0]))
    return Batch([_scene(*item, sizes) for item in zip(images, masks, strokes, priors, strict=True)], position)


def _unstack(array: Array, axis: int) -> list[Array]:
    return [array[(slice(None),) * axis + (index, ...)] for index in range(array.shape[axis])]


def _spatial_axes(shape: tuple[int, ...]) -> list[int]:
    """The axes that become Z, Y and X: all of them or, where there are too many, those longer than 1."""
    return [axis for axis, length in enumerate(shape) if len(shape) <= 3 or length > 1]


def _channels_first(image: Array, channel_axis: int | None) -> Array:
    if channel_axis is None and image.ndim == 3 and image.shape[-1] in (3, 4):
        raise ValueError(
            f"An image of shape {image.shape} could be colour or a thin volume. Pass channel_axis=-1 for colour; "
            "for a volume, add a channel axis of length 1 and name that."
        )
    image = image[None] if channel_axis is None else np.moveaxis(image, channel_axis, 0)
    if image.ndim < 2 or len(_spatial_axes(image.shape[1:])) > 3:
        raise ValueError(
            f"An image needs 1 to 3 spatial axes; got shape {image.shape[1:]}. "
            "Name the other axes with channel_axis and batch_axis."
        )
    if len(image) > checks.MAX_CHANNELS:
        raise ValueError(
            f"The image has {len(image)} channels, and the limit is {checks.MAX_CHANNELS}. Check channel_axis."
        )
    return image


def _per_item(
    data: Any,
    name: str,
    own: Callable[[Array], Array],
    shapes: list[tuple[int, ...]],
    position: int | None,
    leading: int = 0,
) -> list[Array | None]:
    """An array that goes with the images: one for each of them, or one for all."""
    if data is None:
        return [None] * len(shapes)
    if position is not None and isinstance(data, list | tuple) and len(data) == len(shapes):
        items = [None if item is None else own(checks.as_array(item, name)) for item in data]
    else:
        array = own(checks.as_array(data, name))
        if position is not None and array.ndim == leading + len(shapes[0]) + 1:
            items = list(_unstack(array, leading + position))
        else:
            items = [array] * len(shapes)
    if len(items) != len(shapes):
        raise ValueError(f"{name} holds {len(items)} images, but there are {len(shapes)} to segment.")
    for item, shape in zip(items, shapes, strict=True):
        if item is not None and item.shape[leading:] != shape:
            wanted = f"one map of shape {shape} per class" if leading else f"the image's spatial shape {shape}"
            raise ValueError(f"{name} must have {wanted}; got {item.shape}. Check channel_axis and batch_axis too.")
    return items


def _scene(
    image: Array, mask: Array | None, seeds: Array | None, prior: Array | None, spacing: tuple[float, ...] | None
) -> Scene:
    shape = image.shape[1:]
    axes = _spatial_axes(shape)
    grid = (1, 1, 1, *(shape[axis] for axis in axes))[-3:]
    spacing = spacing and (1.0, 1.0, 1.0, *(spacing[axis] for axis in axes))[-3:]
    image, missing = checks.without_mask(image)
    if missing is not None:
        present = ~missing.any(axis=0)
        mask = present if mask is None else mask & present

    def laid_out(array: Array | None) -> Array | None:
        if array is None:
            return None
        array = array if is_lazy(image) and is_lazy(array) else np.ascontiguousarray(array)
        return array.reshape(array.shape[: array.ndim - len(shape)] + grid)

    pixels = image.reshape(len(image), *grid)
    return Scene(pixels, shape, laid_out(mask), laid_out(seeds), laid_out(prior), spacing)
