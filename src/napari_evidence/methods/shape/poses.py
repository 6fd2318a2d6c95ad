"""Where an image lies in the common frame.

Every image, and the frame, spans a box from -1 to 1 along Z, Y and X, whatever its size in pixels.
A pose is the affine map from an image's box to the frame's, as a 4x4 matrix.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ...core.compiled import Doubles, Floats, kernel
from ...core.input.scene import Triple
from ...core.stats.windows import Window

STIFFNESS = 1.5
"""How firmly an image that matches the shape badly is held in its first pose."""
JUMP = 1.25
"""A search moves an image only if that makes its overlap with the shape this many times larger."""
LONGEST_STEP = 0.2
SCALES = (0.2, 5.0)


@functools.lru_cache(maxsize=256)
def box_of(grid: Triple, first: Triple = (0, 0, 0), steps: Triple = (1, 1, 1)) -> Doubles:
    """The map from indices to the box, for an array that holds every `steps` pixel of a grid from `first` on."""
    lengths = np.array(grid)
    matrix = np.diag([*(2 * np.array(steps) / lengths), 1])
    matrix[:3, 3] = (2 * np.array(first) + 1) / lengths - 1
    matrix.flags.writeable = False
    return matrix


@functools.lru_cache(maxsize=256)
def indices_of(grid: Triple) -> Doubles:
    """The map from the box to the indices of a grid."""
    return np.linalg.inv(box_of(grid)).astype(np.float64)


def box_coordinates(grid: Triple) -> tuple[Floats, ...]:
    """Those of a grid's pixels along Z, Y and X, ready to broadcast."""
    return np.ix_(*((2 * np.arange(n, dtype=np.float32) + 1) / n - 1 for n in grid))


def warp(source: Floats, matrix: NDArray, shape: Triple) -> Floats:
    """Planes of this shape that read the (..., Z, Y, X) source at `matrix` times their indices. Its edge goes on."""
    planes = np.ascontiguousarray(source, np.float32).reshape(-1, *source.shape[-3:])
    out = np.empty((len(planes), *shape), np.float32)
    _warp(planes, np.ascontiguousarray(matrix), out)
    return out.reshape(*source.shape[:-3], *shape)


def resized(source: Floats, grid: Triple) -> Floats:
    if source.shape == tuple(grid):
        return source
    return warp(source, indices_of(source.shape) @ box_of(grid), grid)


@kernel
def _warp(source: Floats, matrix: Doubles, out: Floats) -> None:
    """Trilinear; SciPy's `affine_transform` does the same, more slowly."""
    (depth, height, width), count = source.shape[1:], out.shape[3]
    strides, first_axis = (height * width, width, 1), 0 if depth > 1 else 1
    corner, shares, far = np.empty(count, np.uint32), np.empty((3, count), np.float32), np.empty(count, np.float32)
    for z in range(out.shape[1]):
        for y in range(out.shape[2]):
            for axis in range(first_axis, 3):
                start = matrix[axis, 0] * z + matrix[axis, 1] * y + matrix[axis, 3]
                step, last, share = matrix[axis, 2], source.shape[1 + axis] - 1.0, shares[axis]
                highest, stride = max(last - 1, 0.0), np.uint32(strides[axis])
                for x in range(count):
                    at = start + step * x
                    at = at if at > 0 else 0.0
                    at = at if at < last else last
                    below = np.floor(at if at < highest else highest)
                    share[x] = at - below
                    corner[x] = (corner[x] if axis > first_axis else np.uint32(0)) + np.uint32(below) * stride
            for p in range(len(source)):
                flat, near = source[p].reshape(-1), out[p, z, y]
                _bilinear(flat, width * (height > 1), int(width > 1), corner, shares, near)
                if depth > 1:
                    _bilinear(flat[height * width :], width * (height > 1), int(width > 1), corner, shares, far)
                    for x in range(count):
                        near[x] += shares[0, x] * (far[x] - near[x])


@kernel
def _bilinear(flat: Floats, row: int, column: int, corner: NDArray[np.uint32], shares: Floats, out: Floats) -> None:
    a, b, c, d, down, along = flat, flat[column:], flat[row:], flat[row + column :], shares[1], shares[2]
    for x in range(len(out)):
        at = corner[x]
        upper, lower = a[at] + along[x] * (b[at] - a[at]), c[at] + along[x] * (d[at] - c[at])
        out[x] = upper + down[x] * (lower - upper)


def blurred(plane: Floats, sigma: float) -> Floats:
    """By a Gaussian of this many pixels. The edge goes on, as in `warp`."""
    window = Window.gaussian(sigma, tuple(1.0 if n > 1 else np.inf for n in plane.shape))
    padded = plane
    for axis, radius in enumerate(window.radius):
        padded = padded.take(np.arange(-radius, plane.shape[axis] + radius), axis, mode="clip")
    inner = tuple(slice(radius, radius + n) for radius, n in zip(window.radius, plane.shape, strict=True))
    return np.ascontiguousarray(window.sum(padded)[inner])


@dataclass(frozen=True, eq=False)
class Aligner:
    """Gauss-Newton steps that bring an image's foreground onto a template.

    They are inverse compositional (Baker and Matthews), so the derivatives belong to the template and serve all images.
    """

    template: Floats
    entries: tuple[tuple[int, ...], tuple[int, ...]]
    """The rows and columns of the pose that are free."""
    slopes: Floats
    """(entries, pixels): how the template changes with each of them."""
    curvature: Doubles
    searching: bool
    """Whether to try every shift first."""

    @classmethod
    def to(cls, template: Floats, blur: float, searching: bool = False) -> Aligner:
        """`blur`, in pixels of the template, is about how far off an image may be."""
        smooth, where = blurred(template, blur), (*box_coordinates(template.shape), np.ones(1, np.float32))
        axes = [axis for axis, n in enumerate(template.shape) if n > 1]
        rows, columns = [row for row in axes for _ in (*axes, 3)], [*axes, 3] * len(axes)
        gradients = {axis: np.gradient(smooth, 2 / smooth.shape[axis], axis=axis) for axis in axes}
        slopes = [gradients[row] * where[column] for row, column in zip(rows, columns, strict=True)]
        flat = np.array(slopes, np.float32).reshape(len(slopes), template.size)
        # Blurring the slopes once more stands in for blurring every image's residual.
        twice = np.array([blurred(slope, blur) for slope in slopes], np.float32).reshape(flat.shape)
        curvature = np.einsum("in,jn->ij", flat, flat, dtype=np.float64) / template.size
        return cls(template, (tuple(rows), tuple(columns)), twice, curvature, searching)

    def improved(self, pose: Doubles, vote: Floats, cover: Floats) -> Doubles:
        """`vote` is the image's foreground in the frame under this pose, and `cover` where the image has pixels."""
        if not self.entries[0]:
            return pose
        if self.searching and (jump := self._best_shift(vote)) is not None:
            return jump @ pose
        residual = (vote - cover * self.template).reshape(-1)
        # A Gaussian prior on the pose, which counts for more the worse the image matches.
        held = STIFFNESS * float(residual @ residual) / len(residual)
        pull = self.slopes @ residual / len(residual) - held * (pose - np.eye(4))[self.entries]
        change = np.linalg.solve(self.curvature + (held + 1e-4) * np.eye(len(pull)), pull)
        step = np.eye(4)
        step[self.entries] += change.clip(-LONGEST_STEP, LONGEST_STEP)
        scales = np.linalg.svd((step @ pose)[:3, :3], compute_uv=False)
        return step @ pose if SCALES[0] < scales.min() and scales.max() < SCALES[1] else pose

    def _best_shift(self, vote: Floats) -> Doubles | None:
        """By cross-correlation, which also finds an object that lies clear of the template."""
        enough = JUMP * max(float(np.vdot(self.template, vote)), 0) + 1
        if np.linalg.norm(self.template) * np.linalg.norm(vote) <= enough:  # which no shift can exceed
            return None
        lengths = [fft.next_fast_len(2 * n - 1, real=True) for n in vote.shape]
        match = fft.irfftn(fft.rfftn(self.template, lengths) * fft.rfftn(vote, lengths).conj(), lengths)
        if match.max() <= enough:
            return None
        best = np.array(np.unravel_index(match.argmax(), match.shape))
        shift = np.eye(4)
        shift[:3, 3] = 2 * np.where(best < vote.shape, best, best - lengths) / vote.shape
        return shift
