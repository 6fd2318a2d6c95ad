"""The Objects tab: numbered objects with their table."""

from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, FloatSpinBox

from ..fields import Automatic, Choice, button
from ..layers.outputs import Outputs
from ..layers.placement import go_to
from ..messages import Picture
from ..running.counting import count_objects
from ..running.segmenting import Outcome
from ..segmenter import Segmenter
from .table import Table

_SWITCHES = {
    "split": ("Split touching", True, "Separate objects that touch, at a size taken from the data."),
    "fill_holes": ("Fill holes", True, "Count holes inside an object as part of it."),
    "drop_border": ("Drop at border", False, "Leave out objects that the edge of the image cuts."),
}


class MeasurePanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        self._outputs = Outputs(host.viewer)
        section = host.add_tab("Objects")
        self._class = section.add(Choice(name="objects_of", label="Objects of", tooltip="What to number and measure."))
        tooltip = "Leave out objects with a smaller area or volume than this, in the units of the layer's scale."
        section.add(
            Automatic(FloatSpinBox(value=10, min=0, max=1e9), name="min_size", label="Smallest", tooltip=tooltip)
        )
        section.add(*(CheckBox(name=name, text=t, value=on, tooltip=tip) for name, (t, on, tip) in _SWITCHES.items()))
        tooltip = "Number and measure the objects of the segmentation, with any corrections that you have painted."
        section.add(button("find_objects", "Find objects", tooltip, self.find_objects))
        self.objects = Table(host, section, "objects", "One row for each object. Click a row to go to it.")
        self.objects.row_clicked.connect(self._go_to_object)
        host.finished.connect(self._on_finished)
        self._on_finished(None)

    def find_objects(self) -> None:
        host = self._host
        outcome, run = host.finished_outcome(), host.last_run
        if not (outcome and run):
            return
        labels = host.corrected_labels(outcome)
        options = {name: host[name].value for name in (*_SWITCHES, "min_size")}

        def show(found: tuple[Picture, list[dict[str, Any]]]) -> None:
            if host.outcome is outcome:
                picture, rows = found
                self._outputs.show(picture, run.source, run.axes, run.record, None)
                self.objects.set_rows(rows)
                host.say(f"Objects found: {len(rows)}.")

        host.run_task(count_objects(outcome, labels, self._class.value or None, options), show)

    def _on_finished(self, outcome: Outcome | None) -> None:
        self.objects.set_rows([])
        class_ids = outcome.result.class_ids if outcome else ()
        choices = [("the foreground", 0), *((f"class {class_id}", class_id) for class_id in class_ids)]
        self._class.offer(choices, self._class.value if self._class.value in class_ids else 0)
        if self._host.last_run:
            self._outputs.mark_complete(self._host.last_run.source, False)

    def _go_to_object(self, row: dict[str, Any]) -> None:
        run = self._host.last_run
        if run and (layer := self._outputs.layer(run.source, "objects")):
            layer.selected_label = row["label"]
            pixels = run.axes.pixels
            if len(where := np.flatnonzero(layer.data == row["label"])):
                centre = np.mean(np.unravel_index(where, pixels.shape), axis=1).round()
                go_to(self._host.viewer, run.source, run.axes, centre, centre=True)
