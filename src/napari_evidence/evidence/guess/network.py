"""The forward pass of the U-Net that `training/` defines and trains.

Planes are (channels, images, y, x) inside a border of zeros, so that a convolution treats them as one long row.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from importlib import resources

import numpy as np

from ...core.compiled import ZERO, Floats, kernel, rows
from ...core.tiling.threads import parallel_map

LEVELS = 5
MULTIPLE = 2**LEVELS
"""Of which the images' sides must be."""
STRETCH = 512
"""Points that a convolution takes through all its channels while they are in the cache."""
THREADED = 2**24
"""Multiply-adds that are worth a thread of their own."""


@functools.cache
def weights() -> dict[str, Floats]:
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the network makes of some images, on the supposition that their objects are the brighter part."""

    levels: list[Floats]
    context: Floats
    """Pooled over all the images, which are parts of one scene."""

    @classmethod
    def of(cls, features: Floats) -> Encoding:
        levels = [_convolved("stem", _unshuffled(features, 0))]
        for depth in range(LEVELS - 1):
            x = _mixed(f"down.{depth}", _unshuffled(levels[-1], 1))
            np.maximum(x, 0, out=x)
            _clear_border(x)
            x += _convolved(f"encode.{depth}", x)
            if depth:
                x += _convolved(f"deepen.{depth - 1}", x)
            levels.append(x)
        pooled = [pool for x in levels[1:] for pool in (rows(x).sum(1) / _inner(x)[0].size, rows(x).max(1) / 4)]
        context = _mixed("pool", np.concatenate(pooled)).clip(0)
        return cls(levels, context + _mixed("think", context).clip(0))

    @property
    def scores(self) -> Floats:
        """How plausible the supposition is, the log odds that there are objects, and the log of their mean chord."""
        return _mixed("scores", self.context)

    def decoded(self) -> Floats:
        """(2, images, y, x): the log odds of an object, and of something that is not the specimen."""
        x = self.levels[-1]
        for depth in reversed(range(LEVELS - 1)):
            gain, shift = _mixed(f"steer.{depth}", self.context).reshape(2, -1, 1, 1, 1)
            coarse, x = _mixed(f"up.{depth}", x) * (1 + gain) + shift, np.zeros_like(self.levels[depth])
            _merge(*(planes.reshape(-1, *planes.shape[2:]) for planes in (coarse, self.levels[depth], x)))
            x = _convolved(f"decode.{depth}", x)
        blocks = _inner(_convolved("maps", x, floor=-np.inf))
        _, images, height, width = blocks.shape
        maps = np.empty((2, images, 2 * height, 2 * width), np.float32)
        for corner in range(4):
            maps[..., corner // 2 :: 2, corner % 2 :: 2] = blocks[corner::4]
        return maps


def _inner(x: Floats) -> Floats:
    return x[..., 1:-1, 1:-1]


def _clear_border(x: Floats) -> None:
    x[..., :: x.shape[-2] - 1, :] = x[..., :: x.shape[-1] - 1] = 0


def _unshuffled(x: Floats, border: int) -> Floats:
    """Half as wide and high, with each 2x2 block as four channels. The planes may or may not have their border yet."""
    out = np.zeros((4 * len(x), x.shape[1], *(n // 2 - border + 2 for n in x.shape[2:])), np.float32)
    _unshuffle(x, border, out)
    return out


@kernel
def _unshuffle(x: Floats, border: int, out: Floats) -> None:
    for pair in range(len(out) // 2):
        for image in range(out.shape[1]):
            for y in range(out.shape[2] - 2):
                row = x[pair // 2, image, 2 * y + pair % 2 + border, border:]
                left, right = out[2 * pair, image, y + 1, 1:], out[2 * pair + 1, image, y + 1, 1:]
                for n in range(out.shape[3] - 2):
                    left[n], right[n] = row[2 * n], row[2 * n + 1]


def _mixed(layer: str, x: Floats) -> Floats:
    """A linear layer along the first axis."""
    out = rows(weights()[f"{layer}.weight"]) @ rows(x)
    out += weights()[f"{layer}.bias"][:, None]
    return out.reshape(-1, *x.shape[1:])


def _convolved(layer: str, x: Floats, floor: float = 0.0) -> Floats:
    """A 3x3 convolution, rectified at `floor`."""
    taps, bias, width = weights()[f"{layer}.weight"].reshape(-1, len(x), 9), weights()[f"{layer}.bias"], x.shape[-1]
    out = np.empty((len(bias), *x.shape[1:]), np.float32)
    stretches = -(-(x[0].size - 2 * width - 2) // STRETCH)
    parts = min(taps.size * x[0].size // THREADED + 1, 8, stretches)
    parallel_map(
        lambda part: _convolve(rows(x), taps, bias, width, np.float32(floor), part, parts, rows(out)), range(parts)
    )
    _clear_border(out)
    return out


@kernel
def _convolve(
    x: Floats, taps: Floats, bias: Floats, width: int, floor: np.float32, part: int, parts: int, out: Floats
) -> None:
    """Four channels at a time share the nine loads."""
    sums, end = np.empty((4, STRETCH), np.float32), x.shape[1] - width - 1
    for start in range(width + 1 + part * STRETCH, end, parts * STRETCH):
        count = min(STRETCH, end - start)
        for first in range(0, len(taps), 4):
            for k in range(4):
                for n in range(count):
                    sums[k, n] = bias[first + k]
            s0, s1, s2, s3 = sums[0], sums[1], sums[2], sums[3]
            for c in range(len(x)):
                above, level, below = x[c, start - width - 1 :], x[c, start - 1 :], x[c, start + width - 1 :]
                t0, t1 = _nine(taps[first, c]), _nine(taps[first + 1, c])
                t2, t3 = _nine(taps[first + 2, c]), _nine(taps[first + 3, c])
                for n in range(count):
                    seen = _three(above, n) + _three(level, n) + _three(below, n)
                    s0[n], s1[n] = _added(s0[n], t0, seen), _added(s1[n], t1, seen)
                    s2[n], s3[n] = _added(s2[n], t2, seen), _added(s3[n], t3, seen)
            for k in range(4):
                target = out[first + k, start:]
                for n in range(count):
                    target[n] = sums[k, n] if sums[k, n] > floor else floor


Values = tuple[np.float32, ...]


@kernel
def _three(row: Floats, n: int) -> Values:
    return row[n], row[n + 1], row[n + 2]


@kernel
def _nine(row: Floats) -> Values:
    return row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8]


@kernel
def _added(total: np.float32, t: Values, v: Values) -> np.float32:
    total = total + t[0] * v[0] + t[1] * v[1] + t[2] * v[2] + t[3] * v[3] + t[4] * v[4]
    return total + t[5] * v[5] + t[6] * v[6] + t[7] * v[7] + t[8] * v[8]


@kernel
def _merge(coarse: Floats, fine: Floats, out: Floats) -> None:
    """Adds each coarse point to the four fine ones under it, and rectifies."""
    for p in range(len(out)):
        for y in range(1, out.shape[1] - 1):
            above, skip, target = coarse[p, (y + 1) // 2, 1:], fine[p, y, 1:], out[p, y, 1:]
            for x in range(coarse.shape[2] - 2):
                left, right = above[x] + skip[2 * x], above[x] + skip[2 * x + 1]
                target[2 * x], target[2 * x + 1] = left if left > ZERO else ZERO, right if right > ZERO else ZERO
