"""TIFF in its dialects (plain, ImageJ, OME, GeoTIFF, LSM and slide scanners'), through tifffile."""

from .contents import parts, series
from .reading import read
from .writing import write

__all__ = ["parts", "read", "series", "write"]
