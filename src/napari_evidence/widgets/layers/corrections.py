"""What the user has painted on a segmentation, kept apart from the method's labels so that it outlives them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .axes import Axes

_SAMPLE = 2**16


@dataclass(frozen=True, eq=False)
class Corrections:
    pixels: Axes
    where: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """Flat indices into the whole image, of which a layer may show only a part."""
    ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))
    seen: np.ndarray | None = None
    """The whole segmentation as the user left it at the last stroke."""

    def __len__(self) -> int:
        return len(self.where)

    def after_edit(self, before: np.ndarray, after: np.ndarray, labels: np.ndarray, corner: Any) -> "Corrections":
        """Take in how a layer has changed. A pixel that is back at the method's label is no longer corrected."""
        changed = np.nonzero(before != after)
        where = np.ravel_multi_index(tuple(np.transpose(np.transpose(changed) + corner)), self.pixels.shape)
        kept, new = ~np.isin(self.where, where), after[changed] != labels[changed]
        seen = after if after.shape == self.pixels.shape else None
        return Corrections(
            self.pixels, np.r_[self.where[kept], where[new]], np.r_[self.ids[kept], after[changed][new]], seen
        )

    def renumbered_for(self, labels: np.ndarray, class_ids: tuple[int, ...]) -> "Corrections":
        """Follow two classes that have changed ids, as when the first strokes give a bright background the id 1."""
        if self.seen is None or self.seen.shape != labels.shape or len(class_ids) != 2:
            return self
        sample = np.setdiff1d(np.arange(0, labels.size, labels.size // _SAMPLE | 1), self.where)
        old, new = self.seen.flat[sample], labels.flat[sample]
        first, second = class_ids
        if not all(2 * np.sum(new[old == a] == b) > np.sum(old == a) for a, b in [(first, second), (second, first)]):
            return self

        def exchanged(ids: np.ndarray) -> np.ndarray:
            return np.where(np.isin(ids, class_ids), first + second - ids.astype(int), ids).astype(ids.dtype)

        return replace(self, ids=exchanged(self.ids), seen=exchanged(self.seen))

    def over(self, labels: np.ndarray, corner: Any = 0) -> np.ndarray:
        """The labels of the whole image, or of the part from `corner` on, with the corrections."""
        if not self:
            return labels
        position = np.transpose(np.unravel_index(self.where, self.pixels.shape)) - corner
        inside = ((position >= 0) & (position < labels.shape)).all(axis=1)
        corrected = labels.astype(np.result_type(labels, self.ids))
        corrected[tuple(position[inside].T)] = self.ids[inside]
        if self.seen is not None and self.seen.shape == labels.shape:
            self._clear_rims(labels, corrected, self.seen)
        return corrected

    def _clear_rims(self, labels: np.ndarray, corrected: np.ndarray, seen: np.ndarray) -> None:
        """A region of which the user left nothing stays away whole, also where the new labels make it larger."""
        from scipy import ndimage

        touching = ndimage.generate_binary_structure(labels.ndim, 1)
        for axis in self.pixels.positions("t"):
            np.moveaxis(touching, axis, 0)[[0, 2]] = False
        overruled = labels.flat[self.where]
        for class_id in np.unique(overruled[(overruled != self.ids) & (overruled != 0)]):
            regions, count = ndimage.label(labels == class_id, touching)
            gone = np.zeros(count + 1, bool)
            gone[regions.flat[self.where]] = True
            gone[regions[seen == class_id]] = gone[0] = False
            if gone.any():
                np.copyto(corrected, seen, where=gone[regions])
