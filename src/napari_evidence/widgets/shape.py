"""The Shape model EM widget, with the table of how well each image fits."""

from pathlib import Path
from typing import Any

import numpy as np

from ..methods.api import shape_em
from .fields import button
from .layers.placement import go_to
from .method import MethodWidget
from .panels.dialogs import ask_where_to_save
from .panels.table import TableView
from .running import saving
from .running.segmenting import Outcome


class ShapeModelEM(MethodWidget):
    method = staticmethod(shape_em)
    stack = True
    knobs = ("prior", "class_names")

    def add_controls(self) -> None:
        super().add_controls()
        section = self.add_tab("Fit", position=0)
        self.fit_table = TableView(
            self, section, "fit", "How well each image fits the common shape. Click a row to see it."
        )
        self.fit_table.row_clicked.connect(self._show_image)
        tooltip = "Save the learned shape as a grey picture. Open it later and choose it as Prior."
        section.add(button("save_prior_as", "Save the prior...", tooltip, self._ask_and_save_prior))
        self.finished.connect(self._list_fits)

    def save_prior(self, path: str | Path) -> None:
        if outcome := self.finished_outcome():
            self.run_task(saving.save_prior(outcome.result, Path(path)), self.say, file=Path(path))

    def _ask_and_save_prior(self) -> None:
        if self.finished_outcome() and (path := ask_where_to_save(self.native, "prior.tif", "Pictures (*.tif *.png)")):
            self.save_prior(path)

    def _list_fits(self, outcome: Outcome | None) -> None:
        fits = np.asarray(outcome.result.fit) if outcome else np.empty(0)
        self.fit_table.set_rows([{"image": int(index), "fit": float(fits[index])} for index in np.argsort(fits)])

    def _show_image(self, row: dict[str, Any]) -> None:
        if run := self.last_run:
            pixels = run.axes.pixels
            pixel = np.array(pixels.shape) // 2
            pixel[pixels.positions("t")] = np.unravel_index(row["image"], pixels.lengths("t"))
            go_to(self.viewer, run.source, run.axes, pixel)
