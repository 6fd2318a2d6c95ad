"""Labels that have no source file to take their place from."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .raster import Raster
from .registry import family, module_for


def write_labels(
    path: Path,
    labels: Any,
    *,
    axes: str,
    spacing: Sequence[float] | None = None,
    unit: str | None = None,
    origin: Sequence[float] | None = None,
) -> None:
    """Write TIFF or OME-Zarr, as the name's ending says. The arguments are those of `write_pyramid`."""
    if family(path) not in ("tiff", "ome_zarr"):
        raise ValueError(f"End the name {path.name} in .tif or .ome.zarr.")
    spatial = [axis for axis in axes if axis in "zyx"]
    sizes, offsets = ({} if given is None else dict(zip(spatial, given, strict=True)) for given in (spacing, origin))
    module_for(path).write(path, labels, axes, Raster(labels, axes, spacing=sizes, unit=unit, origin=offsets))
