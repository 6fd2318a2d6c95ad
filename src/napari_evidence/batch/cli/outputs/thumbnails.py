"""A small picture of each input, with the outline of its result."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...formats.raster import Raster, in_order

SIDE = 224
LAZY_WINDOW = 1024
OUTLINE = (255, 200, 0)


def write_thumbnail(path: Path, raster: Raster, labels: Any) -> None:
    """Show the middle plane. Of an image that is read in blocks, show the middle of that."""
    window: dict[str, Any] = {axis: raster.length(axis) // 2 for axis in "tz"} | {"c": slice(3 if raster.colour else 1)}
    for axis in "yx":
        first = max(0, (raster.length(axis) - LAZY_WINDOW) // 2)
        coarse = slice(None, None, max(1, max(map(raster.length, "yx")) // (2 * SIDE)))
        window[axis] = slice(first, first + LAZY_WINDOW) if raster.is_lazy else coarse
    pixels, ids = (
        in_order(np.asarray(array[tuple(map(window.get, axes))]), axes.replace("t", "").replace("z", ""), "yxc")[0]
        for array, axes in ((raster.data, raster.axes), (labels, raster.label_axes))
    )
    zoom = SIDE / max(ids.shape)
    size = (max(1, round(zoom * ids.shape[1])), max(1, round(zoom * ids.shape[0])))
    shown = Image.fromarray(_stretched(pixels)).resize(size, Image.Resampling.BOX).convert("RGB")
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(ids.shape, size[::-1], strict=True)
    )
    shown.paste(OUTLINE, mask=Image.fromarray(_outline(ids[rows][:, columns])))
    shown.save(path, quality=90, subsampling=0)  # Not atomic, as nothing reads it until its record is finished.


def _outline(ids: np.ndarray) -> np.ndarray:
    outline = np.zeros(ids.shape, bool)
    outline[1:] = ids[1:] != ids[:-1]
    outline[:, 1:] |= ids[:, 1:] != ids[:, :-1]
    return outline


def _stretched(pixels: np.ndarray) -> np.ndarray:
    """As bytes, with the darkest and the brightest half percent clipped, and NaN black."""
    values = (pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).astype(np.float64)
    sample = values[::4, ::4]
    ranked = np.sort(sample[np.isfinite(sample)])
    low, high = ranked[[len(ranked) // 200, -1 - len(ranked) // 200]] if len(ranked) else (0, 1)
    np.fmax(values, low, out=values)
    np.minimum(values, high if high > low else low + 1, out=values)
    values -= low
    values *= 255 / (high - low or 1)
    return values.astype(np.uint8)
