"""Outlined thumbnails, and the sheets on which they are checked by eye."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from .atomic import whole_or_nothing
from .picture import Picture, in_order

SIDE = 224
COLUMNS = 8
PER_SHEET = 96
CAPTION = 34
GAP = 6
LAZY_WINDOW = 1024
OUTLINE = (255, 200, 0)


def write_thumbnail(path: Path, picture: Picture, labels: Any) -> None:
    """Show the middle plane. Of an image that is read in blocks, show the middle of that."""
    window: dict[str, Any] = {axis: picture.length(axis) // 2 for axis in "tz"} | {
        "c": slice(3 if picture.colour else 1)
    }
    for axis in "yx":
        first = max(0, (picture.length(axis) - LAZY_WINDOW) // 2)
        coarse = slice(None, None, max(1, max(map(picture.length, "yx")) // (2 * SIDE)))
        window[axis] = slice(first, first + LAZY_WINDOW) if picture.is_lazy else coarse
    pixels, ids = (
        in_order(np.asarray(array[tuple(map(window.get, axes))]), axes.replace("t", "").replace("z", ""), "yxc")[0]
        for array, axes in ((picture.data, picture.axes), (labels, picture.label_axes))
    )
    zoom = SIDE / max(ids.shape)
    size = (max(1, round(zoom * ids.shape[1])), max(1, round(zoom * ids.shape[0])))
    shown = np.array(Image.fromarray(_stretched(pixels)).resize(size, Image.Resampling.BOX).convert("RGB"))
    ids = np.asarray(Image.fromarray(ids.astype(np.int32)).resize(size, Image.Resampling.NEAREST))
    shown[1:][ids[1:] != ids[:-1]] = shown[:, 1:][ids[:, 1:] != ids[:, :-1]] = OUTLINE
    with whole_or_nothing(path) as partial:
        Image.fromarray(shown).save(partial, "JPEG", quality=90, subsampling=0)


def _stretched(pixels: np.ndarray) -> np.ndarray:
    values = (pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).astype(np.float64)
    sample = values[::3, ::3][np.isfinite(values[::3, ::3])]
    low, high = np.percentile(sample, (0.5, 99.5)) if sample.size else (0, 1)
    return np.nan_to_num(((values - low) * (255 / (high - low or 1))).clip(0, 255)).astype(np.uint8)


def sheet_names(count: int) -> list[str]:
    return [
        "sheet.png" if first == 0 else f"sheet-{first // PER_SHEET + 1}.png" for first in range(0, count, PER_SHEET)
    ]


def write_sheets(folder: Path, tiles: Sequence[tuple[Path, str, str]]) -> None:
    """Lay out thumbnails, each with a name and a remark, in the given order."""
    # Matplotlib's font knows most alphabets, and finding it without an import saves a fifth of a second.
    matplotlib = Path(str(getattr(find_spec("matplotlib"), "origin", ""))).parent
    font = ImageFont.truetype(matplotlib / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf", 12)
    width, height = SIDE + GAP, SIDE + CAPTION + GAP
    for number, name in enumerate(sheet_names(len(tiles))):
        page = tiles[number * PER_SHEET :][:PER_SHEET]
        sheet = Image.new(
            "RGB", (min(len(page), COLUMNS) * width + GAP, -(-len(page) // COLUMNS) * height + GAP), "white"
        )
        draw = ImageDraw.Draw(sheet)
        for place, (thumbnail, title, remark) in enumerate(page):
            left, top = GAP + place % COLUMNS * width, GAP + place // COLUMNS * height
            title = title if len(title) <= 30 else f"{title[:12]}…{title[-17:]}"
            draw.text((left, top), "".join(filter(str.isprintable, title)), "black", font)
            draw.text((left, top + CAPTION // 2 - 1), remark, "dimgrey", font)
            with Image.open(thumbnail) as tile:
                sheet.paste(tile, (left, top + CAPTION))
        with whole_or_nothing(folder / name) as partial:
            sheet.save(partial, "PNG", compress_level=1)
