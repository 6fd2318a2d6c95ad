"""Files and folders that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch_beside(path: Path, purpose: str) -> Iterator[Path]:
    """A hidden path that is removed afterwards. Its name is fixed, so a new run clears what a killed one left."""
    scratch = path.with_name(f".{purpose}-{path.name}")
    remove(scratch)
    try:
        yield scratch
    finally:
        remove(scratch)


@contextmanager
def whole_or_nothing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends well."""
    path = Path(path).absolute()
    with scratch_beside(path, "partial") as partial:
        yield partial
        if partial.is_file():
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        try:
            (_replace_folder if partial.is_dir() else Path.replace)(partial, path)
        except PermissionError as error:  # Windows locks a table that a spreadsheet shows.
            raise PermissionError(f"{path} cannot be replaced; close any program that has it open") from error


def _replace_folder(folder: Path, target: Path) -> None:
    """A folder cannot be replaced in one step, so the old one is put back if the second step fails."""
    with scratch_beside(target, "replaced") as replaced:
        if target.exists():
            target.rename(replaced)
        try:
            folder.replace(target)
        except OSError:
            if replaced.exists():
                replaced.rename(target)
            raise
