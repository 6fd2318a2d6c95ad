"""Which images a TIFF file holds. In OME-TIFF, one file may describe the images of many, and one image span many."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from ..limits import RefusedError, check_series
from ..sidecars import sidecars
from .checks import check_pages, check_planes

OVERVIEWS = ("Thumbnail", "Label", "Macro", "Map")
"""What slide scanners store beside the scan."""


class Chosen(NamedTuple):
    file: tifffile.TiffFile
    series: tifffile.TiffPageSeries
    ome: Element | None
    """The Pixels element that describes the series."""
    notes: tuple[str, ...]


def series(path: Path) -> list[str]:
    with tifffile.TiffFile(path) as file:
        if images := _own_images(file, _ome_root(file)):
            return [image.get("Name", "") for image in images]
        return [one.name for one in _measured(file)]


def parts(path: Path, series: int | None) -> list[Path]:
    with tifffile.TiffFile(path) as file:
        images = _own_images(file, root := _ome_root(file))[series or 0 :][:1]
    links = (link for image in images for link in image.iterfind("{*}Pixels/{*}TiffData/{*}UUID"))
    names = {link.get("FileName", path.name) for link in links if link.text != root.get("UUID")} - {path.name}
    return [path, *(path.parent / name for name in sorted(names)), *sidecars(path)]


@contextmanager
def opened(path: Path, number: int | None) -> Iterator[Chosen]:
    with tifffile.TiffFile(path) as file:
        check_pages(file)
        images = _own_images(file, root := _ome_root(file))
        if not images:
            notes = check_series(number, len(measured := _measured(file)))
            yield Chosen(file, measured[number or 0], None, notes)
            return
    notes = check_series(number, len(images))
    image = images[number or 0]
    (pixels,) = image.iterfind("{*}Pixels")
    check_planes(pixels, path.stat().st_size)
    if lost := [part.name for part in parts(path, number) if not part.exists()]:
        raise RefusedError(f"some of its planes are in {lost[0]}, which is missing; keep such files together")
    # Given this image alone, tifffile opens only its files, and does not stack Micro-Manager's positions.
    root[:] = [element for element in root if element is image or not element.tag.endswith("}Image")]
    with tifffile.TiffFile(path, omexml=ElementTree.tostring(root, "unicode"), is_mmstack=False) as file:
        yield Chosen(file, file.series[0], pixels if file.series[0].kind == "ome" else None, notes)


def _measured(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    first, *others = file.series
    return [first, *(one for one in others if not (one.name in OVERVIEWS or one.keyframe.subfiletype & 0b101))]


def _ome_root(file: tifffile.TiffFile) -> Element:
    """The XML of an OME-TIFF, which it may leave to a companion file. Empty for other files."""
    if not file.is_ome:
        return Element("OME")
    root = ElementTree.fromstring(file.ome_metadata or "")
    if (link := root.find("{*}BinaryOnly")) is None:
        return root
    companion = Path(file.filehandle.dirname, link.get("MetadataFile", ""))
    if not companion.is_file():
        return root
    whole = ElementTree.fromstring(
        companion.read_bytes() if companion.suffix in (".ome", ".xml") else tifffile.tiffcomment(companion) or ""
    )
    whole.attrib = root.attrib  # Its UUID says which planes are in this file.
    return whole


def _own_images(file: tifffile.TiffFile, root: Element) -> list[Element]:
    """The images that have planes in this file."""

    def is_here(planes: Element) -> bool:
        link = planes.find("{*}UUID")
        return link is None or link.text == root.get("UUID") or link.get("FileName") == file.filename

    images = [image for image in root.iterfind("{*}Image") if image.find("{*}Pixels/{*}TiffData") is not None]
    return [image for image in images if any(map(is_here, image.iterfind("{*}Pixels/{*}TiffData")))] or images
