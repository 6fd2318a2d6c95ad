"""What is known of a layer's axes, channels and pixel size: from the user, from the layer, or else from its file."""

import re
import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from .axes import Axes, named_axes, readings
from .tags import TAG, tag_of
from .units import conversion, length_symbol

ALPHA = "alpha"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Calibration:
    letters: str | None = None
    """What each axis of the layer's data is, where that is known."""
    channel_names: tuple[str, ...] = ()
    sizes: dict[Any, float] | None = None
    """The pixel size, by an axis's position or by its letter."""
    unit: str | None = None
    offsets: dict[str, float] | None = None
    """Where the file puts its first pixel, by letter."""
    background: int | None = None
    """For a file of labels that this plugin wrote."""
    file_axes: str | None = None
    """How the command line reads the layer's file, or each file of its stack."""
    values: Any = None
    """What the file's stored values mean, where that is not what the layer has: NaN for nodata, or rescaled."""

    def spacing(self, axes: Axes) -> tuple[float, ...] | None:
        """The pixel size along each spatial axis, in one unit. Slices of unknown distance are taken for cubes."""
        if not (sizes := self.sizes):
            return None
        spacing = tuple(
            sizes.get(axis) or sizes.get(axes.letters[axis]) or sizes.get("x", 1.0) for axis in axes.positions("zyx")
        )
        return spacing if self.unit or set(spacing) != {1.0} else None


_FILES: weakref.WeakKeyDictionary[Layer, tuple[object, Calibration]] = weakref.WeakKeyDictionary()


def full_resolution(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def is_rgb(layer: Layer) -> bool:
    return bool(getattr(layer, "rgb", False))


def calibration_of(layer: Layer) -> Calibration:
    """napari's own reader drops all that a file says of its pixels, so the file fills in what the layer lacks."""
    shape, tag = tuple(full_resolution(layer).shape), tag_of(layer)
    if layer not in _FILES or _FILES[layer][0] != (id(layer.data), shape):
        _FILES[layer] = (id(layer.data), shape), _from_file(layer, shape)
    known = _FILES[layer][1]
    made_from = tag.get("axes", "")  # An output has its source's axes, less some.
    letters = made_from if len(made_from) == len(shape) else made_from.replace("c", "")[-len(shape) :]
    known = replace(
        known,
        letters=letters or named_axes(layer.axis_labels, is_rgb(layer)) or known.letters,
        channel_names=tuple(layer.metadata.get("channel_names") or known.channel_names),
    )
    if spacing := tag.get("spacing"):
        spatial = [letter for letter in made_from if letter in "zyx"] or "zyx"[-len(spacing) :]
        return replace(known, sizes=dict(zip(spatial, spacing, strict=True)), unit=tag.get("unit"))
    unit = next(filter(None, map(length_symbol, reversed(layer.units))), None)
    steps = _steps(layer) * conversion(layer.units, [unit or "pixel"] * layer.ndim)
    return (
        replace(known, sizes=dict(enumerate(steps.tolist())), unit=unit, offsets=None)
        if unit or (steps != 1).any()
        else known
    )


def readings_of(layer: Layer) -> list[Axes]:
    return readings(tuple(full_resolution(layer).shape), is_rgb(layer), calibration_of(layer).letters)


def origin_of(layer: Layer, axes: Axes) -> tuple[float, ...]:
    """Where the first pixel lies along each spatial axis, in the unit of the layer's calibration."""
    known, spatial = calibration_of(layer), axes.positions("zyx")
    moved = (np.asarray(layer.data_to_world(np.zeros(layer.ndim))) / _steps(layer))[spatial] * (
        known.spacing(axes) or 1
    )
    return tuple((moved + [(known.offsets or {}).get(axes.letters[axis], 0) for axis in spatial]).tolist())


def describe_pixel_size(layer: Layer, axes: Axes) -> str:
    known = calibration_of(layer)
    sizes = (np.format_float_positional(size, 4, fractional=False, trim="-") for size in known.spacing(axes) or ())
    return f"{' x '.join(sizes)} {known.unit or ''}".strip()


def state_pixel_size(layer: Layer, axes: Axes, text: str) -> None:
    """Note on the layer a size as typed, such as "0.5 µm" or "2 x 0.5 x 0.5 um". An empty text takes it back."""
    tag = {name: value for name, value in tag_of(layer).items() if name not in ("spacing", "unit")}
    if text.strip():
        spacing, unit = _parse(text, [letter for letter in axes.letters if letter in "zyx"])
        tag |= {"spacing": spacing, "unit": unit}
    layer.metadata[TAG] = tag


def _parse(text: str, letters: list[str]) -> tuple[tuple[float, ...], str | None]:
    if "." not in text:
        text = re.sub(r"(?<![\d,])(\d+),(\d+)(?![\d,]\d)", r"\1.\2", text)  # A decimal comma.
    found = re.fullmatch(rf"\s*({_NUMBER}(?:[\s,;x*\u00d7]+{_NUMBER})*)\s*([^\W\d_]*)\s*", text)
    sizes = [float(size) for size in re.findall(_NUMBER, found[1])] if found else []
    unit = length_symbol(found[2]) if found and found[2] else None
    if (
        not found
        or (found[2] and not unit)
        or len(sizes) > len(letters)
        or not all(0 < size < np.inf for size in sizes)
    ):
        example = "2 x 0.5 x 0.5 um" if len(letters) > 2 else "0.5 um"
        raise ValueError(
            f"'{text}' is no pixel size. Give sizes along {', '.join(letters)} and a unit, as in {example}."
        )
    return tuple(sizes + sizes[-1:] * (len(letters) - len(sizes))), unit


def _steps(layer: Layer) -> np.ndarray:
    """The length of one pixel along each axis, in that axis's unit."""
    return np.abs(layer.scale) * np.linalg.norm(layer.affine.linear_matrix, axis=0).round(12)


def _from_file(layer: Layer, shape: tuple[int, ...]) -> Calibration:
    """Nothing, unless the layer has the file's shape but for an alpha channel, axes of length 1 or a stack of files."""
    if (path := layer.source.path) is None:
        return Calibration()
    from ...batch.cli.outputs.records import background_of
    from ...batch.formats import describe_image

    try:
        file = describe_image(Path(path))
    except (ValueError, OSError):
        return Calibration()
    if layer.source.reader_plugin == "napari-evidence":  # It has told the layer all, and has reordered the axes.
        return Calibration(file_axes=file.axes)
    lengths, letters, names = [length for length in shape if length > 1], file.axes, tuple(file.channel_names)
    stored = list(file.data.shape)
    if lengths == [*stored, 2] or (file.colour and lengths == [*stored[:-1], 4]):
        letters, stored = letters.removesuffix("c") + "c", lengths
        names = (*(("red", "green", "blue") if file.colour else ("grey",)), ALPHA)
    if stored not in (lengths, lengths[1:]):
        return Calibration()
    named = iter(letters)
    return Calibration(
        "".join(next(named) if length > 1 else "t" for length in shape) if stored == lengths else None,
        names,
        dict(file.spacing),
        file.unit and length_symbol(file.unit),
        dict(file.origin),
        file.background or background_of(Path(path)),
        letters,
        _meant_values(layer, Path(path)) if file.converted and lengths == list(file.data.shape) else None,
    )


def _meant_values(layer: Layer, path: Path) -> Any:
    """None if the layer no longer has what napari read."""
    from napari.plugins.io import read_data_with_plugins

    from ...batch.formats import read_image

    if layer.source.reader_plugin != "napari" or not isinstance(layer, Image) or not isinstance(layer.data, np.ndarray):
        return None
    stored = read_data_with_plugins([str(path)], plugin="napari")[0][0][0]
    return read_image(path).data.reshape(stored.shape) if np.array_equal(stored, layer.data, equal_nan=True) else None
