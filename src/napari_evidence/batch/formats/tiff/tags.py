"""The tags that pass from an image to its results."""

from typing import Any

import tifffile

ORIENTATION, GDAL_METADATA, NODATA = 274, 42112, 42113
PLACING = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
"""GeoTIFF's pixel scale, tie points, transformation and keys, and the coefficients of a satellite's camera."""


def placing_tags(page: tifffile.TiffPage) -> list[tuple[Any, ...]]:
    """Those that the page has, in the form that tifffile writes."""
    tags = (page.tags[code] for code in PLACING if code in page.tags)
    return [
        (tag.code, int(tag.dtype), tag.count, tag.value.encode() if isinstance(tag.value, str) else tag.value, True)
        for tag in tags
    ]
