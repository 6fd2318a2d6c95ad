"""From the paths on a command line to named inputs, each with its seeds, mask and truth."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from ..formats.registry import ENDINGS, ending, family, stem
from .outputs.records import input_record, outputs_in
from .outputs.writing import output_names
from .plan import Item, Plan


def find_items(paths: Iterable[Path], plan: Plan) -> tuple[list[Item], list[Path]]:
    """The inputs, and the files in their folders that are of no known format.

    Files that go with another input, and what earlier runs wrote, are not inputs.
    """
    named = list(paths)
    folders = [path for path in named if path.is_dir() and not family(path)]
    inside = [file for folder in folders for file in sorted(folder.iterdir()) if not file.name.startswith(".")]
    files = {_identity(path): path for path in [*named, *filter(family, inside)] if path not in folders}
    companions = {path: _companions(path, plan.patterns) for path in files.values()}
    taken = {_identity(other) for path, found in companions.items() for other in found.values() if other != path}
    taken.update(_identity(path) for path in outputs_in(plan.folder))
    kept = [path for identity, path in files.items() if identity not in taken]
    items = [Item(name, path, companions[path]) for name, path in zip(_distinct_names(kept), kept, strict=True)]
    return items, [file for file in inside if not family(file) and _identity(file) not in taken]


def check_inputs_are_spared(items: list[Item], plan: Plan) -> None:
    """Not even --overwrite may replace a file that the run reads, or clear it away as an outdated output."""
    read = {_identity(path) for item in items for path in (item.path, *item.companions.values())}
    at_stake = [plan.save_model] if plan.save_model else []
    for item in items:
        earlier = input_record(plan.folder, item.name).read().get("outputs", ())
        at_stake += [plan.folder / name for name in (*output_names(item, plan).values(), *earlier)]
    for path in at_stake:
        if _identity(path) in read:
            raise ValueError(f"{path} is read by this run, which would also replace it; write to another place.")


def _identity(path: Path) -> str:
    return os.path.normcase(path.parent.resolve() / path.name)


def _companions(path: Path, patterns: dict[str, str]) -> dict[str, Path]:
    found = {}
    for role, pattern in patterns.items():
        file = Path(pattern.replace("{name}", stem(path)))
        if file.is_dir() and not family(file):
            file = _namesake(path, file)
        beside = "{name}" in pattern and not file.exists() and (path.parent / file).exists()
        found[role] = path.parent / file if beside else file
    return found


def _namesake(path: Path, folder: Path) -> Path:
    """The image of the same name in a folder. Its ending may differ if that leaves no choice."""
    others = [file for file in (folder / f"{stem(path)}{known}" for known in ENDINGS) if file.exists()]
    return others[0] if len(others) == 1 else folder / path.name


def _distinct_names(paths: list[Path]) -> list[str]:
    """The file's name; where two share it, with their folder, their format, or a digest of their path."""
    names = [stem(path) for path in paths]
    namings: list[Callable[[Path], str]] = [
        lambda path: f"{path.absolute().parent.name}_{stem(path)}",
        lambda path: f"{stem(path)}{ending(path).replace('.', '_')}",
        lambda path: f"{stem(path)}_{hashlib.sha256(os.fsencode(_identity(path))).hexdigest()[:12]}",
    ]
    for naming in namings:
        counts = Counter(map(_folded, names))
        names = [naming(path) if counts[_folded(name)] > 1 else name for name, path in zip(names, paths, strict=True)]
    return names


def _folded(name: str) -> str:
    """macOS and Windows take names that differ only in case, or in how an accent is coded, to be the same."""
    return unicodedata.normalize("NFC", name).casefold()
