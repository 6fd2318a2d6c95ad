"""A widget's settings at one moment, and the arrays that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from napari.layers import Layer, Shapes

from ...core.model.result import foreground_of
from ..layers.axes import Axes
from ..layers.calibration import calibration_of, full_resolution, origin_of
from ..layers.overlay import check_registered, overlay
from ..layers.shapes import filled
from ..layers.snapshot import PixelBox, Snapshot, middle_of, window_shape

LOADED_PIXELS = 2**23
"""Lazy layers up to this size are read into memory; larger ones go through the methods block by block."""
VIEW_PIXELS = 2**22


@dataclass(frozen=True, eq=False)
class RunRequest:
    images: tuple[Snapshot, ...]
    """One, or before and after."""
    axes: Axes
    channels: tuple[int, ...] | None
    """Which of the image's own channels count; None for all."""
    more_channels: tuple[Snapshot, ...]
    layers: dict[str, Snapshot]
    """Those of seeds, mask, truth, prior and class_prior that are set."""
    spacing: tuple[float, ...] | None
    unit: str | None
    origin: tuple[float, ...]
    channel_names: tuple[str, ...]
    """Of all the image's own channels, if they have names."""
    options: dict[str, Any] = field(default_factory=dict)
    truth_is: str = "auto"
    ignore: int | None = None
    on_screen: PixelBox = ()

    @classmethod
    def of(
        cls,
        *images: Layer,
        axes: str,
        channels: tuple[int, ...] | None = None,
        more_channels: Sequence[Layer] = (),
        **layers: Layer | None,
    ) -> "RunRequest":
        """Snapshot the layers, on the main thread."""
        reading = Axes(axes, tuple(full_resolution(images[0]).shape))
        known = calibration_of(images[0])
        return cls(
            tuple(map(Snapshot.of, images)),
            reading,
            channels,
            tuple(map(Snapshot.of, more_channels)),
            {
                name: filled(layer, images[0], reading)
                if isinstance(layer, Shapes)
                else Snapshot.of(layer, as_ids=True)
                for name, layer in layers.items()
                if layer is not None
            },
            known.spacing(reading),
            known.unit,
            origin_of(images[0], reading),
            known.channel_names,
        )

    @property
    def size_unit(self) -> str:
        """Of an area or a volume. Empty where the pixel size has no unit."""
        volume = "z" in self.axes.letters
        if self.unit:
            return self.unit + ("³" if volume else "²")
        return "" if self.spacing else "voxels" if volume else "pixels"

    @property
    def view(self) -> PixelBox:
        """As much of what is on screen as is quick to segment."""
        return middle_of(self.on_screen, VIEW_PIXELS)

    def with_options(self, **options: Any) -> "RunRequest":
        return replace(self, options=self.options | options)


@dataclass(frozen=True, eq=False)
class RunInputs:
    """A request's arrays, in the layer's order of axes."""

    images: tuple[Any, ...]
    axes: Axes
    overlays: dict[str, Any]
    """Seeds and mask, with the shape of the pixels."""
    priors: dict[str, Any]
    spacing: tuple[float, ...] | None

    @property
    def lazy(self) -> bool:
        return not isinstance(self.images[0], np.ndarray)

    @property
    def packed_images(self) -> list[Any]:
        return [self.axes.pack(image) for image in self.images]

    def geometry(self, *, stack: bool = False) -> dict[str, Any]:
        """The methods' arguments on axes. For a `stack`, axis 0 counts images without saying."""
        batch = {} if stack else {"batch_axis": 0 if "t" in self.axes.letters else None}
        return {"channel_axis": self.axes.channel_axis, "spacing": self.spacing, **batch}

    def arguments(self, *, stack: bool = False) -> dict[str, Any]:
        overlays = {name: self.axes.pixels.pack(values) for name, values in self.overlays.items()}
        return {**overlays, **self.priors, **self.geometry(stack=stack)}

    def crop(self, window: PixelBox) -> "RunInputs":
        """The part inside the window, in memory and without priors."""
        box = list(window)
        for axis in self.axes.positions("c"):
            box.insert(axis, slice(0, self.axes.shape[axis]))
        images = tuple(np.asarray(image[tuple(box)]) for image in self.images)
        overlays = {name: np.asarray(values[window]) for name, values in self.overlays.items()}
        return RunInputs(images, Axes(self.axes.letters, window_shape(tuple(box))), overlays, {}, self.spacing)


def read(request: RunRequest) -> RunInputs:
    """Read the layers' pixels. This may take long, so it belongs in the worker."""
    first, *others = request.images
    for other in others:
        check_registered(first, other)
    images = tuple(_channels(request, image) for image in request.images)
    letters = request.axes.letters + "c" * (images[0].ndim - len(request.axes.letters))
    overlays: dict[str, Any] = {
        name: read_overlay(request, name) for name in ("seeds", "mask") if name in request.layers
    }
    if isinstance(overlays.get("seeds"), np.ndarray) and not overlays["seeds"].any():
        if np.any(request.layers["seeds"].data):
            raise ValueError(
                f"No stroke of '{request.layers['seeds'].name}' lies on '{first.name}'. Paint on the image."
            )
        del overlays["seeds"]
    priors = {name: _load(request, layer) for name, layer in request.layers.items() if name.endswith("prior")}
    return RunInputs(images, Axes(letters, images[0].shape), overlays, priors, request.spacing)


def read_overlay(request: RunRequest, name: str) -> Any:
    layer, image = request.layers[name], request.images[0]
    lazy = _stays_lazy(request, image)
    values = _load(request, layer)
    if name == "mask" and layer.background:
        values = foreground_of(values, layer.background)
    return overlay(layer, values, image, request.axes, cover=name == "truth", lazy=lazy, strokes=name == "seeds")


def _stays_lazy(request: RunRequest, layer: Snapshot) -> bool:
    return not isinstance(layer.data, np.ndarray) and request.axes.pixels.size > LOADED_PIXELS


def _load(request: RunRequest, layer: Snapshot) -> Any:
    return layer.read(lazy=_stays_lazy(request, layer))


def _channels(request: RunRequest, image: Snapshot) -> Any:
    """The chosen channels of the image, followed by the further layers."""
    values = _load(request, image)
    axis = request.axes.letters.find("c")
    if request.channels is not None:
        if not request.channels and not request.more_channels:
            raise ValueError("No channel is selected. Select at least one under Channels.")
        values = values[(slice(None),) * axis + (list(request.channels),)]
    if not request.more_channels:
        thin_volume = request.axes.letters == "zyx" and values.shape[-1] in (3, 4)
        return values[..., None] if thin_volume else values  # The methods would ask whether it is colour.
    lazy = _stays_lazy(request, image)
    more = [
        np.expand_dims(overlay(layer, _load(request, layer), image, request.axes, cover=True, lazy=lazy), axis)
        for layer in request.more_channels
    ]
    parts = [values if axis >= 0 else values[..., None], *more]
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, parts)) else np.concatenate
    return join(parts, axis=axis)
