"""MRC maps, tomograms and stacks, through mrcfile."""

from functools import partial
from pathlib import Path

import mrcfile
import numpy as np
from mrcfile import utils

from ...core.atomic import whole_or_nothing
from .blocks import Box, pixels
from .limits import BEST_GZIP, check_claim, check_complete, check_series, check_whole
from .raster import Raster, ReadOptions

PLACING = ("nxstart", "nystart", "nzstart", "mx", "my", "mz", "cella", "cellb", "mapc", "mapr", "maps", "origin")
IMOD_STAMP = 1146047817


def read(path: Path, options: ReadOptions) -> Raster:
    check_series(options.series, 1)
    with mrcfile.open(path, header_only=True) as file:
        header, sizes = file.header.copy(), file.voxel_size
    shape, dtype = tuple(map(int, utils.data_shape_from_header(header))), utils.data_dtype_from_header(header)
    # IMOD's bytes are unsigned, against the standard, unless a flag after its stamp says otherwise.
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype)[38:40]
    dtype = np.dtype("u1") if header.mode == 0 and stamp == IMOD_STAMP and not flags & 1 else dtype.newbyteorder("=")
    if path.suffix.lower() == ".gz":
        check_claim(shape, dtype, path.stat().st_size, BEST_GZIP)
        check_whole(shape, dtype)
        data = mrcfile.read(path).astype(dtype)
    else:
        check_complete(np.prod(shape, dtype=float) * dtype.itemsize < path.stat().st_size)
        data = pixels(partial(_read, path.absolute(), dtype), shape, dtype, (1,) * len(shape), options.lazy)

    order = [int(header[name]) for name in ("maps", "mapr", "mapc")]
    space = "".join(" xyz"[axis] for axis in order) if sorted(order) == [1, 2, 3] and len(shape) > 2 else "zyx"
    spacing = {axis: float(sizes[axis]) for axis in "xyz"}
    starts = zip(space, (header.nzstart, header.nystart, header.nxstart), strict=True)
    origin = {axis: float(header.origin[axis]) for axis in "xyz"}
    return Raster(
        data,
        "tyx"[-len(shape) :] if path.suffix.lower() == ".mrcs" and len(shape) < 4 else f"t{space}"[-len(shape) :],
        spacing,
        "angstrom",
        origin if any(origin.values()) else {axis: int(start) * spacing[axis] for axis, start in starts},
        header={"mrc": header},
    )


def _read(path: Path, dtype: np.dtype, box: Box) -> np.ndarray:
    with mrcfile.mmap(path) as file:
        return np.array(file.data[box]).astype(dtype, copy=False)


def write(path: Path, raster: Raster) -> None:
    """In the source's cell. Classes follow one another, as in a stack of volumes."""
    data, source = raster.data, raster.header["mrc"]
    shape = data.shape if data.ndim <= 4 else (int(np.prod(data.shape[:-3])), *data.shape[-3:])
    mode = 6 if data.dtype.char in "BH" else 2  # MRC has 16-bit integers and 32-bit floats, but no unsigned bytes.
    with whole_or_nothing(path) as scratch, mrcfile.new_mmap(scratch, shape, mode) as file:
        target = file.data.reshape(data.shape)
        if raster.is_lazy:
            data.store(target, scheduler="threads")  # A cluster's workers would write to copies.
        else:
            target[...] = data
        for name in PLACING:
            file.header[name] = source[name]
        if len(shape) == 4:  # There mz counts the slices of a volume.
            file.header.cella.z *= shape[1] / max(1, source.mz)
            file.header.mz = shape[1]
        elif "t" in raster.axes:
            file.header.ispg = 0
        file.header.dmin, file.header.dmax, file.header.dmean = target.min(), target.max(), target.mean(dtype=float)
