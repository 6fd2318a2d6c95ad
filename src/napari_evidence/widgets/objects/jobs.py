"""Numbering and measuring objects off the main thread, from snapshots of the layers."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from napari.layers import Layer

from ..layers.axes import Axes, readings
from ..layers.calibration import calibration_of, full_resolution, is_rgb, origin_of
from ..layers.overlay import overlay
from ..layers.snapshot import Snapshot
from ..messages import Picture, Progress, Value
from ..running.request import LOADED_PIXELS
from ..running.runner import Job

if TYPE_CHECKING:
    from ...measure.series import Series, Stages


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
        """An axis is one of channels if the objects' pixels lack it."""
        known = calibration_of(layer)
        ways = readings(tuple(full_resolution(layer).shape), is_rgb(layer), known.letters)
        axes = next((way for way in ways if _squeezed(way.pixels) == _squeezed(pixels)), ways[0])
        return cls(Snapshot.of(layer), axes, prefix, known.channel_names)

    def fits(self, pixels: Axes) -> bool:
        return _squeezed(self.axes.pixels) == _squeezed(pixels)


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
        return cls(Snapshot.of(layer), axes, None, None, (), **more).placed_like(layer, axes)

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
            layer, values, axis = stain.layer, _read(stain.layer), stain.axes.letters.find("c")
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
        values = _read(layer) if values is None else values
        return overlay(layer, values, self.layer, self.axes, cover=cover, lazy=not isinstance(values, np.ndarray))


class Measured(NamedTuple):
    table: dict[str, np.ndarray]
    rows: list[dict[str, Any]]
    axes: Axes
    steps: np.ndarray
    unit: str


def measure_objects(subject: Subject) -> Job:
    from ...measure.series import rows_of

    table = yield from _shown("Measuring objects", subject.series().measure(subject.frames(_read(subject.layer))))
    unit = subject.unit or ("the layer's units" if subject.spacing else "pixels")
    yield Value(Measured(table, rows_of(table), subject.axes, np.array(subject.spacing or 1), unit))


def find_objects(subject: Subject, mask: Callable[[], Any], guides: Callable[[], Any], options: dict[str, Any]) -> Job:
    """Gives the picture of the numbered objects. The mask and the guides are read only here, as that may take long."""
    from ...measure.series import Numbering

    _check_size(subject)
    stages = subject.series().number(subject.frames(mask()), guides(), Numbering(**options))
    yield _picture(subject, (yield from _shown("Finding objects", stages)), "objects", options)


def grow_objects(subject: Subject, mask: Snapshot | None, guides: Sequence[Stain], distance: float | None) -> Job:
    """Gives the picture of the subject's objects, spread over the mask."""
    from ...measure.series import Numbering

    _check_size(subject)
    seeds = subject.frames(np.asarray(subject.layer.data))
    room = np.ones(seeds.shape, bool)
    if mask is not None:
        room = foreground(subject.frames(subject.laid_over(mask, cover=False)), mask.background)
    stages = subject.series().number(room, list(subject.channels(guides).values()), Numbering(distance=distance), seeds)
    yield _picture(subject, (yield from _shown("Growing objects", stages)), "grown", {"distance": distance})


def foreground(classes: Any, background: int | None) -> np.ndarray:
    classes = np.asarray(classes)
    return (classes != 0) & (classes != (background or 0))


def _picture(subject: Subject, frames: np.ndarray, title: str, options: dict[str, Any]) -> Value:
    pixels = subject.axes.pixels
    ids = pixels.unpack(frames) if "t" in pixels.letters else frames[0]
    details = {"objects": options, "axes": subject.axes.letters, "spacing": subject.spacing, "unit": subject.unit}
    return Value(Picture("objects", title, np.ascontiguousarray(ids), True, visible=True, details=details))


def _shown(text: str, stages: "Stages[Any]") -> Generator[Progress, None, Any]:
    try:
        while True:
            yield Progress(text, next(stages))
    except StopIteration as end:
        return end.value


def _check_size(subject: Subject) -> None:
    from ...measure.inputs import MAX_PIXELS

    if subject.axes.pixels.size > MAX_PIXELS:
        raise ValueError("This image is too large to number here. Crop it, or use the command with --objects.")


def _read(layer: Snapshot) -> Any:
    if isinstance(layer.data, np.ndarray) or np.prod(layer.data.shape) <= LOADED_PIXELS:
        return np.asanyarray(layer.data)
    import dask.array as da

    return da.asarray(layer.data)


def _squeezed(shaped: Any) -> list[int]:
    return [length for length in shaped.shape if length > 1]
