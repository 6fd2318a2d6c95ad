"""Results, written so that they lie on top of their image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .raster import Raster
from .registry import family, module_for
from .units import unit_named


def write_like(path: Path, data: Any, axes: str, source: Raster, background: int | None = None) -> None:
    """Write in the format that the name's ending says. Ids need a `background`, which may be 0; maps have none."""
    module_for(path).write(path, replace(source, data=data, axes=axes, background=background))


def write_labels(
    path: Path,
    labels: Any,
    *,
    axes: str,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    origin: Sequence[float] | None = None,
    background: int | None = 0,
) -> None:
    """Write TIFF or OME-Zarr, as the name's ending says. The arguments are those of `write_pyramid`."""
    if family(path) not in ("tiff", "ome_zarr"):
        raise ValueError(f"End the name {path.name} in .tif or .ome.zarr.")
    spatial = [axis for axis in axes if axis in "zyx"]
    sizes, offsets = ({} if given is None else dict(zip(spatial, given, strict=True)) for given in (spacing, origin))
    write_like(path, labels, axes, Raster(labels, axes, sizes, unit_named(unit), offsets), background or 0)
