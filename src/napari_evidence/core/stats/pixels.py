"""Every pixel value of a fit, without its position: what the baselines and the published start work on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..compiled import Doubles, Floats, kernel, rows
from ..input.scene import Region, Scene
from ..input.units import Units
from ..tiling.sampling import in_memory, spread
from ..tiling.threads import parallel_map
from ..tiling.tiles import read_tile, split, whole
from .gaussians import VARIANCE_FLOOR, Gaussians
from .linear import principal_axes
from .moments import Moments
from .starts import painted_values, threshold_classes, training_moments

THRESHOLD_PIXELS = 2**18
"""Thresholds are a start only, so they are chosen on no more pixels than this."""


@dataclass(frozen=True, eq=False)
class Chunk:
    values: Floats
    """(C, N)"""
    counts: Floats | None = None
    """How often each value occurs, if not once."""


def read_chunks(scenes: Sequence[Scene], units: Units) -> list[Chunk]:
    """Grey 8- and 16-bit images shrink to their histogram, which gives the same fit."""
    scenes = in_memory(scenes)
    parts = [(scene, region) for scene in scenes for region in split(whole(scene), pixels=2**17)]
    dtypes = {scene.image.dtype for scene in scenes}
    dtype = dtypes.pop()
    if dtypes or units.channels > 1 or dtype.itemsize > 2:
        return [chunk for chunk in parallel_map(lambda part: _read_chunk(*part, units), parts) if chunk.values.size]
    codes = np.dtype(f"u{dtype.itemsize}")
    counts = np.zeros(256**dtype.itemsize, np.int64)
    for scene in scenes:
        _count((scene.image.reshape(-1) if scene.mask is None else scene.image[0][scene.mask]).view(codes), counts)
    present = np.flatnonzero(counts)
    values = units.convert(present.astype(codes).view(dtype)[None].astype(np.float64))
    return [Chunk(values.astype(np.float32), counts[present].astype(np.float32))]


@kernel
def _count(codes: NDArray, counts: NDArray[np.int64]) -> None:
    for n in range(len(codes)):
        counts[codes[n]] += 1


def _read_chunk(scene: Scene, region: Region, units: Units) -> Chunk:
    tile = read_tile(scene, units, region)
    return Chunk(rows(tile.values if tile.valid.all() else tile.values[:, tile.valid]))


def threshold_start(chunks: Sequence[Chunk], units: Units, classes: int) -> tuple[Gaussians, Doubles]:
    """The Gaussians of the training sets that thresholds give, and the share of the pixels in each."""
    each = THRESHOLD_PIXELS // len(chunks) + 1
    samples = parallel_map(lambda chunk: chunk.values.take(spread(chunk.values.shape[1], each), 1), chunks)
    values, counts = np.concatenate(samples, axis=1), chunks[0].counts
    grey = values[0]
    if units.channels > 1:
        relative = units.scale / units.scale.max()
        everything = Moments.of(values, np.ones_like(values[:1])).covariances()[0]
        grey = (principal_axes(everything * np.outer(relative, relative))[0] * relative).astype(np.float32) @ values
    moments = training_moments(values, threshold_classes(grey, classes, counts), classes, counts)
    # A class without a training set, in an image with too few values, starts where it attracts no pixel.
    means = np.where(moments.counts[:, None] > 0, moments.means, 10.0 + np.arange(classes)[:, None])
    shares = moments.counts / (len(grey) if counts is None else counts.sum(dtype=np.float64))
    return replace(moments.gaussians(), means=means), shares


def seeded_start(scenes: Sequence[Scene], units: Units, class_ids: tuple[int, ...]) -> tuple[Gaussians, Doubles]:
    """The Gaussians of the painted pixels, and the share of them in each class."""
    values, index = painted_values(scenes, units, class_ids)
    return trained(training_moments(values, index, len(class_ids)))


def trained(moments: Moments) -> tuple[Gaussians, Doubles]:
    """A training set that is too small or too flat to show a spread borrows one from the distance between classes."""
    start = moments.gaussians()
    channels = start.means.shape[1]
    unknown = (moments.counts <= 2 * channels) | (
        np.einsum("kii->k", start.covariances) < 4 * channels * VARIANCE_FLOOR
    )
    borrowed = unknown[:, None, None] * start.means.var(axis=0).mean() * np.eye(channels) / 4
    return Gaussians(start.means, start.covariances + borrowed), moments.counts / moments.counts.sum()


def by_brightness(means: Doubles, units: Units) -> NDArray[np.intp]:
    """The order of the classes from dark to bright."""
    return np.argsort(means @ units.scale, kind="stable")
