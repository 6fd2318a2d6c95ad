"""A fitted model: small, frozen, and holding only what transfers to another image."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..input import options
from ..input.arrays import MAX_CLASS_ID
from ..input.batches import Batch, check_class_prior, read_batch
from ..input.scene import Scene, painted_ids
from ..stats.padding import without_padding
from ..tiling.blas import one_blas_thread
from ..tiling.sampling import some_pixels
from ..tiling.threads import parallel_map
from .maps import LocalPass, Segmented
from .result import Result
from .steps import Iteration

OUT_OF_RANGE = "Most values lie far outside those that the model was fitted on. Apply it with adapt, or fit anew."


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    kind: ClassVar[str]
    class_ids: tuple[int, ...]
    background: int | None

    def __post_init__(self) -> None:
        ids = self.class_ids
        if not 2 <= len(set(ids)) == len(ids) <= options.MAX_CLASSES or not all(0 < i <= MAX_CLASS_ID for i in ids):
            raise ValueError(f"A model needs 2 to {options.MAX_CLASSES} different, positive class ids; got {ids}.")
        if self.background is not None and self.background not in ids:
            raise ValueError(f"background must be one of the class ids {ids}; got {self.background}.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one .npz file, which `load_model` reads."""
        from .storage import save_model

        save_model(self, path)

    def with_sensitivity(self, sensitivity: options.Sensitivity) -> Self:
        """The same model with a fuller (above 0) or leaner (below 0) foreground."""
        options.check_options(Model.with_sensitivity, {"sensitivity": sensitivity})
        if any(field.name == "sensitivity" for field in fields(self)):
            return replace(self, sensitivity=float(sensitivity))  # type: ignore[call-arg]
        if sensitivity:
            raise ValueError(f"A {self.kind} model has no sensitivity; the robust variants do.")
        return self


@dataclass(frozen=True)
class Progress:
    """What a fit yields after each iteration."""

    change: float
    model: Callable[[], ImageModel]
    """Builds the model of this iteration, even after the fit has moved on."""
    log_likelihood: float | None = None


Fitting = Iterator[Progress]
"""A fit goes on for as long as it is asked to. If it ends by itself, it has converged."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageModel(Model):
    """A model that segments one image at a time."""

    tolerance: ClassVar[float] = 1e-4
    """The change below which a fit of this kind has converged."""

    @property
    def channels(self) -> int:
        raise NotImplementedError

    def local_pass(self, scene: Scene) -> LocalPass:
        """Estimate the scene's own context, and give the local computation that remains."""
        raise NotImplementedError

    def refit(self, scenes: Sequence[Scene]) -> Fitting:
        """Fit the intensities again, keeping the classes."""
        raise NotImplementedError

    def apply(
        self,
        image: Any,
        *,
        seeds: Any = None,
        mask: Any = None,
        class_prior: Any = None,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
        batch_axis: int | None = None,
        sensitivity: float | None = None,
        adapt: bool = False,
    ) -> Result:
        """Segment an image without a new fit. The arguments are those of `evidential_em`.

        `sensitivity` overrides the model's own. `adapt` first refits the intensities and keeps the classes, for
        images with another exposure.
        """
        batch = read_batch(
            image,
            seeds=seeds,
            mask=mask,
            class_prior=class_prior,
            channel_axis=channel_axis,
            spacing=spacing,
            batch_axis=batch_axis,
        )
        if batch.scenes[0].channels != self.channels:
            raise ValueError(
                f"The model was fitted on {self.channels} channel(s), but this image has {batch.scenes[0].channels}. "
                "Check channel_axis, or fit a new model."
            )
        if unknown := set(painted_ids(batch.scenes)) - set(self.class_ids):
            raise ValueError(f"seeds has the ids {sorted(unknown)}, but the model's classes are {self.class_ids}.")
        check_class_prior(batch, len(self.class_ids))
        model = self if sensitivity is None else self.with_sensitivity(sensitivity)
        if adapt:
            pairs = zip(model.for_each(batch), batch.scenes, strict=True)
            model = combined([one.adapted(scene) for one, scene in pairs])
        return model.result(batch)

    def adapted(self, scene: Scene) -> ImageModel:
        for progress in islice(self.refit([without_padding(scene, len(self.class_ids))]), 100):
            if progress.change < self.tolerance:
                break
        return progress.model()

    def for_each(self, batch: Batch) -> Sequence[ImageModel]:
        return [self] * len(batch.scenes)

    def segment(self, scene: Scene) -> Segmented:
        local = self.local_pass(scene)
        if _out_of_range(self, without_padding(scene, len(self.class_ids))):
            local = replace(local, notes=(OUT_OF_RANGE, *local.notes))
        return Segmented(scene, local, self.class_ids)

    @one_blas_thread()
    def result(self, batch: Batch, history: Sequence[Iteration] = (), converged: bool = True) -> Result:
        pairs = zip(self.for_each(batch), batch.scenes, strict=True)
        items = parallel_map(lambda pair: pair[0].segment(pair[1]), pairs)
        return Result(batch, items, self, history, converged)


@dataclass(frozen=True, eq=False, kw_only=True)
class PerImageModel(ImageModel):
    """One model for each image of a batch."""

    kind = "per-image"
    models: tuple[ImageModel, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.models or any(
            isinstance(model, PerImageModel) or (model.class_ids, model.channels) != (self.class_ids, self.channels)
            for model in self.models
        ):
            raise ValueError("The models of a batch must be single models with the same classes and channels.")

    @property
    def channels(self) -> int:
        return self.models[0].channels

    def with_sensitivity(self, sensitivity: float) -> Self:
        return replace(self, models=tuple(model.with_sensitivity(sensitivity) for model in self.models))

    def for_each(self, batch: Batch) -> Sequence[ImageModel]:
        if len(batch.scenes) != len(self.models):
            raise ValueError(
                f"This model has a separate fit for each of {len(self.models)} images, but got {len(batch.scenes)}. "
                "Fit with shared_model=True for a model that applies to any image."
            )
        return self.models


def _out_of_range(model: ImageModel, scene: Scene) -> bool:
    """Whether most of a scene in memory lies well outside the values that the model was fitted on."""
    if scene.lazy or not hasattr(model, "units"):
        return False
    values = scene.image.reshape(scene.channels, -1)[:, some_pixels(scene, 1024)]
    return bool(values.size and np.mean(np.abs(model.units.convert(values)).max(axis=0) > 1) > 0.5)


def combined(models: Sequence[ImageModel]) -> ImageModel:
    """The model of a batch from those of its images, which vote on the background."""
    if len(models) == 1:
        return models[0]
    background = Counter(model.background for model in models).most_common(1)[0][0]
    return PerImageModel(class_ids=models[0].class_ids, background=background, models=tuple(models))


def guess_background(class_ids: tuple[int, ...], shares: NDArray) -> int | None:
    """The largest class, whether dark or bright. Among more than two it must outweigh the rest together."""
    largest = int(np.argmax(shares))
    return class_ids[largest] if len(class_ids) == 2 or shares[largest] > shares.sum() / 2 else None
