"""Where an image lies in the common frame.

Every image, and the frame, spans a box from -1 to 1 along Z, Y and X, whatever its size in pixels.
A pose is the affine map from an image's box to the frame's, as a 4x4 matrix.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ...core.compiled import Doubles, Floats, kernel
from ...core.input.scene import Triple
from ...core.stats.windows import Window

STIFFNESS = 1.5
"""How firmly an image that matches the shape badly is held in its first pose."""
JUMP, LEAST_JUMP = 0.25, 0.03
"""A search moves an image only if that makes up this share of what its correlation with the shape lacks, and this
much more."""
SIZES = (1, 1.4, 0.7, 0.5, 0.35)
"""Of an object, relative to the shape, that a search can try."""
MIRROR = 1.03
"""An image is mirrored if that makes its overlap with the shape this many times larger."""
HANDED = 0.04
"""A shape has two hands if its asymmetry has this share of its energy."""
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


def _middle(plane: Floats) -> float:
    """The centre of mass along X."""
    return float((plane * box_coordinates(plane.shape)[2]).sum() / (plane.sum() + 1e-6))


def _mirror(about: float) -> Doubles:
    mirror = np.diag([1.0, 1, -1, 1])
    mirror[2, 3] = 2 * about
    return mirror


def _asymmetry(plane: Floats) -> Floats:
    centred = np.roll(plane, -round(_middle(plane) * plane.shape[2] / 2), axis=2)
    return (centred - centred[..., ::-1]).ravel()


def other_hand(shape: Floats) -> Doubles | None:
    """The pose of a shape's mirror image, unless that is much the same."""
    return _mirror(_middle(shape)) if np.square(_asymmetry(shape)).sum() > HANDED * np.square(shape).sum() else None


def facing_one_way(votes: Sequence[Floats]) -> list[Doubles]:
    """For each vote, the mirror or the identity that makes it face as most do.

    The mean of both hands is symmetric and cannot tell them apart, but the principal axis of their asymmetry can.
    """
    asymmetry = np.array([_asymmetry(vote) for vote in votes])
    energies, axes = np.linalg.eigh(asymmetry @ asymmetry.T)
    hands = axes[:, -1] * (1 if np.median(axes[:, -1]) > 0 else -1)
    handed = energies[-1] > HANDED * sum(float(np.vdot(vote, vote)) for vote in votes)
    return [
        _mirror(_middle(vote)) if handed and hand < 0 else np.eye(4) for vote, hand in zip(votes, hands, strict=True)
    ]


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

    def improved(self, pose: Doubles, home: Doubles, vote: Floats, cover: Floats) -> Doubles:
        """`vote` is the image's foreground in the frame under this pose, and `cover` where the image has pixels."""
        if not self.entries[0]:
            return pose
        residual = (vote - cover * self.template).reshape(-1)
        # A Gaussian prior on the pose, about `home`, which counts for more the worse the image matches.
        held = STIFFNESS * float(residual @ residual) / len(residual)
        pull = self.slopes @ residual / len(residual) - held * (pose @ np.linalg.inv(home) - np.eye(4))[self.entries]
        change = np.linalg.solve(self.curvature + (held + 1e-4) * np.eye(len(pull)), pull)
        step = np.eye(4)
        step[self.entries] += change.clip(-LONGEST_STEP, LONGEST_STEP)
        scales = np.linalg.svd((step @ pose)[:3, :3], compute_uv=False)
        return step @ pose if SCALES[0] < scales.min() and scales.max() < SCALES[1] else pose

    def _moved(self, matrix: Doubles) -> Floats:
        """The template as an image with this pose would show it, and 0 beyond the frame."""
        grid = self.template.shape
        margin = np.eye(4)
        margin[:3, 3] = 1
        return warp(self._padded, margin @ indices_of(grid) @ matrix @ box_of(grid), grid)

    @functools.cached_property
    def _padded(self) -> Floats:
        return np.pad(self.template, 1)

    @functools.cached_property
    def _lengths(self) -> list[int]:
        return [fft.next_fast_len(3 * n // 2, real=True) for n in self.template.shape]

    @functools.cached_property
    def _sized(self) -> list[tuple[Doubles, NDArray]]:
        """For each of the sizes, the pose and the spectrum of the normalised template."""
        poses = [np.diag([*(1 / size if n > 1 else 1 for n in self.template.shape), 1.0]) for size in SIZES]
        seen = map(self._moved, poses)
        spectra = [fft.rfftn(plane / (np.linalg.norm(plane) + 1e-6), self._lengths) for plane in seen]
        return list(zip(poses, spectra, strict=True))

    def jump(self, vote: Floats, any_size: bool = False) -> Doubles | None:
        """A much better pose, by cross-correlation, which also finds an object that lies clear of the template."""
        now = max(float(np.vdot(self.template, vote) / (np.linalg.norm(self.template) + 1e-6)), 0)
        perfect = float(np.linalg.norm(vote))
        best, jump = now + JUMP * (perfect - now) + LEAST_JUMP * perfect + 1e-3, None
        if best >= perfect:
            return None
        spectrum = fft.rfftn(vote, self._lengths).conj()
        for pose, template in self._sized if any_size else self._sized[:1]:
            match = fft.irfftn(template * spectrum, self._lengths)
            if match.max() > best:
                best, at = match.max(), np.array(np.unravel_index(match.argmax(), match.shape))
                shift = np.eye(4)
                shift[:3, 3] = 2 * np.where(2 * at < self._lengths, at, at - self._lengths) / vote.shape
                jump = pose @ shift
        return jump

    def mirror(self, vote: Floats) -> Doubles | None:
        """The swap of left and right, if that suits the vote better. Both ways, the centres are laid together."""
        ours, theirs = _middle(self.template), _middle(vote)
        mirror, shift = _mirror((ours + theirs) / 2), np.eye(4)
        shift[2, 3] = ours - theirs
        mirrored, shifted = (float(np.vdot(self._moved(matrix), vote)) for matrix in (mirror, shift))
        return mirror if mirrored > MIRROR * max(shifted, float(np.vdot(self.template, vote))) + 1e-3 else None
