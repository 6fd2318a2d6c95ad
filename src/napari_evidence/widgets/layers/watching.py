"""Tell when the user has changed an input layer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from .outputs import Outputs
from .snapshot import same_pixels

_CHANGES = ("data", "paint", "scale", "translate", "rotate", "shear", "affine")


class Watcher:
    """Calls `changed` after a stroke, an erase, an undo, new data or a move."""

    def __init__(self, dims: Any, changed: Callable[[], None]) -> None:
        self._dims, self._changed = dims, changed
        self._seen: dict[Layer, np.ndarray | None] = {}

    def watch(self, layers: Iterable[Layer]) -> None:
        """Watch these layers and no others, starting from their present content."""
        for layer in self._seen:
            for emitter, callback in self._connections(layer):
                emitter.disconnect(callback)
        self._seen = {layer: np.array(self._state(layer)) if isinstance(layer, Labels) else None for layer in layers}
        for layer in self._seen:
            for emitter, callback in self._connections(layer):
                emitter.connect(callback)

    def _state(self, layer: Layer) -> np.ndarray:
        """The labels or, where they are not in memory and too slow to compare, the view of them."""
        if isinstance(layer.data, np.ndarray):
            return layer.data
        return np.r_[
            self._dims.point, self._dims.displayed, layer.data_level, layer.corner_pixels.ravel() * layer.multiscale
        ]

    def _connections(self, layer: Layer) -> list[tuple[Any, Callable[[Any], None]]]:
        changes = [(layer.events[name], self._on_change) for name in _CHANGES if name in layer.events]
        return [*changes, (layer.events.set_data, self._on_redraw)]

    def _on_change(self, event: Any) -> None:
        if not Outputs.writing:
            self._changed()

    def _on_redraw(self, event: Any) -> None:
        # Undo and redo emit nothing else, but so does every move through the slices.
        layer = event.source
        if (seen := self._seen.get(layer)) is None:
            return
        state = self._state(layer)
        differs = not same_pixels(seen, state)
        if differs:
            self._seen[layer] = state.copy()
        if differs if state is layer.data else not differs:  # Redrawn in the same view, stored labels have changed.
            self._on_change(event)
