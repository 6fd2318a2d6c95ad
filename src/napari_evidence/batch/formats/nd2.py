"""Nikon's ND2, through nd2. Each stage position is a series."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from .axes import letters_for, with_channels
from .blocks import Box, pixels, plane_by_plane
from .limits import BEST_GZIP, check_claim, check_complete, check_series
from .raster import Raster, ReadOptions, Timing

FRAME = "CYXS"
"""The axes that one stored frame has."""


def series(path: Path) -> list[str]:
    with nd2.ND2File(path) as file:
        points: Any = (loop.parameters for loop in file.experiment if loop.type == "XYPosLoop")
        names = [point.name or "" for loop in points for point in loop.points]
        return names if len(names) == file.sizes.get("P", 1) else [""] * file.sizes.get("P", 1)


def read(path: Path, options: ReadOptions) -> Raster:
    with nd2.ND2File(path) as file:
        notes = check_series(options.series, file.sizes.get("P", 1))
        packed = file.is_legacy or file.attributes.compressionType in ("lossless", "lossy")
        check_claim(file.shape, file.dtype, path.stat().st_size, BEST_GZIP if packed else 1)
        frames = prod(length for axis, length in file.sizes.items() if axis not in FRAME)
        check_complete(file.is_legacy or _whole_frames(file, 0 if packed else file.nbytes // frames) >= frames)
        sizes = {axis: length for axis, length in file.sizes.items() if axis != "P"}
        channels = [] if file.is_legacy else file.metadata.channels or []
        known = channels[0].volume.axesCalibrated if channels else (file.voxel_size().x != 1,) * 3
        spacing = {axis: size for axis, size, stated in zip("xyz", file.voxel_size(), known, strict=True) if stated}
        periods = [getattr(loop.parameters, "periodMs", 0) for loop in file.experiment if loop.type == "TimeLoop"]
        dtype, colour = file.dtype, file.is_rgb
    chunks = tuple(length if axis in FRAME else 1 for axis, length in sizes.items())
    read = partial(_read, path.absolute(), options.series or 0)
    raster = Raster(
        pixels(read, tuple(sizes.values()), dtype, chunks, options.lazy),
        letters_for(sizes),
        spacing,
        "micrometer",
        timing=Timing(periods[0], "millisecond") if any(periods) else None,
        channel_names=tuple(channel.channel.name for channel in channels),
        colour=colour,
        notes=notes,
    )
    return with_channels(raster)


def _whole_frames(file: Any, size: int) -> int:
    """The library fills a missing frame with zeros, and reads on past a short one. Only its own index tells."""
    stored = [length for name, (_, length) in file._rdr.chunkmap.items() if name.startswith(b"ImageDataSeq")]
    return sum(length >= size or length == -1 for length in stored)  # Some files do not state the length.


def _read(path: Path, position: int, box: Box) -> np.ndarray:
    with nd2.ND2File(path) as file:
        loops = {axis: length for axis, length in file.sizes.items() if axis not in FRAME}
        frames = np.arange(prod(loops.values())).reshape(tuple(loops.values()))
        frames = frames[tuple(position if axis == "P" else slice(None) for axis in loops)]
        return plane_by_plane(lambda *at: file.read_frame(frames[at])[box[frames.ndim :]], box, frames.ndim)
