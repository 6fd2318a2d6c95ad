"""Settling what each axis of a raster is, from what its file and the user say."""

from dataclasses import dataclass, replace

from .raster import UNKNOWN, Raster


@dataclass(frozen=True)
class Layout:
    """What the user says about the files, which overrides what they say themselves."""

    axes: str | None = None
    channel: tuple[int, ...] | None = None
    series: int | None = None
    channel_axis: int | None = None
    batch_axis: int | None = None
    spacing: tuple[float, ...] | None = None
    is_stack: bool = False
    """Whether the file must hold several images, so that slices are taken for them if it has no others."""


def name_axes(raster: Raster, layout: Layout) -> Raster:
    shape = raster.data.shape
    if layout.axes is not None:
        if len(layout.axes) != len(shape):
            raster = without_single_axes(raster)
        if len(layout.axes) != raster.data.ndim:
            raise ValueError(f"--axes {layout.axes} needs one letter for each axis of its shape {shape}")
        return replace(raster, axes=layout.axes)

    letters = list(raster.axes)
    for letter, flag, axis in (("c", "--channel-axis", layout.channel_axis), ("t", "--batch-axis", layout.batch_axis)):
        if axis is None:
            continue
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"{flag} {axis} is not an axis of its shape {shape}")
        if letters[axis] != letter:  # The file's names for the other axes are then no more to be trusted.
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


def _may_end_in_channels(raster: Raster) -> bool:
    """Whether the axis taken for x is as short as colours are, or as bands are beside the sides of an image."""
    *others, last = raster.data.shape
    return raster.length("x") <= 4 or (raster.axes == f"{UNKNOWN}yx" and 4 * last < min(others))


def without_single_axes(raster: Raster) -> Raster:
    """Drop axes of length 1, but for those of a plane."""
    kept = [axis in "yx" or length > 1 for axis, length in zip(raster.axes, raster.data.shape, strict=True)]
    data = raster.data[tuple(slice(None) if keep else 0 for keep in kept)]
    return replace(raster, data=data, axes="".join(axis for axis, keep in zip(raster.axes, kept, strict=True) if keep))
