"""A scene at one scale, turned so that the network sees the same thing however the scene was flipped or transposed."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...core.compiled import Floats, f32
from ...core.tiling.cells import Cells
from ..survey import Survey
from .features import features
from .network import MULTIPLE, Encoding

SMALLEST = 48
"""A smaller image is enlarged to this many points across."""


@dataclass(frozen=True)
class Orientation:
    """The axis that a volume is sliced along comes first, and each axis points to its busier end."""

    order: tuple[int, ...]
    flips: tuple[int, ...]

    @classmethod
    def of(cls, survey: Survey) -> Orientation:
        brightness = survey.means[0]
        busy = np.abs(brightness - brightness.sum() / max(survey.weights.sum(), 1)) * survey.weights
        lines = [busy.sum(axis=(1, 2)), busy.sum(axis=2).sum(axis=0), busy.reshape(-1, busy.shape[2]).sum(axis=0)]
        moments = [float(line @ np.linspace(-1, 1, len(line))) * (len(line) > 1) for line in lines]
        keys = [*zip((-np.round(np.log2(survey.widths))).tolist(), busy.shape, map(abs, moments), strict=True)]
        return cls(tuple(sorted(range(3), key=keys.__getitem__)), tuple(a - 3 for a in range(3) if moments[a] < 0))

    def turned(self, planes: Floats) -> Floats:
        return np.flip(planes, self.flips).transpose(0, *np.add(self.order, 1))

    def restored(self, planes: Floats) -> Floats:
        return np.flip(planes.transpose(0, *np.argsort(self.order) + 1), self.flips)


@dataclass(frozen=True, eq=False)
class View:
    step: float
    cells: Cells
    orientation: Orientation
    enlarged: Cells
    """The turned cells, over the points that the network is shown."""
    features: Floats
    _encodings: dict[int, Encoding] = field(default_factory=dict)
    _maps: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, survey: Survey, weights: Floats, step: float, orientation: Orientation) -> View:
        """Of the survey's cells that have a weight, in cells that are at least as wide."""
        cells = Cells.of_width(survey.scene.grid, step, survey.scene.anisotropy())
        planes = *(survey.means[:3, None] * weights), weights[None]
        sums = orientation.turned(np.concatenate(list(map(Cells(survey.cells.shape, cells.shape).means, planes))))
        images, *sides = sums.shape[1:]
        zoom = -(-SMALLEST // max(sides))
        enlarged = Cells((images, *(n * zoom if n > 1 else MULTIPLE for n in sides)), sums.shape[1:])
        padded = np.zeros((len(sums), images, *(n + -n % MULTIPLE for n in enlarged.grid[1:])), np.float32)
        padded[..., : enlarged.grid[1], : enlarged.grid[2]] = enlarged.interpolate(sums)
        padded[:-1] /= np.maximum(padded[-1], f32(1e-6))
        shown = features(padded[:-1], padded[-1] > 1e-3)
        return cls(step / zoom, cells, orientation, enlarged, shown)

    def encoding(self, polarity: int) -> Encoding:
        """On the supposition that the objects are brighter (1) or darker (-1) than what is around them."""
        if polarity not in self._encodings:
            self._encodings[polarity] = Encoding.of(self.features, polarity)
        return self._encodings[polarity]

    def log_odds(self, polarity: int) -> Floats:
        """(2, *cells.shape): of an object, and of something that is not the specimen."""
        if polarity not in self._maps:
            maps = self.encoding(polarity).decoded()[..., : self.enlarged.grid[1], : self.enlarged.grid[2]]
            self._maps[polarity] = self.orientation.restored(self.enlarged.means(maps))
        return self._maps[polarity]
