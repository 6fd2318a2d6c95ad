"""The controls that say what to segment: layers, axes and channels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import SpinBox
from napari.layers import Image, Labels, Layer

from ..measure.scores import TRUTH_KINDS
from .fields import Automatic, Choice, LayerChoice, Several
from .form import Form, Section
from .layers.axes import Axes, readings
from .layers.outputs import role_of
from .layers.snapshot import full_resolution, is_rgb, visible_window
from .running.request import Request

_HELP = {
    "image": "The image to segment.",
    "before": "The earlier image. The outputs are placed on it.",
    "after": "The later image of the same place, registered to the earlier one.",
    "seeds": "Optional strokes: one colour for each kind of region, background included.",
    "truth": "Optional reference mask to score against.",
    "mask": "Optional: segment only where this layer is not 0.",
    "prior": "Optional grey picture of the shape to start from: bright where the object usually is.",
    "class_prior": "Optional atlas with one probability map for each class, stacked on its first axis.",
}


class InputFields:
    """Keeps the drop-downs in step with the viewer, and turns them into a request."""

    def __init__(self, form: Form, viewer: Any, images: tuple[str, ...], *, stack: bool) -> None:
        self._form, self._viewer, self._stack = form, viewer, stack
        self._layer_shape: object = None
        self.images = [form.main_section.add(self._layer_choice(name, optional=False)) for name in images]
        self.others: dict[str, LayerChoice] = {}
        self.axes = form.main_section.add(
            Choice(name="axes", label="Read as", tooltip="t counts separate images, z slices of a volume, c channels.")
        )
        self.channels = Several(name="channels", label="Channels", tooltip="The channels that count. Click to toggle.")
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
        for field in (self.channels, self.more_channels):
            form.folded_section.add(field)
        self.images[0].changed.connect(self.refresh)
        self.axes.changed.connect(self._offer_channels)
        self._choose_first_images()

    def add_layer(self, section: Section, name: str, *beside: Any) -> None:
        self.others[name] = section.add(self._layer_choice(name, optional=True), *beside)
        if name == "truth":
            self._form.folded_section.add(self.truth_is)
            self._form.folded_section.add(self.ignore)

    @property
    def fields(self) -> list[Any]:
        settings = self.axes, self.channels, self.more_channels, self.truth_is, self.ignore
        return [*self.images, *self.others.values(), *settings]

    @property
    def layers(self) -> list[Layer]:
        chosen = [field.value for field in (*self.images, *self.others.values())]
        return [layer for layer in (*chosen, *self.more_channels.value) if layer is not None]

    def source(self) -> tuple[Layer, Axes]:
        """The layer that outputs sit on, and how its axes are read."""
        if any(field.value is None for field in self.images):
            raise ValueError("There is no image. Open one, or try File > Open Sample > Evidence.")
        self.refresh()
        layer = self.images[0].value
        if self.axes.value is None:
            raise ValueError(f"'{layer.name}' is a single image. Open several with File > Open Files as Stack.")
        return layer, Axes(self.axes.value, tuple(full_resolution(layer).shape))

    def request(self, options: dict[str, Any]) -> Request:
        source, axes = self.source()
        channels = tuple(sorted(self.channels.value))
        request = Request.of(
            *(field.value for field in self.images),
            axes=axes.letters,
            channels=None if len(channels) == len(self.channels.choices) else channels,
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
        self._offer_axes()
        self._offer_more_channels()

    def _layer_choice(self, name: str, *, optional: bool) -> LayerChoice:
        label = name.replace("_", " ").capitalize()
        layers = partial(self._candidates, name if optional else "image")
        return LayerChoice(layers, optional=optional, name=name, label=label, tooltip=_HELP[name])

    def _candidates(self, name: str) -> list[Layer]:
        """Mask files mostly open as Image layers, so only seeds must be Labels. Maps made here are not offered."""
        kinds = {"image": Image, "seeds": Labels}.get(name, Image | Labels)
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
        described = layer and (tuple(full_resolution(layer).shape), is_rgb(layer), layer.axis_labels)
        if (id(layer), described) != self._layer_shape:
            self._layer_shape = id(layer), described
            options = readings(*described, stack=self._stack) if described else []
            self.axes.offer([(axes.describe(), axes.letters) for axes in options], None)
            self._offer_channels()

    def _offer_channels(self) -> None:
        layer, letters = self.images[0].value, self.axes.value or ""
        count = full_resolution(layer).shape[letters.index("c")] if "c" in letters and layer else 0
        colour = count and is_rgb(layer) and np.dtype(layer.dtype) == np.uint8
        names = ["red", "green", "blue", "alpha"][:count] if colour else [f"channel {index}" for index in range(count)]
        self.channels.offer(
            [(name, index) for index, name in enumerate(names)],
            [index for index, name in enumerate(names) if name != "alpha"],
        )
        self._form.folded_section.show_row(self.channels, count > 1)

    def _offer_more_channels(self) -> None:
        source = self.images[0].value
        images = self._candidates("image") if len(self.images) == 1 else []
        layers = [layer for layer in images if layer is not source and not is_rgb(layer)]
        chosen = [layer for layer in self.more_channels.value if layer in layers]
        self.more_channels.offer([(layer.name, layer) for layer in layers], chosen)
        self._form.folded_section.show_row(self.more_channels, bool(layers))
