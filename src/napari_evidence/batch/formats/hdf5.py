"""HDF5 as ilastik writes it, through h5py. Each data set of two or more axes is a series."""

import json
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from .blocks import Box, pixels
from .limits import RefusedError, check_claim, check_complete, check_series
from .raster import UNKNOWN, Raster, ReadOptions
from .units import in_one_unit, unit_named


def series(path: Path) -> list[str]:
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = ((name, file[name]) for name in names if isinstance(file[name], h5py.Dataset))
        return [name for name, array in arrays if array.ndim >= 2 and array.dtype.kind in "biuf"]


def read(path: Path, options: ReadOptions) -> Raster:
    if not (names := series(path)):
        raise RefusedError("it holds no array of numbers with two or more axes")
    notes = check_series(options.series, len(names))
    with h5py.File(path) as file:
        stored = file[name := names[options.series or 0]]
        if not options.as_ids:  # Blank chunks need not be stored.
            check_claim(stored.shape, stored.dtype, held := stored.id.get_storage_size())
            check_complete(stored.is_virtual or (_has_all_chunks(stored) if stored.chunks else held > 0))
        shape, dtype, chunks = stored.shape, stored.dtype.newbyteorder("="), stored.chunks or (1,) * stored.ndim
        attributes, labels = dict(stored.attrs), [axis.label for axis in stored.dims]
    tags = json.loads(attributes.get("axistags", '{"axes": []}'))["axes"]
    keys = [tag["key"] for tag in tags] if len(tags) == len(shape) else labels
    axes = "".join(key if key in tuple("tczyx") else UNKNOWN for key in keys)
    units = json.loads(attributes.get("axis_units", "{}"))
    sizes = {tag["key"]: (tag.get("resolution", 0), units.get(tag["key"])) for tag in tags if tag["key"] in "zyx"}
    if "element_size_um" in attributes:  # From Fiji, and ilastik's own plugin for it.
        stated = zip("xyz", attributes["element_size_um"][::-1], strict=False)
        sizes = {axis: (size, "um") for axis, size in stated}
    unit = unit_named(sizes["x"][1]) if "x" in sizes else None
    data = pixels(partial(_read, path.absolute(), name), shape, dtype, chunks, options.lazy)
    return Raster(data, axes, in_one_unit(sizes, unit), unit, notes=notes)


def _has_all_chunks(stored: h5py.Dataset) -> bool:
    """An export that was broken off leaves chunks unwritten, which would read as 0."""
    return bool(stored.id.get_num_chunks() >= np.ceil(np.divide(stored.shape, stored.chunks)).prod())


def _read(path: Path, name: str, box: Box) -> np.ndarray:
    with h5py.File(path) as file:
        return np.asarray(file[name][box], file[name].dtype.newbyteorder("="))
