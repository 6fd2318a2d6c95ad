"""A file of labels from a folder's results, shown on its image."""

from pathlib import Path
from typing import Any

from napari.layers import Labels, Layer

from ...batch.formats.registry import family, stem
from .calibration import calibration_of, readings_of
from .colours import CLEAR, colormap_with
from .placement import as_layer_data, placement
from .tags import TAG, tag_of


def open_result(viewer: Any, image: Path, labels: Path) -> tuple[Layer, Labels]:
    """Both layers. Those that are open already are used again."""
    from ...batch.cli.outputs.records import report_of

    reader = "napari" if family(image) in ("tiff", "ordinary", "ome_zarr") else "napari-evidence"
    opened = [layer for layer in viewer.layers if layer.source.path and Path(layer.source.path) == image]
    opened = opened or viewer.open(image, plugin=reader)
    series = report_of(labels).get("place", {}).get("series")
    source = next((layer for layer in opened if layer.name.endswith(f" {series}")), opened[0])
    return source, _add_labels(viewer, labels, source)


def _add_labels(viewer: Any, path: Path, source: Layer) -> Labels:
    from ...batch.cli.outputs.records import background_of
    from ...batch.formats import read_labels

    for layer in [layer for layer in viewer.layers if tag_of(layer).get("file") == str(path)]:
        if tag_of(layer)["written"] == path.stat().st_mtime:
            return layer
    file = read_labels(path)
    known = calibration_of(source)
    lengths = sorted(file.data.shape)
    axes = next((axes for axes in readings_of(source) if sorted(axes.pixels.squeezed.shape) == lengths), None)
    if axes is None:
        raise ValueError(f"{path.name} does not have the shape of '{source.name}'. Apply to the folder again.")
    order = axes.pixels.squeezed.letters
    data = file.data.transpose([file.axes.index(letter) for letter in order]) if {*order} == {*file.axes} else file.data
    background = file.background or background_of(path)
    tag = {"role": "segmentation", "file": str(path), "written": path.stat().st_mtime, "background": background}
    return viewer.add_labels(
        as_layer_data(data.reshape(axes.pixels.shape), source, axes),
        name=stem(path),
        metadata={TAG: tag | {"axes": axes.letters, "spacing": known.spacing(axes), "unit": known.unit}},
        colormap=colormap_with({background: CLEAR} if background else {}),
        opacity=0.5,
        **placement(source, axes),
    )
