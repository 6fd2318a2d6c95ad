"""What a worker needs of a layer, taken on the main thread without reading its pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from .axes import Axes
from .calibration import calibration_of, full_resolution, is_rgb
from .tags import tag_of
from .units import data_position

PixelBox = tuple[slice, ...]
"""A box of pixels: one slice, with start and stop, for each axis but the channels."""
_CORNERS = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2
_COMPARED_AT_ONCE = 2**19


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    data: Any
    rgb: bool
    direct: bool
    """Whether `data` is what a script gets as `layer.data`."""
    to_world: np.ndarray
    """The homogeneous matrix from the layer's axes, less RGB, to the viewer's, in `units`."""
    units: tuple[Any, ...]
    background: int | None = None
    """Set for a segmentation."""
    file: str | None = None

    @classmethod
    def of(cls, layer: Layer, *, as_ids: bool = False) -> "Snapshot":
        """Unless they are ids, the values are those that the command line would read from the layer's file."""
        data, meant = full_resolution(layer), None if as_ids else calibration_of(layer).values
        if meant is not None:
            data = meant
        elif isinstance(layer, Labels) and isinstance(data, np.ndarray):
            data = data.copy()  # The user may go on painting.
        direct, placed = meant is None and not layer.multiscale, (to_world(layer), layer.units)
        return cls(layer.name, data, is_rgb(layer), direct, *placed, background_of(layer), layer.source.path)

    def read(self, *, lazy: bool) -> Any:
        """The pixels in memory or, if `lazy` and they are not there yet, as a Dask array."""
        if not lazy or isinstance(self.data, np.ndarray):
            return np.asanyarray(self.data)
        import dask.array as da

        return da.asarray(self.data)


def background_of(layer: Layer) -> int | None:
    """The class that is no object, if the layer is a segmentation by this plugin or a file of one."""
    return tag_of(layer).get("background") or calibration_of(layer).background


def same_pixels(first: Any, second: Any) -> bool:
    """Compares in pieces that fit the cache, which on a large layer is several times quicker than all at once."""
    if first.shape != second.shape:
        return False
    pieces = (np.array_split(np.ravel(array), 1 + first.size // _COMPARED_AT_ONCE) for array in (first, second))
    return all(map(np.array_equal, *pieces))


def to_world(layer: Layer) -> np.ndarray:
    origin = np.asarray(layer.data_to_world(np.zeros(layer.ndim)))
    matrix = np.eye(layer.ndim + 1)
    matrix[:-1, :-1] = np.transpose([layer.data_to_world(step) - origin for step in np.eye(layer.ndim)])
    matrix[:-1, -1] = origin
    return matrix


def corner_of(window: PixelBox | None) -> Any:
    return 0 if window is None else [part.start for part in window]


def window_shape(window: PixelBox) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def visible_window(viewer: Any, layer: Layer, axes: Axes) -> PixelBox:
    """The part of the layer that is on screen."""
    displayed, camera = list(viewer.dims.displayed), viewer.scene.camera
    shown = [axis - viewer.dims.ndim + layer.ndim for axis in displayed if axis >= viewer.dims.ndim - layer.ndim]
    point = np.round(data_position(viewer, layer, viewer.dims.point))
    corners = np.array([np.zeros(layer.ndim), axes.shape[: layer.ndim]])
    if len(displayed) == 2:  # Not `layer.corner_pixels`, which lags and does not shrink on zooming in.
        screen = np.tile(np.asarray(viewer.dims.point, float), (4, 1))
        screen[:, displayed] = camera.center[1:] + _CORNERS * viewer.canvas.size / camera.zoom
        seen = np.array([data_position(viewer, layer, corner) for corner in screen])
        corners = np.array([np.floor(seen.min(axis=0)), np.ceil(seen.max(axis=0)) + 1]).clip(*corners)
    window = []
    for axis in axes.positions("tzyx"):
        start, stop = corners[:, axis] if axis in shown else (point[axis], point[axis] + 1)
        start = int(np.clip(start, 0, axes.shape[axis] - 1))
        window.append(slice(start, int(np.clip(stop, start + 1, axes.shape[axis]))))
    return tuple(window)


def middle_of(window: PixelBox, most_pixels: int) -> PixelBox:
    """The window, cut to a square or cube of `most_pixels` around its centre."""
    lengths = window_shape(window)
    side = int(most_pixels ** (1 / max(sum(length > 1 for length in lengths), 1)))
    starts = [part.start + max(length - side, 0) // 2 for part, length in zip(window, lengths, strict=True)]
    return tuple(slice(start, start + min(length, side)) for start, length in zip(starts, lengths, strict=True))
