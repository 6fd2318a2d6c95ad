"""Image files, read and written with their axes, pixel size and place. One module knows each family of formats."""

from .axes import Layout
from .raster import Raster
from .reading import describe_image, read_image, read_labels
from .writing import write_labels, write_like

__all__ = ["Layout", "Raster", "describe_image", "read_image", "read_labels", "write_labels", "write_like"]
