"""Settling what each axis of a raster is, from what its file and the user say."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .raster import UNKNOWN, Raster

# Positions (P, R) and the tiles of a mosaic (M) are separate images, and wavelengths (E) are channels.
LETTERS = dict.fromkeys("TPRM", "t") | dict.fromkeys("CEλ", "c") | {label: label.lower() for label in "SZYX"}


@dataclass(frozen=True)
class Layout:
    """What the user says about the files, which overrides what they say themselves."""

    axes: str | None = None
    channel: tuple[int, ...] | None = None
    series: int | None = None
    channel_axis: int | None = None
    batch_axis: int | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    """That of `spacing`."""
    is_stack: bool = False
    """Whether the file must hold several images, so that slices are taken for them if it has no others."""


def letters_for(labels: Iterable[str]) -> str:
    """Our letters for the axes as microscopes label them. Samples of a colour pixel are s until `with_channels`."""
    letters = "".join(LETTERS.get(label, UNKNOWN) for label in labels)
    return letters if letters.count("t") < 2 else letters.replace("t", UNKNOWN, letters.count("t") - 1)


def with_channels(raster: Raster) -> Raster:
    """Take the samples of a pixel for channels, or merge them with those that there are."""
    if "s" not in raster.axes or "c" not in raster.axes:
        return replace(raster, axes=raster.axes.replace("s", "c"))
    data = np.moveaxis(raster.data, (raster.axes.index("c"), raster.axes.index("s")), (-2, -1))
    axes = raster.axes.replace("c", "").replace("s", "") + "c"
    return replace(raster, data=data.reshape(*data.shape[:-2], -1), axes=axes, colour=False)


def name_axes(raster: Raster, layout: Layout) -> Raster:
    shape = raster.data.shape
    raster = _upright_section(raster)
    if layout.axes is not None:
        if len(layout.axes) != len(shape):
            raster = without_single_axes(raster)
        if len(layout.axes) != raster.data.ndim:
            raise ValueError(f"--axes {layout.axes} needs one letter for each axis of its shape {shape}")
        # Pixel sizes and places go by the file's names for space, so those are not shuffled.
        pairs = list(zip(raster.axes, layout.axes, strict=True))
        shuffled = sorted(old for old, new in pairs if new in "zyx") == sorted(set(layout.axes) & set("zyx"))
        return replace(raster, axes="".join(old if shuffled and new in "zyx" else new for old, new in pairs))

    letters = list(raster.axes)
    for letter, flag, axis in (("c", "--channel-axis", layout.channel_axis), ("t", "--batch-axis", layout.batch_axis)):
        if axis is None:
            continue
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"{flag} {axis} is not an axis of its shape {shape}")
        if letters[axis] != letter and (letter in letters or letters[axis] in "yx"):  # The file has its plane wrong.
            letters = [UNKNOWN if old in (letter, "z", "y", "x") else old for old in letters]
        letters[axis] = letter
    for letter in "xy":
        if letter not in letters and UNKNOWN in letters:
            letters[len(letters) - 1 - letters[::-1].index(UNKNOWN)] = letter
    raster = without_single_axes(replace(raster, axes="".join(letters)))
    if layout.is_stack and "t" not in raster.axes and not _may_end_in_channels(raster):
        raster = replace(raster, axes=raster.axes.replace(UNKNOWN if UNKNOWN in raster.axes else "z", "t", 1))
    if UNKNOWN in raster.axes and "z" not in raster.axes and not _may_end_in_channels(raster):
        raster = replace(raster, axes=raster.axes.replace(UNKNOWN, "z", 1))
        raster = raster.noting("The file does not name its axes, so it was read as a volume; see --axes.")
    if UNKNOWN in raster.axes or len(set(raster.axes)) < len(raster.axes) or not {"x", "y"} <= set(raster.axes):
        raise ValueError(f"it does not say what the axes of its shape {shape} are; name them, as in --axes yxc or tzyx")
    return raster


def _upright_section(raster: Raster) -> Raster:
    """A scan along z and one other axis is a plane, in which z plays the part of the axis that it lacks."""
    lacking = set("yx") - set(raster.axes)
    if len(lacking) != 1 or "z" not in raster.axes or UNKNOWN in raster.axes:
        return raster
    (letter,) = lacking
    spacing, origin = (
        {axis.replace("z", letter): value for axis, value in values.items() if axis != letter}
        for values in (raster.spacing, raster.origin)
    )
    raster = replace(raster, axes=raster.axes.replace("z", letter), spacing=spacing, origin=origin, placement=None)
    return raster.noting(f"It is a vertical section, so its z axis is called {letter}.")


def _may_end_in_channels(raster: Raster) -> bool:
    """Whether the axis taken for x is as short as colours are, or as bands are beside the sides of an image."""
    *others, last = raster.data.shape
    return raster.length("x") <= 4 or (raster.axes == f"{UNKNOWN}yx" and 4 * last < min(others))


def without_single_axes(raster: Raster) -> Raster:
    """Drop axes of length 1, but for those of a plane."""
    kept = [axis in "yx" or length > 1 for axis, length in zip(raster.axes, raster.data.shape, strict=True)]
    data = raster.data[tuple(slice(None) if keep else 0 for keep in kept)]
    return replace(raster, data=data, axes="".join(axis for axis, keep in zip(raster.axes, kept, strict=True) if keep))
