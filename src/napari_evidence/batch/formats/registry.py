"""Which module reads a path. Each has `read(path, series, as_ids)`, and some have `write`."""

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
OUTPUT_ENDINGS = {"nifti": ".nii.gz", "ome_zarr": ".ome.zarr"}


def ending(path: Path) -> str:
    """The known ending of a file's name, in lower case, or an empty string."""
    return next((known for known in ENDINGS if path.name.lower().endswith(known)), "")


def family(path: Path) -> str:
    """The module that reads this path, or an empty string. A folder inside a Zarr store, such as a well, is Zarr."""
    named = ENDINGS.get(ending(path), "")
    if not path.is_dir():
        return named
    in_store = any(ENDINGS.get(ending(folder)) == "ome_zarr" for folder in (path, *path.absolute().parents))
    return "ome_zarr" if in_store else ""


def stem(path: Path) -> str:
    return path.name[: -len(ending(path))] if ending(path) else path.stem


def output_ending(path: Path) -> str:
    """Results keep the format of their source, but for ordinary pictures, which get TIFF."""
    return OUTPUT_ENDINGS.get(family(path), ".tif")


def module_for(path: Path) -> ModuleType:
    """The module for this file, imported only now: a folder of PNGs should not wait for Zarr."""
    if not (name := family(path)):
        raise ValueError(f"its format is not supported; save it as one of {' '.join(ENDINGS)}")
    return import_module(f".{name}", __package__)
