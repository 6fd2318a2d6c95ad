"""PNG, JPEG, BMP and the like, through Pillow."""

import warnings
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile

from .limits import BLOCK_ROUTE, RefusedError, check_claim, check_series
from .raster import Raster, ReadOptions
from .sidecars import sidecars

# Pillow refuses pictures over 179 megapixels, and warns from half of that, which is ordinary for us.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def parts(path: Path, series: int | None) -> list[Path]:
    return [path, *sidecars(path)]


def read(path: Path, options: ReadOptions) -> Raster:
    check_series(options.series, 1)
    raster = _read_picture(path, options.as_ids)
    if sidecars(path):
        from .geo import on_map

        return on_map(raster, path, options)
    return raster


def _read_picture(path: Path, as_ids: bool) -> Raster:
    try:
        opened = Image.open(path)
    except Image.DecompressionBombError as error:
        raise RefusedError(f"it claims over 178 megapixels, too many for its format; {BLOCK_ROUTE}") from error
    with opened:
        check_claim((*opened.size[::-1], len(opened.getbands())), np.dtype("uint8"), path.stat().st_size)
        if getattr(opened, "is_animated", False) and opened.format != "MPO":  # Cameras append previews as MPO.
            raise RefusedError("it is an animation; save its frames as a TIFF stack or as separate files")
        if as_ids and opened.format in ("JPEG", "MPO"):
            raise RefusedError("JPEG changes the values beside every edge; export the original as PNG or TIFF")
        data = _pixels(opened, path, as_ids)
        orientation = opened.getexif().get(ExifTags.Base.Orientation, 1)
    if data.ndim == 2:
        return Raster(data, "yx", orientation=orientation)
    if data.shape[-1] in (2, 4):
        data, alpha = data[..., :-1], data[..., -1:]
        if as_ids:  # Painting programs leave any colour under transparent pixels.
            data = data * (alpha > 0)
    return Raster(data, "yxc", colour=data.shape[-1] == 3, orientation=orientation)


def _pixels(opened: ImageFile.ImageFile, path: Path, as_ids: bool) -> np.ndarray:
    if opened.format == "PNG" and opened.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
        from imagecodecs import png_decode  # Pillow would keep only 8 of the 16 bits.

        return png_decode(path.read_bytes())
    if opened.format == "PPM" and opened.mode != "1" and opened.tile[0][0] != "raw":
        return _netpbm_values(opened, path)
    if opened.mode in ("P", "PA") and not as_ids:
        colours = np.asarray(opened.convert("RGBA"))[..., :3]
        return colours[..., 0] if (colours == colours[..., :1]).all() else colours
    if as_ids and opened.mode == "P" and opened.has_transparency_data:
        return np.asarray(opened) * (np.asarray(opened.convert("RGBA"))[..., 3] > 0)
    if opened.mode == "1":  # Pillow's booleans are stored as 0 and 255, which compiled code misreads.
        return np.asarray(opened.convert("L")) > 0
    return np.asarray(opened.convert("RGB") if opened.mode in ("CMYK", "YCbCr") else opened)


def _netpbm_values(opened: ImageFile.ImageFile, path: Path) -> np.ndarray:
    """The values as stored. Pillow would stretch them from the header's greatest value to that of 8 or 16 bits."""
    tile: Any = opened.tile[0]
    decoder, _, offset, (_, greatest) = tile
    dtype = np.dtype(np.uint8 if greatest < 256 else np.uint16)
    shape = (*opened.size[::-1], 3)[: 2 + (opened.mode == "RGB")]
    if decoder == "ppm_plain":
        stretched = np.asarray(opened)
        return np.rint(stretched * (greatest / (255 if stretched.dtype == np.uint8 else 65535))).astype(dtype)
    return np.fromfile(path, dtype.newbyteorder(">"), prod(shape), offset=offset).reshape(shape).astype(dtype)
