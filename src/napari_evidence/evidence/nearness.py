"""Where the strokes lie, as a source of evidence: geodesic distances on a bounded lattice."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..core.compiled import HALF, Booleans, Floats, f32, kernel, rows
from ..core.input.scene import Scene
from ..core.input.units import Units
from ..core.stats.fusion import support
from ..core.stats.gaussians import winners
from ..core.stats.windows import Window, halo_of
from ..core.tiling.lattice import Lattice
from ..core.tiling.tile_map import TileMap
from ..core.tiling.tiles import read_tile
from .classifier import probabilities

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
CONTRADICTED = 0.3, 0.6
"""A stroke becomes a correction as this share of it lies on what looks like another class."""
WIDER = 1.5, 2.5
"""It ceases to be one as that region gets so many times wider than the stroke is long."""
REACH = 1.2
"""Of a correction, in its own lengths."""

Marks = tuple[NDArray[np.intp], ...]
"""For some painted pixels, the index of each one's class and then those of its nearest point."""


def at_lattice(scene: Scene) -> tuple[Lattice, Scene]:
    """The lattice for a scene, and its points as a small scene in memory."""
    lattice = Lattice.over(scene, POINTS)
    mask = None if scene.mask is None else np.ascontiguousarray(scene.mask[lattice.region])
    image = np.ascontiguousarray(scene.image[(slice(None), *lattice.region)])
    return lattice, Scene(image, lattice.shape, mask, spacing=tuple(np.multiply(scene.spacing or 1, lattice.steps)))


@dataclass(frozen=True, eq=False)
class Graph:
    """A scene at the points of a lattice, for paths to cross."""

    lattice: Lattice
    values: Floats
    present: Floats
    """1 where a point is usable, else 0."""
    steps: tuple[float, ...]
    """The physical distance between points along each axis, relative to the shortest."""

    @classmethod
    def of(cls, scene: Scene, lattice: Lattice, points: Scene, units: Units, smoothing: Window) -> Graph:
        """`lattice` and `points` are from `at_lattice`."""
        tile = read_tile(points, units)
        values = tile.values
        if any(smoothing.radius):
            smooth = TileMap(
                lambda tile: tile.at_points(smoothing.mean(tile.values, tile.valid)),
                units,
                halo_of(smoothing),
                scene.channels,
            )
            values = np.ascontiguousarray(smooth.over(scene, lattice))
        return cls(lattice, values, tile.valid.astype(np.float32), points.anisotropy())

    def blurred(self, planes: Floats) -> Floats:
        sums = Window.gaussian(BLUR, self.steps).smooth(np.concatenate([planes * self.present, self.present[None]]))
        return sums[:-1] / np.maximum(sums[-1], f32(1e-6))

    def marked(self, marks: Marks, classes: int) -> Booleans:
        """(K, ...): the points at which each class has a mark."""
        planes = np.zeros((classes, *self.lattice.shape), bool)
        planes[marks] = True
        return planes

    def _padded(self, planes: NDArray, value: float) -> NDArray:
        """A border that no path enters lets one offset stand for a neighbour everywhere."""
        return np.pad(planes, [(0, 0), *((int(n > 1),) * 2 for n in self.lattice.shape)], constant_values=value)

    @cached_property
    def _moves(self) -> tuple[Floats, NDArray[np.intp], Floats]:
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

    def distances(self, starts: Floats, tolls: Floats) -> Floats:
        """(K, ...): the cost of the cheapest path to each point: that of its start, its edges and its tolls."""
        costs = self._padded(starts, 1e9)
        if self.lattice.size > 1:
            for cost, toll in zip(rows(costs), rows(self._padded(tolls, 1e9)), strict=True):
                _relax(cost, toll, *self._moves)
        return costs[(..., *(slice(1, -1) if n > 1 else slice(None) for n in self.lattice.shape))]


@kernel
def _relax(cost: Floats, toll: Floats, edges: Floats, offsets: NDArray[np.intp], lengths: Floats) -> None:
    """Raster sweeps, forwards and backwards. `edges[m, n]` lies between the points n - offsets[m] and n.

    Only the first move, along the row, depends on the point before. The others take a row's length at a time.
    """
    first, moves = offsets[-1], np.empty(edges.shape, np.float32)
    for m in range(len(offsets)):
        move, edge, later = moves[m, offsets[m] :], edges[m, offsets[m] :], toll[offsets[m] :]
        for n in range(len(move)):
            move[n] = edge[n] + HALF * lengths[m] * (later[n] + toll[n])
    stretch = offsets[1] if len(offsets) > 1 else len(cost)
    for sweep in range(2 * SWEEPS):
        back = sweep % 2
        for done in range(first, len(cost) - first, stretch):
            count = min(stretch, len(cost) - first - done)
            start = len(cost) - done - count if back else done
            row = cost[start : start + count]
            for m in range(1, len(offsets)):
                other, move = cost[start + (2 * back - 1) * offsets[m] :], moves[m, start + back * offsets[m] :]
                for n in range(count):
                    through = other[n] + move[n]
                    row[n] = through if through < row[n] else row[n]
            best, move = cost[start + count] if back else cost[start - 1], moves[0, start + back :]
            for i in range(count):
                at = np.uintp(count - 1 - i if back else i)
                best = row[at] = min(row[at], best + move[at])


def nearness(graph: Graph, marks: Marks, looks: Floats) -> Floats:
    """Weights of evidence for the classes whose strokes are nearest, given the weights of their appearance.

    A path pays for the edges that it crosses, and for ground that clearly looks like another class.
    """
    beliefs = probabilities(looks)
    doubt = 1 - beliefs / beliefs.max(axis=0)
    starts = np.where(graph.marked(marks, len(looks)), f32(0), f32(1e9))
    distances = graph.distances(starts, f32(STEP) + f32(TOLL) * doubt * doubt * doubt)
    return support(f32(-SHARPNESS) * np.log1p(distances), CAP, np.ones_like(graph.present))


def corrections(graph: Graph, marks: Marks, looks: Floats) -> Floats:
    """Weights of evidence around the strokes that lie well inside an object of another class.

    Each reaches about as far as it is long, and stops at edges. One that slips over a border or traces one has no say,
    nor has one in a region much wider than itself, where nothing would stop it.
    """
    from scipy import ndimage

    painted = graph.marked(marks, len(looks))
    doubt = graph.blurred(1 - probabilities(looks)) * graph.present
    strokes, regions = connected(painted), connected(doubt > CONTRADICTED[0])
    sides = np.array([[s.stop - s.start - 1 for s in box[1:]] for box in ndimage.find_objects(strokes)])
    steps = np.nan_to_num(graph.steps, posinf=0)
    lengths = np.r_[0, np.linalg.norm(sides * steps, axis=1)]

    def under_each(values: NDArray) -> NDArray:
        return np.bincount(strokes[painted], values) / np.bincount(strokes[painted]).clip(1)

    depth = under_each(ndimage.minimum_filter(doubt, (1, 3, 3, 3))[painted])
    sizes = np.bincount(regions.ravel()) * steps[steps > 0].prod() * (np.arange(regions.max() + 1) > 0)
    widths = under_each(sizes[regions[painted]]) ** (1 / max(int(np.count_nonzero(steps)), 1))
    says = np.interp(depth, CONTRADICTED, (0, 1)) * np.interp(widths / (lengths + 1e-6), WIDER, (1, 0))
    reaches = REACH * says * lengths
    if not reaches.any():
        return np.zeros_like(looks)
    starts = np.where(regions > 0, 1 - reaches[strokes] / reaches.max(), 1).astype(np.float32)
    reached = f32(CAP / 2) * (1 - graph.distances(starts, np.full_like(looks, 1 / reaches.max()))).clip(0)
    return ndimage.maximum_filter(reached, (1, 3, 3, 3))  # blurred edges stop a path one point early


def untouched(graph: Graph, marks: Marks, weights: Floats, background: int) -> Floats:
    """Weights of evidence for the background, everywhere but in the objects that a stroke of their class touches."""
    from scipy import ndimage

    painted = graph.marked(marks, len(weights))
    found = painted | (winners(weights) == np.arange(len(weights)).reshape(-1, 1, 1, 1)) & (graph.present > 0)
    found[background] = painted[background] = False
    objects, against = connected(found), np.zeros_like(weights)
    against[background] = f32(CAP) * ~ndimage.maximum_filter(np.isin(objects, objects[painted]).any(axis=0), 3)
    return against


def connected(planes: Booleans) -> NDArray[np.int32]:
    """Numbers the pieces of (K, ...) planes, which touch in space and not across classes."""
    from scipy import ndimage

    touching = np.zeros((3, 3, 3, 3), bool)
    touching[1] = True
    return ndimage.label(planes, touching)[0]
