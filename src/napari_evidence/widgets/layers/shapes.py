"""A Shapes layer as a mask."""

import math

import numpy as np
from napari.layers import Layer, Shapes

from .axes import Axes
from .snapshot import Snapshot, to_world
from .units import conversion

_MOST_PIXELS = 2**24
"""Over larger images the mask has larger pixels."""


def filled(shapes: Shapes, image: Layer, axes: Axes) -> Snapshot:
    """The inside of the shapes, on the image's pixels. Shapes that all lie on one slice hold for every slice."""
    if not shapes.nshapes:
        raise ValueError(f"'{shapes.name}' has no shape. Draw around what is to be segmented, or choose no mask.")
    count = min(shapes.ndim, image.ndim)
    factors = conversion(shapes.units[-count:], image.units[-count:])
    own_to_world, to_image = to_world(shapes)[-count - 1 : -1], np.linalg.inv(to_world(image))[-count - 1 : -1]
    outlines = []
    for corners in shapes.data:
        world = np.zeros((len(corners), image.ndim + 1))
        world[:, -count - 1 : -1], world[:, -1] = np.c_[corners, np.ones(len(corners))] @ own_to_world.T * factors, 1
        outlines.append(world @ to_image.T)
    if len(np.unique(np.concatenate(outlines)[:, :-2].round(), axis=0)) == 1:
        count = 2
    shape = np.array(axes.shape[: image.ndim][-count:])
    step = np.ones(count, int)
    step[-2:] = math.ceil(math.sqrt(shape.prod() / _MOST_PIXELS))
    coarse = [(outline[:, -count:] - (step - 1) / 2) / step for outline in outlines]
    coarse = [np.c_[outline[:, :-2].round(), outline[:, -2:]] for outline in coarse]
    inside = Shapes(coarse, shape_type=shapes.shape_type).to_labels(tuple(-(-shape // step))) > 0
    grid = np.diag([*step, 1.0])
    grid[:-1, -1] = (step - 1) / 2
    placed = to_world(image)[-count - 1 :, -count - 1 :] @ grid
    return Snapshot(shapes.name, inside, False, False, placed, image.units[-count:])
