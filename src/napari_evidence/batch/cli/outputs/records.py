"""What was written from what, so that a run can resume and never overwrites a file that is not its own.

A record first claims its outputs, then they are written, then the record is finished. Whenever the run is killed,
every file in the folder is therefore either claimed by an unfinished record or described by a finished one.
"""

import functools
import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....core.atomic import remove, whole_or_nothing

RECORDS = ".napari-evidence"
SEGMENTED, MEASURED = "input-", "measured-"
"""How the names of the inputs' records start."""
HASHED_BYTES = 2**28
"""Larger files are known by their size and time, because reading them twice would be felt."""

OTHER_SETTINGS = "was made from another input, or with other options, model or version"


class OverwriteError(ValueError):
    """Going on would replace a file that this run may not replace."""

    def __init__(self, path: Path, why: str) -> None:
        super().__init__(path, why)

    def __str__(self) -> str:
        return f"{self.args[0]} {self.args[1]}, so it was kept; pass --overwrite or choose another place"


def identity(path: Path) -> str:
    """The same for every way of writing a path. A link to a file is a file of its own."""
    return os.path.normcase(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def fingerprint(path: Path) -> str:
    """A digest that changes when the file or folder does."""
    files = [path]
    if path.is_dir():  # Of hidden files, Zarr's own count, but not what file managers leave.
        files = [file for names in ("[!.]*", ".z*") for file in sorted(path.rglob(names)) if file.is_file()]
    states = [file.stat() for file in files]
    small = sum(state.st_size for state in states) <= HASHED_BYTES
    digest = hashlib.sha256()
    for file, state in zip(files, states, strict=True):
        digest.update(os.fsencode(file.relative_to(path).as_posix()))
        if small:
            with file.open("rb") as contents:
                hashlib.file_digest(contents, lambda: digest)
        else:
            digest.update(f"{state.st_size} {state.st_mtime_ns}".encode())
    return digest.hexdigest()


def fingerprint_of(parts: Sequence[Path]) -> str:
    """One digest for the files that hold an image."""
    digests = [fingerprint(part) if part.exists() else "" for part in parts]
    return digests[0] if len(digests) == 1 else digest_of(digests)


def digest_of(value: Any) -> str:
    return hashlib.sha256(as_json(value).encode()).hexdigest()


def as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(
        value, indent=indent, default=lambda other: other.tolist() if hasattr(other, "tolist") else str(other)
    )


@dataclass(frozen=True)
class OutputRecord:
    """The record of one input, or of the files that describe the whole run."""

    folder: Path
    name: str

    @functools.cached_property
    def path(self) -> Path:
        return self.folder / RECORDS / f"{self.name}.json"

    @property
    def thumbnail(self) -> Path:
        return self.path.with_suffix(".jpg")

    def read(self) -> dict[str, Any]:
        try:
            return json.loads(self.path.read_bytes())
        except (FileNotFoundError, ValueError):  # Without a readable record, no file counts as ours.
            return {}

    def is_done(self, key: Any, outputs: Sequence[str], overwrite: bool) -> bool:
        """Whether the outputs are there, as made from `key`. If not, check that they may be written.

        A key of None stands for files that every run renews.
        """
        stored = self.read()
        known = stored.get("outputs", {})
        same = key is None or stored.get("key") == json.loads(as_json(key))
        present = [name for name in outputs if (self.folder / name).exists()]
        for name in present:
            if name not in known:
                why = "was not written by an earlier run"
            elif known[name] is None:
                continue
            elif known[name] != fingerprint(self.folder / name):
                why = "was changed after it was written"
            elif not same:
                why = OTHER_SETTINGS
            else:
                continue
            if overwrite:
                return False
            raise OverwriteError(self.folder / name, why)
        if not (same or overwrite) and "report" in stored and (outdated := self._outdated(outputs)):
            raise OverwriteError(outdated[0], OTHER_SETTINGS)
        return same and "report" in stored and len(present) == len(outputs)

    def claim(self, outputs: Sequence[str]) -> None:
        """Announce the outputs, and take away the outdated ones, which would now mislead."""
        for path in self._outdated(outputs):
            remove(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._write({"outputs": dict.fromkeys(outputs)})

    def finish(self, key: Any, outputs: Sequence[str], report: dict[str, Any]) -> None:
        digests = {name: fingerprint(self.folder / name) for name in outputs}
        self._write({"key": key, "outputs": digests, "report": report})

    def _outdated(self, outputs: Sequence[str]) -> list[Path]:
        """The untouched outputs of the last run that are not among these."""
        known = self.read().get("outputs", {})
        others = {self.folder / Path(name).name: digest for name, digest in known.items() if name not in outputs}
        return [path for path, digest in others.items() if path.exists() and digest in (None, fingerprint(path))]

    def _write(self, contents: dict[str, Any]) -> None:
        with whole_or_nothing(self.path) as partial:
            partial.write_text(as_json(contents), encoding="utf-8")


def records_in(folder: Path, prefix: str = "") -> list[OutputRecord]:
    return [OutputRecord(folder, path.stem) for path in sorted((folder / RECORDS).glob(f"{prefix or '[!.]'}*.json"))]


def finished_in(folder: Path, prefix: str = SEGMENTED) -> dict[OutputRecord, dict[str, Any]]:
    """The records of the inputs that are done, with their contents."""
    return {record: stored for record in records_in(folder, prefix) if "report" in (stored := record.read())}


def outputs_in(folder: Path) -> Iterator[Path]:
    return (folder / name for record in records_in(folder) for name in record.read().get("outputs", ()))


def results_in(folder: Path) -> list[tuple[Path, Path]]:
    """Each input that is done, with its labels."""
    return [
        (Path(stored["report"].get("source", stored["report"]["file"])), folder / next(iter(stored["outputs"])))
        for stored in finished_in(folder).values()
    ]


def report_of(labels: Path) -> dict[str, Any]:
    """The report on an input, if the file is the labels that a run wrote where it lies. Else empty."""
    stored = OutputRecord(labels.parent, SEGMENTED + labels.name.rpartition("_labels.")[0]).read()
    if "report" not in stored or labels.name not in stored["outputs"]:
        return {}
    # The first release did not record the background. Its rule was the option, and else the largest class.
    largest = max(stored["report"]["classes"], key=lambda row: row["pixels"])["class_id"]
    return {"background": stored["key"]["options"].get("background") or largest} | stored["report"]


def background_of(labels: Path) -> int | None:
    """For the labels of a run, the id of the background, or 0 if no class is."""
    return (report["background"] or 0) if (report := report_of(labels)) else None
