"""The inputs of a run, each with a name of its own and with its seeds, mask and truth."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from ..formats.reading import parts_of
from ..formats.registry import ENDINGS, ending, family, stem
from .finding import find_images, titles_in
from .outputs.records import background_of, finished_in, identity, outputs_in
from .outputs.writing import output_names, record_of
from .plan import Item, Plan

NAME = re.compile(r"\{name(?::([^={}]+)=([^{}]*))?\}")
"""In a pattern, {name} or {name:old=new}."""


def find_items(paths: Sequence[Path], plan: Plan) -> tuple[list[Item], list[Path]]:
    """The inputs, and the files in their folders that are of no known format.

    Files that go with another input, and what earlier runs wrote, are not inputs.
    """
    images, unknown = find_images(paths, plan)
    images = _label_files(images, plan) if plan.method == "measure" else images
    items = [_accompanied(image, plan) for image in images]
    taken = {identity(other) for item in items for other in item.companions.values() if other != item.path}
    taken.update(identity(path) for path in outputs_in(plan.folder))
    items = [item for item in items if identity(item.path) not in taken]
    if (plan.model or plan.save_model) and any(map(_is_painted, items)):  # The model carries over to the others.
        items = [item if _is_painted(item) else _without_seeds(item) for item in items]
    named = [replace(item, name=name) for item, name in zip(items, _distinct_names(items, plan), strict=True)]
    return named, [path for path in unknown if identity(path) not in taken]


def _label_files(images: list[Item], plan: Plan) -> list[Item]:
    """Named after their images. Of a folder of results only the objects count, or with --objects the labels."""
    searched = {image.path.parent for image in images if image.relative.name}
    results = {identity(file) for folder in searched for file in outputs_in(folder)}
    wanted = "_labels" if "split" in (plan.objects or {}) else "_objects"
    kept = [image for image in images if identity(image.path) not in results or image.name.endswith(wanted)]
    return [replace(image, name=re.sub("(?<=.)_(objects|labels)$", "", image.name)) for image in kept]


def _accompanied(image: Item, plan: Plan) -> Item:
    companions = {role: _companion(image, pattern) for role, pattern in plan.patterns.items()}
    background = background_of(companions["mask"]) if "mask" in companions else None
    image = replace(image, companions=companions, mask_background=background)
    if not (companions and (series := image.layout(plan).series)):
        return image
    count = len(titles_in(image.path))
    paired = {role: series for role, path in companions.items() if len(titles_in(path)) == count}
    return replace(image, companion_series=paired)


def _is_painted(item: Item) -> bool:
    return "seeds" in item.companions and item.companions["seeds"].exists()


def _without_seeds(item: Item) -> Item:
    return replace(item, companions={role: path for role, path in item.companions.items() if role != "seeds"})


def check_inputs_are_spared(items: list[Item], plan: Plan, reports: list[str]) -> None:
    """Not even --overwrite may replace a file that the run reads, or clear it away as an outdated output."""
    images = (part for item in items for part in parts_of(item.path, item.layout(plan).series))
    read = {identity(path) for path in (*images, *(path for item in items for path in item.companions.values()))}
    at_stake = [plan.folder / name for name in reports] + ([plan.save_model] if plan.save_model else [])
    for item in items:
        earlier = record_of(item, plan).read().get("outputs", ())
        at_stake += [plan.folder / name for name in (*output_names(item, plan).values(), *earlier)]
    for path in at_stake:
        if identity(path) in read:
            raise ValueError(f"{path} is read by this run, which would also replace it; write to another place.")


def _companion(image: Item, pattern: str) -> Path:
    """A pattern's {name} is that of the series or field if there is such a file, and else that of the image's file."""
    names = dict.fromkeys((image.name, stem(image.path)))
    varies = bool(NAME.search(pattern))
    places = (Path(), image.path.parent)[: 1 + varies]
    files = [place / _filled_in(pattern, name) for name in names for place in places]
    file = next((file for file in files if file.exists()), files[0])
    if any(old for old, _ in NAME.findall(pattern)) and identity(file) == identity(image.path):
        return Path(pattern)  # The name lacks the text to replace, and the input must not stand in for the file.
    if not file.is_dir() or (varies and image.path.is_dir()):
        return file
    if image.well and (file / image.relative).exists():  # The same field of another plate.
        return file / image.relative
    return file if family(file) else _namesake(image, names, file)


def _filled_in(pattern: str, name: str) -> str:
    """Of several places in the name that hold the old text, the last is changed."""
    return NAME.sub(lambda found: found[2].join(name.rsplit(found[1], 1)) if found[1] else name, pattern)


def _namesake(image: Item, names: Iterable[str], folder: Path) -> Path:
    """The image of the same name in a folder, or in the same subfolder of it. Its ending may differ."""
    below = folder / image.relative.parent
    for place, name in product(dict.fromkeys((below, folder)), names):
        others = [file for file in (place / f"{name}{known}" for known in ENDINGS) if file.exists()]
        if len(others) == 1:
            return others[0]
        if others:
            break
    is_volume = image.path.is_dir() and not family(image.path)
    return folder / image.relative if is_volume else below / image.path.name


def _distinct_names(items: list[Item], plan: Plan) -> list[str]:
    """The name that an earlier run gave, or the file's; where two share it, with their folders, format or a digest."""
    earlier = {}
    for stored in finished_in(plan.folder).values():
        source = stored["report"].get("source") or identity(Path(stored["report"]["file"]))
        earlier[source, stored["key"].get("layout", {}).get("series") or 0] = stored["report"]["name"]
    kept = [earlier.get((identity(item.path), item.layout(plan).series or 0)) for item in items]
    namings: list[Callable[[Item], str]] = [
        lambda item: f"{item.path.absolute().parent.name}_{item.name}",
        lambda item: "_".join((*item.relative.parent.parts, item.name + ending(item.path).replace(".", "_"))),
        lambda item: f"{item.name}_{hashlib.sha256(os.fsencode(identity(item.path))).hexdigest()[:12]}",
    ]
    names = [old or item.name for old, item in zip(kept, items, strict=True)]
    for naming in namings:
        counts = Counter(map(_folded, names))
        names = [
            naming(item) if counts[_folded(name)] > 1 and not old else name
            for name, old, item in zip(names, kept, items, strict=True)
        ]
    return names


def _folded(name: str) -> str:
    """macOS and Windows take names that differ only in case, or in how an accent is coded, to be the same."""
    return unicodedata.normalize("NFC", name).casefold()
