"""The work file: a zip archive of a JSON header and NumPy arrays. docs/widgets.md describes it."""

import json
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...core.atomic import whole_or_nothing

ENDING = ".evidence"
FORMAT = "napari-evidence work"
VERSION = 1
MAX_BYTES = 2**32
"""The most that a work file may hold once unpacked."""
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, AttributeError, RuntimeError)
"""What reading raises on bytes, or a header, that are not what they claim to be."""


@dataclass
class Work:
    header: dict[str, Any]
    arrays: dict[str, Any] = field(default_factory=dict)
    """They may be lazy until they are written."""


def write_work(work: Work, path: Path) -> None:
    """An earlier file stays whole until the new one is complete."""
    if sum(array.size * array.dtype.itemsize for array in work.arrays.values()) > MAX_BYTES:
        raise ValueError(
            f"The layers that come from no file hold over {MAX_BYTES >> 30} GiB, too much for a work file. "
            "Save the image as a file of its own, and open that."
        )
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save the work in {path.parent}, which is not a folder. Create it first.")
    header = json.dumps({"format": FORMAT, "version": VERSION, **work.header}, default=lambda value: value.tolist())
    arrays = {name: np.asarray(array) for name, array in work.arrays.items()}
    with whole_or_nothing(path) as partial, partial.open("xb") as file:
        np.savez_compressed(file, header=np.frombuffer(header.encode(), np.uint8), allow_pickle=False, **arrays)


def read_work(path: Path) -> Work:
    foreign = ValueError(f"{path.name} is not saved work. Choose a file that 'Save the work' wrote.")
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise foreign
        file.seek(0)
        try:
            with np.load(file) as archive:
                size = sum(member.file_size for member in archive.zip.infolist())
                arrays = dict(archive) if size <= 2 * MAX_BYTES else {}
            header = json.loads(arrays.pop("header").tobytes()) if "header" in arrays else {}
            version = int(header["version"]) if header.get("format") == FORMAT else None
        except (*DAMAGE, ValueError) as error:
            raise damaged(path, error) from error
    if version is None:
        raise foreign
    if version > VERSION:
        raise ValueError(f"{path.name} was saved by a newer napari-evidence. Upgrade the package to read it.")
    return Work(header, arrays)


def damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path.name} is damaged ({error}). Copy it again, or go back to an earlier one.")
