"""Zeiss's CZI, through pylibCZIrw. Each scene is a series, with the tiles of a mosaic put together."""

from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from .axes import with_channels, without_single_axes
from .blocks import Box, pixels, plane_by_plane
from .limits import RefusedError, check_claim, check_complete, check_series
from .raster import Raster, ReadOptions, Timing

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
IMAGE = "Metadata/Information/Image/Dimensions"
TILE = 1024


def series(path: Path) -> list[str]:
    with czi.open_czi(str(path)) as file:
        scenes = ElementTree.fromstring(file.raw_metadata).iterfind(f"{IMAGE}/S/Scenes/Scene")
        names = {scene.get("Index"): scene.get("Name", "") for scene in scenes}
        return [names.get(str(scene), "") for scene, _ in _scenes(file)]


def _scenes(file: Any) -> list[tuple[int | None, Any]]:
    scenes = sorted(file.scenes_bounding_rectangle_no_pyramid.items())
    return scenes or [(None, file.total_bounding_rectangle_no_pyramid)]


def read(path: Path, options: ReadOptions) -> Raster:
    with czi.open_czi(str(path)) as file:
        notes = check_series(options.series, len(scenes := _scenes(file)))
        scene, box = scenes[options.series or 0]
        sizes = {axis: end for axis, (_, end) in file.total_bounding_box.items() if axis not in "YX"}
        shape = (sizes.pop("T"), sizes.pop("C"), sizes.pop("Z"), box.h, box.w)
        check_claim(shape, np.dtype("u1"), path.stat().st_size)
        tiles, metadata = _tiles(file, box, {"S": scene}), ElementTree.fromstring(file.raw_metadata)
    if others := [axis for axis, length in sizes.items() if length > 1]:
        raise RefusedError(
            f"it is raw data with the axis {others[0]}, such as phases or views; process it in ZEN first"
        )
    check_complete(sum(map(_least_bytes, tiles)) < path.stat().st_size)
    kinds = {tile.pixelType.name for tile in tiles}
    dtype, colour = np.result_type(*(TYPES[kind] for kind in kinds)), any("Bgr" in kind for kind in kinds)
    if sum((tile.logicalRect.w, tile.logicalRect.h) == (box.w, box.h) for tile in tiles) < prod(shape[:3]):
        dtype = np.dtype("f4")  # A mosaic, or a run that was stopped, has gaps.
    read = partial(_read, path.absolute(), scene, (box.x, box.y), dtype)
    data = pixels(read, (*shape, 3 if colour else 1), dtype, (1, 1, 1, TILE, TILE, 3), options.lazy)
    distances = metadata.iterfind("Metadata/Scaling/Items/Distance")
    step = float(metadata.findtext(f"{IMAGE}/T/Positions/Interval/Increment") or 0)
    raster = Raster(
        data,
        "tczyxs",
        {axis.get("Id", "").lower(): float(axis.findtext("Value") or 0) * 1e6 for axis in distances},
        "micrometer",
        timing=Timing(step, "second") if step else None,
        channel_names=tuple(channel.get("Name", "") for channel in metadata.iterfind(f"{IMAGE}/Channels/Channel")),
        colour=colour,
        notes=notes,
    )
    return with_channels(without_single_axes(raster))


def _tiles(file: Any, window: Any, plane: dict[str, int | None]) -> list[Any]:
    """The stored pieces of full resolution that reach into the window."""
    tiles: list[Any] = []

    def collect(index: int, tile: Any) -> bool:
        tiles.append(tile)
        return True

    file.enumerate_subblocks_subset(collect, roi=window, only_layer0=True)
    return [tile for tile in tiles if all(plane.get(axis, at) == at for axis, at in tile.coordinate.to_dict().items())]


def _least_bytes(tile: Any) -> int:
    """The library pads a tile that is shorter than it claims to be."""
    kind, size = tile.pixelType.name, tile.physicalSize
    return 0 if tile.compressionModeRaw else size.w * size.h * np.dtype(TYPES[kind]).itemsize


def _read(path: Path, scene: int | None, corner: tuple[int, int], dtype: np.dtype, box: Box) -> np.ndarray:
    rows, columns = box[3:5]
    window = (corner[0] + columns.start, corner[1] + rows.start, columns.stop - columns.start, rows.stop - rows.start)
    with czi.open_czi(str(path)) as file:

        def plane(t: int, c: int, z: int) -> np.ndarray:
            at = {"T": t, "C": c, "Z": z}
            values = file.read(window, at, scene)[..., ::-1].astype(dtype)  # From BGR.
            if dtype.kind == "f":
                covered = np.zeros(values.shape[:2], bool)
                for rect in (tile.logicalRect for tile in _tiles(file, window, {**at, "S": scene})):
                    top, left = rect.y - window[1], rect.x - window[0]
                    covered[max(0, top) : top + rect.h, max(0, left) : left + rect.w] = True
                values[~covered] = np.nan
            return values

        return plane_by_plane(plane, box, 3)
