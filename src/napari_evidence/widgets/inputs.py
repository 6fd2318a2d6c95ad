"""The controls that say what to segment: layers, axes and channels."""

import weakref
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import LineEdit, SpinBox
from napari.layers import Image, Labels, Layer, Shapes

from ..measure.scores import TRUTH_KINDS
from .fields import Automatic, Channels, Choice, LayerChoice, Several
from .form import Form, Section
from .layers.axes import Axes, readings
from .layers.calibration import ALPHA, calibration_of, describe_pixel_size, full_resolution, is_rgb, state_pixel_size
from .layers.placement import show_channel
from .layers.snapshot import background_of, visible_window
from .layers.tags import role_of
from .running.request import RunRequest

_HELP = {
    "image": "The image to segment.",
    "before": "The earlier image. The outputs are placed on it.",
    "after": "The later image of the same place, registered to the earlier one.",
    "seeds": "Optional strokes: one colour for each kind of region, background included.",
    "truth": "Optional reference mask to score against.",
    "mask": "Optional: segment only inside these shapes, this segmentation's foreground, or where this layer is not 0.",
    "prior": "Optional grey picture of the shape to start from: bright where the object usually is.",
    "class_prior": "Optional atlas with one probability map for each class, stacked on its first axis.",
}
_CALIBRATING = ("scale", "units", "affine")


class InputFields:
    """Keeps the drop-downs in step with the viewer, and turns them into a request."""

    def __init__(self, form: Form, viewer: Any, images: tuple[str, ...], *, stack: bool) -> None:
        self._form, self._viewer, self._stack = form, viewer, stack
        self._layer_shape: object = None
        self.images = [form.main_section.add(self._layer_choice(name, optional=False)) for name in images]
        self._image: Layer | None = None
        self._used_mask: Layer | None = None
        self._companions: weakref.WeakKeyDictionary[Layer, dict[str, weakref.ref[Layer]]] = weakref.WeakKeyDictionary()
        self._size_error: ValueError | None = None
        self.others: dict[str, LayerChoice] = {}
        self.axes = form.main_section.add(
            Choice(name="axes", label="Read as", tooltip="t counts separate images, z slices of a volume, c channels.")
        )
        tooltip = "The channels that count. Click one to use it alone, and others to add them."
        self.channels = Channels(name="channels", label="Channels", tooltip=tooltip)
        self.more_channels = Several(
            name="more_channels", label="Add layers", tooltip="Other image layers to use as further channels."
        )
        self.truth_is = Choice(
            name="truth_is", label="Truth is", tooltip="A mask (binary), one id per class, or one id per object."
        )
        self.truth_is.offer([(kind, kind) for kind in TRUTH_KINDS], "auto")
        self.ignore = Automatic(
            SpinBox(min=-(2**31), max=2**31 - 1),
            unset="Nothing",
            name="ignore",
            label="Ignore",
            tooltip="A value of the truth that marks unscored pixels.",
        )
        tooltip = "From the layer or its file. Type another, such as 0.5 um or 2 x 0.5 x 0.5 um."
        self.pixel_size = LineEdit(name="pixel_size", label="Pixel size", tooltip=tooltip)
        self.pixel_size.native.setPlaceholderText("not known; type one, such as 0.5 um")
        form.main_section.add(self.channels)
        form.main_section.add(self.pixel_size)
        form.folded_section.add(self.more_channels)
        self._choose_first_images()
        self.images[0].changed.connect(self.refresh)
        self.axes.changed.connect(self._offer_channels)
        self.axes.changed.connect(self._show_pixel_size)
        self.channels.changed.connect(self._show_chosen_channel)
        self.pixel_size.changed.connect(self._take_pixel_size)
        self.pixel_size.native.editingFinished.connect(self._show_pixel_size)

    def add_layer(self, section: Section, name: str, *beside: Any) -> None:
        self.others[name] = section.add(self._layer_choice(name, optional=True), *beside)
        if name == "truth":
            self._form.folded_section.add(self.truth_is)
            self._form.folded_section.add(self.ignore)

    @property
    def fields(self) -> list[Any]:
        settings = self.axes, self.channels, self.pixel_size, self.more_channels, self.truth_is, self.ignore
        return [*self.images, *self.others.values(), *settings]

    @property
    def layers(self) -> list[Layer]:
        chosen = [field.value for field in (*self.images, *self.others.values())]
        return [layer for layer in (*chosen, *self.more_channels.value) if layer is not None]

    @property
    def chosen_channels(self) -> tuple[int, ...] | None:
        """None for all."""
        return None if len(self.channels.value) == len(self.channels.choices) else tuple(sorted(self.channels.value))

    def source(self) -> tuple[Layer, Axes]:
        """The layer that outputs sit on, and how its axes are read."""
        if any(field.value is None for field in self.images):
            raise ValueError("There is no image. Open one, or try File > Open Sample > Evidence.")
        self.refresh()
        layer = self.images[0].value
        if (axes := self._reading()) is None:
            raise ValueError(f"'{layer.name}' is a single image. Open several with File > Open Files as Stack.")
        return layer, axes

    def request(self, options: dict[str, Any]) -> RunRequest:
        source, axes = self.source()
        if self._size_error:
            raise self._size_error
        self._used_mask = mask = self.others["mask"].value
        if mask is not None and role_of(mask) == "segmentation" and not background_of(mask):
            raise ValueError(
                f"No class of '{mask.name}' is the background, so it would mask nothing. "
                "Make it again with a Background chosen, or with Swap background."
            )
        request = RunRequest.of(
            *(field.value for field in self.images),
            axes=axes.letters,
            channels=self.chosen_channels,
            more_channels=[layer for layer in self._viewer.layers if layer in self.more_channels.value],
            **{name: field.value for name, field in self.others.items()},
        )
        on_screen = visible_window(self._viewer, source, axes)
        return replace(
            request, options=options, truth_is=self.truth_is.value, ignore=self.ignore.value, on_screen=on_screen
        )

    def refresh(self) -> None:
        was_empty = len({field.value for field in self.images} - {None}) < len(self.images)
        for field in (*self.images, *self.others.values()):
            field.refresh()
        if was_empty and len(self.images) > 1:
            self._choose_first_images()
        self._follow_image()
        self._offer_axes()
        self._offer_more_channels()
        if not self.pixel_size.native.hasFocus():
            self._show_pixel_size()

    def _follow_image(self) -> None:
        """Strokes, and a mask that has been used, belong to their image. They leave with it and come back with it."""
        before, image = self._image, self.images[0].value
        if image is before or "mask" not in self.others:
            return
        self._image, self._size_error = image, None
        if before is not None:
            names = ["seeds"] + ["mask"] * (self.others["mask"].value is self._used_mask)
            self._companions[before] = {
                name: weakref.ref(layer) for name in names if (layer := self.others[name].value)
            }
            for name in names:
                self.others[name].value = None
            for event in _CALIBRATING:
                before.events[event].disconnect(self._show_pixel_size)
        if image is not None:
            for name, layer in self._companions.get(image, {}).items():
                if layer() in self.others[name].choices and self.others[name].value is None:
                    self.others[name].value = layer()
            for event in _CALIBRATING:
                image.events[event].connect(self._show_pixel_size)
        self._used_mask = None

    def _show_chosen_channel(self) -> None:
        """Else the result would lie over a channel that had no part in it."""
        axes, layer = self._reading(), self.images[0].value
        if axes and self.chosen_channels and not is_rgb(layer) and axes.letters[-1] != "c":
            show_channel(self._viewer, layer, axes.letters.index("c"), self.chosen_channels)

    def _show_pixel_size(self) -> None:
        if not self._size_error:
            layer, axes = self.images[0].value, self._reading()
            with self.pixel_size.changed.blocked():
                self.pixel_size.value = describe_pixel_size(layer, axes) if axes else ""

    def _take_pixel_size(self) -> None:
        """Half-typed text is an error only if the user runs with it."""
        self._size_error = None
        if axes := self._reading():
            try:
                state_pixel_size(self.images[0].value, axes, self.pixel_size.value)
            except ValueError as error:
                self._size_error = error

    def _reading(self) -> Axes | None:
        layer, letters = self.images[0].value, self.axes.value
        shape = tuple(full_resolution(layer).shape) if layer else ()
        return Axes(letters, shape) if letters and len(letters) == len(shape) else None

    def _layer_choice(self, name: str, *, optional: bool) -> LayerChoice:
        label = name.replace("_", " ").capitalize()
        layers = partial(self._candidates, name if optional else "image")
        return LayerChoice(layers, optional=optional, name=name, label=label, tooltip=_HELP[name])

    def _candidates(self, name: str) -> list[Layer]:
        """Mask files mostly open as Image layers, so only seeds must be Labels. Maps made here are not offered."""
        kinds = {"image": Image, "seeds": Labels, "mask": Image | Labels | Shapes}.get(name, Image | Labels)
        return [
            layer
            for layer in self._viewer.layers
            if isinstance(layer, kinds) and (isinstance(layer, Labels) or role_of(layer) in (None, name))
        ]

    def _choose_first_images(self) -> None:
        images, active = self._candidates("image"), self._viewer.layers.selection.active
        for field, layer in zip(
            self.images, [active] if active in images and len(self.images) == 1 else images, strict=False
        ):
            field.value = layer

    def _offer_axes(self) -> None:
        """The user's reading stays until another layer is chosen, or the layer changes shape."""
        layer = self.images[0].value
        described = layer and (tuple(full_resolution(layer).shape), is_rgb(layer), calibration_of(layer).letters)
        if (id(layer), described) != self._layer_shape:
            self._layer_shape = id(layer), described
            options = readings(*described, stack=self._stack) if described else []
            self.axes.offer([(axes.describe(), axes.letters) for axes in options], None)
            self._offer_channels()

    def _offer_channels(self) -> None:
        layer, letters = self.images[0].value, self.axes.value or ""
        count = full_resolution(layer).shape[letters.index("c")] if "c" in letters and layer else 0
        colour = count and is_rgb(layer) and np.dtype(layer.dtype) == np.uint8
        names = ["red", "green", "blue", ALPHA][:count] if colour else [f"channel {index}" for index in range(count)]
        given = calibration_of(layer).channel_names if count and not colour else ()
        names = [name or usual for name, usual in zip(given, names, strict=True)] if len(given) == count else names
        self.channels.offer(
            [(name, index) for index, name in enumerate(names)],
            [index for index, name in enumerate(names) if name != ALPHA or index < count - 1],
        )
        self._form.main_section.show_row(self.channels, count > 1)

    def _offer_more_channels(self) -> None:
        source = self.images[0].value
        images = self._candidates("image") if len(self.images) == 1 else []
        layers = [layer for layer in images if layer is not source and not is_rgb(layer)]
        chosen = [layer for layer in self.more_channels.value if layer in layers]
        self.more_channels.offer([(layer.name, layer) for layer in layers], chosen)
        self._form.folded_section.show_row(self.more_channels, bool(layers))
