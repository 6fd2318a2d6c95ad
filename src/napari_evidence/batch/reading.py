"""From a file to what the methods take: an image with settled axes, and the seeds, masks and truth that go with it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .formats import module_for
from .picture import UNKNOWN, Picture, hidden_where, in_order
from .plan import Layout


def read_image(path: Path, layout: Layout) -> Picture:
    """An image with a letter for every axis, only the chosen channels, and NaN where it has no data."""
    picture = _without_single_axes(_name_axes(_open(path, layout.series, as_ids=False), layout))
    if layout.channel is not None:
        if max(layout.channel) >= picture.length("c"):
            raise ValueError(f"it has {picture.length('c')} channels, numbered from 0, so --channel is out of range")
        if "c" in picture.axes:
            picture = _without_single_axes(replace(picture.take("c", list(layout.channel)), colour=False))
    spatial = [axis for axis in picture.axes if axis in "zyx"]
    if layout.spacing is not None:
        if len(layout.spacing) != len(spatial):
            raise ValueError(f"--spacing needs one value for each of its axes {', '.join(spatial)}")
        picture = replace(picture, spacing=dict(zip(spatial, layout.spacing, strict=True)), unit=None)
    elif picture.spacing and "z" in spatial and "z" not in picture.spacing:
        picture = picture.noting("The file gives no distance between slices, so cubes were assumed; see --spacing.")
    return _hide_nodata(picture)


def read_ids(path: Path, image: Picture, missing: float = 0) -> Any:
    """Seeds, a mask or truth, arranged like the labels of the image. Nodata becomes `missing`."""
    ids = _without_single_axes(_open(path, None, as_ids=True))
    check_same_place(ids, image)
    if "c" in ids.axes and ids.data.shape != image.label_shape:
        ids = _one_colour(ids)
    data = ids.data
    if ids.nodata:  # A nodata value of 0 is how GIS programs make the background transparent.
        data = np.where(data == ids.nodata, missing, data)
    if data.dtype.kind == "f":
        data = np.where(np.isnan(data), missing, data)
    spatial_shape = tuple(image.length(axis) for axis in image.label_axes if axis != "t")
    if set(ids.axes) <= set(image.label_axes):
        data, _ = in_order(data, ids.axes, image.label_axes)
    if data.shape not in (image.label_shape, spatial_shape):
        raise ValueError(f"it has shape {data.shape} and the image {image.label_shape}; they must be the same")
    return data


def check_same_place(picture: Picture, image: Picture) -> None:
    """Refuse a pair whose files put them more than a pixel apart, at any corner."""
    if picture.placement is None or image.placement is None:
        return
    corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*(image.length(a) - 1 for a in "xyz"), 1]
    apart = np.linalg.norm((picture.placement - image.placement) @ corners.T, axis=0).max()
    if apart > np.linalg.norm(image.placement[:, :2], axis=0).max():
        raise ValueError("its affine or georeferencing puts it elsewhere than the image; resample it to the same grid")


def _open(path: Path, series: int | None, as_ids: bool) -> Picture:
    if not path.exists():
        raise ValueError("there is no such file")
    if path.is_file() and not path.stat().st_size:
        raise ValueError("the file is empty; copy or export it again")
    picture = module_for(path).read(path, series, as_ids)
    calibrated = picture.unit or set(picture.spacing.values()) != {1}
    return picture if calibrated else replace(picture, spacing={})


def _name_axes(picture: Picture, layout: Layout) -> Picture:
    shape = picture.data.shape
    if layout.axes is not None:
        if len(layout.axes) != len(shape):
            picture = _without_single_axes(picture)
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
    picture = _without_single_axes(replace(picture, axes="".join(letters)))
    if layout.is_stack and "t" not in picture.axes and picture.length("x") > 4:
        picture = replace(picture, axes=picture.axes.replace(UNKNOWN if UNKNOWN in picture.axes else "z", "t", 1))
    if UNKNOWN in picture.axes and "z" not in picture.axes and picture.length("x") > 4:
        picture = replace(picture, axes=picture.axes.replace(UNKNOWN, "z", 1))
        picture = picture.noting("The file does not name its axes, so it was read as a volume; see --axes.")
    if UNKNOWN in picture.axes or len(set(picture.axes)) < len(picture.axes) or not {"x", "y"} <= set(picture.axes):
        raise ValueError(f"it does not say what the axes of its shape {shape} are; name them, as in --axes yxc or tzyx")
    return picture


def _without_single_axes(picture: Picture) -> Picture:
    """Drop axes of length 1, but for those of a plane."""
    kept = [axis in "yx" or length > 1 for axis, length in zip(picture.axes, picture.data.shape, strict=True)]
    data = picture.data[tuple(slice(None) if keep else 0 for keep in kept)]
    return replace(
        picture, data=data, axes="".join(axis for axis, keep in zip(picture.axes, kept, strict=True) if keep)
    )


def _hide_nodata(picture: Picture) -> Picture:
    if picture.nodata is None or np.isnan(picture.nodata):
        return picture
    missing = picture.data == picture.nodata
    if picture.colour:  # A pure red is not missing for having no blue.
        missing = missing.all(axis=picture.position("c"), keepdims=True)
    return replace(picture, data=hidden_where(picture.data, missing)) if picture.is_lazy or missing.any() else picture


def _one_colour(ids: Picture) -> Picture:
    """Ids saved as grey RGB, or a mask in one colour on black."""
    channels = np.moveaxis(np.asarray(ids.data), ids.axes.index("c"), -1)
    painted = channels[channels.any(axis=-1)]
    if not (painted == painted[:, :1]).all() and not (painted == painted[:1]).all():
        raise ValueError("it has several colours, which do not say which class is which; save it with ids or a palette")
    return replace(ids, data=channels.max(axis=-1), axes=ids.label_axes)
