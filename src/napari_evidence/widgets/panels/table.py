"""A sortable table that saves as CSV."""

from collections.abc import Callable
from numbers import Real
from pathlib import Path
from typing import Any

from psygnal import Signal
from qtpy.QtCore import QAbstractTableModel, QItemSelection, QItemSelectionModel, QModelIndex, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView

from ..fields import button
from ..form import Section
from ..running.saving import save_rows
from ..tasks import TaskForm
from .dialogs import ask_where_to_save

Row = dict[str, Any]


def _format(cell: Any) -> str:
    if isinstance(cell, tuple | list):
        return ", ".join(map(_format, cell))
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return "" if cell is None else str(cell)


class _Rows(QAbstractTableModel):
    """Cells are formatted as they come into view, so that a long table costs the event loop nothing."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self.columns: list[str] = []

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return _format(self.rows[index.row()].get(self.columns[index.column()]))

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        shown = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.columns[section].replace("_", " ") if shown and section < len(self.columns) else None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < len(self.columns):
            name = self.columns[column]

            def key(row: Row) -> tuple[bool, Any]:
                cell = row.get(name)
                return (cell is None or (isinstance(cell, Real) and cell != cell), 0 if cell is None else cell)

            self.beginResetModel()
            self.rows = sorted(self.rows, key=key, reverse=order == Qt.SortOrder.DescendingOrder)
            self.endResetModel()


class TableView:
    row_clicked = Signal(dict)

    def __init__(self, host: TaskForm, section: Section, name: str, tooltip: str) -> None:
        self._host, self._name = host, name
        self.view = QTableView()
        self._model = _Rows(self.view)
        self.view.setModel(self._model)
        self.view.setToolTip(tooltip)
        self.view.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.view.horizontalHeader().setResizeContentsPrecision(8)
        self.view.setSortingEnabled(True)
        self.view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(20)
        self.view.clicked.connect(self._on_click)
        section.rows.addRow(self.view)
        self._save = section.add(button(f"save_{name}_as", f"Save the {name} table...", "As CSV.", self._ask_and_save))
        self.set_rows([])

    @property
    def rows(self) -> list[Row]:
        return self._model.rows

    def set_rows(self, rows: list[Row]) -> None:
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.columns = list(dict.fromkeys(name for row in rows[:100] for name in row))
        self._model.endResetModel()
        header = self.view.horizontalHeader()
        self._model.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        self.view.setFixedHeight(46 + 20 * min(max(len(rows), 1), 7))
        self.view.resizeColumnsToContents()
        self._save.enabled = bool(rows)

    @property
    def selected(self) -> list[Row]:
        ranges = self.view.selectionModel().selection()
        return [self.rows[row] for part in ranges for row in range(part.top(), part.bottom() + 1)]

    def select(self, wanted: Callable[[Row], bool]) -> None:
        """Select these rows alone, and bring the first into view."""
        chosen = QItemSelection()
        for index in (self._model.index(n, 0) for n, row in enumerate(self.rows) if wanted(row)):
            chosen.select(index, index)
        flags = QItemSelectionModel.SelectionFlag
        self.view.selectionModel().select(chosen, flags.ClearAndSelect | flags.Rows)
        if not chosen.isEmpty():
            self.view.scrollTo(self._model.index(chosen[0].top(), max(self.view.columnAt(0), 0)))

    def save(self, path: str | Path) -> None:
        self._host.run_task(save_rows(self.rows, Path(path)), self._host.say, file=Path(path))

    def _ask_and_save(self) -> None:
        if path := ask_where_to_save(self.view, f"{self._name}.csv", "Tables (*.csv)"):
            self.save(path)

    def _on_click(self, index: QModelIndex) -> None:
        self.row_clicked.emit(self.rows[index.row()])
