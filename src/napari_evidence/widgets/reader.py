"""Opens in napari what its own reader cannot, with the axes, values and pixel size that the command line reads."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.types import FullLayerData
from napari.utils.notifications import show_info

from ..batch.cli.outputs.records import background_of, report_of
from ..batch.formats import Layout, Raster, describe_image, read_image
from ..batch.formats.raster import in_order
from ..batch.formats.reading import parts_of, series_in
from ..batch.formats.registry import family, stem

MAX_LAYERS = 100
HELD_BYTES = 2**30
"""Series beyond these are read only when they are shown."""
COARSEST_SIDE = 4096


def get_reader(path: str | list[str]) -> Any:
    if isinstance(path, str):
        return _read_file
    return _read_stack if all(family(Path(file)) == "dicom" for file in path) else None


def _read_file(path: str) -> list[FullLayerData]:
    try:
        return _each_series(Path(path))
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from error


def _each_series(file: Path) -> list[FullLayerData]:
    """A layer for each series, of which the first is shown."""
    titles, layers, held = series_in(file), [], 0
    if len(titles) > MAX_LAYERS:
        show_info(f"Opened the first {MAX_LAYERS} of the {len(titles)} images in {file.name}.")
    for series, title in enumerate(titles[:MAX_LAYERS] or [""]):
        try:
            raster = (read_image if held < HELD_BYTES else describe_image)(file, Layout(series=series))
        except ValueError as error:
            if not series:
                raise
            show_info(f"Left out series {series} of {file.name}: {error}")
            continue
        held += raster.data.nbytes
        name = f"{stem(file)} {title or series}" if len(titles) > 1 else stem(file)
        layers.append(_layer(raster, file, series, name=name, visible=not series))
    return layers


def _read_stack(paths: list[str]) -> list[FullLayerData]:
    """The DICOM series that these files are of."""
    folder, chosen = Path(paths[0]).parent, set(map(Path, paths))
    return [
        _layer(read_image(folder, Layout(series=series)), folder, series, name=title or stem(folder))
        for series, title in enumerate(series_in(folder))
        if chosen & set(parts_of(folder, series))
    ]


def _layer(raster: Raster, path: Path, series: int, **settings: Any) -> FullLayerData:
    # The labels of a DICOM series are NIfTI, whose axes run otherwise. Their record says how the image lies.
    report = report_of(path)
    raster = replace(raster, origin=report.get("origin", raster.origin))
    space = report.get("space", raster.spatial_axes)
    # napari aligns layers by their last axes, so a result lies on every channel if those come first.
    order = f"t{space}c" if raster.colour else f"ct{space}"
    levels = [in_order(level, raster.axes, order)[0] for level in _levels(raster, path, series)]
    axes = [axis for axis in order if axis in raster.axes and not (raster.colour and axis == "c")]
    sizes = dict(zip(space, raster.spacing_along(space) or (), strict=False))
    settings |= {
        "axis_labels": axes,
        "scale": [sizes.get(axis, 1.0) for axis in axes],
        "translate": [raster.origin.get(axis, 0.0) if axis in space else 0.0 for axis in axes],
        "units": [raster.unit if raster.unit and axis in space else "pixel" for axis in axes],
        "multiscale": len(levels) > 1,
    }
    data = levels if len(levels) > 1 else levels[0]
    background = background_of(path) if raster.background is None else raster.background
    if background is None:
        return data, settings | {"rgb": raster.colour, "metadata": {"channel_names": raster.channel_names}}, "image"
    return (
        data,
        settings | {"metadata": {"napari_evidence": {"role": "segmentation", "background": background}}},
        "labels",
    )


def _levels(raster: Raster, path: Path, series: int) -> list[Any]:
    """A plane that is too large to draw at once gets coarser views: its file's own, or every second pixel."""
    levels = [raster.data]
    if raster.is_lazy and family(path) == "ome_zarr":
        from ..batch.formats.ome_zarr import coarser_levels

        return levels + coarser_levels(path, series)
    while raster.is_lazy and max(levels[-1].shape[raster.axes.index(axis)] for axis in "yx") > COARSEST_SIDE:
        levels.append(levels[-1][tuple(slice(None, None, 2 if axis in "yx" else 1) for axis in raster.axes)])
    return levels
