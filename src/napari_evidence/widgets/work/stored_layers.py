"""A layer in a work file: its settings, and either its pixels or a reference to the file that has them."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from ..layers.calibration import full_resolution
from ..layers.colours import CLEAR, colormap_with
from ..layers.placement import transform_of
from ..layers.tags import TAG, role_of, tag_of

Entry = dict[str, Any]
_KNOWN_READERS = ("napari", "napari-evidence")
"""These are safe to call in a worker. Another plugin's reader may open a window."""
_CHECKED_SIDE = 256
_LOOKS = ("name", "visible", "opacity", "blending", "contrast_limits", "gamma", "colormap")


def describe(layer: Layer) -> tuple[Entry, Any]:
    """The entry and the pixels, on the main thread."""
    settings = {"name": layer.name, "visible": layer.visible, "opacity": layer.opacity, "blending": layer.blending}
    settings |= transform_of(layer) | {"units": list(map(str, layer.units))}
    entry: Entry = {"settings": settings, "tag": dict(tag_of(layer))}
    if isinstance(layer, Shapes):
        return entry | {"kind": "shapes", "shapes": layer.data, "shape_types": layer.shape_type}, None
    data = full_resolution(layer)
    if isinstance(layer, Image):
        entry |= {"kind": "image", "rgb": layer.rgb}
        settings |= {"contrast_limits": layer.contrast_limits, "gamma": layer.gamma}
        settings |= {"colormap": layer.colormap.name} if layer.colormap.name in AVAILABLE_COLORMAPS else {}
    else:
        entry |= {"kind": "labels", "features": layer.features.to_dict("list")}
        if isinstance(data, np.ndarray):
            return entry, data.copy()  # It may have been painted on, and may be again while it is saved.
    if layer.source.path and Path(layer.source.path).exists():
        entry["file"] = {"path": str(Path(layer.source.path).absolute()), "reader": layer.source.reader_plugin}
    return entry, data


def refer_to_file(entry: Entry, data: Any, folder: Path) -> bool:
    """Complete the entry's reference, or drop it if the file does not give these pixels, as with a stack of files."""
    from napari.plugins.io import read_data_with_plugins

    if not (file := entry.pop("file", None)):
        return False
    file |= {"shape": list(data.shape), "checksum": _checksum(data)}
    if file["reader"] in _KNOWN_READERS:
        found = (read[0] for read in read_data_with_plugins([file["path"]], plugin=file["reader"])[0] or ())
        if not any(_is_same(pixels[0] if isinstance(pixels, list) else pixels, file) for pixels in found):
            return False
    with suppress(ValueError):  # There is no such path between two drives.
        file["relative_path"] = Path(os.path.relpath(file["path"], folder)).as_posix()
    entry["file"] = file
    return True


def open_referred(viewer: Any, entry: Entry, folder: Path, taken: list[Layer]) -> tuple[Layer, bool]:
    """The layer from the viewer, or else from its file, and whether it has the pixels that it had.

    Only the middle is compared, where two files may agree, so no layer that is `taken` serves again.
    """
    file = entry["file"]
    name = Path(file["path"].replace("\\", "/")).name

    def among(layers: Any) -> list[Layer]:
        return [
            layer for layer in layers if isinstance(layer, Image | Labels) and layer.source.path and layer not in taken
        ]

    for layer in among(viewer.layers):
        if _is_same(full_resolution(layer), file) and np.ptp(_middle(full_resolution(layer)).astype(float)) != 0:
            return layer, True
    places = (folder / file.get("relative_path", name), Path(file["path"]), folder / name)
    if not (path := next((place for place in places if place.exists()), None)):
        raise ValueError(f"The image {file['path']} is not there. Open it in napari first, or put it beside the work.")
    opened = among(viewer.open(os.path.normpath(path), plugin=file["reader"]))
    fitting = [layer for layer in opened if list(full_resolution(layer).shape) == file["shape"]]
    if not fitting:
        raise ValueError(f"{path} no longer has the shape {tuple(file['shape'])}, so the work does not fit it.")
    same = [layer for layer in fitting if _is_same(full_resolution(layer), file)]
    return (same or fitting)[0], bool(same)


def add_stored(viewer: Any, entry: Entry, data: Any) -> Layer:
    if entry["kind"] == "shapes":
        ndim = len(entry["settings"]["scale"])
        return viewer.add_shapes(list(map(np.array, entry["shapes"])), shape_type=entry["shape_types"], ndim=ndim)
    if entry["kind"] == "image":
        return viewer.add_image(data, rgb=entry["rgb"])
    return viewer.add_labels(data, features=entry["features"] or None)


def restore_settings(layer: Layer, entry: Entry) -> None:
    for name in (*_LOOKS, *transform_of(layer)):
        if name in entry["settings"]:
            setattr(layer, name, entry["settings"][name])
    layer.metadata[TAG] = entry["tag"]
    if role_of(layer) in ("seeds", "segmentation"):
        background = entry["tag"].get("background")
        layer.colormap = colormap_with({background: CLEAR} if background else {})


def _is_same(data: Any, file: Entry) -> bool:
    return list(data.shape) == file["shape"] and _checksum(data) == file["checksum"]


def _checksum(data: Any) -> int:
    return zlib.crc32(_middle(data).astype("<f8").tobytes())


def _middle(data: Any) -> np.ndarray:
    """A part that is quick to read from any image."""
    sides = [1] * (data.ndim - 3) + [_CHECKED_SIDE if data.shape[-1] <= 4 else 4] + [_CHECKED_SIDE] * 2
    starts = [(max(length - side, 0) // 2, side) for length, side in zip(data.shape, sides[-data.ndim :], strict=True)]
    return np.asarray(data[tuple(slice(start, start + side) for start, side in starts)])
