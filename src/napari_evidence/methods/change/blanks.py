"""Where a date shows nothing: the fill value around a swath, or over a gap in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Booleans, rows
from ...core.input.scene import Scene, Triple
from ...core.stats.windows import grown
from ...core.tiling.sampling import some_pixels, spread, usable

FADED = 0.3
"""Dark ground fades: the pixels around it are nearer to its value than this share of what is usual in the scene."""


@dataclass(frozen=True, eq=False)
class Blanks:
    """A sensor's noise leaves no two pixels alike, so an area of one value is either clipped or was never seen."""

    fills: tuple[NDArray | None, ...]
    """For each date, the (C,) value of such areas."""
    gaps: tuple[bool, ...]
    """Whether they were never seen: those of each date alone, and those of both. Otherwise they are clipped ground."""

    @classmethod
    def of(cls, parts: Sequence[Scene], grid: Triple) -> Blanks:
        """From parts, in memory, of a scene with this grid."""
        fills = tuple(_fill(parts, date) for date in (0, 1))
        return cls(fills, tuple(_is_gap(parts, grid, fills, dates) for dates in ([0], [1], [0, 1])))

    def __bool__(self) -> bool:
        return any(self.gaps) or all(fill is not None for fill in self.fills)

    def unseen(self, image: NDArray) -> Booleans:
        """Where (2 C, z, y, x) pixels cannot be compared: in a gap of either date, or at the fill of both."""
        filled = _filled(image, self.fills)
        unseen = filled[0] & filled[1]
        for date in np.flatnonzero(self.gaps[:2]):
            unseen |= _solid(filled[date])
        return unseen

    def clipped(self, image: NDArray) -> Booleans:
        """Where both dates are at their fill, if that is ground which stayed as it was."""
        return np.logical_and(*_filled(image, self.fills)) & (not self.gaps[2])


def _filled(image: NDArray, fills: Sequence[NDArray | None]) -> list[Booleans]:
    return [
        np.zeros(image.shape[1:], bool) if fill is None else (date == fill[:, None, None, None]).all(axis=0)
        for date, fill in zip(np.split(image, 2), fills, strict=True)
    ]


def _solid(marks: Booleans) -> Booleans:
    """Without what is thinner than three pixels, as the zeros in speckle are."""
    return grown(~grown(~marks))


def _fill(parts: Sequence[Scene], date: int) -> NDArray | None:
    """The commonest value among pixels that equal their neighbours, unless such pixels are the rule."""
    images = [rows(np.split(part.image, 2)[date]) for part in parts]
    picks = [some_pixels(part, 2**16 // len(parts)) for part in parts]
    pixels = np.hstack([image.take(own, axis=1) for image, own in zip(images, picks, strict=True)])
    level = np.concatenate([_is_level(*each) for each in zip(images, parts, picks, strict=True)])
    extreme = (pixels == pixels.min(axis=1, keepdims=True)) | (pixels == pixels.max(axis=1, keepdims=True))
    candidates = pixels[:, level & (extreme | (pixels == 0)).all(axis=0)]
    if not candidates.size:
        return None
    distinct, counts = np.unique(candidates[:, spread(candidates.shape[1], 2**10)], axis=1, return_counts=True)
    fill = distinct[:, counts.argmax()]
    rest = (pixels != fill[:, None]).any(axis=0)
    return fill if rest.any() and level[rest].mean() < 0.5 else None


def _is_level(image: NDArray, part: Scene, picks: NDArray[np.intp]) -> Booleans:
    """Whether some pixels of a flat image equal their neighbours."""
    strides = np.array([part.grid[1] * part.grid[2], part.grid[2], 1])[np.array(part.grid) > 1]
    around = image.take(np.array([0, *strides, *-strides])[:, None] + picks, axis=1, mode="wrap")
    return np.asarray((around == around[:, :1]).all(axis=(0, 1)))


def _is_gap(parts: Sequence[Scene], grid: Triple, fills: Sequence[NDArray | None], dates: list[int]) -> bool:
    """Whether the areas that just these dates have filled begin abruptly. Bright ones must also reach the edge."""
    date = dates[0]
    if any(fills[one] is None for one in dates):
        return False
    fill, rims, rests, at_edge = np.asarray(fills[date], np.float64), [], [], False
    for part in parts:
        filled, good = _filled(part.image, fills), usable(part)
        alone = _solid(filled[date] & (filled[1 - date] == (len(dates) == 2))) & good
        others = good & ~filled[date]
        distances = np.abs(np.split(part.image, 2)[date][:, others] - fill[:, None]).sum(axis=0)
        rims.append(distances[grown(alone)[others]])
        rests.append(distances[:: len(distances) // 2**12 | 1])
        for along, corner, n in zip(np.nonzero(alone), part.corner, grid, strict=True):
            at_edge |= n > 1 and bool(np.isin(along + corner, (0, n - 1)).any())
    rim, rest = np.concatenate(rims), np.concatenate(rests)
    return bool(len(rim) and np.quantile(rim, 0.25) > FADED * np.quantile(rest, 0.25) and (at_edge or fill.max() <= 0))
