"""The Compare widget: several methods side by side, and the study of alpha."""

from functools import partial
from typing import Any

from ..methods.api import evidential_em
from .base import Run, Workbench
from .fields import Several, button, option_field
from .messages import Message
from .panels.plot import Plot
from .panels.table import TableView
from .running import comparing
from .running.charts import draw_sweep
from .running.request import RunRequest
from .running.runner import Job

_OPTIONS = ("classes", "shared_model", "max_iterations", "tolerance")


class Compare(Workbench):
    truth_in_view = True
    output_names = "{title}"  # They head the cells of the grid, which are narrow.

    def add_controls(self) -> None:
        self.main_section.add(Several(name="methods", label="Methods", tooltip="Click to add or drop a method."))
        for name in _OPTIONS:
            field = self.folded_section.add(option_field(name, *evidential_em.options[name]))
            field.changed.connect(self.request_refit)
        self.methods.changed.connect(self.request_refit)
        self.axes.changed.connect(self._offer_methods)
        self._offer_methods()

        tooltip = "Dice has one value for each class. Times include compiling, if a method runs for the first time."
        self.table = TableView(self, self.add_tab("Scores"), "comparison", tooltip)
        section = self.add_tab("Alpha sweep")
        tooltip = "Run evidential EM at each alpha, and plot its accuracy against the truth."
        section.add(button("sweep", "Sweep alpha", tooltip, self.sweep_alpha))
        self.plot = Plot(self, section, 200)
        self.swept: tuple[dict[str, Any], ...] = ()
        self.finished.connect(self._on_finished)

    def chosen_options(self) -> dict[str, Any]:
        methods = [name for name in comparing.CONTENDERS if name in self.methods.value]
        return {"methods": methods, **{name: self[name].value for name in _OPTIONS}}

    def job(self, request: RunRequest, *, live: bool) -> Job:
        return comparing.compare(request)

    def sweep_alpha(self) -> None:
        try:
            request = self.inputs.request(self.chosen_options())
        except ValueError as error:
            return self.report(error)
        self.run_task(comparing.sweep_alpha(request), self._name_best)

    def receive(self, message: Message) -> None:
        if isinstance(message, comparing.AlphaSweep):
            self.swept = message.rows
            self.plot.set_chart(partial(draw_sweep, rows=message.rows))

    def _name_best(self, best: dict[str, Any]) -> None:
        self.say(f"Best: {best['accuracy']:.2%} right, by the {best['variant']} variant at alpha {best['alpha']}.")

    def _offer_methods(self) -> None:
        """The shape model is on offer for a stack, and the user's choice among the rest stays."""
        names = [
            name for name in comparing.CONTENDERS if name != comparing.SHAPE_MODEL or "t" in (self.axes.value or "")
        ]
        dropped = set(self.methods.choices) - set(self.methods.value)
        self.methods.offer([(name, name) for name in names], [name for name in names if name not in dropped])

    def _on_finished(self, comparison: comparing.MethodScores | None) -> None:
        self.table.set_rows(comparison.rows if comparison else [])
        if comparison is None or self.last_run is None:
            return
        self.say(" ".join(["Done.", *comparison.notes]))
        if not self.last_run.quiet:  # A refit after a stroke leaves the view alone.
            self._show_grid(self.last_run)

    def _show_grid(self, run: Run) -> None:
        """Every visible layer gets a cell, so those that have no part in the comparison are hidden."""
        shown = [run.source, self.truth.value, *(self.outputs.layer(run.source, title) for title in run.titles)]
        for layer in self.viewer.layers:
            layer.visible = layer in shown or (layer.visible and layer is run.seeds)
            if layer.visible:
                layer.name_overlay.update({"visible": True, "font_size": 7, "color": "white"})
        if not self.viewer.canvas.grid.enabled:
            self.viewer.canvas.grid.enabled = True
            self.viewer.reset_view()
