"""A folder of slices as one volume, in the order of the numbers in their names."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from .axes import without_single_axes
from .blocks import Box, pixels, plane_by_plane
from .limits import RefusedError, check_series
from .raster import Raster, ReadOptions
from .reading import open_raster
from .registry import family, files_in


def parts(path: Path, series: int | None = None) -> list[Path]:
    def counted(file: Path) -> list[int | str]:
        return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", file.name.lower()))]

    return sorted(filter(family, files_in(path)), key=counted)


def read(path: Path, options: ReadOptions) -> Raster:
    check_series(options.series, 1)
    if not (files := [file.absolute() for file in parts(path)]):
        raise RefusedError("there is no image in this folder")
    if len(kinds := {re.sub(r"\d+", "#", file.name) for file in files}) > 1:
        raise RefusedError(f"its slices may differ only in their numbers, but it has {' and '.join(sorted(kinds)[:2])}")
    first = _slice(files[0], options.as_ids)
    if set(first.axes) - set("yxc"):
        raise RefusedError(f"{files[0].name} is no single slice: it has shape {first.data.shape}")
    shape, read = (len(files), *first.data.shape), partial(_read, files, options.as_ids, first.data.shape)
    data = pixels(read, shape, first.data.dtype, (1, *shape[1:]), options.lazy)
    spacing = {axis: size for axis, size in first.spacing.items() if axis != "z"}
    return replace(first, data=data, axes="z" + first.axes, spacing=spacing)


def _slice(file: Path, as_ids: bool) -> Raster:
    try:
        raster = without_single_axes(open_raster(file, ReadOptions(as_ids=as_ids)))
    except ValueError as error:
        raise RefusedError(f"its slice {file.name}: {error}") from error
    return replace(raster, data=np.asarray(raster.data))


def _read(files: list[Path], as_ids: bool, shape: tuple[int, ...], box: Box) -> np.ndarray:
    def plane(z: int) -> np.ndarray:
        if (data := _slice(files[z], as_ids).data).shape != shape:
            raise RefusedError(f"its slice {files[z].name} has shape {data.shape}, and the first {shape}")
        return data[box[1:]]

    return plane_by_plane(plane, box, 1)
