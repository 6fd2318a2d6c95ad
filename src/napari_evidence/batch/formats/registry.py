"""Which module reads a path.

Each has `read(path, options)`. It may also have `write(path, raster)`, `series(path)` for the names of the images in a
file, and `parts(path, series)` for the files that hold one of them.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

# Longer endings stand before those that they end in.
ENDINGS = {
    **dict.fromkeys((".ome.tiff", ".ome.tif", ".tiff", ".tif", ".btf", ".lsm", ".stk"), "tiff"),
    **dict.fromkeys((".svs", ".ndpi", ".qptiff"), "tiff"),
    **dict.fromkeys((".nii.gz", ".nii"), "nifti"),
    **dict.fromkeys((".ome.zarr", ".zarr"), "ome_zarr"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".pgm", ".ppm", ".pbm"), "ordinary"),
    ".nd2": "nd2",
    ".lif": "lif",
    ".czi": "czi",
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "dicom"),
    **dict.fromkeys((".nrrd", ".nhdr", ".mha", ".mhd"), "itk"),
    **dict.fromkeys((".mrc", ".mrcs", ".map", ".map.gz", ".rec"), "mrc"),
    **dict.fromkeys((".h5", ".hdf5"), "hdf5"),
}
EXTRAS = ("nd2", "lif", "czi", "dicom", "itk", "mrc", "hdf5")
"""The modules whose library comes with the extra of the same name."""
OUTPUT_ENDINGS = {"nifti": ".nii.gz", "dicom": ".nii.gz", "ome_zarr": ".ome.zarr", "mrc": ".mrc", "itk": ".nrrd"}


def ending(path: Path) -> str:
    """The known ending of a file's name, in lower case, or an empty string."""
    return next((known for known in ENDINGS if path.name.lower().endswith(known)), "")


def family(path: Path) -> str:
    """The module that reads this file or Zarr folder, or an empty string."""
    if not path.is_dir():
        return ENDINGS.get(ending(path)) or ("dicom" if _is_dicom(path) else "")
    in_store = any(ENDINGS.get(ending(folder)) == "ome_zarr" for folder in (path, *path.absolute().parents))
    return "ome_zarr" if in_store else ""


def _is_dicom(path: Path) -> bool:
    """Scanners often give their files no ending. A DICOMDIR is only a list of them."""
    if path.name == "DICOMDIR" or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except PermissionError:
        return False


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def reader_of(path: Path) -> str:
    """As `family`, but any other folder is a DICOM series or the slices of a volume."""
    if (name := family(path)) or not path.is_dir():
        return name
    return "dicom" if any(family(file) == "dicom" for file in files_in(path)) else "slices"


def stem(path: Path) -> str:
    if ending(path):
        return path.name[: -len(ending(path))]
    return path.resolve().name if path.name in ("", "..") else path.name  # DICOM files are named like 1.2.840.7.


def output_ending(path: Path) -> str:
    """Results keep the format of their source if it holds a place in space, and are otherwise TIFF."""
    return ".mha" if ending(path) in (".mha", ".mhd") else OUTPUT_ENDINGS.get(reader_of(path), ".tif")


def module_for(path: Path) -> ModuleType:
    """The module for this file, imported only now: a folder of PNGs should not wait for Zarr."""
    if not (name := reader_of(path)):
        raise ValueError(f"its format is not supported; save it as one of {' '.join(ENDINGS)}")
    try:
        return import_module(f".{name}", __package__)
    except ModuleNotFoundError as error:
        if name not in EXTRAS:
            raise
        raise ValueError(f'its format needs one more library: pip install "napari-evidence[{name}]"') from error
