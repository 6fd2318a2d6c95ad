"""Put a new layer exactly on its source."""

from typing import Any

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import Affine

from .axes import Axes
from .calibration import is_rgb
from .units import data_position, to_viewer


def spanned_channel_axis(source: Layer, axes: Axes) -> int | None:
    """A channel axis that outputs must keep, with length 1.

    napari lines up the last axes of its layers, so only RGB and a leading channel axis can be dropped.
    """
    return None if is_rgb(source) or "c" not in axes.letters[1:] else axes.letters.index("c")


def placement(source: Layer, axes: Axes, corner: Any = 0, step: Any = 1) -> dict[str, Any]:
    """Layer arguments for a map that starts at the source's pixel `corner` and whose pixels span `step` of its own."""
    start, stride = np.zeros(source.ndim), np.ones(source.ndim)
    start[axes.positions("tzyx")], stride[axes.positions("tzyx")] = corner, step
    if (channel := spanned_channel_axis(source, axes)) is not None:
        stride[channel] = axes.shape[channel]
    linear = Affine(scale=source.scale, rotate=source.rotate, shear=source.shear, ndim=source.ndim).linear_matrix
    placed = {"scale": source.scale * stride, "translate": source.translate + linear @ (start + (stride - 1) / 2)}
    return _from_axis(int(axes.letters[0] == "c"), source, **placed)


def spatial_placement(source: Layer, axes: Axes) -> dict[str, Any]:
    """Layer arguments for one picture that holds for all the separate images."""
    first = source.ndim - len(axes.positions("zyx"))
    return _from_axis(first, source, scale=source.scale, translate=source.translate)


def transform_of(layer: Layer) -> dict[str, Any]:
    return _from_axis(0, layer, scale=layer.scale, translate=layer.translate)


def _from_axis(first: int, source: Layer, *, scale: np.ndarray, translate: np.ndarray) -> dict[str, Any]:
    shear = np.asarray(source.shear)  # A triangular matrix, or its upper part row by row.
    return {
        "scale": scale[first:],
        "translate": translate[first:],
        "rotate": source.rotate[first:, first:],
        "shear": shear[first:, first:] if shear.ndim == 2 else shear[np.triu_indices(source.ndim, 1)[0] >= first],
        "affine": source.affine.affine_matrix[first:, first:],
        "units": source.units[first:],
        "axis_labels": source.axis_labels[first:],
    }


def as_layer_data(array: np.ndarray, source: Layer, axes: Axes) -> np.ndarray:
    channel = spanned_channel_axis(source, axes)
    return array if channel is None else np.expand_dims(array, channel)


def go_to(viewer: Any, source: Layer, axes: Axes, pixel: Any, *, centre: bool = False) -> None:
    """Show the slice that holds a pixel, on the same channel as now, and move the camera to it if `centre`."""
    index = data_position(viewer, source, viewer.dims.point)
    index[axes.positions("tzyx")] = pixel
    point = _move_sliders(viewer, source, index)
    if centre:
        viewer.scene.camera.center = tuple(point[list(viewer.dims.displayed)])


def show_channel(viewer: Any, source: Layer, axis: int, channels: tuple[int, ...]) -> None:
    """Move to the first of these channels, unless one of them is on show."""
    index = data_position(viewer, source, viewer.dims.point)
    if round(index[axis]) not in channels:
        index[axis] = channels[0]
        _move_sliders(viewer, source, index)


def _move_sliders(viewer: Any, source: Layer, index: np.ndarray) -> np.ndarray:
    point = np.array(viewer.dims.point)
    point[-source.ndim :] = source.data_to_world(index) * to_viewer(viewer, source)
    viewer.dims.point = tuple(point)
    return point


def pixel_at(viewer: Any, position: Any, source: Layer, axes: Axes) -> np.ndarray:
    """The source's pixel at a position in the viewer, which may lie outside it."""
    return np.round(data_position(viewer, source, position)).astype(int)[axes.positions("tzyx")]
