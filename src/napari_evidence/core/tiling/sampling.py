"""The pixels that a fit sees: all of a scene in memory, and a bounded, deterministic sample of a lazy one."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..compiled import Doubles
from ..input.scene import Region, Scene, loaded
from ..input.units import Units
from .lattice import spread
from .tiles import split, whole

SAMPLE_VALUES = 2**22
SAMPLE_PARTS = 64
UNITS_PIXELS = 2**14


class NothingToSegmentError(ValueError):
    def __init__(self) -> None:
        super().__init__("No pixel is left to segment: the mask is empty, or every pixel in it is NaN or infinite.")


_samples: WeakKeyDictionary[Scene, list[Scene]] = WeakKeyDictionary()
"""The sample of each lazy scene, which may be slow to read, for as long as the scene lives."""


def in_memory(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes themselves or, if they are lazy, parts of them that include every painted class."""
    if not any(scene.lazy for scene in scenes):
        return list(scenes)
    if len(scenes) == 1 and scenes[0] in _samples:
        return _samples[scenes[0]]
    sample = sample_of(scenes, SAMPLE_VALUES // scenes[0].channels)
    if len(scenes) == 1:
        _samples[scenes[0]] = sample
    return sample


def sample_of(scenes: Sequence[Scene], budget: int) -> list[Scene]:
    """In memory: the scenes or, if they have more pixels than the budget, parts of them with about that many."""
    fits = sum(scene.size for scene in scenes) <= budget
    return loaded(scenes) if fits else sample_parts(scenes, budget // SAMPLE_PARTS)


def sample_parts(scenes: Sequence[Scene], pixels: int) -> list[Scene]:
    parts = [(scene, region) for scene in scenes for region in split(whole(scene), pixels=pixels)]
    painted = [scene.part(region) for scene in scenes for region in _painted_regions(scene, pixels)]
    # Ever denser samples, for scenes that are mostly masked or empty.
    found: list[Scene] = []
    unseen = np.ones(len(parts), bool)
    while unseen.any() and len(found) < SAMPLE_PARTS / 2:
        picks = np.flatnonzero(unseen)[spread(int(unseen.sum()), SAMPLE_PARTS)]
        unseen[picks] = False
        found += [part for part in loaded([parts[i][0].part(parts[i][1]) for i in picks]) if usable(part).any()]
    return found + loaded([painted[i] for i in spread(len(painted), 2 * SAMPLE_PARTS)])


def _painted_regions(scene: Scene, pixels: int) -> list[Region]:
    where, ids = scene.strokes
    picks = [at for c in scene.painted_ids for at in np.flatnonzero(ids == c)[spread(int((ids == c).sum()), 8)]]
    return [
        region
        for region in (split(whole(scene), pixels=pixels) if picks else [])
        if any(all(s.start <= at < s.stop for s, at in zip(region, where[:, pick], strict=True)) for pick in picks)
    ]


def usable(scene: Scene) -> NDArray[np.bool_]:
    """The pixels of a scene in memory that are inside the mask and finite."""
    finite = np.isfinite(scene.image).all(axis=0)
    return finite if scene.mask is None else finite & scene.mask


def some_pixels(scene: Scene, wanted: int) -> NDArray[np.intp]:
    """Flat indices of up to `wanted` usable pixels, spread over a scene in memory."""
    picks = spread(scene.size, wanted)
    if scene.mask is None and scene.image.dtype.kind != "f":
        return picks
    good = np.isfinite(scene.image.reshape(scene.channels, -1).take(picks, axis=1)).all(axis=0)
    if scene.mask is not None:
        good &= scene.mask.reshape(-1)[picks]
    if good.mean() > 0.2:
        return picks[good]
    every = np.flatnonzero(usable(scene))
    return every[spread(len(every), wanted)]


def some_values(scenes: Sequence[Scene], wanted: int) -> Doubles:
    """Up to about `wanted` usable pixels of the scenes, as (C, N) in the images' own units."""
    scenes = in_memory(scenes)
    total = sum(scene.size for scene in scenes)
    values = [
        scene.image.reshape(scene.channels, -1).take(some_pixels(scene, -(-wanted * scene.size // total)), axis=1)
        for scene in scenes
    ]
    if not any(part.size for part in values):
        raise NothingToSegmentError
    return np.concatenate(values, axis=1, dtype=np.float64)


def measure_units(scenes: Sequence[Scene]) -> Units:
    scenes = in_memory(scenes)
    values = some_values(scenes, UNITS_PIXELS)
    if not np.ptp(values, axis=1).any():  # the sample may have missed all that there is
        rest = [scene.image[:, usable(scene) & (scene.image != values[:, :1, None, None]).any(0)] for scene in scenes]
        values = np.concatenate([values, *(part[:, spread(part.shape[1], UNITS_PIXELS)] for part in rest)], axis=1)
    return Units.of(values)


def mosaic(scene: Scene, pixels: int, most_across: int = 64) -> Scene:
    """Small patches from all over a scene in memory, set side by side: a bounded sample that keeps neighbours.

    The seams between them are masked.
    """
    ends = [(s.start, s.stop) for s in scene.occupied]
    picks: list[NDArray[np.intp]] = [np.empty(0, np.intp)] * 3
    for done, axis in enumerate(sorted(range(3), key=lambda axis: ends[axis][1] - ends[axis][0])):
        (start, stop), side = ends[axis], max(int(pixels ** (1 / (3 - done))), 1)
        patches = min(max(round(side**0.5 / 2), 1), most_across)
        run = side // patches
        firsts = start + ((np.arange(patches) + 0.5) * (stop - start) / patches - run / 2).round().astype(np.intp)
        picks[axis] = np.arange(start, stop) if stop - start <= side else (firsts[:, None] + np.arange(run)).ravel()
        pixels = max(pixels // len(picks[axis]), 1)
    image, mask = (
        None if array is None else array[..., picks[0][:, None], picks[1], :].take(picks[2], axis=-1)
        for array in (scene.image, scene.mask)
    )
    for axis, along in enumerate(picks):
        if len(seams := np.flatnonzero(np.diff(along) != 1)):
            mask = np.ones(image.shape[1:], bool) if mask is None else np.ascontiguousarray(mask)  # type: ignore[union-attr]
            mask[(slice(None),) * axis + (seams,)] = False
    return Scene(np.ascontiguousarray(image), tuple(map(len, picks)), mask, spacing=scene.spacing)  # type: ignore[arg-type]
