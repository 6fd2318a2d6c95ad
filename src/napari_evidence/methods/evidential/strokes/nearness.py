"""Nearness to the strokes as a source of evidence: geodesic distances on a bounded lattice."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import HALF, Booleans, Floats, f32, kernel, rows
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.fusion import support
from ....core.stats.gaussians import normalise
from ....core.stats.windows import Window, halo_of
from ....core.tiling.lattice import Lattice
from ....core.tiling.tile_map import TileMap
from ....core.tiling.tiles import read_tile
from .colours import smoothed

POINTS = 2**14
BLUR = 0.7
"""In lattice steps: keeps noise and fine texture from counting as edges."""
TOLL = 2.0
"""The cost of a step over ground that looks like another class. An edge costs its height in standard deviations."""
STEP = 0.005
"""The cost of any step, which decides where nothing else does."""
SHARPNESS = 10.0
"""A class that is twice as far away is 2 ** SHARPNESS times less likely."""
CAP = 40.0
SWEEPS = 4


@dataclass(frozen=True, eq=False)
class Terrain:
    """A scene at the points of a lattice, for paths to cross."""

    lattice: Lattice
    values: Floats
    present: Floats
    """1 where a point is usable, else 0."""
    steps: tuple[float, ...]
    """The physical distance between points along each axis, relative to the shortest."""
    painted: tuple[NDArray[np.intp], ...]
    """For each painted pixel, the index of its class and then those of its nearest point."""

    @classmethod
    def of(cls, scene: Scene, units: Units, class_ids: tuple[int, ...], smoothing: float = 0.0) -> Terrain:
        lattice = Lattice.over(scene, POINTS)
        mask = None if scene.mask is None else np.ascontiguousarray(scene.mask[lattice.region])
        image = np.ascontiguousarray(scene.image[(slice(None), *lattice.region)])
        coarse = Scene(image, lattice.shape, mask, spacing=tuple(np.multiply(scene.spacing or 1, lattice.steps)))
        tile, (where, ids) = read_tile(coarse, units), scene.strokes
        values = tile.values
        if smoothing:
            window = Window.gaussian(smoothing, scene.anisotropy())
            smooth = TileMap(
                lambda tile: tile.at_points(smoothed(window, tile)), units, halo_of(window), scene.channels
            )
            values = np.asarray(smooth.over(scene, lattice))
        painted = np.searchsorted(class_ids, ids), *lattice.nearest(where)
        return cls(lattice, values, tile.valid.astype(np.float32), coarse.anisotropy(), painted)

    def blurred(self, planes: Floats) -> Floats:
        sums = Window.gaussian(BLUR, self.steps).smooth(np.concatenate([planes * self.present, self.present[None]]))
        return sums[:-1] / np.maximum(sums[-1], f32(1e-6))

    def marked(self, classes: int, pixels: Booleans | slice = slice(None)) -> Booleans:
        """(K, ...): the points at which each class has one of these painted pixels."""
        marks = np.zeros((classes, *self.lattice.shape), bool)
        marks[tuple(index[pixels] for index in self.painted)] = True
        return marks

    def _padded(self, planes: NDArray, value: float) -> NDArray:
        """A border that no path enters lets one offset stand for a neighbour everywhere."""
        return np.pad(planes, [(0, 0), *((int(n > 1),) * 2 for n in self.lattice.shape)], constant_values=value)

    @cached_property
    def _graph(self) -> tuple[Floats, NDArray[np.intp], Floats]:
        """The height of the edges, the offset and the length of each move to a later neighbour."""
        colours = self.blurred(self.values)
        colours = self._padded(colours / f32(np.sqrt(rows(colours).var(axis=1).mean()) + 1e-6), 0)
        moves = np.array(list(itertools.product(*((-1, 0, 1) if n > 1 else (0,) for n in self.lattice.shape))))
        moves = moves[len(moves) // 2 + 1 :]
        offsets = moves @ (colours[0, 0].size, colours.shape[3], 1)
        lengths = np.linalg.norm(moves * np.where(np.isinf(self.steps), 0, self.steps), axis=1).astype(np.float32)
        edges, colours = np.zeros((len(moves), colours[0].size), np.float32), rows(colours)
        for edge, offset in zip(edges, offsets, strict=True):
            np.sqrt(np.square(colours[:, offset:] - colours[:, :-offset]).sum(axis=0), out=edge[offset:])
            edge -= HALF * np.median(edge[::7])  # the grain that every step has
        np.maximum(edges, 0, out=edges)
        return edges, offsets, lengths

    def distances(self, sources: Booleans, tolls: Floats) -> Floats:
        """(K, ...): the cost of the cheapest path from each plane's sources, in edges crossed and tolls paid."""
        costs = self._padded(np.where(sources, f32(0), f32(1e9)), 1e9)
        for cost, toll in zip(rows(costs), rows(self._padded(tolls, 1e9)), strict=True):
            _relax(cost, toll, *self._graph)
        return costs[(..., *(slice(1, -1) if n > 1 else slice(None) for n in self.lattice.shape))]


@kernel
def _relax(cost: Floats, toll: Floats, edges: Floats, offsets: NDArray[np.intp], lengths: Floats) -> None:
    """Raster sweeps, forwards and backwards. `edges[m, n]` lies between the points n - offsets[m] and n."""
    first = offsets[-1] if len(offsets) else 0
    for sweep in range(2 * SWEEPS):
        way = 1 if sweep % 2 == 0 else -1
        for i in range(first, len(cost) - first):
            n = i if way > 0 else len(cost) - 1 - i
            best = cost[n]
            for m in range(len(offsets) - 1, -1, -1):
                other = n - way * offsets[m]
                through = cost[other] + (edges[m, max(n, other)] + HALF * lengths[m] * (toll[n] + toll[other]))
                best = through if through < best else best
            cost[n] = best


def nearness(terrain: Terrain, looks: Floats) -> Floats:
    """Weights of evidence for the classes whose strokes are nearest, given the weights of their appearance.

    A path pays for the edges that it crosses, and for ground that clearly looks like another class.
    """
    beliefs = looks.copy()
    normalise(beliefs)
    doubt = 1 - beliefs / beliefs.max(axis=0)
    distances = terrain.distances(terrain.marked(len(looks)), f32(STEP) + f32(TOLL) * doubt * doubt * doubt)
    return support(f32(-SHARPNESS) * np.log1p(distances), CAP, np.ones_like(terrain.present))


def connected(marks: Booleans) -> NDArray[np.int32]:
    """Numbers the pieces of (K, ...) marks, which touch in space and not across classes."""
    from scipy import ndimage

    touching = np.zeros((3, 3, 3, 3), bool)
    touching[1] = True
    return ndimage.label(marks, touching)[0]


def in_corrections(terrain: Terrain, classes: int, contradicted: Booleans) -> Booleans:
    """The painted pixels of the strokes that put an appearance right.

    `contradicted` marks those that look like another class, and a correction mostly consists of them. A stroke that
    has merely slipped over a border is none, nor is a dot.
    """
    if not contradicted.any():
        return contradicted
    strokes = connected(terrain.marked(classes))
    stroke = strokes[terrain.painted]
    mostly = 2 * np.bincount(stroke, contradicted) > np.bincount(stroke)
    return (mostly & (np.bincount(strokes.ravel()) > 1))[stroke]


def corrections(terrain: Terrain, classes: int, contradicted: Booleans) -> Floats | None:
    """Weights of evidence around any corrections. Each reaches about as far as it is long, and stops at edges."""
    correcting = in_corrections(terrain, classes, contradicted)
    if not correcting.any():
        return None
    from scipy import ndimage

    lengths = np.full(classes, 1e-3, np.float32)
    for plane, *box in ndimage.find_objects(connected(terrain.marked(classes, correcting))):
        spans = [(s.stop - s.start - 1) * step for s, step in zip(box, terrain.steps, strict=True) if step < np.inf]
        lengths[plane] = np.maximum(lengths[plane], np.linalg.norm(spans))
    tolls = (np.ones_like(terrain.present) / (1.5 * lengths[:, None, None, None])).astype(np.float32)
    reached = f32(CAP) * (1 - terrain.distances(terrain.marked(classes, contradicted & correcting), tolls)).clip(0)
    return ndimage.maximum_filter(reached, (1, 3, 3, 3))  # blurred edges stop a path one point early
