"""Segment noisy images without training data, and see where the result is unsure."""

import lazy_loader

from . import measure

# Only a subpackage's first import names it here. With that done, `measure` is free to be the public function.
del measure

__version__ = "0.2.0"

# The names are listed in __init__.pyi and load on first use, so importing the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
