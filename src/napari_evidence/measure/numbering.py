"""Numbers the objects of a mask, block by block if need be, and drops those that are too small or on the border."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.input.arrays import Array
from ..core.tiling.look_up import looked_up
from ..core.tiling.threads import parallel_map
from .by_id import Runs, speck
from .grid import Box, beside, blocks, widened
from .growing import grow
from .inputs import as_mask, in_memory, no_data
from .splitting import filled, separate
from .tables.tally import overlaps

BLOCK_PIXELS = {2: 2**22, 3: 2**23}
BLOCKS_AT_ONCE = 4
HALO = {2: 128, 3: 32}
"""How far past its edge a block sees, by the number of axes."""


@dataclass(frozen=True)
class Numbering:
    """The options of `objects`, and how far seeds may grow."""

    split: bool = True
    eagerness: float = 0.5
    min_size: float | None = None
    fill_holes: bool = True
    drop_border: bool = False
    distance: float | None = None

    def __post_init__(self) -> None:
        if self.min_size is not None and not self.min_size >= 0:
            raise ValueError(f"min_size must be 0 or more; got {self.min_size!r}.")
        if not 0 <= self.eagerness <= 1:
            raise ValueError(f"eagerness must be from 0 to 1; got {self.eagerness!r}.")


@dataclass(frozen=True, eq=False)
class Field:
    """One image's mask, with what helps to divide it. The arrays may be lazy."""

    mask: Array
    guides: Sequence[Array]
    region: Array | None
    steps: np.ndarray

    def number(self, out: Any, how: Numbering, first: int = 1) -> int:
        """Write ids from `first` on, and give their count. If `out` is no NumPy array, work in blocks."""
        pixels, on_border, joins = [np.zeros(1, int)], [np.zeros(1, bool)], [np.empty((2, 0), int)]

        def separated(wide: Box, mask: np.ndarray, guides: list[np.ndarray], outside: np.ndarray) -> np.ndarray:
            return separate(mask, guides, outside, self.steps, how.eagerness * how.split, how.fill_holes)

        for box, wide, core, ids, edge in self._blocks(out, separated):
            own, count = np.ascontiguousarray(ids[core]), sum(map(len, pixels))
            runs = Runs.of(own)
            sizes = np.bincount(runs.ids[runs.owner], runs.length, ids.max() + 1)
            pieces = _renumbering(sizes > 0, count)
            if count > 1:
                earlier, same = _matches(out[wide], ids)
                joins.append(np.array([earlier, pieces[same]])[:, pieces[same] > 0])
            out[box] = looked_up(pieces, own)
            pixels.append(sizes[sizes > 0])
            on_border.append(np.isin(np.flatnonzero(sizes), own[edge]))
        pairs, count = np.hstack(joins), sum(map(len, pixels))
        whole = connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (count, count)), directed=False)[1]
        kept = self._large_enough(np.bincount(whole, np.concatenate(pixels)), how.min_size)
        kept[whole[np.concatenate(on_border)]] &= not how.drop_border
        final = _renumbering(kept, first)[whole]
        for box in _boxes(out):
            out[box] = looked_up(final, out[box])
        return int(kept.sum())

    def grow(self, out: Any, how: Numbering, seeds: Array) -> None:
        """Write the seeds' ids, spread over the mask."""
        cut = []

        def grown(wide: Box, mask: np.ndarray, guides: list[np.ndarray], outside: np.ndarray) -> np.ndarray:
            guide = dict(enumerate(guides))
            ids = grow(seeds[wide], mask & ~outside, guide=guide, spacing=self.steps.tolist(), distance=how.distance)
            return filled(ids, outside) if how.fill_holes and how.distance is None else ids

        for box, _, core, ids, edge in self._blocks(out, grown):
            out[box] = ids[core]
            cut.append(np.unique(ids[core][edge]))
        for box in _boxes(out) if how.drop_border else ():
            out[box] = np.where(np.isin(ids := out[box], np.concatenate(cut)), 0, ids)

    def _blocks(self, out: Any, label: Callable[..., np.ndarray]) -> Iterator[tuple[Any, ...]]:
        """Each box, the same with its halo, the box within that, the ids with their halo, and the box's border."""

        def labelled(box: Box) -> tuple[Any, ...]:
            wide, core = widened(box, HALO[out.ndim], out.shape)
            mask, guides = as_mask(self.mask[wide]), [in_memory(guide[wide], np.nan) for guide in self.guides]
            outside = np.zeros(mask.shape, bool) if self.region is None else ~as_mask(self.region[wide])
            if (missing := no_data(guides)) is not None:
                outside |= missing & ~mask
            return box, wide, core, label(wide, mask, guides, outside), beside(outside)[core]

        boxes = _boxes(out)
        for first in range(0, len(boxes), BLOCKS_AT_ONCE):
            yield from parallel_map(labelled, boxes[first : first + BLOCKS_AT_ONCE])

    def _large_enough(self, pixels: np.ndarray, min_size: float | None) -> np.ndarray:
        if min_size is not None:
            return (pixels > 0) & (pixels * self.steps.prod() >= min_size)
        return (pixels > 0) & (pixels >= speck(pixels, sum(length > 1 for length in self.mask.shape)))


def _boxes(out: Any) -> list[Box]:
    whole = tuple(slice(0, length) for length in out.shape)
    return [whole] if isinstance(out, np.ndarray) else blocks(out.shape, BLOCK_PIXELS[out.ndim])


def _renumbering(kept: np.ndarray, first: int) -> np.ndarray:
    return (np.cumsum(kept, dtype=np.int32) + np.int32(first - 1)) * kept


def _matches(earlier: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of an earlier block's piece and this block's object, of which one lies mostly in the other."""
    from skimage.measure import label

    parts = label(earlier, connectivity=1)  # A piece may leave the halo and come back.
    part, own, shared = overlaps(parts, ids)
    same = 2 * shared > np.minimum(np.bincount(parts.ravel())[part], np.bincount(ids.ravel())[own])
    piece = np.zeros(parts.max() + 1, int)
    piece[parts] = earlier
    return piece[part[same]], own[same]
