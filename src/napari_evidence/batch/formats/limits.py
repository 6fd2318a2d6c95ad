"""How large a file may be, and may claim to be. These checks run before any pixel is read."""

from math import prod

import numpy as np

WHOLE_BYTES = 2**32
"""The most that is decoded in one piece."""
HARMLESS_BYTES = 2**28
BEST_COMPRESSION = 50_000
"""Zstandard packs a blank image about 33,000 times, and the other codecs less."""
BEST_GZIP = 1032
DAMAGED = "it is damaged or incomplete, so copy or export it again"
BLOCK_ROUTE = "save it as tiled TIFF or as OME-Zarr, which are segmented block by block"


class RefusedError(ValueError):
    """A file is not read, and the message names the remedy, as those of the formats' libraries do not."""


def check_claim(shape: tuple[int, ...], dtype: np.dtype, stored: int, compression: int = BEST_COMPRESSION) -> None:
    """Refuse a header that claims more pixels than the stored bytes can hold."""
    claimed = prod(shape) * dtype.itemsize
    if claimed > max(HARMLESS_BYTES, stored * compression):
        raise RefusedError(
            f"it claims an image of shape {shape}, {claimed / 1e9:,.1f} GB, but holds only {stored:,} bytes; " + DAMAGED
        )


def check_whole(shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse an image, strip or chunk that is too large to decode at once."""
    if prod(shape) * dtype.itemsize > WHOLE_BYTES:
        raise RefusedError(
            f"a piece of shape {shape} would have to be read at once, and the limit is {WHOLE_BYTES >> 30} GiB; "
            + BLOCK_ROUTE
        )


def check_complete(complete: bool) -> None:
    """Many libraries fill what a file lacks with zeros, which must not be segmented as if measured."""
    if not complete:
        raise RefusedError(f"some of its pixels are missing; {DAMAGED}")


def check_series(series: int | None, count: int) -> tuple[str, ...]:
    """Refuse a series that does not exist, and give a note if the user has not chosen among several."""
    if series is not None and series >= count:
        raise RefusedError(f"it has {count} series, numbered from 0, so --series {series} does not exist")
    note = f"Read the first of {count} series; --series picks another, or all."
    return (note,) if series is None and count > 1 else ()
