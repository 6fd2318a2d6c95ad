"""Leica's LIF, through liffile. Each image is a series, and so is each tile of a mosaic."""

from functools import partial
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from .axes import letters_for, with_channels
from .blocks import Box, pixels
from .limits import check_complete, check_series
from .raster import Raster, ReadOptions, Timing


def series(path: Path) -> list[str]:
    with liffile.LifFile(path) as file:
        return [image.path + f" tile {tile}" * ("M" in image.sizes) for image, tile in _images(file)]


def _images(file: liffile.LifFile) -> list[tuple[Any, int]]:
    """Without the raw photon counts of lifetime imaging, whose format is not public."""
    images = [image for image in file.images if not image.is_flim]
    check_complete(all(image.sizes.get("M", 1) < file.filehandle.seek(0, 2) for image in images))
    return [(image, tile) for image in images for tile in range(image.sizes.get("M", 1))]


def read(path: Path, options: ReadOptions) -> Raster:
    with liffile.LifFile(path) as file:
        notes = check_series(options.series, len(images := _images(file)))
        image, _ = images[options.series or 0]
        block = image.memory_block
        check_complete(image.nbytes <= block.size and block.offset + block.size <= path.stat().st_size)
        sizes = {axis: image.sizes[axis] for axis in _axes(image)}
        places = {axis: image.coords[axis] for axis in "TZYX" if len(image.coords.get(axis, ())) > 1}
        steps = {axis: abs(float(along[1] - along[0])) for axis, along in places.items()}
        # Newer versions of liffile find the dyes. Failing those, LAS X shows a channel by its colour.
        colours = [channel.get("LUTName", "") for channel in image.xml_element.iterfind("Data//ChannelDescription")]
        dyes = list(map(str, image.coords.get("C", ["Ch0"])))
        names = tuple(colours if dyes[0] == "Ch0" else dyes)
    chunks = tuple(length if axis in "XS" else 1 for axis, length in sizes.items())
    read = partial(_read, path.absolute(), options.series or 0)
    raster = Raster(
        pixels(read, tuple(sizes.values()), image.dtype, chunks, options.lazy),
        letters_for(sizes),
        {axis.lower(): step * 1e6 for axis, step in steps.items() if axis in "ZYX"},
        "micrometer",
        timing=Timing(steps["T"], "second") if "T" in steps else None,
        channel_names=names * ("S" not in sizes),
        colour=sizes.get("S") == 3,
        notes=notes,
    )
    return with_channels(raster)


def _axes(image: Any) -> list[str]:
    """In the usual order. They are stored in that of the scan, in which y may come first."""
    return sorted((axis for axis in image.sizes if axis != "M"), key="TCZYXS".find)


def _read(path: Path, number: int, box: Box) -> np.ndarray:
    with liffile.LifFile(path) as file:
        image, tile = _images(file)[number]
        stored = image.asarray(mode="r", out=None if "S" in image.sizes else "memmap")  # Colours are swapped in place.
        stored = stored[tuple(tile if axis == "M" else slice(None) for axis in image.sizes)]
        axes = [axis for axis in image.sizes if axis != "M"]
        return np.array(stored.transpose([axes.index(axis) for axis in _axes(image)])[box], order="C")
