"""The layers that a widget has made, by source layer, and the rules for writing to them."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from napari.layers import Image, Labels, Layer
from psygnal import Signal

from ..messages import SEGMENTATION, Picture
from .axes import Axes
from .colours import CLEAR, ClassColours, class_colours, colormap_with
from .corrections import Corrections
from .placement import as_layer_data, placement, spatial_placement
from .snapshot import same_pixels
from .tags import TAG

_LABEL_STYLES: dict[str, dict[str, Any]] = {
    "segmentation": {"opacity": 0.5},
    "objects": {"opacity": 0.7},
    "outline": {"opacity": 1.0},
}
_IMAGE_STYLES: dict[str, dict[str, Any]] = {
    "uncertainty": {"colormap": "magenta", "blending": "additive"},
    "errors": {"colormap": "red"},
    "disagreement": {"colormap": "inferno"},
    "conflict": {"colormap": "inferno"},
    "ignorance": {"colormap": "viridis"},
    "direction": {"colormap": "PiYG"},
}


@dataclass
class _Output:
    layer: Layer
    written: np.ndarray
    placed: dict[str, Any]
    picture: Picture
    """As the method gave it."""
    name: str
    """The name that it was given here. One that the user has given stays."""
    colours: ClassColours = field(default_factory=dict)
    corrections: Corrections | None = None

    @property
    def edited(self) -> bool:
        return isinstance(self.layer, Labels) and not same_pixels(self.layer.data, self.written)

    def take_in_edits(self) -> bool:
        """Turn what has been painted into corrections. False if the layer is the user's now, and must be left alone."""
        if not self.edited:
            return True
        if self.corrections is None or self.layer.data.shape != self.written.shape:
            return False
        labels, after = self.picture.data, np.array(self.layer.data)
        before = self.written.reshape(labels.shape)
        self.corrections = self.corrections.after_edit(before, after.reshape(labels.shape), labels, self.picture.corner)
        self.written = after
        return True


class Outputs:
    """Adds a layer for each picture the first time, and updates it in place from then on."""

    writing: ClassVar[bool] = False
    """True while any widget writes, so that no live widget takes the change for the user's."""

    painted = Signal()
    """Emitted when the user changes a segmentation."""

    def __init__(self, viewer: Any, naming: str = "{source} {title}") -> None:
        self._viewer, self._naming = viewer, naming
        self._outputs: dict[tuple[Layer, str], _Output] = {}
        self._resumed: dict[Layer, Corrections] = {}
        viewer.layers.events.removed.connect(self._on_removed)

    def layer(self, source: Layer, title: str) -> Layer | None:
        output = self._outputs.get((source, title))
        return output.layer if output else None

    def corrections(self, source: Layer, axes: Axes) -> Corrections:
        """The same object for as long as the user paints nothing new."""
        output = self._outputs.get((source, SEGMENTATION))
        if output and output.take_in_edits() and output.corrections is not None:
            return output.corrections
        return self._resumed.get(source) or Corrections(axes.pixels)

    def begin_with(self, source: Layer, corrections: Corrections) -> None:
        """The source's next segmentation gets a new layer, with these corrections."""
        self._outputs.pop((source, SEGMENTATION), None)
        self._resumed[source] = corrections

    def show(self, picture: Picture, source: Layer, axes: Axes, record: dict[str, Any], seeds: Layer | None) -> None:
        output = self._outputs.get((source, picture.title))
        if output and not (output.take_in_edits() and _fits(output, axes)):
            self.release(output.layer)
            output = None
        data, corrections = picture.data, None
        if picture.title == SEGMENTATION:
            corrections = (output and output.corrections) or self._resumed.pop(source, Corrections(axes.pixels))
            corrections = corrections.renumbered_for(data, picture.class_ids)
            data = corrections.over(data, picture.corner)
        if picture.role == "prior":  # It has one image's axes, and is to be saved and chosen as a prior again.
            placed = spatial_placement(source, axes)
        else:
            data, placed = as_layer_data(data, source, axes), placement(source, axes, picture.corner)
        if output and output.layer.ndim != data.ndim:
            self.release(output.layer)
            output = None
        Outputs.writing = True
        try:
            if output is None:
                name = picture.name or self._naming.format(source=source.name, title=picture.title)
                output = _Output(_new_layer(picture, data, name, placed), data, placed, picture, name)
                self._outputs[source, picture.title] = output
            else:
                _update(output, picture, data, placed)
            output.corrections = corrections
            output.layer.metadata[TAG] = {
                "role": picture.role,
                **record,
                **picture.details,
                "complete": picture.complete,
            }
            _colour(output, picture, seeds)
            if output.layer not in self._viewer.layers:
                self._add(output, source, seeds)
        finally:
            Outputs.writing = False

    def rename(self, source: Layer, title: str, name: str) -> None:
        output = self._outputs.get((source, title))
        if output and output.layer.name == output.name != name:
            output.layer.name = name
            output.name = output.layer.name

    def mark_complete(self, source: Layer, complete: bool) -> None:
        """Say whether the source's outputs are the whole answer to the newest request."""
        for (owner, _), output in list(self._outputs.items()):
            if owner is source and output.corrections is None and output.edited:
                self.release(output.layer)
            elif owner is source:
                output.layer.metadata[TAG] = {**output.layer.metadata[TAG], "complete": complete}

    def keep_only(self, source: Layer, titles: set[str]) -> None:
        """Remove what an earlier run left and this one has not replaced, such as the mass of a third class."""
        for (owner, title), output in list(self._outputs.items()):
            if owner is source and title not in titles:
                self.release(output.layer)
                if not output.edited:
                    self._viewer.layers.remove(output.layer)

    def release(self, layer: Layer) -> None:
        """Never write to this layer again, nor to those made from it."""
        self._outputs = {
            key: out for key, out in self._outputs.items() if layer is not key[0] and layer is not out.layer
        }

    def _on_removed(self, event: Any) -> None:
        self.release(event.value)
        self._resumed.pop(event.value, None)

    def _add(self, output: _Output, source: Layer, seeds: Layer | None) -> None:
        """Strokes stay on top, then comes the segmentation, and hidden maps lie beneath it."""
        layers, layer = self._viewer.layers, output.layer
        selected, segmentation = list(layers.selection), self.layer(source, SEGMENTATION)
        if not layer.visible and segmentation in layers:
            position = layers.index(segmentation)
        else:
            position = len(layers) - (seeds in layers and layers[-1] is seeds)
        layers.insert(position, layer)
        layers.selection = selected  # Adding takes the selection, and with it the brush.
        output.name = layer.name
        if output.corrections is not None:
            layer.events.paint.connect(self._on_paint)
            layer.events.set_data.connect(self._on_redraw)

    def _on_paint(self, event: Any) -> None:
        self.painted.emit()

    def _on_redraw(self, event: Any) -> None:
        # Undo and redo emit nothing else, but so does every move through the slices.
        if not Outputs.writing and any(out.layer is event.source and out.edited for out in self._outputs.values()):
            self.painted.emit()


def _fits(output: _Output, axes: Axes) -> bool:
    """Corrections cannot move to another reading of the axes that has other pixels."""
    return not output.corrections or output.corrections.pixels.shape == axes.pixels.shape


def _new_layer(picture: Picture, data: np.ndarray, name: str, placed: dict[str, Any]) -> Layer:
    common = {"name": name, "visible": picture.visible, **placed}
    if picture.role in _LABEL_STYLES:
        layer = Labels(data.copy(), **common, **_LABEL_STYLES[picture.role])
        # The background is not drawn, so a brush of its label would seem to do nothing.
        layer.selected_label = next((label for label in picture.class_ids if label != picture.background), 1)
        layer.contour = 2 * (picture.role == "outline")
        return layer
    return Image(data, rgb=False, contrast_limits=picture.limits, **common, **_IMAGE_STYLES.get(picture.role, {}))


def _update(output: _Output, picture: Picture, data: np.ndarray, placed: dict[str, Any]) -> None:
    layer = output.layer
    for name, value in placed.items():
        if not np.array_equal(value, output.placed[name]):
            setattr(layer, name, value)
    layer.data = data.copy() if isinstance(layer, Labels) else data
    if isinstance(layer, Image) and picture.limits != (0, 1):
        layer.contrast_limits = picture.limits
    output.written, output.placed, output.picture = data, placed, picture


def _colour(output: _Output, picture: Picture, seeds: Layer | None) -> None:
    """Draw each class as its seeds are drawn, and the background not at all."""
    if not picture.class_ids or not isinstance(output.layer, Labels):
        return
    colours = class_colours(picture.class_ids, seeds)
    colours |= {} if picture.background is None else {picture.background: CLEAR}
    if colours != output.colours:
        output.layer.colormap, output.colours = colormap_with(colours), colours
