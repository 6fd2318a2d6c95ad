"""Settling what each axis of a picture is, from what its file and the user say."""

from dataclasses import replace

from .picture import UNKNOWN, Picture
from .plan import Layout


def name_axes(picture: Picture, layout: Layout) -> Picture:
    shape = picture.data.shape
    if layout.axes is not None:
        if len(layout.axes) != len(shape):
            picture = without_single_axes(picture)
        if len(layout.axes) != picture.data.ndim:
            raise ValueError(f"--axes {layout.axes} needs one letter for each axis of its shape {shape}")
        return replace(picture, axes=layout.axes)

    letters = list(picture.axes)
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
    picture = without_single_axes(replace(picture, axes="".join(letters)))
    if layout.is_stack and "t" not in picture.axes and not _may_end_in_channels(picture):
        picture = replace(picture, axes=picture.axes.replace(UNKNOWN if UNKNOWN in picture.axes else "z", "t", 1))
    if UNKNOWN in picture.axes and "z" not in picture.axes and not _may_end_in_channels(picture):
        picture = replace(picture, axes=picture.axes.replace(UNKNOWN, "z", 1))
        picture = picture.noting("The file does not name its axes, so it was read as a volume; see --axes.")
    if UNKNOWN in picture.axes or len(set(picture.axes)) < len(picture.axes) or not {"x", "y"} <= set(picture.axes):
        raise ValueError(f"it does not say what the axes of its shape {shape} are; name them, as in --axes yxc or tzyx")
    return picture


def _may_end_in_channels(picture: Picture) -> bool:
    """Whether the axis taken for x is as short as colours are, or as bands are beside the sides of an image."""
    *others, last = picture.data.shape
    return picture.length("x") <= 4 or (picture.axes == f"{UNKNOWN}yx" and 4 * last < min(others))


def without_single_axes(picture: Picture) -> Picture:
    """Drop axes of length 1, but for those of a plane."""
    kept = [axis in "yx" or length > 1 for axis, length in zip(picture.axes, picture.data.shape, strict=True)]
    data = picture.data[tuple(slice(None) if keep else 0 for keep in kept)]
    return replace(
        picture, data=data, axes="".join(axis for axis, keep in zip(picture.axes, kept, strict=True) if keep)
    )
