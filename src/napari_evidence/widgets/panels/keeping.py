"""The Keep tab: saved models, the Python call, and the whole segmentation on disk."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QApplication

from ..fields import button
from ..scripting import python_call
from .dialogs import ask_what_to_open, ask_where_to_save

if TYPE_CHECKING:
    from ..method import MethodWidget

_MODELS = "Models (*.npz)"


class KeepPanel:
    def __init__(self, host: "MethodWidget") -> None:
        self._host = host
        section = host.add_tab("Keep")
        section.add(
            button("save_model_as", "Save the model...", "Keep this fit, for other images or a folder.", self._save),
            button("open_model", "Apply a model...", "Segment the chosen image with a saved fit.", self._apply),
        )
        section.add(
            button("copy_call", "Copy as Python", "Copy the call that repeats this result.", self._copy),
            button("write_labels_as", "Write the labels...", "The whole segmentation, as OME-Zarr.", self._write),
        )

    def _save(self) -> None:
        if self._host.finished_outcome() and (path := ask_where_to_save(self._host.native, "model.npz", _MODELS)):
            self._host.save_model(path)

    def _apply(self) -> None:
        if path := ask_what_to_open(self._host.native, _MODELS):
            self._host.apply_model(path)

    def _write(self) -> None:
        host = self._host
        if host.finished_outcome() and (path := ask_where_to_save(host.native, "labels.zarr", "OME-Zarr (*.zarr)")):
            host.write_labels(path)

    def _copy(self) -> None:
        if outcome := self._host.finished_outcome():
            QApplication.clipboard().setText(python_call(self._host.method, outcome))
            self._host.say("Copied. Paste it into napari's console or a script.")
