"""OME-Zarr pyramids, written block by block."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.array as da
import zarr

from ..core.atomic import whole_or_nothing

AXIS_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
MAX_LEVELS = 10  # napari sorts the levels by name, which would put "10" before "2".
COARSEST_SIDE = 512
UNCHECKED: Any = {"write_empty_chunks": True}
"""Zarr would compare each chunk with the fill value, which takes longer than to compress it."""


def write_pyramid(
    path: str | os.PathLike[str],
    labels: Any,
    *,
    axes: str,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    origin: Sequence[float] | None = None,
    time: tuple[float, str | None, float] | None = None,
    background: int | None = 0,
) -> None:
    """Write labels or a map, lazy or not, as OME-Zarr 0.4. The folder appears only once it is complete.

    Parameters
    ----------
    axes
        One letter of "tczyx" for each axis. The file has them in that order.
    spacing, origin
        One value for each spatial axis, in the order of `axes`.
    time
        The step along the t axis, its unit, and the time of the first image.
    background
        The label that is no object. Integers are marked as labels, unless this is None.
    """
    path = Path(path)
    if len(axes) != labels.ndim or len(set(axes) & set(AXIS_TYPES)) != len(axes):
        raise ValueError(f"axes needs one letter of 'tczyx' for each of {labels.ndim} axes; got {axes!r}.")
    if path.is_dir() and any(path.iterdir()) and not any((path / name).exists() for name in (".zgroup", "zarr.json")):
        raise ValueError(f"{path} is a folder of other files; choose a new name for the pyramid.")
    spatial = [axis for axis in axes if axis in "zyx"]
    sizes = {} if spacing is None else dict(zip(spatial, spacing, strict=True))
    offsets = {} if origin is None else dict(zip(spatial, origin, strict=True))
    units: dict[str, str | None] = dict.fromkeys(spatial, unit)
    if time and "t" in axes:
        sizes["t"], units["t"], offsets["t"] = time
    order = [axis for axis in AXIS_TYPES if axis in axes]
    level = da.asarray(labels, name=False).transpose([axes.index(axis) for axis in order])
    sides = {"z": 32, "y": 256, "x": 256} if "z" in axes else {"y": 1024, "x": 1024}
    chunks = tuple(sides.get(axis, 1) for axis in order)

    with whole_or_nothing(path) as partial:
        group: Any = zarr.open_group(partial, mode="w", zarr_format=2)
        datasets = []
        for depth in range(MAX_LEVELS):
            stored = group.create_array(
                str(depth),
                shape=level.shape,
                dtype=level.dtype,
                chunks=tuple(map(min, chunks, level.shape)),
                fill_value=0,
                config=UNCHECKED,
                chunk_key_encoding={"name": "v2", "separator": "/"},
            )
            store_blocks(level, stored)
            scale = [float(sizes.get(axis, 1)) * (2**depth if axis in "yx" else 1) for axis in order]
            transforms = [{"type": "scale", "scale": scale}]
            if any(offsets.values()):
                transforms.append({"type": "translation", "translation": [float(offsets.get(a, 0)) for a in order]})
            datasets.append({"path": str(depth), "coordinateTransformations": transforms})
            if max(level.shape[-2:]) <= COARSEST_SIDE:
                break
            # Each level is read back from the last, so the labels are computed once. Ids cannot be averaged.
            blocks = (*chunks[:-2], 4 * chunks[-2], 4 * chunks[-1])
            level = da.from_array(stored, chunks=blocks, name=False)[..., ::2, ::2]
        described = [
            {"name": axis, "type": AXIS_TYPES[axis], **({"unit": units[axis]} if units.get(axis) else {})}
            for axis in order
        ]
        group.attrs["multiscales"] = [{"version": "0.4", "name": path.name, "axes": described, "datasets": datasets}]
        if background is not None and labels.dtype.kind in "iu":
            properties = [{"label-value": int(background), "background": True}]
            group.attrs["image-label"] = {"version": "0.4", "properties": properties}


def store_blocks(blocks: da.Array, stored: Any) -> None:
    """Compute into a Zarr array. No two tasks share a chunk, so they need no lock and can safely run twice."""
    aligned = [
        max(1, round(block / chunk)) * chunk for block, chunk in zip(blocks.chunksize, stored.chunks, strict=True)
    ]
    da.store(blocks.rechunk(tuple(aligned)), stored, lock=False)


def read_pyramid(path: str | os.PathLike[str]) -> list[da.Array]:
    """The levels of a pyramid that `write_pyramid` wrote, finest first."""
    group = zarr.open_group(Path(path), mode="r")
    return [da.from_zarr(group[name]) for name in sorted(group.array_keys())]
