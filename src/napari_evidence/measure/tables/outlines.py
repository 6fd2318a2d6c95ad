"""Perimeters and surface areas as scikit-image defines them, for all objects in one pass."""

import functools

import numpy as np

from ...core.compiled import Doubles, kernel

RIM = 2
"""How far the outline at a pixel depends on other pixels."""


def outlines(padded: np.ndarray, ids: np.ndarray, steps: Doubles) -> Doubles:
    """Each id's outline within a block that has `RIM` more pixels on every side."""
    padded, ids = np.ascontiguousarray(padded, np.int64), ids.astype(np.int64)
    if padded.ndim == 2:
        return _perimeters(padded, ids, *steps)
    return _surfaces(padded, ids, _cube_areas(tuple(steps)))


@kernel
def _perimeters(labels: np.ndarray, ids: np.ndarray, height: float, width: float) -> Doubles:
    """The length of the path through the centres of the outermost pixels, which is `skimage.measure.perimeter`."""
    outermost = np.zeros(labels.shape, np.bool_)
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            own = labels[y, x]
            inner = (labels[y - 1, x] == own) & (labels[y + 1, x] == own)
            outermost[y, x] = (own != 0) & ~(inner & (labels[y, x - 1] == own) & (labels[y, x + 1] == own))
    lengths, diagonal = np.zeros(len(ids)), np.hypot(height, width)
    for y in range(RIM, labels.shape[0] - RIM):
        for x in range(RIM, labels.shape[1] - RIM):
            if not outermost[y, x]:
                continue
            sides, corners, straight = 0, 0, 0.0
            for v in range(y - 1, y + 2):
                for u in range(x - 1, x + 2):
                    if outermost[v, u] and labels[v, u] == labels[y, x]:
                        corners += v != y and u != x
                        if (v == y) != (u == x):
                            sides += 1
                            straight += width if v == y else height
            if 2 <= sides <= 3 and corners <= 2:
                length = straight / sides
            elif (sides == 0 and corners == 2) or (sides == 1 and corners == 3):
                length = diagonal
            elif sides == 1 and 1 <= corners <= 2:
                length = (straight + diagonal) / 2
            else:
                continue
            lengths[np.searchsorted(ids, labels[y, x])] += length
    return lengths


@functools.lru_cache(maxsize=8)
def _cube_areas(steps: tuple[float, ...]) -> Doubles:
    """The area that marching cubes gives each of the 256 ways to fill 2x2x2 voxels, per filled voxel."""
    from skimage.measure import marching_cubes, mesh_surface_area

    areas = np.zeros(256)
    for filling in range(1, 255):
        cube = (filling >> np.arange(8) & 1).reshape(2, 2, 2)
        areas[filling] = mesh_surface_area(*marching_cubes(cube, 0.5, spacing=steps)[:2]) / cube.sum()
    return areas


@kernel
def _surfaces(labels: np.ndarray, ids: np.ndarray, cube_areas: Doubles) -> Doubles:
    """Each voxel takes its share of the eight cubes of which it is a corner."""
    areas = np.zeros(len(ids))
    for z in range(RIM, labels.shape[0] - RIM):
        for y in range(RIM, labels.shape[1] - RIM):
            for x in range(RIM, labels.shape[2] - RIM):
                own, area = labels[z, y, x], 0.0
                for cube in range(8 if own else 0):
                    w, v, u, filling = z - (cube >> 2), y - (cube >> 1 & 1), x - (cube & 1), 0
                    for corner in range(8):
                        filling |= (labels[w + (corner >> 2), v + (corner >> 1 & 1), u + (corner & 1)] == own) << corner
                    area += cube_areas[filling]
                if area:
                    areas[np.searchsorted(ids, own)] += area
    return areas
