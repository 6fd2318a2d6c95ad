"""The Keep tab: the work in progress, the labels on disk, saved models, and the Python call."""

from pathlib import Path
from threading import Event

from qtpy.QtWidgets import QApplication

from ...batch.formats.registry import stem
from ..fields import button
from ..remarks import position_warning
from ..running import saving
from ..scripting import python_call
from ..segmenter import Segmenter
from ..work.archive import ENDING, read_work
from ..work.resuming import restore
from ..work.saving import gather, save_work
from .dialogs import ask_what_to_open, ask_where_to_save

_WORK = f"Saved work (*{ENDING})"
_MODELS = "Models (*.npz)"
_LABELS = "TIFF (*.tif *.tiff);;OME-Zarr (*.zarr)"


class KeepPanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        section = host.add_tab("Keep")
        tooltip = "Keep strokes, corrections, options and model, to go on another day."
        section.add(
            button("save_work_as", "Save the work...", tooltip, self._save_work),
            button("open_work", "Resume work...", "Go on with saved work. File > Open does the same.", self._resume),
        )
        section.add(
            button(
                "write_labels_as", "Write the labels...", "With your corrections, as TIFF or OME-Zarr.", self._write
            ),
            button("copy_call", "Copy as Python", "Copy the call that repeats this result.", self._copy),
        )
        section.add(
            button("save_model_as", "Save the model...", "Keep this fit, for other images or a folder.", self._save),
            button("open_model", "Apply a model...", "Segment the chosen image with a saved fit.", self._apply),
        )

    def save_work(self, path: Path) -> None:
        try:
            work, model = gather(self._host)
        except ValueError as error:
            return self._host.report(error)
        self._host.run_task(save_work(work, model, path), self._host.say, file=path)

    def resume_work(self, path: Path) -> None:
        try:
            restore(self._host, read_work(path), path)
        except (ValueError, OSError) as error:
            self._host.report(error)

    def save_model(self, path: Path) -> None:
        host = self._host
        if outcome := host.finished_outcome():
            model = host.portable_model(outcome)
            job = saving.save_model(model, path)
            host.run_task(job, lambda saved: host.say(saved + position_warning(model)), file=path)

    def write_labels(self, path: Path) -> None:
        host, cancelled = self._host, Event()
        if outcome := host.finished_outcome():
            job = saving.write_labels(outcome, host.corrected_labels(outcome), host.corrections(), path, cancelled)
            host.run_task(job, host.say, file=path, cancelled=cancelled)

    def _save_work(self) -> None:
        if path := ask_where_to_save(self._host.native, self._suggest(f"work{ENDING}"), _WORK):
            self.save_work(path)

    def _resume(self) -> None:
        if path := ask_what_to_open(self._host.native, _WORK):
            self.resume_work(path)

    def _save(self) -> None:
        host = self._host
        if host.finished_outcome() and (path := ask_where_to_save(host.native, self._suggest("model.npz"), _MODELS)):
            self.save_model(path)

    def _apply(self) -> None:
        if path := ask_what_to_open(self._host.native, _MODELS):
            self._host.apply_model(path)

    def _write(self) -> None:
        host = self._host
        if host.finished_outcome() and (path := ask_where_to_save(host.native, self._suggest("labels.tif"), _LABELS)):
            self.write_labels(path)

    def _copy(self) -> None:
        if outcome := self._host.finished_outcome():
            QApplication.clipboard().setText(python_call(self._host.method, outcome))
            but = " It gives the result without your corrections." * bool(self._host.corrections())
            self._host.say(f"Copied. Paste it into napari's console or a script.{but}")

    def _suggest(self, ending: str) -> str:
        """A path to save to: beside the image's file, and called after it."""
        layer = self._host.inputs.images[0].value
        file = Path(layer.source.path) if layer and layer.source.path else Path("image")
        return str(file.with_name(f"{stem(file)}_{ending}"))
