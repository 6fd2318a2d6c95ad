"""A small network on the filter bank. Its softmax is Dempster's rule over weights of evidence (Denoeux 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import HALF, ZERO, Doubles, Floats, f32, kernel
from ..core.input.scene import Region
from ..core.stats.gaussians import normalise
from ..core.stored import stored
from ..core.tiling.threads import parallel_map
from .filter_bank import Level, covering

FOLDS = 3
"""So many networks are averaged. Each has not seen some of the strokes, on which it can then be tested."""
UNITS = 8
"""Of each network, unless there are many classes."""
BATCH = 128
WEIGHT_DECAY = 1e-3


class Schedule(NamedTuple):
    steps: int
    noise: float
    rate: float


@stored("classifier", "hidden", "output")
@dataclass(frozen=True, eq=False)
class Classifier:
    """One layer of rectified units. The last column of each matrix holds the biases."""

    hidden: Floats
    """(units, features + 1)"""
    output: Floats
    """(K + 1, units + 1): the log odds of each class, and then that a pixel is familiar, like something painted."""

    def __post_init__(self) -> None:
        fits = self.hidden.ndim == self.output.ndim == 2 and self.output.shape[1] == len(self.hidden) + 1
        if not (fits and all(m.dtype == f32 and np.isfinite(m).all() for m in (self.hidden, self.output))):
            raise ValueError("The classifier's layers do not fit together.")

    def at(self, features: Floats) -> Floats:
        """(K + 1, N) from (N, features)."""
        units = np.maximum(self.hidden[:, :-1] @ features.T + self.hidden[:, -1:], 0)
        return self.output[:, :-1] @ units + self.output[:, -1:]

    def over(self, levels: list[Level], region: Region) -> Floats:
        """(K + 1, z, y, x) in a region of the whole image.

        The hidden layer is linear in the features, so each level adds its part at its own resolution.
        """
        columns = np.split(self.hidden[:, :-1], np.cumsum([len(level.planes) for level in levels])[:-1], axis=1)
        sums: Floats = np.ascontiguousarray(self.hidden[:, -1]).reshape(-1, 1, 1, 1)
        above = None
        for level, weights in reversed(list(zip(levels, columns, strict=True))):
            points = covering(region, level.lattice.steps)
            layout = np.zeros((3, 3), np.intp)
            for row, axis, held, coarse in zip(
                layout, points.axes, level.lattice.axes, (above or points).axes, strict=True
            ):
                row[:] = held.index(axis.start), (axis.start - coarse.start) // axis.step, coarse.step // axis.step
            output = self.output if level is levels[0] else self.output[:0]
            out = np.empty((len(output) or len(weights), *points.shape), np.float32)
            given = level.planes, np.ascontiguousarray(weights), sums, layout, np.ascontiguousarray(output)
            lines, parts = points.shape[0] * points.shape[1], 1 + points.size // 2**16
            parallel_map(lambda i: _layer(*given, lines * i // parts, lines * (i + 1) // parts, out), range(parts))  # noqa: B023
            sums, above = out, points
        return sums


@kernel
def _layer(
    planes: Floats, weights: Floats, above: Floats, layout: NDArray, output: Floats, first: int, last: int, out: Floats
) -> None:
    """Some rows of one level: its weighted features and the sums from `above`, through the `output` layer if any.

    `layout` has, for each axis, where the rows start in the planes and in `above`, and the ratio of their steps.
    """
    width, count = out.shape[3], len(planes)
    units, wide = np.empty((len(weights), width), np.float32), np.empty(width + 4, np.float32)
    blend = np.empty(above.shape[3] + 1, np.float32)
    for line in range(first, last):
        z, y = divmod(line, out.shape[2])
        z0, z1 = _neighbours(z + layout[0, 1], layout[0, 2], above.shape[1])
        y0, y1 = _neighbours(y + layout[1, 1], layout[1, 2], above.shape[2])
        for h in range(len(weights)):
            a, b, c, d = above[h, z0, y0], above[h, z0, y1], above[h, z1, y0], above[h, z1, y1]
            for x in range(len(a)):
                blend[x] = f32(0.25) * ((a[x] + b[x]) + (c[x] + d[x]))
            start = blend
            if len(a) == 1:
                start = wide
                for x in range(width + 1):
                    wide[x] = blend[0]
            elif layout[2, 2] == 2:
                blend[-1], start = ZERO, wide[layout[2, 1] :]
                for x in range(len(a)):
                    wide[2 * x], wide[2 * x + 1] = blend[x], HALF * (blend[x] + blend[x + 1])
            unit = units[h] if len(output) else out[h, z, y]
            for x in range(width):
                unit[x] = start[x]
            # Four features to a sweep; one that does not exist has weight 0.
            deep, down, along = z + layout[0, 0], y + layout[1, 0], layout[2, 0]
            for f in range(0, count, 4):
                p, q = planes[f, deep, down, along:], planes[min(f + 1, count - 1), deep, down, along:]
                r = planes[min(f + 2, count - 1), deep, down, along:]
                s = planes[min(f + 3, count - 1), deep, down, along:]
                wp, wq = weights[h, f], weights[h, f + 1] if f + 1 < count else ZERO
                wr, ws = weights[h, f + 2] if f + 2 < count else ZERO, weights[h, f + 3] if f + 3 < count else ZERO
                for x in range(width):
                    unit[x] += (wp * p[x] + wq * q[x]) + (wr * r[x] + ws * s[x])
        for k in range(len(output)):
            score, bias = out[k, z, y], output[k, -1]
            for x in range(width):
                score[x] = bias
            for h in range(len(weights)):
                unit, weight = units[h], output[k, h]
                for x in range(width if weight else 0):
                    score[x] += weight * (unit[x] if unit[x] > ZERO else ZERO)


@kernel
def _neighbours(index: int, ratio: int, count: int) -> tuple[int, int]:
    return min(index // ratio, count - 1), min((index + ratio - 1) // ratio, count - 1)


class Committee:
    """`FOLDS` networks in training, and one more that learns what is familiar, side by side in one pair of matrices.

    The (N, features) examples are centred and scaled. Noise is added to them, so that a feature with a small scale
    counts only where nothing else tells the classes apart.
    """

    def __init__(self, features: Floats, centre: Floats, scale: Floats, classes: int) -> None:
        self._centre, self._scale, self._rng = centre, scale, np.random.default_rng(0)
        self._inputs = np.ones((len(features), len(scale) + 1), np.float32)
        self._inputs[:, :-1] = (features - centre) * scale
        self._noise = self._rng.standard_normal((8 * BATCH, len(scale) + 1), np.float32)
        self._noise[:, -1] = 0
        width = max(UNITS, classes + 4)
        wired = np.kron(np.eye(FOLDS + 1), np.ones((classes, width)))[: FOLDS * classes + 1]
        self._wired = np.column_stack([wired, np.ones(len(wired))]).astype(np.float32)
        self._parameters = np.zeros(wired.shape[1] * (len(scale) + 1) + self._wired.size, np.float32)
        hidden, output = self._layers(self._parameters)
        hidden[:, :-1] = self._rng.normal(0, 0.5 / len(scale) ** 0.5, hidden[:, :-1].shape)
        output[:, :-1] = self._rng.normal(0, 0.3 / width**0.5, wired.shape) * wired

    def _layers(self, flat: Floats) -> tuple[Floats, Floats]:
        hidden, output = np.split(flat, [len(flat) - self._wired.size])
        return hidden.reshape(-1, self._inputs.shape[1]), output.reshape(self._wired.shape)

    def train(self, targets: Floats, familiar: Floats, weights: Doubles, schedule: Schedule) -> None:
        """Adam steps towards (FOLDS, K, N) probabilities. A network passes over an example whose targets are all 0."""
        steps, noise, rate = schedule
        gradient, mean, square = np.zeros((3, len(self._parameters)), np.float32)
        (hidden, output), (hidden_gradient, output_gradient) = self._layers(self._parameters), self._layers(gradient)
        batches = self._rng.permutation(draw(weights, steps * BATCH)).reshape(steps, BATCH)
        units, shaken = np.ones((len(hidden) + 1, BATCH), np.float32), f32(noise) * self._noise
        for step, (batch, shift) in enumerate(zip(batches, self._rng.integers(7 * BATCH, size=steps), strict=True), 1):
            shown, wanted = self._inputs.take(batch, 0) + shaken[shift : shift + BATCH], targets.take(batch, 2)
            np.maximum(hidden @ shown.T, 0, out=units[:-1])
            errors = output @ units
            odds = errors[:-1].reshape(wanted.shape)
            np.exp(odds - odds.max(axis=1, keepdims=True), out=odds)
            odds *= wanted.sum(axis=1, keepdims=True) / odds.sum(axis=1, keepdims=True)
            odds -= wanted
            errors[-1] = HALF + HALF * np.tanh(HALF * errors[-1]) - familiar[batch]
            np.multiply(errors @ units.T, self._wired, out=output_gradient)
            np.matmul((output[:, :-1].T @ errors) * (units[:-1] > 0), shown, out=hidden_gradient)
            gradient += f32(WEIGHT_DECAY * BATCH) * self._parameters
            mean += f32(0.1) * (gradient - mean)
            square += f32(0.01) * (gradient * gradient - square)
            size = rate * min(1, 2 - 2 * (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            self._parameters -= f32(size) * mean / (np.sqrt(square) + f32(1e-6))

    def log_odds(self) -> Floats:
        """(FOLDS, K, N): what each network makes of the examples."""
        scores = Classifier(*self._layers(self._parameters)).at(self._inputs[:, :-1])
        return scores[:-1].reshape(FOLDS, -1, len(self._inputs))

    def classifier(self) -> Classifier:
        """Their mean, for features as they come."""
        hidden, output = self._layers(self._parameters)
        slopes, mean = hidden[:, :-1] * self._scale, output[:-1].reshape(FOLDS, -1, output.shape[1]).mean(axis=0)
        # Only differences between the classes count, and a row of zeros costs no time.
        return Classifier(
            np.column_stack([slopes, hidden[:, -1] - slopes @ self._centre]), np.vstack([mean - mean[0], output[-1]])
        )


def probabilities(log_odds: Floats) -> Floats:
    """The softmax of (K, ...) scores."""
    beliefs = np.array(log_odds, np.float32, order="C")
    normalise(beliefs)
    return beliefs


def draw(weights: Doubles, count: int) -> NDArray[np.intp]:
    """Indices in proportion to their weights, evenly and so without chance."""
    total = np.cumsum(weights)
    return total.searchsorted((np.arange(count) + 0.5) * total[-1] / count)
