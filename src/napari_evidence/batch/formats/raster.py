"""An image with what its file says about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

UNKNOWN = "?"


class ReadOptions(NamedTuple):
    """What a format's `read` is asked for."""

    series: int | None = None
    as_ids: bool = False
    """Whether the values are labels, so that a palette only shows them."""
    lazy: bool = False
    """Whether to put off reading the pixels, however few, if the format allows it."""


class Timing(NamedTuple):
    step: float
    unit: str | None
    start: float = 0.0


@dataclass(frozen=True)
class Raster:
    data: Any
    """A NumPy array, or a Dask array where the file is large. Missing pixels are NaN."""
    axes: str
    """A letter for each axis: t for separate images, c for channels, z, y and x for space, ? where unknown."""
    spacing: Mapping[str, float] = field(default_factory=dict)
    """The pixel size along those axes for which the file gives one."""
    unit: str | None = None
    """The unit of `spacing` and `origin`, as OME-Zarr spells it."""
    origin: Mapping[str, float] = field(default_factory=dict)
    """Where the centre of the first pixel lies along each axis."""
    timing: Timing | None = None
    channel_names: tuple[str, ...] = ()
    """One for each channel, or none."""
    colour: bool = False
    """Whether the channels are red, green and blue."""
    converted: bool = False
    """Whether the values are not the stored ones, which a plain reader such as napari's gives."""
    placement: np.ndarray | None = None
    """Rows that take a pixel's (x, y, z, 1) to where its centre lies in `frame`."""
    frame: str = ""
    """A "map", a "stage", or a scanner whose axes point "RAS" (right, anterior, superior) or "LPS"."""
    orientation: int = 1
    """How the stored pixels are to be turned for viewing, as EXIF counts the ways. They are never turned here."""
    background: int | None = None
    """For ids, the one that is no object. None for an image, and for ids whose file does not say."""
    header: Mapping[str, Any] = field(default_factory=dict)
    """What the format's writer needs to put a result on top of this image."""
    notes: tuple[str, ...] = ()

    @property
    def is_lazy(self) -> bool:
        return not isinstance(self.data, np.ndarray)

    @property
    def label_axes(self) -> str:
        return self.axes.replace("c", "")

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self.length(axis) for axis in self.label_axes)

    @property
    def spatial_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in "zyx")

    @property
    def size_unit(self) -> str:
        """For tables. Empty if the file gives a pixel size without a unit."""
        return self.unit or ("" if self.spacing else "pixel")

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

    def converted_to(self, values: Any) -> Raster:
        return replace(self, data=values, converted=True)

    def hiding(self, missing: Any) -> Raster:
        """With NaN for the missing pixels, which every method leaves out."""
        if not self.is_lazy and not np.any(missing):
            return self
        return self.converted_to(np.where(missing, np.float32("nan"), as_floats(self.data)))

    def rescaled(self, slope: Any, intercept: Any) -> Raster:
        """With the measured values in place of the stored ones."""
        if np.all(slope == 1) and not np.any(intercept):
            return self
        values = as_floats(self.data)
        return self.converted_to(values * np.asarray(slope, values.dtype) + np.asarray(intercept, values.dtype))

    def placed(self, placement: np.ndarray, frame: str) -> Raster:
        """With the pixel size and origin that these rows imply."""
        sizes = zip("xyz", np.linalg.norm(placement[:, :3], axis=0).tolist(), strict=True)
        spacing = {axis: size for axis, size in sizes if size > 0}
        origin = dict(zip("xyz", placement[:, 3].tolist(), strict=True))
        return replace(self, spacing=spacing, origin=origin, placement=placement, frame=frame)


def in_order(data: Any, axes: str, order: str) -> tuple[Any, str]:
    """Transpose an array so that its axes stand as they do in `order`."""
    ordered = "".join(axis for axis in order if axis in axes)
    return data.transpose([axes.index(axis) for axis in ordered]), ordered


def as_floats(data: Any) -> Any:
    return data.astype(np.promote_types(data.dtype, np.float32))
