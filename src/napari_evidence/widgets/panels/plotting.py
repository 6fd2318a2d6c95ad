"""The Plots tab: the histogram with the class curves, and convergence."""

from functools import partial

from ..layers.colours import class_colours
from ..running.charts import draw_fit
from ..running.previews import FitSoFar
from ..running.segmenting import Outcome
from ..segmenter import Segmenter
from .plot import Plot


class PlotPanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        self.plot = Plot(host, host.add_tab("Plots"), 240)
        host.iterated.connect(self._show)
        host.finished.connect(self._on_finished)

    def _on_finished(self, outcome: Outcome | None) -> None:
        if outcome is None:
            return self.plot.set_chart(None)
        # Of an image too large to show whole, the histogram is that of the part in view.
        result = outcome.result
        self._show(FitSoFar(result.history, outcome.inputs, result, outcome.maps["labels"], outcome.window))

    def _show(self, fitted: FitSoFar) -> None:
        run, result = self._host.last_run, fitted.result
        colours, names = {}, {}
        if result:
            colours = class_colours(result.class_ids, run.seeds if run else None)
            names = {class_id: self._host.class_names.name_of(class_id, result.background) for class_id in colours}
        self.plot.set_chart(partial(draw_fit, fitted=fitted, colours=colours, names=names))
