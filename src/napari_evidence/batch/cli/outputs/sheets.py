"""The sheets of thumbnails on which a folder of results is checked by eye."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from imagecodecs import PNG, png_encode
from PIL import Image, ImageDraw, ImageFont

from ....core.atomic import whole_or_nothing
from .thumbnails import SIDE

COLUMNS = 8
PER_SHEET = 96
CAPTION = 34
GAP = 6
SHEETS_AT_ONCE = 4
Thumbnail = tuple[Path, str, str]
"""Its file, its name and a remark."""


def sheet_names(count: int) -> list[str]:
    return [
        "sheet.png" if first == 0 else f"sheet-{first // PER_SHEET + 1}.png" for first in range(0, count, PER_SHEET)
    ]


def write_sheets(folder: Path, thumbnails: Sequence[Thumbnail]) -> None:
    """Lay out the thumbnails in the given order."""
    paths = [folder / name for name in sheet_names(len(thumbnails))]
    pages = [thumbnails[first : first + PER_SHEET] for first in range(0, len(thumbnails), PER_SHEET)]
    with ThreadPoolExecutor(SHEETS_AT_ONCE) as threads:
        list(threads.map(_write_sheet, paths, pages))


def _write_sheet(path: Path, thumbnails: Sequence[Thumbnail]) -> None:
    # Matplotlib's font knows most alphabets, and is found without the wait for an import.
    matplotlib = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    font = ImageFont.truetype(matplotlib / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", 12)
    width, height = SIDE + GAP, SIDE + CAPTION + GAP
    size = (min(len(thumbnails), COLUMNS) * width + GAP, -(-len(thumbnails) // COLUMNS) * height + GAP)
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    for place, (file, title, remark) in enumerate(thumbnails):
        left, top = GAP + place % COLUMNS * width, GAP + place // COLUMNS * height
        title = title if len(title) <= 30 else f"{title[:12]}…{title[-17:]}"
        draw.text((left, top), "".join(filter(str.isprintable, title)), "black", font)
        draw.text((left, top + CAPTION // 2 - 1), remark, "dimgrey", font)
        with Image.open(file) as thumbnail:
            sheet.paste(thumbnail, (left, top + CAPTION))
    with whole_or_nothing(path) as partial:  # Pillow would try every filter on every row, at three times the cost.
        partial.write_bytes(png_encode(np.asarray(sheet), level=1, filter=PNG.FILTER.SUB))
