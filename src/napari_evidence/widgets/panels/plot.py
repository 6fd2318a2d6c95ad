"""A picture of a chart, in napari's theme, that is redrawn only while it can be seen."""

from pathlib import Path
from typing import Any

from napari.utils.theme import get_theme
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QLabel, QSizePolicy

from ..fields import button
from ..form import Section
from ..messages import Failure, Message, Value
from ..running.charts import Chart, Look, render
from ..running.runner import Runner
from ..tasks import TaskForm
from .dialogs import ask_where_to_save


class Plot(QLabel):
    def __init__(self, host: TaskForm, section: Section, height: int, name: str = "save_plot_as") -> None:
        super().__init__()
        self._host = host
        self._chart: Chart | None = None
        self._drawn: tuple[Chart, Look] | None = None
        self.runner = Runner(self, self._redraw)
        self.setFixedHeight(height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        section.rows.addRow(self)
        self._save = section.add(button(name, "Save the plot...", "As PNG, SVG or PDF.", self._ask_and_save))
        host.viewer.events.theme.connect(self._on_theme)
        self.set_chart(None)

    def set_chart(self, chart: Chart | None) -> None:
        self._chart = chart
        self._save.enabled = chart is not None
        if chart is None:
            self.runner.cancel()
            self._drawn = None
            self.clear()
        self._redraw()

    def save(self, path: str | Path) -> None:
        if self._chart:
            self._host.run_task(render(self._chart, self._look(), Path(path)), self._host.say, file=Path(path))

    def paintEvent(self, event: Any) -> None:
        self._redraw()
        super().paintEvent(event)

    def _on_theme(self, event: Any) -> None:
        self._drawn = None

    def _look(self) -> Look:
        theme = get_theme(self._host.viewer.theme)
        size = max(self.width(), 300), self.height()
        return Look(theme.background.as_hex(), theme.text.as_hex(), *size, self.devicePixelRatioF())

    def _redraw(self) -> None:
        """One drawing at a time; when it ends, the newest chart is next."""
        if self._chart and self.isVisible() and not self.runner.busy and (self._chart, self._look()) != self._drawn:
            self._drawn = self._chart, self._look()
            self.runner.start(render(*self._drawn), self._show)

    def _show(self, message: Message) -> None:
        if isinstance(message, Failure):
            self._host.report(message.error)
        elif isinstance(message, Value):
            height, width, _ = message.value.shape
            pixmap = QPixmap.fromImage(QImage(message.value.data, width, height, QImage.Format.Format_RGBA8888).copy())
            pixmap.setDevicePixelRatio(self.devicePixelRatioF())
            self.setPixmap(pixmap)

    def _ask_and_save(self) -> None:
        if path := ask_where_to_save(self, "plot.png", "Pictures (*.png *.svg *.pdf)"):
            self.save(path)
