"""One colour for each class, shared by the seeds, the segmentation and the plots."""

import itertools
from typing import Any

import numpy as np
from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap, label_colormap

ClassColours = dict[int, Any]

CLEAR = (0.0, 0.0, 0.0, 0.0)
_PERIOD = 49
_YELLOW = (1.0, 0.85, 0.1, 1.0)
"""For class 1. napari's dark brown is lost on most images."""
_NAPARI = label_colormap(_PERIOD)


def colormap_with(colours: ClassColours) -> CyclicLabelColormap:
    """These ids in these colours, and any others as usual.

    A DirectLabelColormap would be plainer, but its first use holds the event loop for seconds while napari compiles.
    """
    period = next(n for n in itertools.count(_PERIOD) if len({class_id % n for class_id in colours}) == len(colours))
    cycle = _NAPARI.map(np.arange(period + 1, dtype=np.uint16))
    for class_id, colour in [(1, _YELLOW), *colours.items()]:
        cycle[1 + (class_id - 1) % period] = colour
    return CyclicLabelColormap(colors=cycle)


def class_colours(class_ids: tuple[int, ...], seeds: Layer | None) -> ClassColours:
    """The colours of the seeds or, without seeds, those that new seeds would have."""
    palette = seeds.colormap if isinstance(seeds, Labels) else colormap_with({})
    palette = palette.model_copy(update={"use_selection": False})
    return dict(zip(class_ids, map(tuple, palette.map(np.array(class_ids)).tolist()), strict=True))
