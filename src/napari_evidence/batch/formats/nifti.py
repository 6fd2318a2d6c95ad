"""NIfTI, through nibabel. It also takes the results for DICOM."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ...core.atomic import whole_or_nothing
from .limits import BEST_GZIP, check_claim, check_series, check_whole
from .raster import Raster, ReadOptions, Timing, in_order
from .units import TIMES, unit_named


def read(path: Path, options: ReadOptions) -> Raster:
    check_series(options.series, 1)
    image: Any = nibabel.load(path, mmap=False)
    header = image.header
    compression = BEST_GZIP if path.suffix.lower() == ".gz" else 1
    check_claim(image.shape, image.get_data_dtype(), path.stat().st_size, compression)
    check_whole(image.shape, image.get_data_dtype())
    data = np.asarray(image.dataobj)  # Applies the header's slope and intercept.
    axes = "xyztc??"[: data.ndim]
    colour = data.dtype.names is not None
    if colour:
        data, axes = structured_to_unstructured(data)[..., :3], axes + "c"
    length, time = header.get_xyzt_units()
    steps = dict(zip("xyzt", map(float, header.get_zooms()), strict=False))
    step = steps.pop("t", 0)
    raster = Raster(
        data,
        axes,
        unit=unit_named(length),
        timing=Timing(step, unit_named(time, TIMES), float(header["toffset"])) if step else None,
        colour=colour,
        header={"nifti": header, "kind": type(image)},
    )
    if header["sform_code"] or header["qform_code"]:
        raster = raster.placed(image.affine[:3], "RAS")
    return replace(raster, spacing=steps)


def write(path: Path, raster: Raster) -> None:
    """Keep the source's header, less what describes its values. Classes go last, as FSL has them."""
    if "nifti" in raster.header:
        header, data = raster.header["nifti"].copy(), raster.data
        data = np.moveaxis(data, raster.axes.index("c"), -1) if "c" in raster.axes else data
    else:
        header, data = _header_for(raster), in_order(raster.data, raster.axes, "xyztc")[0]
    header.extensions.clear()
    header.set_data_dtype(data.dtype)
    header.set_intent("none")
    header["cal_min"] = header["cal_max"] = 0
    # Put back the spatial axes of length 1, which the affine counts.
    space = header.get_data_shape()[:3]
    if 1 in space:
        beyond = [length for length in data.shape if length > 1][sum(length > 1 for length in space) :]
        data = data.reshape(*space, *beyond)
    with whole_or_nothing(path) as partial:
        raster.header.get("kind", nibabel.Nifti1Image)(np.asarray(data), None, header).to_filename(partial)


def _header_for(raster: Raster) -> Any:
    header: Any = nibabel.Nifti1Header()
    header.set_data_shape([raster.length(axis) for axis in "xyz"])
    header.set_zooms(raster.spacing_along("xyz") or (1, 1, 1))
    if raster.placement is not None:
        affine = np.vstack([raster.placement * [[-1], [-1], [1]], [0, 0, 0, 1]])  # From LPS.
        header.set_qform(affine, "scanner")
        header.set_sform(affine, "scanner")
    timing = raster.timing if "t" in raster.axes else None
    header.set_xyzt_units("mm" if raster.unit == "millimeter" else None, "msec" if timing else None)
    if timing:  # DICOM's is in milliseconds.
        header["pixdim"][4] = timing.step
    return header
