"""A small network on the filter bank. Its softmax is Dempster's rule over weights of evidence (Denoeux 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import HALF, ZERO, Doubles, Floats, f32, kernel
from ..core.input.scene import Region
from ..core.stats.gaussians import normalise
from ..core.stats.linear import linear, weighted_sums
from ..core.stored import stored
from ..core.vectors import STRIP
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
        """(K + 1, N) from (features, N)."""
        units = linear(features, self.hidden[:, :-1], self.hidden[:, -1], floor=0)
        return linear(units, self.output[:, :-1], self.output[:, -1])

    def over(self, levels: list[Level], region: Region) -> Floats:
        """(K + 1, z, y, x) in a region of the whole image.

        The hidden layer is linear in the features, so each level adds its part at its own resolution.
        """
        columns = np.split(self.hidden[:, :-1], np.cumsum([len(level.planes) for level in levels])[:-1], axis=1)
        sums: Floats = np.empty((0, 1, 1, 1), np.float32)
        above = None
        for level, weights in reversed(list(zip(levels, columns, strict=True))):
            points = covering(region, level.lattice.steps)
            axes = zip(points.axes, level.lattice.axes, (above or points).axes, strict=True)
            layout = [(held.index(a.start), (a.start - up.start) // a.step, up.step // a.step) for a, held, up in axes]
            output = self.output if level is levels[0] else self.output[:0]
            out = np.empty((len(output) or len(weights), *points.shape), np.float32)
            matrices = (np.ascontiguousarray(m) for m in (weights, self.hidden[:, -1], output[:, :-1], output[:, -1]))
            _layer(level.planes, sums, np.array(layout), *matrices, out)
            sums, above = out, points
        return sums


@kernel
def _layer(
    planes: Floats,
    above: Floats,
    layout: NDArray,
    weights: Floats,
    bias: Floats,
    output: Floats,
    shift: Floats,
    out: Floats,
) -> None:
    """One level's weighted features, plus the sums from `above` or else the bias, through the `output` layer if any.

    `layout` has, for each axis, where the rows start in the planes and in `above`, and the ratio of their steps.
    """
    width = out.shape[3]
    size = -(-width // STRIP) * STRIP
    features, units = np.zeros((len(planes), size), np.float32), np.zeros((len(weights), size), np.float32)
    scores, blend = np.empty((len(output), size), np.float32), np.zeros(size + 1, np.float32)
    offsets = np.arange(0, max(features.size, units.size), size)
    floor, onto = ZERO if len(output) else f32(-np.inf), len(above) > 0
    start, anew = np.intp(0), np.bool_(False)  # numba would compile the callee once more for a literal
    for z in range(out.shape[1]):
        z0, z1 = _neighbours(z + layout[0, 1], layout[0, 2], above.shape[1])
        for y in range(out.shape[2]):
            y0, y1 = _neighbours(y + layout[1, 1], layout[1, 2], above.shape[2])
            for h in range(len(above)):
                a, b, c, d, unit = above[h, z0, y0], above[h, z0, y1], above[h, z1, y0], above[h, z1, y1], units[h]
                row = blend if layout[2, 2] == 2 else unit
                for x in range(len(a)):
                    row[x] = f32(0.25) * ((a[x] + b[x]) + (c[x] + d[x]))
                middle, after = blend[layout[2, 1] :], blend[1:]
                for x in range((width + 1) // 2 if layout[2, 2] == 2 else 0):
                    unit[2 * x], unit[2 * x + 1] = HALF * (blend[x] + middle[x]), HALF * (middle[x] + after[x])
            for f in range(len(planes)):
                _copy(planes[f, z + layout[0, 0], y + layout[1, 0], layout[2, 0] :], features[f, :width])
            weighted_sums(features.ravel(), offsets[: len(planes)], weights, bias, floor, start, size, onto, units)
            weighted_sums(units.ravel(), offsets[: len(units)], output, shift, f32(-np.inf), start, size, anew, scores)
            for k in range(len(out)):
                _copy(scores[k] if len(output) else units[k], out[k, z, y])


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for n in range(len(target)):
        target[n] = source[n]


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
        scores = Classifier(*self._layers(self._parameters)).at(self._inputs.T[:-1])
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
