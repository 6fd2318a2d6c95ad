"""From a work file to a widget, as the user left it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
from napari.layers import Layer

from ...core.model.steps import Method
from ..layers.corrections import Corrections
from ..messages import SEGMENTATION, Picture, Progress
from ..running.request import RunRequest, read
from ..running.runner import Job
from ..running.segmenting import WIDGETS, applied, publish
from ..segmenter import Segmenter
from .archive import DAMAGE, ENDING, Work, damaged, read_work
from .stored_layers import add_stored, open_referred, restore_settings


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """napari's reader for work files, so that File > Open and dropping one on the window resume it."""
    return _open_in_its_widget if isinstance(path, str) and path.endswith(ENDING) else None


def _open_in_its_widget(path: str) -> list[tuple[None]]:
    work = read_work(Path(path))
    if (viewer := napari.current_viewer()) is None or work.header.get("method") not in WIDGETS:
        raise ValueError("Saved work needs an open napari window, and a version of the plugin that has its method.")
    method = work.header["method"]
    docked = (one for one in viewer.window.dock_widgets.values() if isinstance(one, Segmenter))
    widget: Any = next((one for one in docked if one.method.__name__ == method), None)
    if widget is None:
        _, widget = viewer.window.add_plugin_dock_widget("napari-evidence", WIDGETS[method])
    widget.native.parent().show()
    restore(widget, work, Path(path))
    return [(None,)]  # To napari this says that the file was read and that there is nothing for it to add.


def restore(host: Segmenter, work: Work, path: Path) -> None:
    try:
        if (method := work.header["method"]) != host.method.__name__:
            raise ValueError(f"{path.name} is work of the {WIDGETS[method]} widget. Open it with File > Open File.")
        layers, unchanged = _add_layers(host.viewer, work, path.absolute().parent)
        host.stop()
        host.live.value = False
        _set_fields(host, work.header, layers)
        _show_result(host, work, path, unchanged)
    except DAMAGE as error:
        raise damaged(path, error) from error


def _add_layers(viewer: Any, work: Work, folder: Path) -> tuple[list[Layer], bool]:
    """The files come first, so that nothing else is added if one is missing."""
    entries = list(enumerate(work.header["layers"]))
    opened: dict[int, tuple[Layer, bool]] = {}
    for index, entry in entries:
        if "file" in entry:
            opened[index] = open_referred(viewer, entry, folder, taken=[layer for layer, _ in opened.values()])
    layers = []
    for index, entry in entries:
        layer = opened[index][0] if index in opened else add_stored(viewer, entry, work.arrays.get(f"layer_{index}"))
        restore_settings(layer, entry)
        layers.append(layer)
    # Added layers count as channels in the order of the list, and the model expects the order that they had.
    for position, layer in zip(sorted(map(viewer.layers.index, layers)), layers, strict=True):
        viewer.layers.move(viewer.layers.index(layer), position)
    viewer.reset_view()
    return layers, all(same for _, same in opened.values())


def _set_fields(host: Segmenter, header: dict[str, Any], layers: list[Layer]) -> None:
    host.inputs.refresh()
    for field in (*host.inputs.images, *host.inputs.others.values()):
        index = header["inputs"].get(field.name)
        field.value = None if index is None else layers[index]
    host.more_channels.value = [layers[index] for index in header["more_channels"]]
    host.finished.emit(None)
    for name, value in header["fields"].items():
        if name != "live" and hasattr(host, name):
            host[name].value = value
    for name in header["maps"]:
        host[f"show_{name}"].value = True


def _show_result(host: Segmenter, work: Work, path: Path, unchanged: bool) -> None:
    """The stored segmentation comes first, so that it is there whatever becomes of the model."""
    header, labels = work.header, work.arrays.get("segmentation")
    source, axes = host.inputs.source()
    names = {int(class_id): name for class_id, name in header["class_names"].items()}
    host.class_names.value = {
        host.class_names.listed_id(class_id, header["listed_background"]): name for class_id, name in names.items()
    }
    if labels is not None and labels.shape != axes.pixels.shape:
        raise TypeError("its segmentation does not fit the image")
    corrections = Corrections(axes.pixels, work.arrays["corrected_pixels"], work.arrays["corrected_ids"], labels)
    host.outputs.begin_with(source, corrections)
    if labels is not None:
        name, tag = header["segmentation"]["name"], header["segmentation"]["tag"]
        classes = {"class_ids": tuple(tag["class_ids"]), "background": tag["background"]}
        picture = Picture("segmentation", SEGMENTATION, labels, False, visible=True, name=name, **classes)
        host.outputs.show(picture, source, axes, tag, host.seeds.value)
    with host.live.changed.blocked():
        host.live.value = header["fields"]["live"]
    remark = f"Resumed {path.name}." + " The image's file has changed since." * (not unchanged)
    if "model" in work.arrays:
        host.launch(partial(_apply_stored, work, host.method, remark))
    else:
        host.watch_inputs()
        host.say(f"{remark} Press Run to go on.")


def _apply_stored(work: Work, method: Method[...], remark: str, request: RunRequest) -> Job:
    from ...methods.loading import load_model

    yield Progress("Applying the saved model")
    with TemporaryDirectory() as folder:
        work.arrays["model"].tofile(file := Path(folder) / "model.npz")
        model: Any = load_model(file)
    request = replace(request, channels=model.source_channels)
    inputs = read(request)
    try:
        result = applied(model, method, inputs)
    except ValueError as error:
        raise ValueError(f"{remark} The strokes or settings are newer than the model: press Run.") from error
    model_file = work.header["model_file"] and Path(work.header["model_file"])
    yield from publish(request, inputs, result, model_file, labels=work.arrays.get("segmentation"), remark=remark)
