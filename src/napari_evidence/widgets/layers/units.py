"""napari's units. Each layer's transform is in its own, and the viewer shows all in the smallest of them."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pint
from napari.layers import Layer

from ...batch.formats.units import LENGTHS, unit_named


@functools.cache
def _factor(unit: str, wanted: str) -> float:
    try:
        return float(f"{pint.Quantity(1, unit).m_as(wanted):.12g}")
    except pint.DimensionalityError:  # Between pixels and lengths, napari takes the numbers as they are.
        return 1.0


def conversion(units: Sequence[Any], wanted: Sequence[Any]) -> np.ndarray:
    """For each axis, the factor that turns a length in `units` into one in `wanted`."""
    return np.array([_factor(str(own), str(other)) for own, other in zip(units, wanted, strict=True)])


def to_viewer(viewer: Any, layer: Layer) -> np.ndarray:
    """The factors from a layer's units to those of the viewer's sliders, cursor and camera."""
    return conversion(layer.units, (viewer.layers.units or layer.units)[-layer.ndim :])


def data_position(viewer: Any, layer: Layer, position: Any) -> np.ndarray:
    """Where a position in the viewer lies among the layer's pixels."""
    return np.asarray(layer.world_to_data(np.asarray(position)[-layer.ndim :] / to_viewer(viewer, layer)))


def length_symbol(unit: Any) -> str | None:
    """Such as "µm" for "micrometer". None for what is no length, as a pixel is not."""
    if name := unit_named(unit):  # pint's symbols for a micron differ between its releases, and from those of files.
        return LENGTHS[name].symbol
    try:
        known = pint.Unit(str(unit))
    except (pint.PintError, ValueError):
        return None
    return f"{known:~}" if known.is_compatible_with("meter") else None


def full_name(symbol: str | None) -> str | None:
    """The unit as files spell it."""
    return symbol and str(pint.Unit(symbol))
