"""A widget for one method: its fields come from the function's signature, and its tabs use the result."""

from pathlib import Path

from .messages import Message
from .objects.tab import MeasurePanel
from .panels.checking import CheckPanel
from .panels.classes import ClassesPanel
from .panels.folder import FolderPanel
from .panels.keeping import KeepPanel
from .panels.plotting import PlotPanel
from .segmenter import Segmenter


class MethodWidget(Segmenter):
    def add_controls(self) -> None:
        super().add_controls()
        self.checking, self.plotting, self.class_table = CheckPanel(self), PlotPanel(self), ClassesPanel(self)
        self.measuring, self.keeping = MeasurePanel(self), KeepPanel(self)
        self.folder = FolderPanel(self, lambda: self.measuring.numbering.options)

    def receive(self, message: Message) -> None:
        super().receive(message)
        self.folder.receive(message)

    def save_work(self, path: str | Path) -> None:
        """Save the strokes, corrections, options and model of the chosen image."""
        self.keeping.save_work(Path(path))

    def resume_work(self, path: str | Path) -> None:
        self.keeping.resume_work(Path(path))

    def apply_to_folder(self, images: str | Path, results: str | Path | None = None) -> None:
        self.folder_images.value, self.folder_results.value = images, results
        self.folder.apply()

    def save_model(self, path: str | Path) -> None:
        self.keeping.save_model(Path(path))

    def write_labels(self, path: str | Path) -> None:
        """Write the whole segmentation with its corrections, as TIFF or OME-Zarr."""
        self.keeping.write_labels(Path(path))
