"""The Objects widget: measure, split and grow the objects of any labels layer."""

from dataclasses import replace
from functools import partial
from typing import Any

from magicgui.widgets import FloatSpinBox
from napari.layers import Image, Labels, Layer

from ...core.model.result import foreground_of
from ..fields import Automatic, Choice, LayerChoice, Several, button
from ..layers.axes import Axes
from ..layers.calibration import full_resolution, readings_of
from ..layers.outputs import Outputs
from ..layers.snapshot import Snapshot, background_of
from ..layers.tags import role_of
from ..messages import Picture
from ..tasks import TaskForm
from .controls import NumberingControls
from .inspector import Inspector
from .jobs import find_objects, grow_objects
from .subject import Stain, Subject, fitting_axes

_AT_ONCE_PIXELS = 2**26
"""A larger layer is measured only when the user asks."""


class ObjectsWidget(TaskForm):
    def __init__(self, napari_viewer: Any = None) -> None:
        super().__init__(napari_viewer)
        self._outputs = Outputs(self.viewer)
        self._choices: list[LayerChoice] = []
        self._unticked: set[Layer] = set()
        main = self.main_section
        self._layer = main.add(
            self._choice("objects_layer", "Objects", "Labels with an id for each object.", Labels, False)
        )
        self._images = main.add(
            Several(name="images", label="Measure in", tooltip="Every channel of these is measured.")
        )
        tooltip = "Labels that hold these objects, as nuclei hold foci. Gives the column parent."
        self._related = [main.add(self._choice("parents_layer", "Parents", tooltip, Labels))]
        tooltip = "Labels whose objects are counted within each of these. Gives the column children."
        self._related.append(main.add(self._choice("children_layer", "Children", tooltip, Labels)))
        self._axes = main.add(
            Choice(name="axes", label="Axes", tooltip="Whether the slices are one volume or separate images.")
        )
        self.fold.hide()
        self.run_section.add(
            button("measure", "Measure", "Measure again. The table follows edits by itself.", self._follow)
        )
        self.add_status()
        self.inspector = Inspector(self, self.add_tab("Table"))

        section = self.add_tab("Split")
        tooltip = "The image whose valleys and edges part touching objects."
        self._split_guide = section.add(self._choice("split_guide", "Guide", tooltip, Image))
        self._numbering = NumberingControls(section, self.find)

        section = self.add_tab("Grow")
        tooltip = "A segmentation or mask to spread over, such as that of the cytoplasm. With none, set a distance."
        self._room = section.add(self._choice("grow_over", "Over", tooltip, Labels))
        tooltip = "Neighbours meet along this image's valleys and edges."
        self._grow_guide = section.add(self._choice("grow_guide", "Guide", tooltip, Image))
        tooltip = "How far to spread at most, in the units of the pixel size."
        distance = FloatSpinBox(value=10, min=0, max=1e9)
        self._distance = section.add(Automatic(distance, "Any", name="distance", label="Distance", tooltip=tooltip))
        section.add(button("grow_objects", "Grow objects", "Make a new layer of them, with the same ids.", self.grow))

        self._layer.changed.connect(self._on_layer)
        self._images.changed.connect(self._on_ticked)
        for field in (self._axes, *self._related):
            field.changed.connect(self._follow_if_quick)
        for event in self._list_events():
            event.connect(self._on_layers)
        numbered = [layer for layer in self._layer.choices if role_of(layer) == "objects"]
        active = self.viewer.layers.selection.active
        if first := active if isinstance(active, Labels) else next(reversed(numbered), None):
            with self._layer.changed.blocked():
                self._layer.value = first
        self._on_layer()

    @property
    def busy(self) -> bool:
        return super().busy or self.inspector.waiting

    def on_closed(self) -> None:
        super().on_closed()
        self.inspector.follow(None)
        for event in self._list_events():
            event.disconnect(self._on_layers)

    def find(self) -> None:
        """Number the objects of the layer's foreground, in a new layer."""
        if subject := self._plain_subject():
            stains, layer = self._stains(self._split_guide, subject.axes), subject.layer
            subject = replace(subject, maps={"region": layer.data} if layer.background else {})
            job = find_objects(
                subject,
                lambda: foreground_of(layer.read(lazy=False), layer.background),
                lambda: list(subject.channels(stains).values()),
                self._numbering.options,
            )
            self.run_task(job, partial(self._show, self._layer.value, subject.axes))

    def grow(self) -> None:
        room, distance = self._room.value, self._distance.value
        if room is None and distance is None:
            return self.report(ValueError("Choose a layer under Over, or set a Distance."))
        if self._layer.value is not None and background_of(self._layer.value):
            return self.report(ValueError("This layer holds classes. Number its objects on the Split tab first."))
        if subject := self._plain_subject():
            stains = self._stains(self._grow_guide, subject.axes)
            job = grow_objects(subject, room and Snapshot.of(room, as_ids=True), stains, distance)
            self.run_task(job, partial(self._show, self._layer.value, subject.axes))

    def _choice(self, name: str, label: str, tooltip: str, kind: type, optional: bool = True) -> LayerChoice:
        layers = partial(self._listed, kind)
        self._choices.append(LayerChoice(layers, optional=optional, name=name, label=label, tooltip=tooltip))
        return self._choices[-1]

    def _listed(self, kind: type) -> list[Layer]:
        return [layer for layer in reversed(self.viewer.layers) if isinstance(layer, kind)]

    def _list_events(self) -> list[Any]:
        events = self.viewer.layers.events
        return [events.inserted, events.removed, events.renamed]

    def _on_layers(self, event: Any) -> None:
        self._unticked &= set(self.viewer.layers)
        for choice in self._choices:
            choice.refresh()
        if self._offer_images():
            self._follow_if_quick()

    def _on_layer(self) -> None:
        if (layer := self._layer.value) is not None:
            ways = [way for way in readings_of(layer) if way.size == way.pixels.size]
            with self._axes.changed.blocked():
                self._axes.offer([(way.describe(), way.letters) for way in ways], ways[0].letters)
        self.main_section.show_row(self._axes, layer is not None and layer.ndim > 2)
        self._offer_images()
        self._follow_if_quick()

    def _offer_images(self) -> bool:
        """Tick those with the objects' pixels, apart from this plugin's maps. Tells whether the ticked ones changed."""
        before, offered = [(layer, layer.name) for layer in self._images.value], self._listed(Image)[::-1]
        offered = [layer for layer in offered if role_of(layer) in (None, "uncertainty")]
        pixels = self._layer.value is not None and self._reading().pixels
        fitting = [layer for layer in offered if pixels and not role_of(layer) and fitting_axes(layer, pixels)]
        ticked = [layer for layer in offered if layer in fitting or layer in self._images.value]
        self._images.offer([(layer.name, layer) for layer in offered], [x for x in ticked if x not in self._unticked])
        return before != [(layer, layer.name) for layer in self._images.value]

    def _on_ticked(self) -> None:
        self._unticked = set(self._images.choices) - set(self._images.value)
        self._follow_if_quick()

    def _follow_if_quick(self) -> None:
        layer = self._layer.value
        if layer is not None and background_of(layer):
            self.inspector.follow(None)
            self.say("This layer holds classes. Number its objects on the Split tab.")
        elif layer is not None and self._reading().size > _AT_ONCE_PIXELS:
            self.inspector.follow(None)
            self.say("This layer is large. Press Measure when you have chosen the rest.")
        else:
            self._follow()

    def _follow(self) -> None:
        related = [choice.value for choice in self._related if choice.value is not None]
        self.inspector.follow(self._layer.value, self._full_subject, [*self._images.value, *related])
        if self._layer.value is None:
            self.say("Open or paint a labels layer. A mask that opened as an image converts with a right-click.")

    def _reading(self) -> Axes:
        return Axes(self._axes.value, tuple(full_resolution(self._layer.value).shape))

    def _subject(self, **more: Any) -> Subject:
        """Labels from another tool often lack the pixel size that their image's file has."""
        subject = Subject.of(self._layer.value, self._reading(), **more)
        for image in self._images.value:
            axes = fitting_axes(image, subject.axes.pixels)
            if subject.spacing is None and axes and axes.pixels == subject.axes.pixels:
                subject = subject.placed_like(image, axes)
        return subject

    def _plain_subject(self) -> Subject | None:
        if self._layer.value is None:
            self.report(ValueError("Choose a labels layer under Objects."))
            return None
        return self._subject()

    def _full_subject(self) -> Subject:
        images, pixels = self._images.value, self._reading().pixels
        stains = [Stain.of(layer, pixels, layer.name) for layer in images]
        related = {
            c.name.removesuffix("_layer"): Snapshot.of(c.value, as_ids=True)
            for c in self._related
            if c.value is not None
        }
        return self._subject(stains=stains, related=related)

    def _stains(self, choice: LayerChoice, axes: Axes) -> list[Stain]:
        return [] if choice.value is None else [Stain.of(choice.value, axes.pixels)]

    def _show(self, source: Layer, axes: Axes, picture: Picture) -> None:
        if source in self.viewer.layers:
            self._outputs.show(picture, source, axes, {}, None)
            self._layer.value = self._outputs.layer(source, picture.title)
            self._follow()
            self.tabs.setCurrentIndex(0)
