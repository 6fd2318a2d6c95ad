"""From the paths on a command line to the images that they stand for."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..formats.reading import parts_of, series_in
from ..formats.registry import family, files_in, module_for, reader_of, stem
from .outputs.records import identity, outputs_in
from .plan import Item, Plan


def find_images(paths: Iterable[Path], plan: Plan) -> tuple[list[Item], list[Path]]:
    """The images, each once and with the name that it would like, and what their folders hold of no known format."""
    images: dict[tuple[str, int | None], Item] = {}
    unknown: list[Path] = []
    spanned: set[str] = set()
    for path in paths:
        for image in _in_folder(path, path, plan, unknown) if _is_folder(path) else _in_file(path, path, plan):
            own = identity(image.path)
            if own not in spanned:
                images.setdefault((own, image.series), image)
                spanned |= {identity(part) for part in parts_of(image.path, image.layout(plan).series)} - {own}
    return list(images.values()), [path for path in unknown if identity(path) not in spanned]


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not family(path)


def _in_folder(folder: Path, root: Path, plan: Plan, unknown: list[Path]) -> Iterator[Item]:
    results = {identity(path) for path in outputs_in(folder)} if folder != root and plan.method != "measure" else set()
    inside = {path: family(path) for path in files_in(folder) if identity(path) not in results}
    images = [path for path, kind in inside.items() if kind not in ("", "dicom")]
    if "dicom" in inside.values():
        yield from _dicom_series(folder, root, plan)
    if plan.slices and images:
        if reader_of(folder) == "dicom" or identity(folder) == identity(plan.folder):
            raise ValueError(f"--slices needs {folder} to hold only the slices, and no DICOM files or results.")
        yield Item(stem(folder), folder, relative=folder.relative_to(root))
    else:
        for path in images:
            yield from _in_file(path, root, plan)
    for path in (path for path, kind in inside.items() if not kind):
        if not (plan.recursive and path.is_dir()):
            unknown.append(path)
        elif not folder.resolve().is_relative_to(path.resolve()):  # A link may lead back up.
            yield from _in_folder(path, root, plan, unknown)


def _in_file(path: Path, root: Path, plan: Plan) -> Iterator[Item]:
    whole, images = Item(stem(path), path, relative=path.relative_to(root)), []
    if family(path) == "ome_zarr":
        from ..formats.ome_zarr import fields

        with suppress(Exception):  # Reading a damaged store names the cause.
            images = [Item(name, at, well=well, relative=at.relative_to(root)) for at, name, well in fields(path)]
    for image in images or [whole]:
        yield from _each_series(image) if plan.all_series else [image]


def titles_in(path: Path) -> list[str]:
    """What a file calls its series."""
    try:
        return series_in(path)
    except (ValueError, OSError):  # Reading it names the cause.
        return []


def _each_series(image: Item) -> list[Item]:
    if len(titles := titles_in(image.path)) < 2:
        return [image]
    return [replace(image, name=f"{image.name}_s{n}", series=n, title=title) for n, title in enumerate(titles)]


def _dicom_series(folder: Path, root: Path, plan: Plan) -> Iterator[Item]:
    """Slices are named after their folder, and a file that stands alone after itself."""
    whole = Item(stem(folder), folder, relative=folder.relative_to(root))
    groups: list[list[Path]] = []
    with suppress(ValueError):  # Reading it names the library that is missing.
        groups = module_for(folder).files_by_series(folder)
    if plan.layout.series is not None or not groups:
        yield whole
        return
    volumes = [image for image, files in zip(_each_series(whole), groups, strict=True) if len(files) > 1]
    yield from [replace(volumes[0], name=whole.name)] if len(volumes) == 1 else volumes
    yield from (Item(stem(file), file, relative=file.relative_to(root)) for file, *more in groups if not more)
