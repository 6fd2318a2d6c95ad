"""A seeds layer, ready to paint."""

import math
from typing import Any

import numpy as np
from napari.layers import Labels, Layer

from .axes import Axes
from .colours import colormap_with
from .placement import as_layer_data, placement
from .tags import TAG

_MOST_PIXELS = 2**26
"""Over larger images the seeds have larger pixels, which strokes can afford."""


def add_seeds(viewer: Any, source: Layer, axes: Axes, strokes: np.ndarray | None = None) -> Labels:
    """Add and select the layer, with the brush in hand. `strokes` are repeated on each separate image."""
    pixels = axes.pixels
    coarseness = 1 if strokes is not None else math.ceil(math.sqrt(pixels.size / _MOST_PIXELS))
    step = np.array([coarseness if letter in "yx" else 1 for letter in pixels.letters])
    data = np.zeros(-(-np.array(pixels.shape) // step), np.uint8)
    if strokes is not None:
        data[...] = np.expand_dims(strokes, pixels.positions("t"))
    layer = viewer.add_labels(
        as_layer_data(data, source, axes),
        name=f"{source.name} seeds",
        metadata={TAG: {"role": "seeds", "options": {}, "complete": True}},
        colormap=colormap_with({}),
        opacity=0.9,
        **placement(source, axes, step=step),
    )
    layer.brush_size = max(3, min(pixels.lengths("yx")) // (50 * coarseness))
    layer.mode = "paint"
    return layer
