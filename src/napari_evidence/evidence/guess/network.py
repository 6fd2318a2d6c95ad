"""The forward pass of the U-Net that `training/` defines and trains.

Planes are (channels, images, y, x) inside a border of zeros, so that a convolution treats them as one long row.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from importlib import resources

import numpy as np

from ...core.compiled import ZERO, Floats, kernel, rows
from ...core.stats.linear import linear
from ...core.tiling.threads import in_parts

LEVELS = 5
MULTIPLE = 2**LEVELS
"""Of which the images' sides must be."""


@functools.cache
def weights() -> dict[str, Floats]:
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        return {name: array.astype(np.float32) for name, array in stored.items()}


@dataclass(frozen=True, eq=False)
class Encoding:
    """What the network makes of some images, on a supposition about which part their objects are."""

    levels: list[Floats]
    context: Floats
    """Pooled over all the images, which are parts of one scene."""

    @classmethod
    def of(cls, features: Floats, polarity: int = 1) -> Encoding:
        """The objects are the brighter (1) or the darker (-1) part. Planes of zeros may be missing before the last."""
        taps, bias = _layer("stem")
        taps = taps.reshape(len(taps), -1, 4, 9)[:, [*range(len(features) - 1), -1]]
        taps[:, :2] *= polarity
        levels = [_convolved(_unshuffled(features, 0), taps, bias)]
        for depth in range(LEVELS - 1):
            x = _with_border(linear(_unshuffled(levels[-1], 1), *_layer(f"down.{depth}"), floor=0))
            x += _convolved(x, *_layer(f"encode.{depth}"))
            if depth:
                x += _convolved(x, *_layer(f"deepen.{depth - 1}"))
            levels.append(x)
        pooled = [pool for x in levels[1:] for pool in (_means(x), rows(x).max(1) / 4)]
        context = _dense("pool", np.concatenate(pooled)).clip(0)
        return cls(levels, context + _dense("think", context).clip(0))

    @property
    def scores(self) -> Floats:
        """How plausible the supposition is, the log odds that there are objects, and the log of their mean chord."""
        return _dense("scores", self.context)

    def decoded(self) -> Floats:
        """(2, images, y, x): the log odds of an object, and of something that is not the specimen."""
        x = self.levels[-1]
        for depth in reversed(range(LEVELS - 1)):
            (taps, bias), (gain, shift) = _layer(f"up.{depth}"), _dense(f"steer.{depth}", self.context).reshape(2, -1)
            coarse = linear(x, rows(taps) * (1 + gain[:, None]), bias * (1 + gain) + shift)
            x = _convolved(_merged(coarse, self.levels[depth]), *_layer(f"decode.{depth}"))
        blocks = _convolved(x, *_layer("maps"), floor=-np.inf)[..., 1:-1, 1:-1]
        _, images, height, width = blocks.shape
        maps = np.empty((2, images, 2 * height, 2 * width), np.float32)
        for corner in range(4):
            maps[..., corner // 2 :: 2, corner % 2 :: 2] = blocks[corner::4]
        return maps


def _layer(name: str) -> tuple[Floats, Floats]:
    return weights()[f"{name}.weight"], weights()[f"{name}.bias"]


def _dense(name: str, x: Floats) -> Floats:
    taps, bias = _layer(name)
    return taps @ x + bias


def _means(x: Floats) -> Floats:
    return rows(x) @ np.full(x[0].size, 1 / x[0, :, 1:-1, 1:-1].size, np.float32)


def _with_border(x: Floats) -> Floats:
    x[..., :: x.shape[-2] - 1, :] = x[..., :: x.shape[-1] - 1] = 0
    return x


def _convolved(x: Floats, taps: Floats, bias: Floats, floor: float = 0.0) -> Floats:
    """A 3x3 convolution, rectified at `floor`."""
    steps = [y * x.shape[-1] + along for y in (-1, 0, 1) for along in (-1, 0, 1)]
    return _with_border(linear(x, taps, bias, steps=steps, floor=floor))


def _unshuffled(x: Floats, border: int) -> Floats:
    """Half as wide and high, with each 2x2 block as four channels. The planes may or may not have their border yet."""
    out = np.empty((4 * len(x), x.shape[1], *(n // 2 - border + 2 for n in x.shape[2:])), np.float32)
    in_parts(lambda first, last: _unshuffle(x[first:last], border, out[4 * first : 4 * last]), len(x), x.size // 2)
    return _with_border(out)


@kernel
def _unshuffle(x: Floats, border: int, out: Floats) -> None:
    for pair in range(len(out) // 2):
        for image in range(out.shape[1]):
            for y in range(out.shape[2] - 2):
                row = x[pair // 2, image, 2 * y + pair % 2 + border, border:]
                left, right = out[2 * pair, image, y + 1, 1:], out[2 * pair + 1, image, y + 1, 1:]
                for n in range(out.shape[3] - 2):
                    left[n], right[n] = row[2 * n], row[2 * n + 1]


def _merged(coarse: Floats, fine: Floats) -> Floats:
    """Each coarse point is added to the four fine ones under it, which are then rectified."""
    out = np.empty_like(fine)
    planes = [x.reshape(-1, *x.shape[2:]) for x in (coarse, fine, out)]
    in_parts(lambda first, last: _merge(*(x[first:last] for x in planes)), len(planes[0]), out.size // 2)
    return _with_border(out)


@kernel
def _merge(coarse: Floats, fine: Floats, out: Floats) -> None:
    for p in range(len(out)):
        for y in range(1, out.shape[1] - 1):
            above, skip, target = coarse[p, (y + 1) // 2, 1:], fine[p, y, 1:], out[p, y, 1:]
            for x in range(coarse.shape[2] - 2):
                left, right = above[x] + skip[2 * x], above[x] + skip[2 * x + 1]
                target[2 * x], target[2 * x + 1] = left if left > ZERO else ZERO, right if right > ZERO else ZERO
