"""One input with the files that go with it, read and ready to hand to a method."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.axes import Layout
from ..formats.places import check_same_place, check_same_scale, is_along_its_axes, turned
from ..formats.raster import Raster, in_order
from ..formats.reading import pick_channels, read_ids, read_image, read_mask
from .plan import Item, Plan


@dataclass(frozen=True)
class Loaded:
    item: Item
    raster: Raster
    images: tuple[Any, ...]
    """The positional arguments of the method: the image, or the two dates."""
    sources: dict[str, Any]
    """Those of seeds, mask and class_prior that there are."""
    truth: Any
    all_channels: Raster
    """The image before some of its channels were picked."""

    def arguments(self) -> dict[str, Any]:
        return {
            **self.sources,
            "channel_axis": self.raster.position("c"),
            "batch_axis": self.raster.position("t"),
            "spacing": self.raster.spacing_along(self.raster.axes),
        }


def load(item: Item, plan: Plan) -> Loaded:
    all_channels = read_image(item.path, replace(item.layout(plan), channel=None))
    channels = plan.layout.channel or plan.model_channels
    if channels and not plan.layout.channel and len(channels) == all_channels.length("c") <= max(channels):
        channels = None  # The file holds only the channels that the model needs.
    raster = pick_channels(all_channels, channels)
    images, sources = [raster.data], {}
    for role, path in item.companions.items():
        series = item.companion_series.get(role)
        with naming(role, path):
            if role == "after":
                after = turned(read_image(path, replace(item.layout(plan), channel=channels)), raster.orientation)
                check_same_place(after, raster)
                check_same_scale(after, raster)
                same_axes = set(after.axes) == set(raster.axes)
                images.append(in_order(after.data, after.axes, raster.axes)[0] if same_axes else after.data)
            elif role == "class_prior":
                sources[role] = _read_class_prior(path, raster, series)
            elif role == "mask":
                sources[role] = read_mask(path, raster, item.mask_background, series)
            elif role in ("seeds", "truth"):  # The others belong to the whole stack, or to the objects.
                sources[role] = read_ids(path, raster, math.nan if role == "truth" else 0, series)
    if isinstance(mask := sources.get("mask"), np.ndarray) and mask.all():
        raster = raster.noting("The mask file is 0 nowhere, so it left nothing out.")
    if isinstance(seeds := sources.get("seeds"), np.ndarray) and not seeds.any():
        raster = raster.noting("The seeds file is 0, black or transparent everywhere, so it guided nothing.")
    if plan.zarr and not is_along_its_axes(raster):
        raster = raster.noting("OME-Zarr cannot hold its flipped or turned axes; to overlay it, leave out --zarr.")
    truth = sources.pop("truth", None)
    if "c" not in raster.axes and raster.data.shape[-1] in (3, 4):  # The methods would ask if this is colour.
        images = [image[..., None] for image in images]
        raster = replace(raster, data=images[0], axes=raster.axes + "c")
    return Loaded(item, raster, tuple(images), sources, truth, all_channels)


@contextmanager
def naming(role: str, path: Path) -> Iterator[None]:
    """Say which file an error is about, where that is not the input itself."""
    try:
        yield
    except Exception as error:  # Each format's library has errors of its own.
        raise ValueError(f"{role.replace('_', ' ')} file {path}: {error}") from error


def _read_class_prior(path: Path, image: Raster, series: int | None) -> Any:
    """The classes lie along the one axis that the image's space lacks."""
    prior = read_image(path, Layout(series=series))
    check_same_place(prior, image)
    space = image.spatial_axes
    extra = [axis for axis in prior.axes if axis not in space]
    if len(extra) != 1:
        raise ValueError(f"it needs one image for each class, but has shape {prior.data.shape}")
    return in_order(prior.data, prior.axes, extra[0] + space)[0]


def separate_images(loaded: Loaded) -> list[Loaded]:
    """One for each position along the t axis, with channels last: the form in which files are pooled."""
    raster = loaded.raster
    order = "".join(sorted(raster.axes, key=lambda axis: (axis != "t", axis == "c")))
    images = tuple(in_order(image, raster.axes, order)[0] for image in loaded.images)
    if "t" not in order:
        return [replace(loaded, raster=replace(raster, data=images[0], axes=order), images=images)]
    before_t = (slice(None),) * raster.label_axes.index("t")
    timed = {role for role, ids in loaded.sources.items() if role != "class_prior" and ids.shape == raster.label_shape}
    return [
        replace(
            loaded,
            raster=replace(raster, data=frames[0], axes=order[1:]),
            images=frames,
            sources={role: ids[*before_t, index] if role in timed else ids for role, ids in loaded.sources.items()},
        )
        for index, frames in enumerate(zip(*images, strict=True))
    ]


def pooled_arguments(frames: list[Loaded]) -> dict[str, Any]:
    """The keywords for a method that takes the frames as one list."""
    first = frames[0]
    return {
        **{role: [frame.sources[role] for frame in frames] for role in first.sources},
        "channel_axis": -1 if "c" in first.raster.axes else None,
        "spacing": first.raster.spacing_along(first.raster.axes),
    }
