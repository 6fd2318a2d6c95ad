"""Asking for a file."""

import re
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from ...batch.formats.registry import stem


def ask_where_to_save(parent: QWidget, suggestion: str, kinds: str) -> Path | None:
    """The dialog adds the suggestion's suffix to a bare name, and then asks before anything is overwritten."""
    dialog = QFileDialog(parent, "Save as", suggestion, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(suggestion).suffix)

    def follow(kind: str) -> None:
        suffix = re.findall(r"\*(\.[\w.]+)", kind)[0]
        dialog.setDefaultSuffix(suffix)
        for name in dialog.selectedFiles():
            dialog.selectFile(stem(Path(name)) + suffix)

    dialog.filterSelected.connect(follow)
    chosen = dialog.selectedFiles() if dialog.exec() else []
    dialog.deleteLater()
    return Path(chosen[0]) if chosen else None


def ask_what_to_open(parent: QWidget, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, "Open", "", kinds)
    return Path(name) if name else None
