"""What both variants share: the model and the result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.compiled import Doubles, Floats
from ...core.input.batches import Batch
from ...core.input.scene import Scene
from ...core.model.maps import LocalPass, Segmented
from ...core.model.model import Context, Model
from ...core.model.result import Iteration, Result
from ...core.tiling.blas import one_blas_thread
from ...core.tiling.threads import parallel_map
from .poses import box_of, resized
from .stack import BACKGROUND, CLASS_IDS, read_stack

BLANK = "no object stands out from the background, so it has a fit of 0."
LARGEST_FRAME = 2**26
"""Up to this many pixels, `result.prior` has the size of the images."""


@dataclass(frozen=True, eq=False)
class ImageFit:
    """What the fit found in one image."""

    local: LocalPass
    pose: Doubles
    fit: float

    @classmethod
    def of(cls, local: LocalPass, pose: Doubles, fit: float, blank: bool) -> ImageFit:
        return cls(replace(local, notes=(BLANK,) * blank), pose, fit)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeModel(Model[Context]):
    """A learned shape. It holds no appearance, so it applies to images of any colours, channels and size."""

    method = "shape_em"
    class_ids: tuple[int, ...] = CLASS_IDS
    background: int | None = BACKGROUND
    prior: Floats
    """(Z, Y, X) foreground probabilities in the common frame."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.class_ids, self.background) != (CLASS_IDS, BACKGROUND):
            raise ValueError(f"A shape model has the classes {CLASS_IDS}, of which the first is background.")
        prior = self.prior
        if prior.dtype != np.float32 or prior.ndim != 3 or not prior.size or not 0 <= prior.min() <= prior.max() <= 1:
            raise ValueError("A shape model's prior must be a (Z, Y, X) float32 array of probabilities.")

    def find(self, scenes: Sequence[Scene], contexts: Mapping[Scene, Context]) -> list[ImageFit]:
        """Fit each image's appearance, and its pose if the variant has one."""
        raise NotImplementedError

    def read(self, images: Any, **layout: Any) -> Batch:  # type: ignore[override]
        batch = read_stack(images, **layout)
        learned = np.squeeze(self.prior).ndim
        for scene in batch.scenes:
            if not sum(n > 1 for n in scene.grid) <= learned <= len(scene.shape):
                raise ValueError(
                    f"The shape was learned on {learned}D images, but these have the shape {scene.shape}. "
                    "Check channel_axis, or learn a new shape."
                )
        return batch

    @one_blas_thread()
    def result(
        self,
        batch: Batch,
        history: Sequence[Iteration] = (),
        converged: bool = True,
        contexts: Mapping[Scene, Context] | None = None,
    ) -> Result[Model]:
        return ShapeResult(batch, self.find(batch.scenes, contexts or {}), self, history, converged)


class ShapeResult(Result[Any]):
    """A `Result` with `prior`, `transforms` and `fit`."""

    def __init__(
        self, batch: Batch, found: Sequence[ImageFit], model: ShapeModel, history: Sequence[Iteration], converged: bool
    ) -> None:
        pairs = list(zip(batch.scenes, found, strict=True))
        items = parallel_map(lambda pair: Segmented(pair[0], pair[1].local, CLASS_IDS), pairs)
        super().__init__(batch, items, model, history, converged)
        frame = typical(batch.scenes)
        self._grid, self._shape = frame.grid, frame.shape
        if frame.size > LARGEST_FRAME:
            self._grid, self._shape = model.prior.shape, model.prior.shape[-len(frame.shape) :]
        self.fit = np.array([one.fit for one in found])
        kept = [*range(3)[-len(self._shape) :], 3]
        matrices = [np.linalg.solve(one.pose @ box_of(scene.grid), box_of(self._grid)) for scene, one in pairs]
        self.transforms = np.array(matrices)[:, kept][:, :, kept]

    @cached_property
    def prior(self) -> Floats:
        return resized(self.model.prior, self._grid).clip(0, 1).reshape(self._shape)


def typical(scenes: Sequence[Scene]) -> Scene:
    """The image whose proportions the common frame takes."""
    return sorted(scenes, key=lambda scene: scene.size)[len(scenes) // 2]
