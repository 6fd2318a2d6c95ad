"""A labels layer's table, kept in step with the layer: edits, selection, colours, a filter and a histogram."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, LineEdit
from napari.layers import Labels
from qtpy.QtCore import QTimer

from ..fields import Choice, button, text
from ..form import Section
from ..layers.axes import Axes
from ..layers.placement import go_to, pixel_at
from ..layers.tags import role_of
from ..layers.watching import Watcher
from ..panels.plot import Plot
from ..panels.table import Row, TableView
from ..tasks import TaskForm
from .display import LayerDisplay, draw_histogram
from .jobs import Measured, measure_objects
from .subject import Subject

_PAUSE_MILLISECONDS = 150
_CLICK_PIXELS = 4


class Inspector:
    def __init__(self, host: TaskForm, section: Section) -> None:
        self._host = host
        self._display: LayerDisplay | None = None
        self._subject: Callable[[], Subject] | None = None
        self._axes, self._steps, self._unit = Axes("yx", (1, 1)), np.ones(2), ""
        self._columns: dict[str, np.ndarray] = {}
        self._rows: list[Row] = []
        self._watcher = Watcher(host.viewer.dims, self.refresh)
        self._timer = QTimer(host.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.measure)

        self._caption = section.add(text("objects_caption"), labelled=False)
        self.table = TableView(
            host, section, "objects", "Click a row to go to its object, or an object to find its row."
        )
        self.table.row_clicked.connect(self._go_to)
        section.add(
            button("merge_objects", "Merge selected", "Give the selected rows' objects one id.", self.merge),
            button("delete_objects", "Delete selected", "Erase the selected rows' objects.", self.delete),
        )
        self._column = Choice(name="column", label="Column", tooltip="What to plot, colour by and filter by.")
        self._colour = CheckBox(name="colour_by_column", text="Colour", tooltip="From dark for low to yellow for high.")
        tooltip = "Hide the objects beyond this value, and leave them out of the table that you save."
        self._limits = [LineEdit(name=name, label="Show only", tooltip=tooltip) for name in ("at_least", "at_most")]
        for limit in self._limits:
            limit.native.setPlaceholderText(limit.name.replace("_", " "))
            limit.changed.connect(self._show)
        section.add(self._column, self._colour)
        section.add(*self._limits)
        self._column.changed.connect(self._on_column)
        self._colour.changed.connect(self._show)
        self.plot = Plot(host, section, 130, name="save_histogram_as")
        host.viewer.layers.events.removed.connect(self._on_removed)

    @property
    def layer(self) -> Labels | None:
        return self._display.layer if self._display else None

    @property
    def waiting(self) -> bool:
        return self._timer.isActive()

    def follow(self, layer: Labels | None, subject: Callable[[], Subject] | None = None, also: Any = ()) -> None:
        """Measure the layer now, and whenever it or one of the layers `also` changes."""
        if layer is not self.layer:
            self._release()
            if layer is not None:
                self._display = LayerDisplay(layer)
                layer.events.selected_label.connect(self._on_picked)
                self._host.viewer.mouse_drag_callbacks.append(self._on_mouse)
        self._subject = subject
        self._watcher.watch([] if layer is None else {layer, *also})
        self.refresh()

    def refresh(self) -> None:
        if self.layer is not None:
            self._timer.start(_PAUSE_MILLISECONDS)

    def merge(self) -> None:
        rows = self.table.selected
        if len(rows) < 2 or len({row.get("item") for row in rows}) > 1:
            return self._host.say("Select two or more objects of one image, with Shift or Ctrl.")
        self._repaint(rows, min(row["label"] for row in rows))

    def delete(self) -> None:
        self._repaint(self.table.selected, 0)

    def _repaint(self, rows: list[Row], label: int) -> None:
        """In one step, which the layer's undo takes back."""
        layer, pixels = self.layer, self._axes.pixels
        if layer is None or not rows:
            return self._host.say("Select objects first: click their rows, or them.")
        if layer.multiscale or not isinstance(layer.data, np.ndarray):
            return self._host.say("These labels are read from disk as they are needed, and cannot be changed here.")
        where = np.array(np.nonzero(np.isin(layer.data, [row["label"] for row in rows])))
        if "item" in rows[0]:  # A tracked object has one id in several images.
            items = np.ravel_multi_index(where[self._axes.positions("t")], pixels.lengths("t"))
            count = pixels.size
            chosen = [row["label"] * count + row["item"] for row in rows]
            where = where[:, np.isin(layer.data[*where].astype(np.int64) * count + items, chosen)]
        layer.data_setitem(tuple(where), label)
        self.refresh()

    def _release(self) -> None:
        self._timer.stop()
        if self._display:
            self._display.restore()
            self._display.layer.events.selected_label.disconnect(self._on_picked)
            self._host.viewer.mouse_drag_callbacks.remove(self._on_mouse)
        self._display, self._columns, self._rows = None, {}, []
        self._show()

    def _on_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.follow(None)

    def measure(self) -> None:
        self._timer.stop()
        if self._subject and self._display:
            self._host.run_task(measure_objects(self._subject()), partial(self._receive, self._display))

    def _receive(self, display: LayerDisplay, measured: Measured) -> None:
        if display is not self._display:
            return
        self._columns, self._rows, self._axes, self._steps, self._unit = measured
        display.write_features(self._columns)
        chosen = self._column.value if self._column.value in self._columns else "size"
        self._column.offer([(name.replace("_", " "), name) for name in self._columns], chosen)
        self._show()
        is_mask = len(set(self._columns["label"].tolist())) == 1 and role_of(display.layer) != "objects"
        self._host.say(f"Objects measured: {len(self._rows)}." + " To number a mask, use the Split tab." * is_mask)

    def _on_column(self) -> None:
        for limit in self._limits:
            with limit.changed.blocked():
                limit.value = ""
        self._show()
        if self._columns and self._column.value != "size":
            self.table.view.horizontalScrollBar().setValue(list(self._columns).index(self._column.value))

    def _show(self) -> None:
        name = self._column.value
        if not self._display or name not in self._columns:
            self.table.set_rows([])
            self.plot.set_chart(None)
            self._caption.value = ""
            return
        values, (low, high) = self._columns[name].astype(float), map(_number, self._limits)
        shown = (np.isnan(low) | (values >= low)) & (np.isnan(high) | (values <= high))
        selected = set(map(_key, self.table.selected))
        self.table.set_rows([row for row, kept in zip(self._rows, shown, strict=True) if kept])
        self.table.select(lambda row: _key(row) in selected)
        with self._display.layer.events.selected_label.blocker(self._on_picked):  # New colours emit it too.
            self._display.colour(self._columns["label"], values if self._colour.value else None, shown)
        self.plot.set_chart(partial(draw_histogram, name=name, values=values, shown=shown) if len(values) else None)
        count = f"{len(values)}" if shown.all() else f"{shown.sum()} of {len(values)}"
        self._caption.value = f"{count} objects, with lengths in {self._unit}."

    def _go_to(self, row: Row) -> None:
        if (layer := self.layer) is None:
            return
        pixels = self._axes.pixels
        space, pixel = pixels.positions("zyx"), np.zeros(len(pixels.shape))
        pixel[space] = [row[f"centroid_{axis}"] for axis in range(len(space))] / self._steps
        if "item" in row:
            pixel[pixels.positions("t")] = np.unravel_index(row["item"], pixels.lengths("t"))
        go_to(self._host.viewer, layer, self._axes, pixel.round(), centre=True)
        with layer.events.selected_label.blocker(self._on_picked):
            layer.selected_label = row["label"]

    def _on_picked(self, event: Any) -> None:
        if self.layer is not None:
            self._select(self.layer.selected_label, set())

    def _on_mouse(self, viewer: Any, event: Any) -> Iterator[None]:
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        layer, active = self.layer, viewer.layers.selection.active
        panning = active is None or active.mode == "pan_zoom"
        if layer is not None and layer.visible and panning and np.abs(event.pos - start).max() < _CLICK_PIXELS:
            view = {"view_direction": event.view_direction, "dims_displayed": event.dims_displayed}
            found = layer.get_value(event.position, world=True, **view)
            label = found[1] if isinstance(found, tuple) else found  # A pyramid also gives its level.
            self._select(label, set(map(_key, self.table.selected)) if event.modifiers else set())

    def _select(self, label: Any, besides: set[tuple[int, int]]) -> None:
        """The label's row for the image in view."""
        viewer, pixels, item = self._host.viewer, self._axes.pixels, 0
        if self._rows and "item" in self._rows[0]:
            pixel = pixel_at(viewer, viewer.dims.point, self.layer, self._axes)
            item = int(np.ravel_multi_index(pixel[pixels.positions("t")], pixels.lengths("t"), mode="clip"))
        self.table.select(lambda row: _key(row) == (item, label) or _key(row) in besides)


def _key(row: Row) -> tuple[int, int]:
    return row.get("item", 0), row["label"]


def _number(limit: LineEdit) -> float:
    """NaN while the field is empty or half typed."""
    try:
        return float(limit.value.replace(",", "."))
    except ValueError:
        return np.nan
