"""The Classes tab: the size and intensity of each class."""

from typing import Any

from ..running.scoring import Assessment
from ..segmenter import Segmenter
from .table import TableView


class ClassesPanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        self._rows: list[dict[str, Any]] = []
        tooltip = "Size and intensity of each class. Lower and upper leave out and take in the doubtful pixels."
        self.summary = TableView(host, host.add_tab("Classes"), "summary", tooltip)
        host.assessed.connect(self._on_assessed)
        host.class_names.changed.connect(self._show)

    def _on_assessed(self, assessment: Assessment) -> None:
        self._rows = assessment.summary
        self._show()

    def _show(self) -> None:
        unit = self._host.outcome.request.size_unit if self._host.outcome else ""
        rows = []
        for row in self._rows:
            item = {"item": row["item"]} if "item" in row else {}
            name = self._host.name_of(row["class_id"])
            rows.append(item | {"class": name, "size": row["size"], "unit": unit} | row)
        self.summary.set_rows(rows)
