"""The size and intensity of each class."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import Doubles, Floats, rows, summing_kernel
from ..input.scene import Scene
from ..stats.gaussians import winners
from ..tiling.threads import parallel_map
from ..tiling.tiles import split
from .maps import Posteriors, Segmented, tile_observer, vacuous_where_left_out

DOUBT = 0.05
"""A class is ruled out where its plausibility is at most this, and certain where its belief lacks at most this."""

Part = tuple[NDArray[np.int64], Doubles, Doubles]
"""For one tile, per class: the labelled, certain and possible pixels, the mean, and the sum of squares about it."""


@contextmanager
def measuring_on_the_way() -> Iterator[None]:
    """For callers that will ask for the summary: large images are measured in the pass that labels them."""
    token = tile_observer.set(_measure_tile)
    try:
        yield
    finally:
        tile_observer.reset(token)


def measure(scene: Scene, item: Segmented) -> Sequence[list[Part]]:
    """The parts of each block of a scene; deferred if it is lazy."""
    if item.observed:
        return [[part for _, part in sorted(item.observed.items())]]
    scores = item.scores()
    if not scene.lazy:
        return [_measure_block(item.reading, scene.image, scores)]
    import dask

    images, scores = (
        array.to_delayed(optimize_graph=False).ravel()
        for array in (scene.image.rechunk((-1, *scores.chunks[1:])), scores)
    )
    return [dask.delayed(_measure_block)(item.reading, *block) for block in zip(images, scores, strict=True)]


def summarise(
    scenes: Sequence[Sequence[list[Part]]], spacing: Sequence[float] | None, class_ids: tuple[int, ...], batched: bool
) -> list[dict[str, Any]]:
    return [
        {"item": index} | row if batched else row
        for index, blocks in enumerate(scenes)
        for row in _rows([part for block in blocks for part in block], math.prod(spacing or ()), class_ids)
    ]


def _rows(parts: list[Part], pixel_size: float, class_ids: tuple[int, ...]) -> Iterator[dict[str, Any]]:
    sizes, means, squares = (np.array(part) for part in zip(*parts, strict=True))
    counts = sizes[:, :, :1]
    with np.errstate(invalid="ignore"):  # a class without pixels has no mean
        mean = (counts * means).sum(axis=0) / counts.sum(axis=0)
        spread = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / counts.sum(axis=0))
    for k, (pixels, lower, upper) in enumerate(sizes.sum(axis=0)):
        yield {
            "class_id": class_ids[k],
            "pixels": int(pixels),
            "size": float(pixels * pixel_size),
            "size_lower": float(lower * pixel_size),
            "size_upper": float(upper * pixel_size),
            "mean": tuple(mean[k].tolist()),
            "spread": tuple(spread[k].tolist()),
        }


def _measure_block(reading: Posteriors, image: NDArray, scores: Floats) -> list[Part]:
    regions = split(tuple(slice(0, n) for n in scores.shape[1:]))
    return parallel_map(lambda region: _measure_tile(reading, image[(..., *region)], scores[(..., *region)]), regions)


def _measure_tile(reading: Posteriors, image: NDArray, scores: Floats) -> Part:
    scores, left_out = vacuous_where_left_out(scores)
    index = winners(scores[: reading.classes]) | (left_out.view(np.uint8) * np.uint8(255))
    lower, gap = reading.bounds(scores)
    sizes, (means, squares) = np.zeros((len(lower), 3), np.int64), np.zeros((2, len(lower), len(image)))
    _count(index.reshape(-1), rows(lower), gap.reshape(-1), rows(image), sizes, means, squares)
    return sizes, means, squares


@summing_kernel
def _count(
    index: NDArray[np.uint8],
    lower: Floats,
    gap: Floats,
    values: NDArray,
    sizes: NDArray,
    means: Doubles,
    squares: Doubles,
) -> None:
    for k in range(len(lower)):
        belief, labelled, certain, possible = lower[k], 0, 0, 0
        for n in range(len(index)):
            inside = index[n] == k
            labelled += inside
            certain += inside & (belief[n] >= np.float32(1 - DOUBT))
            possible += inside | ((index[n] != 255) & (belief[n] + gap[n] > np.float32(DOUBT)))
        sizes[k, 0], sizes[k, 1], sizes[k, 2] = labelled, certain, possible
        for c in range(len(values)):
            channel, total, square = values[c], 0.0, 0.0
            for n in range(len(index)):
                value = np.float64(channel[n])
                total += value if index[n] == k else 0.0
            mean = total / max(labelled, 1)
            for n in range(len(index)):
                deviation = np.float64(channel[n]) - mean
                square += deviation * deviation if index[n] == k else 0.0
            means[k, c], squares[k, c] = mean, square
