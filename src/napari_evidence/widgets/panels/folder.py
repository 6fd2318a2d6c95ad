"""The Folder tab: the present model or options on many files, and a look at each result."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakSet

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit
from napari.layers import Layer

from ...batch.cli.plan import METHODS, Plan
from ...batch.formats import Layout
from ..fields import Choice, button
from ..layers.calibration import calibration_of, is_rgb
from ..layers.results import open_result
from ..layers.tags import tag_of
from ..messages import Message, Picture
from ..remarks import position_warning
from ..running.folders import FolderListing, preview_without_strokes, segment_folder
from ..segmenter import Segmenter
from .table import TableView

_FOLDERS = {
    "folder_images": ("Images", "A folder of images like this one."),
    "folder_after": ("Later images", "A folder with the later date of each image, under the same name."),
    "folder_results": ("Results", "Where the labels and tables go."),
}


class FolderPanel:
    def __init__(self, host: Segmenter, numbering: Callable[[], dict[str, Any]]) -> None:
        self._host, self._numbering = host, numbering
        self._results: dict[str, tuple[Path, Path]] = {}
        section = host.add_tab("Folder")
        for name, (label, tooltip) in _FOLDERS.items():
            if name != "folder_after" or len(host.image_fields) > 1:
                field = section.add(
                    FileEdit(
                        name=name, label=label, tooltip=tooltip, mode=FileDialogMode.EXISTING_DIRECTORY, nullable=True
                    )
                )
                field.choose_btn.text = "Choose..."
        host.folder_results.line_edit.native.setPlaceholderText("'results' in Images")
        tooltip = "The model keeps what your strokes taught it. A new fit suits images that differ much."
        uses = Choice(name="folder_uses", label="Use", tooltip=tooltip)
        uses.offer([("this model", "model"), ("a new fit for each file", "options")], "model")
        section.add(uses)
        section.add(
            CheckBox(
                name="folder_objects",
                text="Measure objects",
                tooltip="Also number and measure the objects, as the Objects tab is set.",
            ),
            CheckBox(name="folder_overwrite", text="Replace old results", tooltip="Write over files in the way."),
        )
        tooltip = "Outline what this image gets from the model alone, without strokes, mask or corrections."
        section.add(
            button("preview_folder", "Preview", tooltip, self.preview),
            button("run_folder", "Apply to a folder", "Segment every image there. Cancel stops it.", self.apply),
        )
        self.table = TableView(host, section, "files", "Click a row to open the image with its result.")
        self.table.row_clicked.connect(self._open)
        self._hidden: WeakSet[Layer] = WeakSet()
        self._opened: WeakSet[Layer] = WeakSet()
        for going_on in (host.class_names.brush_chosen, host.run.changed, host.new_seeds.changed, host.correct.changed):
            going_on.connect(self._back_to_work)

    def apply(self) -> None:
        host = self._host
        try:
            images, plan, model = self._plan()
        except ValueError as error:
            return host.report(error)
        self.table.set_rows([])
        own = [name.replace("_", " ") for name in ("mask", "class_prior") if self._is_chosen(name)]
        remarks = position_warning(model) + "".join(f" The {name} holds for this image only." for name in own)
        host.run_task(
            segment_folder(images, plan, model), lambda words: host.say(words + "." * bool(remarks) + remarks)
        )

    def preview(self) -> None:
        host = self._host
        outcome, run = host.finished_outcome(), host.last_run
        if not (outcome and run):
            return

        def show(found: tuple[Picture, float]) -> None:
            if host.outcome is outcome:
                host.outputs.show(found[0], run.source, run.axes, run.record, run.seeds)
                host.say(
                    f"The outline is what the model alone finds. It agrees with your result at Dice {found[1]:.2f}."
                )

        host.run_task(preview_without_strokes(outcome, host.method, host.corrected_labels(outcome)), show)

    def receive(self, message: Message) -> None:
        if isinstance(message, FolderListing):
            self._results = {labels.name: (image, labels) for image, labels in sorted(message.done)}
            failed = [text.partition(": ") for text in message.failed]
            self.table.set_rows(
                [{"image": Path(path).name, "result": f"failed: {why}"} for path, _, why in failed]
                + [{"image": image.name, "result": name} for name, (image, _) in self._results.items()]
            )

    def _plan(self) -> tuple[Path, Plan, Any]:
        host = self._host
        chosen = {name: self._folder(name) for name in _FOLDERS if hasattr(host, name)}
        for name, folder in chosen.items():
            if name != "folder_results" and not (folder and folder.is_dir()):
                raise ValueError(f"Choose a folder under {_FOLDERS[name][0]}, on the Folder tab.")
        images = chosen["folder_images"]
        assert images
        if host.more_channels.value:
            raise ValueError("Each file of a folder must hold all its channels, but this result has added layers.")
        model = self._model() if host.folder_uses.value == "model" else None
        if model is None and host.seeds.value is not None:
            raise ValueError("A new fit of each file would not know your strokes. Use this model, or no seeds.")
        if model is None and any(self._is_chosen(name) for name in ("prior", "class_prior")):
            raise ValueError("A new fit of each file would not know your prior. Use this model, or no prior.")
        options = host.chosen_options()
        plan = Plan(
            chosen["folder_results"] or images / "results",
            next(name for name, method in METHODS.items() if method is host.method),
            {} if model else {name: value for name, value in options.items() if value != host.method.options[name][1]},
            layout=self._layout(model),
            patterns={"after": str(chosen["folder_after"])} if "folder_after" in chosen else {},
            objects=self._numbering() if host.folder_objects.value else None,
            overwrite=host.folder_overwrite.value,
        )
        return images, plan, model

    def _is_chosen(self, name: str) -> bool:
        return hasattr(self._host, name) and self._host[name].value is not None

    def _folder(self, name: str) -> Path | None:
        typed = self._host[name].line_edit.value.strip()
        return Path(typed).expanduser().absolute() if typed else None

    def _model(self) -> Any:
        host = self._host
        if not (host.has_result and host.outcome):
            raise ValueError("There is no model yet. Press Run, and wait for it to end.")
        if hasattr(host.outcome.result.model, "models"):
            raise ValueError("Each of these images has its own fit. Tick Shared model under More options, and Run.")
        return host.portable_model(host.outcome)

    def _layout(self, model: Any) -> Layout:
        """Files speak for themselves, but for what the user has overruled for this image."""
        source, axes = self._host.inputs.source()
        known, typed = calibration_of(source), bool(tag_of(source).get("spacing"))
        letters = axes.squeezed.letters
        if known.file_axes:
            renamed = dict(zip(known.letters or "", axes.letters, strict=False))
            letters = "".join(renamed.get(letter, letter) for letter in known.file_axes)
        plain = letters == known.file_axes or letters == "yx" or (is_rgb(source) and not known.file_axes)
        return Layout(
            axes=None if plain or len(set(letters)) < len(letters) or not source.source.path else letters,
            channel=None if model else self._host.inputs.chosen_channels,
            spacing=known.spacing(axes) if typed else None,
            unit=known.unit if typed else None,
        )

    def _open(self, row: dict[str, Any]) -> None:
        host = self._host
        if row["result"] not in self._results:
            return host.say(f"{row['image']} {row['result']}")
        image, labels = self._results[row["result"]]
        own = {layer for layer in host.viewer.layers if layer.visible and layer not in self._opened}
        try:
            source, shown = open_result(host.viewer, image, labels)
        except (ValueError, OSError) as error:
            return host.report(error)
        self._hidden |= own
        self._opened |= {source, shown}
        for layer in host.viewer.layers:
            layer.visible = layer is source or layer is shown
        host.viewer.reset_view()
        host.say(f"Showing {image.name} with its result. Run, or a class's brush, brings your own image back.")

    def _back_to_work(self) -> None:
        """Else the user would paint on one image while seeing another."""
        image = self._host.inputs.images[0].value
        if image in self._hidden:
            for layer in self._opened | self._hidden:
                layer.visible = layer in self._hidden
        self._hidden.clear()
        self._opened.clear()
