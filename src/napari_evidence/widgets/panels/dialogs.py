"""Asking for a file."""

from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget


def ask_where_to_save(parent: QWidget, suggestion: str, kinds: str) -> Path | None:
    """The dialog adds the suggestion's suffix to a bare name, and then asks before anything is overwritten."""
    dialog = QFileDialog(parent, "Save as", suggestion, kinds)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(suggestion).suffix)
    chosen = dialog.selectedFiles() if dialog.exec() else []
    dialog.deleteLater()
    return Path(chosen[0]) if chosen else None


def ask_what_to_open(parent: QWidget, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, "Open", "", kinds)
    return Path(name) if name else None
