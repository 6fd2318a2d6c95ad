"""The layers that a widget has made, by source layer, and the rules for writing to them."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from napari.layers import Image, Labels, Layer

from ..running.messages import Picture
from .axes import Axes
from .colours import Colours, class_colours, colormap_with
from .placement import as_layer_data, placement, spatial_placement
from .snapshot import same_pixels

TAG = "napari_evidence"
"""The key in `layer.metadata`."""

_CLEAR = (0.0, 0.0, 0.0, 0.0)
_LABEL_STYLES: dict[str, dict[str, Any]] = {"segmentation": {"opacity": 0.5}, "objects": {"opacity": 0.7}}
_IMAGE_STYLES: dict[str, dict[str, Any]] = {
    "uncertainty": {"colormap": "magenta", "blending": "additive"},
    "errors": {"colormap": "red"},
    "disagreement": {"colormap": "inferno"},
    "conflict": {"colormap": "inferno"},
    "ignorance": {"colormap": "viridis"},
    "direction": {"colormap": "PiYG"},
}


def role_of(layer: Layer) -> str | None:
    return layer.metadata.get(TAG, {}).get("role")


@dataclass
class _Output:
    layer: Layer
    written: np.ndarray
    placed: dict[str, Any]
    colours: Colours = field(default_factory=dict)

    @property
    def edited(self) -> bool:
        return isinstance(self.layer, Labels) and not same_pixels(self.layer.data, self.written)


class Outputs:
    """Adds a layer for each picture the first time, and updates it in place from then on."""

    writing: ClassVar[bool] = False
    """True while any widget writes, so that no live widget takes the change for the user's."""

    def __init__(self, viewer: Any, naming: str = "{source} {title}") -> None:
        self._viewer, self._naming = viewer, naming
        self._outputs: dict[tuple[Layer, str], _Output] = {}
        viewer.layers.events.removed.connect(self._on_removed)

    def layer(self, source: Layer, title: str) -> Layer | None:
        output = self._outputs.get((source, title))
        return output.layer if output else None

    def show(self, picture: Picture, source: Layer, axes: Axes, record: dict[str, Any], seeds: Layer | None) -> None:
        if picture.role == "prior":  # It has one image's axes, and is to be saved and chosen as a prior again.
            data, placed = picture.data, spatial_placement(source, axes)
        else:
            data, placed = as_layer_data(picture.data, source, axes), placement(source, axes, picture.corner)
        output = self._outputs.get((source, picture.title))
        if output and (output.edited or output.layer.ndim != data.ndim):
            self.release(output.layer)
            output = None
        tag = {"role": picture.role, **record, **picture.details, "complete": picture.complete}
        Outputs.writing = True
        try:
            if output is None:
                layer = _new_layer(picture, data, self._naming.format(source=source.name, title=picture.title), placed)
                output = self._outputs[source, picture.title] = _Output(layer, data, placed)
            else:
                _update(output, picture, data, placed)
            output.layer.metadata[TAG] = tag
            _colour(output, picture, seeds)
            if output.layer not in self._viewer.layers:
                self._add(output.layer, below=seeds)
        finally:
            Outputs.writing = False

    def mark_complete(self, source: Layer, complete: bool) -> None:
        """Say whether the source's outputs are the whole answer to the newest request."""
        for (owner, _), output in list(self._outputs.items()):
            if owner is source and output.edited:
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

    def _add(self, layer: Layer, below: Layer | None) -> None:
        layers = self._viewer.layers
        selected = list(layers.selection)
        layers.insert(layers.index(below) if below in layers and layers[-1] is below else len(layers), layer)
        layers.selection = selected  # Adding takes the selection, and with it the brush.


def _new_layer(picture: Picture, data: np.ndarray, name: str, placed: dict[str, Any]) -> Layer:
    common = {"name": name, "visible": picture.visible, **placed}
    if picture.role in _LABEL_STYLES:
        return Labels(data.copy(), **common, **_LABEL_STYLES[picture.role])
    return Image(data, rgb=False, contrast_limits=picture.limits, **common, **_IMAGE_STYLES.get(picture.role, {}))


def _update(output: _Output, picture: Picture, data: np.ndarray, placed: dict[str, Any]) -> None:
    layer = output.layer
    for name, value in placed.items():
        if not np.array_equal(value, output.placed[name]):
            setattr(layer, name, value)
    layer.data = data.copy() if isinstance(layer, Labels) else data
    if isinstance(layer, Image) and picture.limits != (0, 1):
        layer.contrast_limits = picture.limits
    output.written, output.placed = data, placed


def _colour(output: _Output, picture: Picture, seeds: Layer | None) -> None:
    """Draw each class as its seeds are drawn, and the background not at all."""
    if not picture.class_ids:
        return
    colours = class_colours(picture.class_ids, seeds)
    colours |= {} if picture.background is None else {picture.background: _CLEAR}
    if colours != output.colours:
        output.layer.colormap, output.colours = colormap_with(colours), colours
