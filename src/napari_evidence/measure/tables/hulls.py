"""How many pixels each object's convex hull holds. As in scikit-image, it passes through the middles of pixel faces."""

import numpy as np

from ...core.compiled import Booleans, Doubles, kernel
from ..by_id import Runs


def corners(runs: Runs) -> np.ndarray:
    """Columns (owner, side, [z,] y, x) for the pixels that can span a hull. On side 1, the right, x is negated."""
    order = np.argsort(runs.owner, kind="stable")
    left = np.vstack([runs.owner, 0 * runs.owner, runs.start])[:, order]
    right = np.vstack([runs.owner, 0 * runs.owner + 1, runs.start[:-1], 1 - runs.start[-1] - runs.length])[:, order]
    return _convex(np.hstack([left, right]))


def hull_pixels(points: np.ndarray, count: int) -> Doubles:
    """From the `corners` of all blocks."""
    if len(points) == 5:
        points = points[:, np.argsort(points[0], kind="stable")]
        each = np.split(points, np.searchsorted(points[0], np.arange(1, count)), axis=1)[:count]
        return np.array([_voxels(np.c_[z, y, x * (1 - 2 * side)]) for _, side, z, y, x in each], float)
    # In half pixels, the faces above, beside and below each corner.
    faces = (points.T[:, None] * [1, 1, 2, 2] + [[0, 0, -1, 0], [0, 0, 0, -1], [0, 0, 1, 0]]).reshape(-1, 4).T
    order = np.argsort((2 * faces[0] + faces[1]) * (faces[2].max(initial=0) + 2) + faces[2], kind="stable")
    owner, side, y, x = np.ascontiguousarray(_convex(faces[:, order]))
    return _pixels_between(owner, side, y, x, count)


def _convex(points: np.ndarray) -> np.ndarray:
    """Those on the left side of the hull of each plane's points, which stand together in the order of y."""
    first = np.ones(points.shape[1], bool)
    first[1:] = (points[:-2, 1:] != points[:-2, :-1]).any(axis=0)
    return points[:, _monotone_chain(first, *np.ascontiguousarray(points[-2:]))]


@kernel
def _monotone_chain(first: Booleans, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    chain, bottom, top = np.empty(len(y), np.int64), 0, 0
    for c in range(len(y)):
        if first[c]:
            bottom = top
        elif y[chain[top - 1]] == y[c]:
            if x[chain[top - 1]] <= x[c]:
                continue
            top -= 1
        while top - bottom > 1:
            a, b = chain[top - 2], chain[top - 1]
            if (x[b] - x[a]) * (y[c] - y[a]) < (x[c] - x[a]) * (y[b] - y[a]):
                break
            top -= 1
        chain[top] = c
        top += 1
    return chain[:top]


@kernel
def _pixels_between(owner: np.ndarray, side: np.ndarray, y: np.ndarray, x: np.ndarray, count: int) -> Doubles:
    """A row holds floor(right) - ceil(left) + 1 pixels, and each side adds its half of that."""
    pixels = np.zeros(count)
    for a in range(len(y) - 1):
        if owner[a] == owner[a + 1] and side[a] == side[a + 1]:
            rise, run = y[a + 1] - y[a], x[a + 1] - x[a]
            for row in range(y[a] + y[a] % 2, y[a + 1], 2):
                pixels[owner[a]] += -(x[a] * rise + run * (row - y[a])) // (2 * rise) + 0.5
    return pixels


def _voxels(points: np.ndarray) -> float:
    from scipy.spatial import ConvexHull

    points = points - points.min(axis=0)
    if not points[:, :2].any():
        return points.max() + 1.0
    faces = points[:, None] + np.r_[np.eye(3), -np.eye(3)] / 2
    along_z, along_y, along_x, offset = ConvexHull(faces.reshape(-1, 3)).equations.T
    upper, lower = along_x > 1e-9, along_x < -1e-9
    rows, voxels = np.arange(points[:, 1].max() + 1)[:, None], 0.0
    for z in range(points[:, 0].max() + 1):
        room = 1e-9 - offset - z * along_z - rows * along_y
        last = np.floor((room[:, upper] / along_x[upper]).min(axis=1))
        first = np.ceil((room[:, lower] / along_x[lower]).max(axis=1))
        voxels += (last - first + 1).clip(0) @ (room[:, ~upper & ~lower] >= 0).all(axis=1)
    return voxels
