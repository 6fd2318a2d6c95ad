"""NRRD and MetaImage, through SimpleITK."""

import re
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...core.atomic import whole_or_nothing
from .axes import without_single_axes
from .limits import BEST_GZIP, check_claim, check_complete, check_series, check_whole
from .raster import Raster, ReadOptions, in_order
from .units import in_one_unit, unit_named

HEADER_BYTES = 2**16


def _field(path: Path, name: str) -> str:
    """A line of the header, for what ITK does not tell."""
    with path.open("rb") as file:
        found = re.search(rf"^(?:{name}) *[:=] *(.*?)\s*$".encode(), file.read(HEADER_BYTES), re.MULTILINE)
    return found[1].decode(errors="replace") if found else ""


def parts(path: Path, series: int | None = None) -> list[Path]:
    detached = path.parent / _field(path, "ElementDataFile|data ?file")
    return [path, detached] if detached.is_file() else [path]


def _unpacked_size(path: Path) -> int:
    """ITK does not check how much a compressed MetaImage unpacks to, and leaves the rest as it found the memory."""
    holder, unpacker = parts(path)[-1], zlib.decompressobj(zlib.MAX_WBITS | 32)
    with holder.open("rb") as file:
        if holder == path:
            next(line for line in file if line.startswith(b"ElementDataFile"))
        return sum(len(unpacker.decompress(piece)) for piece in iter(partial(file.read, HEADER_BYTES), b""))


def read(path: Path, options: ReadOptions) -> Raster:
    check_series(options.series, 1)
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    shape, stored = (*size[::-1], channels), sum(part.stat().st_size for part in parts(path))
    packed = _field(path, "CompressedData|encoding").lower() in ("true", "gzip", "gz")
    check_claim(shape, dtype, stored, BEST_GZIP if packed else 1)
    check_whole(shape, dtype)
    if packed and path.suffix.lower() in (".mha", ".mhd"):
        check_complete(_unpacked_size(path) >= np.prod(shape) * dtype.itemsize)
    data = sitk.GetArrayFromImage(reader.Execute()).reshape(shape)

    count = min(len(size), 3)
    direction = np.reshape(reader.GetDirection(), (len(size), len(size)))
    placement = np.zeros((3, 4))
    placement[:count, :count] = (direction * reader.GetSpacing())[:count, :count]
    placement[:count, 3] = reader.GetOrigin()[:count]
    raster = Raster(data, "?tzyx"[-len(size) :] + "c", header={"itk": (size, direction, reader.GetOrigin())})
    raster = without_single_axes(raster).placed(placement, "LPS")
    # Medical programs mean millimetres, and say so only by naming the patient's directions.
    usual = "mm" if re.search("left|right|[LR][AP]S", _field(path, "space")) else None
    units = dict(zip("xyz", re.findall('"(.*?)"', _field(path, "space units|units"))[-count:], strict=False))
    unit = unit_named(units.get("x", usual))
    spacing = in_one_unit({axis: (step, units.get(axis, usual)) for axis, step in raster.spacing.items()}, unit)
    return replace(raster, spacing=spacing, unit=unit, header={**raster.header, "steps": reader.GetSpacing()})


def write(path: Path, raster: Raster) -> None:
    """On the source's grid, with classes as the components of a pixel."""
    size, direction, origin = raster.header["itk"]
    data = np.asarray(in_order(raster.data, raster.axes, "tzyxc")[0])
    per_class = data.shape[-1:] if "c" in raster.axes else ()
    if data.size != np.prod((*size, *per_class)):  # The user took the last of the file's axes for channels.
        size, direction, origin = size[:-1], direction[:-1, :-1], origin[:-1]
    image = sitk.GetImageFromArray(data.reshape(*size[::-1], *per_class), isVector=bool(per_class))
    image.SetSpacing(raster.header["steps"][: len(size)])
    image.SetOrigin(origin)
    image.SetDirection(direction.ravel().tolist())
    with whole_or_nothing(path) as scratch:
        sitk.WriteImage(image, str(scratch), useCompression=True)
