"""Bring a seeds, mask or truth layer onto the pixels of the image, as the two lie in the viewer."""

import itertools
from typing import Any

import numpy as np

from .axes import Axes
from .snapshot import Snapshot
from .units import conversion


def overlay(
    layer: Snapshot, values: Any, image: Snapshot, axes: Axes, *, cover: bool, lazy: bool, strokes: bool = False
) -> Any:
    """The layer's `values` at each pixel of the image, 0 beyond its edge.

    With `cover`, the extents must match. With `strokes`, marks that are thinner than the image's pixels are kept.
    """
    pixels = axes.pixels
    values = _without_colour(layer, values, pixels)
    image_axes = list(range(len(axes.letters) - image.rgb))
    pixel_axes = axes.positions("tzyx")
    # napari lines up the last axes of its layers. A layer of exactly the pixels' shape just lacks the channel axis.
    spanned = pixel_axes if values.shape == pixels.shape else image_axes[-values.ndim :]
    if values.ndim > len(spanned):
        raise ValueError(
            f"'{layer.name}' has {values.ndim} axes and '{image.name}' only {len(spanned)}. "
            "Choose a layer with the image's axes; for seeds, New seeds makes one."
        )
    kept = [own for own, axis in enumerate(spanned) if axis in pixel_axes]
    if len(kept) < values.ndim:  # A stroke on any channel counts.
        values = values.max(axis=next(own for own in range(values.ndim) if own not in kept))
    shared = [spanned[own] for own in kept]
    shape = tuple(axes.shape[axis] for axis in shared)
    own_to_world = _in_units_of(image, shared, layer, kept)
    to_layer = np.linalg.solve(own_to_world, _part(image.to_world, shared))

    if values.shape != shape or not _is_identity(to_layer):
        if values.shape == shape and _is_identity(own_to_world):
            raise ValueError(
                f"'{layer.name}' has the shape of '{image.name}' but not its scale or position, so the two do not line "
                "up. Right-click the image's layer, copy its scale and transforms, and apply them to the other."
            )
        _check_extent(layer, image, to_layer, shape, values.shape, cover)
        values = _resample(np.asarray(values), to_layer, shape, lazy=lazy, strokes=strokes)
    index = tuple(slice(None) if axis in shared else None for axis in pixel_axes)
    return values if values.shape == pixels.shape else np.broadcast_to(values[index], pixels.shape)


def check_registered(first: Snapshot, second: Snapshot) -> None:
    """Two dates must share their pixels. A second layer with no transform is taken to have the first one's."""
    if second.data.shape != first.data.shape:
        raise ValueError(
            f"'{first.name}' has shape {first.data.shape} and '{second.name}' {second.data.shape}. "
            "Register the two and crop them to one size first."
        )
    shared = list(range(min(len(first.to_world), len(second.to_world)) - 1))
    own, wanted = _in_units_of(first, shared, second, shared), _part(first.to_world, shared)
    if not _is_identity(own) and not _is_identity(np.linalg.solve(own, wanted)):
        raise ValueError(
            f"'{second.name}' has another scale or position than '{first.name}', but the two are compared pixel for "
            "pixel. Resample it onto the other's pixels or, if they already match, give both the same transform."
        )


def _without_colour(layer: Snapshot, values: Any, pixels: Axes) -> Any:
    """Mask files open as RGB, or as grey plus alpha, more often than not."""
    if layer.rgb and isinstance(values, np.ndarray) and (values[..., 1:3] != values[..., :1]).any():
        colours, ids = np.unique(values[..., :3].reshape(-1, 3), axis=0, return_inverse=True)
        return ids.reshape(values.shape[:-1]) + int(colours[0].any())  # Black stays 0.
    return values[..., 0] if layer.rgb or values.shape == (*pixels.shape, 2) else values


def _part(matrix: np.ndarray, axes: list[int]) -> np.ndarray:
    return matrix[np.ix_([*axes, -1], [*axes, -1])]


def _in_units_of(image: Snapshot, image_axes: list[int], layer: Snapshot, axes: list[int]) -> np.ndarray:
    """The layer's matrix along these axes."""
    factors = conversion([layer.units[axis] for axis in axes], [image.units[axis] for axis in image_axes])
    return np.diag([*factors, 1]) @ _part(layer.to_world, axes)


def _is_identity(matrix: np.ndarray) -> bool:
    return np.allclose(matrix, np.eye(len(matrix)), atol=1e-6)


def _check_extent(
    layer: Snapshot, image: Snapshot, to_layer: np.ndarray, shape: tuple[int, ...], own: tuple[int, ...], cover: bool
) -> None:
    corners = np.array([[*corner, 1] for corner in itertools.product(*[(-0.5, length - 0.5) for length in shape])])
    reached = (corners @ to_layer.T)[:, :-1] + 0.5
    low, high = reached.min(axis=0), reached.max(axis=0)
    slack = np.maximum(np.abs(to_layer[:-1, :-1]).sum(axis=1), 1) * 0.999  # Just under a pixel of the coarser layer.
    matches = (np.abs(low) <= slack).all() and (np.abs(high - own) <= slack).all()
    overlaps = (high > 0).all() and (low < own).all()
    if not (matches if cover else overlaps):
        raise ValueError(
            f"'{layer.name}', of shape {own}, does not cover the same area as '{image.name}', of shape {shape}. "
            "Choose the layer that belongs to this image, or set its scale and translation so that the two line up."
        )


def _resample(values: np.ndarray, to_layer: np.ndarray, shape: tuple[int, ...], *, lazy: bool, strokes: bool) -> Any:
    from scipy.ndimage import affine_transform

    if values.dtype == np.float16:  # SciPy does not take it.
        values = values.astype(np.float32)
    finer = np.abs(to_layer[:-1, :-1]).sum(axis=1).max() > 1.001
    painted = np.argwhere(values) if strokes and finer else np.empty((0, values.ndim), int)
    to_image = np.linalg.inv(to_layer)[:-1]
    landed, ids = np.rint(painted @ to_image[:, :-1].T + to_image[:, -1]).astype(int), values[tuple(painted.T)]

    def block(corner: Any, block_shape: tuple[int, ...]) -> np.ndarray:
        offset = (to_layer @ [*corner, 1])[:-1]
        sampled = affine_transform(values, to_layer[:-1, :-1], offset, block_shape, order=0, mode="grid-constant")
        inside = ((landed >= corner) & (landed - corner < block_shape)).all(axis=1)
        where = tuple((landed[inside] - corner).T)
        sampled[where] = np.where(sampled[where], sampled[where], ids[inside])
        return sampled

    if not lazy:
        return block([0] * len(shape), shape)

    import dask.array as da

    def located(block_info: Any) -> np.ndarray:
        return block([start for start, _ in block_info[None]["array-location"]], block_info[None]["chunk-shape"])

    chunks = da.core.normalize_chunks("16MiB", shape, dtype=values.dtype)
    return da.map_blocks(located, chunks=chunks, meta=np.empty((0,) * len(shape), values.dtype))
