"""What both variants share: the model, the result, and the loop that shows a fit's steps."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.compiled import Doubles, Floats
from ...core.input.batches import Batch
from ...core.input.scene import Scene
from ...core.model.maps import LocalPass, Segmented
from ...core.model.model import Model
from ...core.model.result import Result
from ...core.model.steps import Iteration, Step, Steps
from ...core.tiling.blas import one_blas_thread
from ...core.tiling.threads import parallel_map
from .poses import box_of, resized
from .stack import BACKGROUND, CLASS_IDS, read_stack

BLANK = "no object stands out from the background, so it has a fit of 0."
LARGEST_FRAME = 2**26
"""Up to this many pixels, `result.prior` has the size of the images."""


@dataclass(frozen=True, eq=False)
class Found:
    """What the fit found in one image."""

    local: LocalPass
    pose: Doubles
    fit: float

    @classmethod
    def of(cls, local: LocalPass, pose: Doubles, fit: float, blank: bool) -> Found:
        return cls(replace(local, notes=(BLANK,) * blank), pose, fit)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShapeModel(Model):
    """A learned shape. It holds no appearance, so it applies to images of any colours, channels and size."""

    class_ids: tuple[int, ...] = CLASS_IDS
    background: int | None = BACKGROUND
    prior: Floats
    """(Z, Y, X) foreground probabilities in the common frame."""

    def __post_init__(self) -> None:
        if (self.class_ids, self.background) != (CLASS_IDS, BACKGROUND):
            raise ValueError(f"A shape model has the classes {CLASS_IDS}, of which the first is background.")
        prior = self.prior
        if prior.dtype != np.float32 or prior.ndim != 3 or not prior.size or not 0 <= prior.min() <= prior.max() <= 1:
            raise ValueError("A shape model's prior must be a (Z, Y, X) float32 array of probabilities.")

    def find(self, scenes: Sequence[Scene]) -> list[Found]:
        """Fit each image's appearance, and its pose if the variant has one."""
        raise NotImplementedError

    def apply(
        self,
        images: Any,
        *,
        seeds: Any = None,
        mask: Any = None,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
    ) -> ShapeResult:
        """Segment a stack with the learned shape. The arguments are those of `shape_em`."""
        batch = read_stack(images, seeds=seeds, mask=mask, channel_axis=channel_axis, spacing=spacing)
        learned = np.squeeze(self.prior).ndim
        for scene in batch.scenes:
            if not sum(n > 1 for n in scene.grid) <= learned <= len(scene.shape):
                raise ValueError(
                    f"The shape was learned on {learned}D images, but these have the shape {scene.shape}. "
                    "Check channel_axis, or learn a new shape."
                )
        return self.result(batch)

    @one_blas_thread()
    def result(self, batch: Batch, history: Sequence[Iteration] = (), converged: bool = True) -> ShapeResult:
        return ShapeResult(batch, self.find(batch.scenes), self, history, converged)


class ShapeResult(Result):
    """A `Result` with the learned shape, and how each image relates to it.

    Attributes
    ----------
    prior
        The foreground probability in the common frame, which has the size of the median image.
    transforms
        (images, D + 1, D + 1) affine matrices from the pixel coordinates of `prior` to those of each image.
    fit
        For each image, the overlap of the foreground that its colours show with the prior, from 0 (no object) to 1.
    """

    def __init__(
        self, batch: Batch, found: Sequence[Found], model: ShapeModel, history: Sequence[Iteration], converged: bool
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


Ending = Callable[[Sequence[Iteration], bool], Result]
"""Segments the stack with the parameters of one iteration, given the history and whether the fit converged."""
Fitting = Generator[tuple[Iteration, Ending], None, bool]
"""Yields each iteration, and returns whether it converged."""


def run(fitting: Fitting) -> Steps:
    history: list[Iteration] = []
    while True:
        try:
            record, ending = next(fitting)
        except StopIteration as end:
            return ending(history, end.value)
        history.append(record)
        yield Step(record, partial(ending, tuple(history), False))
