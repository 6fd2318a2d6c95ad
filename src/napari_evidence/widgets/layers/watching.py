"""Tell when the user has changed an input layer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from .outputs import Outputs

_CHANGES = ("data", "paint", "scale", "translate", "rotate", "shear", "affine")


class Watcher:
    """Calls `changed` after a stroke, an erase, an undo, new data or a move."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._painted: dict[Layer, np.ndarray | None] = {}

    def watch(self, layers: Iterable[Layer]) -> None:
        """Watch these layers and no others, starting from their present content."""
        for layer in self._painted:
            for emitter, callback in self._connections(layer):
                emitter.disconnect(callback)
        self._painted = dict.fromkeys(layers)
        for layer in self._painted:
            if isinstance(layer, Labels) and isinstance(layer.data, np.ndarray):
                self._painted[layer] = layer.data.copy()
            for emitter, callback in self._connections(layer):
                emitter.connect(callback)

    def _connections(self, layer: Layer) -> list[tuple[Any, Callable[[Any], None]]]:
        changes = [(layer.events[name], self._on_change) for name in _CHANGES if name in layer.events]
        return [*changes, (layer.events.set_data, self._on_redraw)]

    def _on_change(self, event: Any) -> None:
        if not Outputs.writing:
            self._changed()

    def _on_redraw(self, event: Any) -> None:
        # Undo and redo emit nothing else, but so does every move through the slices.
        layer = event.source
        painted = self._painted.get(layer)
        if painted is not None and not np.array_equal(painted, layer.data):
            self._painted[layer] = np.array(layer.data)
            self._on_change(event)
