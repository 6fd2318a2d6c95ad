"""The blank border that stitching or registration leaves. It gets a label, but no say in the fit."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..input.scene import Scene
from ..tiling.lattice import Lattice
from ..tiling.sampling import NothingToSegmentError, in_memory, mosaic, some_values, usable
from .starts import otsu_thresholds


def without_padding(scene: Scene, classes: int) -> Scene:
    """The scene with its padding masked, or the scene itself.

    Padding is one extreme value that stands apart from all others, and frames one large piece of image that has the
    classes by itself. A background that is clipped to zero fails the first test, and objects on black the others.
    """
    return find_padding(scene, classes)[0]


def is_content(image: NDArray, blank: NDArray) -> NDArray[np.bool_]:
    return (image != blank.astype(image.dtype)[:, None, None, None]).any(axis=0)  # type: ignore[return-value]


def find_padding(scene: Scene, classes: int) -> tuple[Scene, NDArray | None]:
    """The scene `without_padding`, and the value of that padding in each channel."""
    parts = in_memory([scene])
    try:
        values = some_values(parts, 2**12)
    except NothingToSegmentError:
        return scene, None
    for blank in (values.min(axis=1), values.max(axis=1)):
        rest = values[:, (values != blank[:, None]).any(axis=0)]
        if not 0.1 < rest.shape[1] / values.shape[1] < 0.995 or rest.shape[1] < 100:
            continue
        distances = np.abs(rest - blank[:, None]).sum(axis=0)
        nearest, near = np.quantile(distances, (0.01, 0.1))
        if nearest <= max(2 * (near - nearest), 0.02 * distances.mean()):
            continue
        # A lazy scene's outline takes a pass over all of it, and its parts can rule out impulse noise without one.
        if scene.lazy and not _in_one_piece([_outline(part, blank) for part in parts]):
            continue
        if _has_classes(parts, blank, rest[:, np.argmin(distances)], classes) and _is_framed(_outline(scene, blank)):
            content = is_content(scene.image, blank)
            masked = replace(scene, mask=content if scene.mask is None else content & scene.mask)
            if masked.painted_ids == scene.painted_ids:  # a class that is painted only there is meant
                return masked, blank
    return scene, None


def _has_classes(parts: list[Scene], blank: NDArray, inner: NDArray, classes: int) -> bool:
    """Whether neighbours resemble each other more than noise would and, for more than two, all classes stand apart."""
    pairs = []
    for patch in (mosaic(part, 2**15 // len(parts)) for part in parts):
        good = (usable(patch) & is_content(patch.image, blank)).ravel()
        # From a real value: a blank such as -3.4e38 would round the whole image away.
        level = (patch.image - inner[:, None, None, None]).reshape(patch.channels, -1)[:, good].sum(axis=0)
        adjacent = np.diff(np.flatnonzero(good)) == 1
        pairs.append(np.stack([level[1:], level[:-1]])[:, adjacent])
    here, beside = np.concatenate(pairs, axis=1)
    if len(here) < 100 or np.mean((here - here.mean()) * (beside - beside.mean())) <= 0.1 * here.var():
        return False
    index = np.searchsorted(otsu_thresholds(here, classes), here)
    if len(np.unique(index)) < classes:
        return False
    means = np.bincount(index, here) / np.bincount(index)
    # Cutting one Gaussian in two leaves its halves 2.65 of their deviations apart.
    return classes == 2 or bool(np.diff(means).min() > 2.9 * (here - means[index]).std())


def _outline(scene: Scene, blank: NDArray) -> NDArray[np.bool_]:
    """Where the content is, on a lattice."""
    return np.asarray(is_content(scene.image[(slice(None), *Lattice.over(scene, 2**16).region)], blank))


def _in_one_piece(contents: list[NDArray[np.bool_]]) -> bool:
    """Whether a typical line through the content crosses it in one go."""
    along = [(content, axis) for content in contents for axis in range(3) if content.shape[axis] > 1]
    entries = sum(np.count_nonzero(np.diff(content, axis=axis, prepend=False) & content) for content, axis in along)
    return bool(entries < 1.2 * sum(np.count_nonzero(content.any(axis=axis)) for content, axis in along))


def _is_framed(content: NDArray[np.bool_]) -> bool:
    at_edge = any(not content.take([0, -1], axis).all() for axis in range(3) if content.shape[axis] > 1)
    return at_edge and _in_one_piece([content])
