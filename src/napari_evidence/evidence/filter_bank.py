"""A multiscale bank of colour, edge, ridge and texture features, on a Gaussian pyramid.

The pyramid's points are fixed in whole-image coordinates and left-out pixels have no weight in any mean, so a pixel
gets the same features in whichever tile it falls.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import BLOCK, HALF, ONE, ZERO, Floats, f32, kernel, log, rows
from ..core.input.scene import Region, Triple
from ..core.stats.windows import Window
from ..core.tiling.lattice import Lattice
from ..core.tiling.threads import in_parts, parallel_map
from ..core.tiling.tiles import Halo, Tile

FAINT = 0.004
"""Contrast counts by its logarithm, down to this share of the image's range."""
SHAPES = 3
"""The gradient, and the highest and lowest eigenvalues of the Hessian."""


@dataclass(frozen=True, eq=False)
class Level:
    """Some features at the points of a lattice. Between the points they are linear."""

    lattice: Lattice
    planes: Floats

    def cut(self, region: Region) -> Floats:
        """A view of the planes within a region of the whole image, if the level has a point at every pixel."""
        return self.planes[picks(self.lattice, covering(region))]


@dataclass(frozen=True)
class FilterBank:
    """Features at the widths 1, 2, 4 and so on.

    The first level holds the channels themselves. Each further one holds the smoothed channels, the local energy of
    every finer band of the first channel, which is what texture is, and that channel's `SHAPES`.
    """

    octaves: int
    sizes: tuple[float, ...]
    """The pixel size along Z, Y and X, in units of the finest width; see `Scene.anisotropy`."""

    def counts(self, channels: int) -> list[int]:
        """The number of features on each level."""
        return [channels] + [channels + SHAPES + 1 + octave for octave in range(self.octaves)]

    def widths(self, channels: int) -> Floats:
        """Of each feature."""
        return np.repeat(np.array([1, *2.0 ** np.arange(self.octaves)], np.float32), self.counts(channels))

    @cached_property
    def _octaves(self) -> list[tuple[Triple, Window, Floats]]:
        """For each: its lattice's steps, the window that brings it to its width, and that width in steps."""
        found = []
        for octave in range(self.octaves):
            width, before = 2.0**octave, 2.0 ** (octave - 1) if octave else 0.0
            # Only what an earlier octave has smoothed may be subsampled.
            steps = tuple(2 ** min(int(math.log2(max(2.4 * before / size, 1))), octave) for size in self.sizes)
            cells = tuple(size * step for size, step in zip(self.sizes, steps, strict=True))
            window = Window.gaussian(math.sqrt(width**2 - before**2), cells, 2.3)
            widths = [width / cell if radius else 0 for cell, radius in zip(cells, window.radius, strict=True)]
            found.append((steps, window, np.array(widths, np.float32)))
        return found

    @cached_property
    def halo(self) -> Halo:
        reach = sum(np.multiply(steps, window.radius) for steps, window, _ in self._octaves)
        last = np.array(self._octaves[-1][0]) if self.octaves else np.zeros(3, int)
        return Halo(tuple(((reach + 2 * last) * np.isfinite(self.sizes)).tolist()))

    def __call__(self, tile: Tile) -> list[Level]:
        """The levels, from fine to coarse. They cover the part of the tile that lies in its scene."""
        region = in_scene(tile)
        lattice, channels = covering(region), len(tile.values)
        inside = picks(covering(tile.region), lattice)
        levels = [Level(lattice, np.ascontiguousarray(tile.values[inside]))]
        # What an octave hands on: the weight, the weighted channels and the weighted energies.
        carried: list[NDArray] = [tile.valid[inside], *levels[0].planes]
        for steps, window, widths in self._octaves:
            points, padded = covering(region, steps), covering(region, steps, [r and r + 2 for r in window.radius])
            sums = np.zeros((len(carried), *padded.shape), np.float32)
            for plane, target in zip(carried, sums[picks(padded, points)], strict=True):
                target[:] = plane[picks(lattice, points)]
            unsmoothed, sums = sums, window.sum(sums)
            with np.errstate(invalid="ignore"):
                grey = sums[1] / sums[0]  # NaN where no pixel is near
            if len(levels) == 1:
                detail = np.fmax(np.abs(unsmoothed[1] - grey) * unsmoothed[0], ZERO)
                sums = np.concatenate([sums, window.sum(detail[None])])
            planes, energy = np.empty((len(sums) - 1 + SHAPES, *padded.shape), np.float32), np.empty_like(sums[0])
            strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1]) * (widths > 0)
            in_parts(
                partial(_shapes, grey.ravel(), strides, widths, rows(planes), energy.ravel()), grey.size, sums.size
            )
            in_parts(partial(_means, rows(sums), channels, rows(planes)), grey.size, sums.size)
            levels.append(Level(padded, planes))
            carried, lattice = [*sums, energy * sums[0]], padded
        return levels


def features_at(levels: list[Level], where: NDArray[np.intp]) -> Floats:
    """(features, N) at (3, N) pixels, in whole-image coordinates."""

    def of_level(level: Level) -> Floats:
        below, steps, shares = np.zeros(where.shape[1], np.intp), np.zeros(1, np.intp), np.ones((1, 1), np.float32)
        strides = np.array(level.planes.strides[1:]) // level.planes.itemsize
        for along, axis, stride in zip(where, level.lattice.axes, strides, strict=True):
            index, rest = np.divmod(along - axis.start, axis.step)
            below += index * stride
            if rest.any():
                beyond = rest.astype(np.float32) / f32(axis.step)
                steps, shares = np.r_[steps, steps + stride], np.vstack([shares * (1 - beyond), shares * beyond])
        out = np.zeros((len(level.planes), len(below)), np.float32)
        _gather(rows(level.planes), below, shares * np.ones_like(out[0]), steps, out)
        return out

    return np.concatenate(parallel_map(of_level, levels))


def in_scene(tile: Tile) -> Region:
    """The part of a tile that lies in its scene, in whole-image coordinates."""
    ends = zip(tile.region, tile.scene.corner, tile.scene.grid, strict=True)
    return tuple(slice(max(s.start, corner), min(s.stop, corner + n)) for s, corner, n in ends)


def covering(region: Region, steps: Triple = (1, 1, 1), padding: list[int] | None = None) -> Lattice:
    """The multiples of the steps that enclose a region, and so many more at each end."""
    ends = zip(region, steps, padding or (0, 0, 0), strict=True)
    return Lattice(tuple(range((s.start // n - p) * n, (-((1 - s.stop) // n) + p) * n + 1, n) for s, n, p in ends))


def picks(source: Lattice, wanted: Lattice) -> Region:
    """Picks the wanted points out of planes on a lattice that holds them."""
    pairs = zip(source.axes, wanted.axes, strict=True)
    return (
        ...,
        *(slice(held.index(axis[0]), held.index(axis[-1]) + 1, axis.step // held.step) for held, axis in pairs),
    )


@kernel
def _means(sums: Floats, channels: int, out: Floats, first: int, last: int) -> None:
    weight = sums[0, first:last]
    for p in range(len(sums) - 1):
        total, mean = sums[p + 1, first:], out[p, first:]
        for n in range(len(weight)):
            mean[n] = total[n] / (weight[n] + f32(1e-20))
        if p >= channels:
            for n in range(len(weight)):
                mean[n] = log(ONE + mean[n] * f32(1 / FAINT))


@kernel
def _shapes(
    grey: Floats, strides: NDArray[np.intp], widths: Floats, planes: Floats, energy: Floats, first: int, last: int
) -> None:
    """The `SHAPES` of a part of a flat plane, and the size of its Hessian. An axis with stride 0 does not count."""
    out, edge = planes[-SHAPES:], strides.sum()
    for n in range(0 if first else min(edge, len(grey))):
        energy[n] = energy[-1 - n] = ZERO
        for p in range(SHAPES):
            out[p, n] = out[p, -1 - n] = ZERO
    slope, hessian = np.empty(BLOCK, np.float32), np.zeros((6, BLOCK), np.float32)
    zz, yy, xx, zy, yx, xz = hessian[0], hessian[1], hessian[2], hessian[3], hessian[4], hessian[5]
    stop = min(last, len(grey) - edge)
    for start in range(max(first, edge), stop, BLOCK):
        count = min(BLOCK, stop - start)
        middle, gradient, high, low = grey[start:], out[0, start:], out[1, start:], out[2, start:]
        for n in range(count):
            slope[n] = ZERO
        for axis in range(3):
            one, other, width = strides[axis], strides[(axis + 1) % 3], widths[axis]
            if one:
                before, after, bend = grey[start - one :], grey[start + one :], hessian[axis]
                for n in range(count):
                    rise = HALF * width * (after[n] - before[n])
                    slope[n] += rise * rise
                    bend[n] = width * width * (after[n] + before[n] - middle[n] - middle[n])
            if one and other:
                a, b = grey[start + one + other :], grey[start - one - other :]
                c, d = grey[start + one - other :], grey[start - one + other :]
                twist, scale = hessian[3 + axis], f32(0.25) * width * widths[(axis + 1) % 3]
                for n in range(count):
                    twist[n] = scale * ((a[n] + b[n]) - (c[n] + d[n]))
        if strides[0]:
            for n in range(count):
                high[n], low[n] = _outer_eigenvalues(zz[n], yy[n], xx[n], zy[n], yx[n], xz[n])
        else:
            for n in range(count):
                mean, half = HALF * (yy[n] + xx[n]), HALF * (yy[n] - xx[n])
                radius = np.sqrt(half * half + yx[n] * yx[n])
                high[n], low[n] = mean + radius, mean - radius
        size = energy[start:]
        for n in range(count):
            norm = np.sqrt(high[n] * high[n] + low[n] * low[n])
            size[n] = norm if norm == norm else ZERO
        for n in range(count):
            gradient[n] = np.sqrt(slope[n])
        for p in range(SHAPES):
            row = out[p, start:]
            for n in range(count):
                value = row[n] if row[n] == row[n] else ZERO
                compressed = log(ONE + abs(value) * f32(1 / FAINT))
                row[n] = compressed if value > ZERO else -compressed


@kernel
def _outer_eigenvalues(a: f32, b: f32, c: f32, ab: f32, bc: f32, ca: f32) -> tuple[f32, f32]:
    """Of a symmetric 3x3 matrix, by Smith's (1961) formula, with a polynomial for its cos(arccos(r) / 3)."""
    mean = (a + b + c) * f32(1 / 3)
    a, b, c = a - mean, b - mean, c - mean
    spread = np.sqrt((a * a + b * b + c * c) * f32(1 / 6) + (ab * ab + bc * bc + ca * ca) * f32(1 / 3))
    determinant = a * (b * c - bc * bc) - ab * (ab * c - bc * ca) + ca * (ab * bc - b * ca)
    r = HALF * determinant / (spread * spread * spread + f32(1e-30))
    up, down = np.sqrt(abs(ONE + r)), np.sqrt(abs(ONE - r))
    return (
        mean + spread * (ONE + up * (f32(0.81282) + up * (f32(-0.09555) + up * f32(0.01477)))),
        mean - spread * (ONE + down * (f32(0.81282) + down * (f32(-0.09555) + down * f32(0.01477)))),
    )


@kernel
def _gather(planes: Floats, below: NDArray[np.intp], shares: Floats, steps: NDArray[np.intp], out: Floats) -> None:
    """Adds up the corners of each point's cell, which lie `steps` from the one `below` it."""
    for p in range(len(planes)):
        plane, target = planes[p], out[p]
        for corner in range(len(steps)):
            source, share = plane[steps[corner] :], shares[corner]
            for n in range(len(target)):
                target[n] += share[n] * source[np.uintp(min(below[n], len(source) - 1))]
