"""What is measured: a labels layer and the images on it, as snapshots that a worker may read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Layer

from ..layers.axes import Axes
from ..layers.calibration import calibration_of, origin_of, readings_of
from ..layers.overlay import overlay
from ..layers.snapshot import Snapshot
from ..running.request import LOADED_PIXELS

if TYPE_CHECKING:
    from ...measure.series import Series


@dataclass(frozen=True, eq=False)
class Stain:
    """An image layer whose channels are measured, or guide the objects."""

    layer: Snapshot
    axes: Axes
    prefix: str
    """What its columns are called, before each channel's name or index."""
    names: tuple[str, ...]

    @classmethod
    def of(cls, layer: Layer, pixels: Axes, prefix: str = "") -> "Stain":
        axes = fitting_axes(layer, pixels) or readings_of(layer)[0]
        return cls(Snapshot.of(layer), axes, prefix, calibration_of(layer).channel_names)


@dataclass(frozen=True, eq=False)
class Subject:
    """A layer, where its pixels lie, and what to measure in its objects."""

    layer: Snapshot
    axes: Axes
    spacing: tuple[float, ...] | None
    unit: str | None
    origin: tuple[float, ...]
    stains: Sequence[Stain] = ()
    related: dict[str, Snapshot] = field(default_factory=dict)
    """Those of parents and children that there are."""
    maps: dict[str, np.ndarray] = field(default_factory=dict)
    """Those of uncertainty and region that there are, in the shape of the pixels."""

    @classmethod
    def of(cls, layer: Layer, axes: Axes, **more: Any) -> "Subject":
        return cls(Snapshot.of(layer, as_ids=True), axes, None, None, (), **more).placed_like(layer, axes)

    def placed_like(self, layer: Layer, axes: Axes) -> "Subject":
        """With the pixel size and origin of a layer that has the same pixels."""
        known = calibration_of(layer)
        return replace(self, spacing=known.spacing(axes), unit=known.unit, origin=origin_of(layer, axes))

    @property
    def space(self) -> str:
        return "".join(letter for letter in self.axes.letters if letter in "zyx")

    def series(self) -> "Series":
        from ...measure.series import Series

        maps = {name: self.frames(values) for name, values in self.maps.items()}
        maps |= {name: self.frames(self.laid_over(layer, cover=False)) for name, layer in self.related.items()}
        spatial = self.axes.positions("zyx")
        linear = self.layer.to_world[np.ix_(spatial, spatial)]
        rows = np.c_[linear / np.linalg.norm(linear, axis=0) * (self.spacing or 1), self.origin]
        coordinates = dict(sorted(zip(self.space, rows, strict=True), key=lambda pair: pair[0]))
        return Series(self.spacing, coordinates, self.channels(self.stains), maps, "t" in self.axes.letters)

    def frames(self, values: Any) -> Any:
        """An array in the shape of the pixels, with axis 0 counting the separate images."""
        from ...measure.series import planes

        return planes(values.reshape(self.axes.pixels.shape), self.axes.pixels.letters, self.space)[""]

    def channels(self, stains: Sequence[Stain]) -> dict[str, Any]:
        from ...measure.series import channel_titles, with_planes

        channels: dict[str, Any] = {}
        for stain in stains:
            layer, values, axis = stain.layer, pixels_of(stain.layer), stain.axes.letters.find("c")
            if axis >= 0 and not layer.rgb:
                kept = [other for other in range(len(layer.to_world)) if other != axis]
                units = layer.units[:axis] + layer.units[axis + 1 :]
                layer = replace(layer, to_world=layer.to_world[np.ix_(kept, kept)], units=units)
            each = [values] if axis < 0 else list(np.moveaxis(values, axis, 0))[: 3 if layer.rgb else None]
            laid = [self.frames(self.laid_over(replace(layer, rgb=False), plane)) for plane in each]
            titles = channel_titles(len(laid), stain.names, stain.prefix)
            channels = with_planes(channels, dict(zip(titles, laid, strict=True)))
        return channels

    def laid_over(self, layer: Snapshot, values: Any = None, *, cover: bool = True) -> Any:
        values = pixels_of(layer) if values is None else values
        return overlay(layer, values, self.layer, self.axes, cover=cover, lazy=not isinstance(values, np.ndarray))


def fitting_axes(image: Layer, pixels: Axes) -> Axes | None:
    """The reading that gives an image these pixels: an axis that they lack is one of channels."""
    return next((way for way in readings_of(image) if way.pixels.squeezed.shape == pixels.squeezed.shape), None)


def pixels_of(layer: Snapshot) -> Any:
    return layer.read(lazy=math.prod(layer.data.shape) > LOADED_PIXELS)
