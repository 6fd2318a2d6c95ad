"""NIfTI, through nibabel."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...core.atomic import whole_or_nothing
from .limits import check_claim, check_series, check_whole
from .raster import Raster

UNITS = {"meter": "meter", "mm": "millimeter", "micron": "micrometer"}
BEST_GZIP = 1032


def read(path: Path, series: int | None, as_ids: bool) -> Raster:
    check_series(series, 1)
    image: Any = nibabel.load(path, mmap=False)
    compression = BEST_GZIP if path.suffix.lower() == ".gz" else 1
    check_claim(image.shape, image.get_data_dtype(), path.stat().st_size, compression)
    check_whole(image.shape, image.get_data_dtype())
    data = np.asarray(image.dataobj)  # Applies the header's slope and intercept.
    axes = "xyztc??"[: data.ndim]
    colour = data.dtype.names is not None
    if colour:
        data, axes = structured_to_unstructured(data)[..., :3], axes + "c"
    return Raster(
        data,
        axes,
        spacing={axis: float(size) for axis, size in zip("xyz", image.header.get_zooms(), strict=False) if size > 0},
        unit=UNITS.get(image.header.get_xyzt_units()[0]),
        placement=image.affine[:3] if image.header["sform_code"] or image.header["qform_code"] else None,
        header={"nifti": image.header, "kind": type(image), "shape": image.shape},
        colour=colour,
    )


def write(path: Path, data: Any, axes: str, source: Raster) -> None:
    """Keep the source's header, less what describes its values. Classes go last, as FSL has them."""
    header = source.header["nifti"].copy()
    header.extensions.clear()
    header.set_data_dtype(data.dtype)
    header.set_intent("none")
    header["cal_min"] = header["cal_max"] = 0
    data = np.moveaxis(data, axes.index("c"), -1) if "c" in axes else data
    # Put back the spatial axes of length 1, which the affine counts.
    space = source.header["shape"][:3]
    if 1 in space:
        beyond = [length for length in data.shape if length > 1][sum(length > 1 for length in space) :]
        data = data.reshape(*space, *beyond)
    with whole_or_nothing(path) as partial:
        source.header["kind"](data, None, header).to_filename(partial)
