"""An image with what its file says about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

UNKNOWN = "?"


@dataclass(frozen=True)
class Raster:
    data: Any
    """A NumPy array, or a Dask array where the file is large."""
    axes: str
    """A letter for each axis: t for separate images, c for channels, z, y and x for space, ? where unknown."""
    spacing: Mapping[str, float] = field(default_factory=dict)
    """The pixel size along those axes for which the file gives one."""
    unit: str | None = None
    """The unit of `spacing`, as OME-Zarr spells it."""
    origin: Mapping[str, float] = field(default_factory=dict)
    """Where the centre of the first pixel lies along each axis, in `unit`."""
    channel_names: tuple[str, ...] = ()
    """One for each channel, or none."""
    nodata: float | None = None
    placement: np.ndarray | None = None
    """Rows that take (x, y, z, 1) in pixels to the map or scanner, where the file has such a frame."""
    header: Mapping[str, Any] = field(default_factory=dict)
    """What the format's writer needs to put a result on top of this image."""
    notes: tuple[str, ...] = ()
    colour: bool = False
    """Whether the channels are red, green and blue."""

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @property
    def label_axes(self) -> str:
        return self.axes.replace("c", "")

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self.length(axis) for axis in self.label_axes)

    def position(self, axis: str) -> int | None:
        return self.axes.index(axis) if axis in self.axes else None

    def length(self, axis: str) -> int:
        return self.data.shape[self.axes.index(axis)] if axis in self.axes else 1

    def spacing_along(self, axes: str) -> tuple[float, ...] | None:
        """The pixel size for the spatial ones among `axes`. One that the file omits is taken to be that of x."""
        if "x" not in self.spacing:
            return None
        return tuple(self.spacing.get(axis, self.spacing["x"]) for axis in axes if axis in "zyx")

    def take(self, axis: str, index: int | slice | list[int]) -> Raster:
        data = self.data[(slice(None),) * self.axes.index(axis) + (index,)]
        return replace(self, data=data, axes=self.axes.replace(axis, "", isinstance(index, int)))

    def noting(self, note: str) -> Raster:
        return replace(self, notes=(*self.notes, note))


def in_order(data: Any, axes: str, order: str) -> tuple[Any, str]:
    """Transpose an array so that its axes stand as they do in `order`."""
    ordered = "".join(axis for axis in order if axis in axes)
    return data.transpose([axes.index(axis) for axis in ordered]), ordered


def hidden_where(data: Any, missing: Any) -> Any:
    """The data as floats, with NaN for the missing pixels, which every method leaves out."""
    return np.where(missing, np.float32("nan"), data.astype(np.promote_types(data.dtype, np.float32)))
