"""One module for each family of image files. Each has `read(path, series, as_ids)`, and most have `write`."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

# Longer endings stand before those that they end in.
ENDINGS = {
    **dict.fromkeys((".ome.tiff", ".ome.tif", ".tiff", ".tif", ".btf", ".svs", ".lsm", ".stk"), "tiff"),
    **dict.fromkeys((".nii.gz", ".nii"), "nifti"),
    **dict.fromkeys((".ome.zarr", ".zarr"), "ome_zarr"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pbm"), "ordinary"),
}
WRITERS = {".tif": "tiff", ".nii.gz": "nifti", ".ome.zarr": "ome_zarr"}


def ending(path: Path) -> str:
    """The known ending of a file's name, in lower case, or an empty string."""
    return next((known for known in ENDINGS if path.name.lower().endswith(known)), "")


def stem(path: Path) -> str:
    return path.name[: -len(ending(path))] if ending(path) else path.stem


def output_ending(path: Path) -> str:
    """Results keep the format of their source, but for ordinary pictures, which get TIFF."""
    return next((known for known, name in WRITERS.items() if name == ENDINGS.get(ending(path))), ".tif")


def module_for(path: Path) -> ModuleType:
    """The module for this file, imported only now: a folder of PNGs should not wait for Zarr."""
    if not ending(path):
        raise ValueError(f"its format is not supported; save it as one of {' '.join(ENDINGS)}")
    return import_module(f".{ENDINGS[ending(path)]}", __name__)
