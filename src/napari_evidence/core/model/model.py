"""A fitted model: small, frozen, and holding only what transfers to another image."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..input import options
from ..input.arrays import MAX_CLASS_ID
from ..input.batches import Batch, check_class_prior, read_batch
from ..input.scene import Scene, painted_ids
from ..stats.padding import without_padding
from ..stored import stored
from ..tiling.blas import one_blas_thread
from ..tiling.sampling import some_pixels
from ..tiling.threads import parallel_map
from .maps import LocalPass, Segmented
from .result import Iteration, Result
from .storage import save_model

OUT_OF_RANGE = "Most values lie far outside those that the model was fitted on. Apply it with adapt, or fit anew."

Context = TypeVar("Context")
"""What a kind of model measures of one scene before its local pass. It must not depend on the sensitivity."""


@stored("", "class_ids", "background", "class_names", "source_channels")
@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Generic[Context]):
    """What a fit learnt. `apply` segments other images with it, and `save` writes it to a file.

    Attributes
    ----------
    class_ids, background
        As in the result of the fit.
    class_names
        A name for each class, or None. Set it with `dataclasses.replace`.
    source_channels
        The channels of its source that the fit was given, counted from 0, or None for all. The widgets and the command
        line pick these before they apply the model; `apply` itself takes an image as it is.
    method
        The name of the function that fits such a model.
    """

    kind: ClassVar[str]
    method: ClassVar[str]
    class_ids: tuple[int, ...]
    background: int | None
    class_names: tuple[str, ...] | None = None
    source_channels: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        ids = self.class_ids
        if not 2 <= len(set(ids)) == len(ids) <= options.MAX_CLASSES or not all(0 < i <= MAX_CLASS_ID for i in ids):
            raise ValueError(f"A model needs 2 to {options.MAX_CLASSES} different, positive class ids; got {ids}.")
        if self.background is not None and self.background not in ids:
            raise ValueError(f"background must be one of the class ids {ids}; got {self.background}.")
        if self.class_names is not None and [isinstance(name, str) for name in self.class_names] != [True] * len(ids):
            raise ValueError(f"class_names needs a text for each of the classes {ids}; got {self.class_names}.")
        if self.source_channels is not None and min(self.source_channels, default=-1) < 0:
            raise ValueError(f"source_channels must be indices from 0 up; got {self.source_channels}.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one .npz file, which `load_model` reads."""
        save_model(self, path)

    def with_sensitivity(self, sensitivity: options.Sensitivity) -> Self:
        """The same model with a fuller (above 0) or leaner (below 0) foreground."""
        options.check_options(Model.with_sensitivity, {"sensitivity": sensitivity})
        if any(field.name == "sensitivity" for field in fields(self)):
            return replace(self, sensitivity=float(sensitivity))  # type: ignore[call-arg]
        if sensitivity:
            raise ValueError(f"A {self.kind} model has no sensitivity; the robust variants do.")
        return self

    def apply(
        self,
        *images: ArrayLike,
        seeds: Any = None,
        mask: Any = None,
        class_prior: Any = None,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
        batch_axis: int | None = None,
        sensitivity: float | None = None,
        adapt: bool = False,
        **named_images: ArrayLike,
    ) -> Result[Model]:
        """Segment without a new fit.

        Parameters
        ----------
        *images, **named_images
            What the method that fitted the model takes: an image, the two dates, or a stack.
        seeds, mask, class_prior, channel_axis, spacing, batch_axis
            As in that method, if it has them.
        sensitivity
            Overrides the model's own.
        adapt
            First refit the intensities and keep the classes, for images with another exposure.

        Returns
        -------
        Result
        """
        layout = {"seeds": seeds, "mask": mask, "class_prior": class_prior}
        layout |= {"channel_axis": channel_axis, "spacing": spacing, "batch_axis": batch_axis}
        batch = self.read(*images, **named_images, **{key: value for key, value in layout.items() if value is not None})
        model = self if sensitivity is None else self.with_sensitivity(sensitivity)
        if not adapt:
            return model.result(batch)
        adapted, contexts = model.adapted(batch)
        named = replace(adapted, class_names=self.class_names, source_channels=self.source_channels)
        return named.result(batch, contexts=contexts)

    def read(self, *images: Any, **layout: Any) -> Batch:
        """The arrays of a call to `apply`, checked against the model."""
        raise NotImplementedError

    def adapted(self, batch: Batch) -> tuple[Model[Context], Mapping[Scene, Context]]:
        """The model with the intensities of these scenes, and the contexts that were measured on the way."""
        return self, {}

    def result(
        self,
        batch: Batch,
        history: Sequence[Iteration] = (),
        converged: bool = True,
        contexts: Mapping[Scene, Context] | None = None,
    ) -> Result[Model]:
        """Segment checked scenes. Those in `contexts` are not measured again."""
        raise NotImplementedError


@dataclass(frozen=True)
class Update(Generic[Context]):
    """What a fit yields after each iteration."""

    change: float
    model: Callable[[], Model[Context]]
    """Builds the model of this iteration, even after the fit has moved on."""
    log_likelihood: float | None = None
    contexts: Mapping[Scene, Context] = field(default_factory=dict)
    """For any of the scenes that the fit was given, what the model would otherwise measure again."""


Updates = Iterator[Update[Context]]
"""A fit goes on for as long as it is asked to. If it ends by itself, it has converged."""


def settled(updates: Updates[Context], tolerance: float) -> Update[Context]:
    """The last update of a fit whose iterations nobody watches."""
    for update in islice(updates, 100):
        if update.change < tolerance:
            break
    return update


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageModel(Model[Context]):
    """A model that segments one scene at a time: its context first, and then a local pass."""

    method = "evidential_em"
    tolerance: ClassVar[float] = 1e-4
    """The change below which a fit of this kind has converged."""

    @property
    def channels(self) -> int:
        raise NotImplementedError

    def context(self, scene: Scene) -> Context:
        """Measure, on a bounded sample or lattice, what the local pass needs to know of the whole scene."""
        return None  # type: ignore[return-value]

    def local_pass(self, scene: Scene, context: Context) -> LocalPass:
        raise NotImplementedError

    def refit(self, scenes: Sequence[Scene]) -> Updates[Context]:
        """Fit the intensities again, keeping the classes."""
        raise NotImplementedError

    def read(self, image: Any, **layout: Any) -> Batch:  # type: ignore[override]
        batch = read_batch(image, **layout)
        if batch.scenes[0].channels != self.channels:
            raise ValueError(
                f"The model was fitted on {self.channels} channel(s), but this image has {batch.scenes[0].channels}. "
                "Check channel_axis, or fit a new model."
            )
        if unknown := set(painted_ids(batch.scenes)) - set(self.class_ids):
            raise ValueError(f"seeds has the ids {sorted(unknown)}, but the model's classes are {self.class_ids}.")
        check_class_prior(batch, len(self.class_ids))
        return batch

    def adapted(self, batch: Batch) -> tuple[Model[Context], Mapping[Scene, Context]]:
        models, contexts = [], dict[Scene, Context]()
        for model, scene in zip(self.for_each(batch), batch.scenes, strict=True):
            update = settled(model.refit([scene]), model.tolerance)
            models.append(update.model())
            contexts |= update.contexts
        return combined(models), contexts

    @classmethod
    def reconciled(cls, models: Sequence[Self]) -> Sequence[Self]:
        """The separate models of a batch, once they have settled what they should agree on."""
        return models

    def for_each(self, batch: Batch) -> Sequence[ImageModel[Context]]:
        return [self] * len(batch.scenes)

    @one_blas_thread()
    def result(
        self,
        batch: Batch,
        history: Sequence[Iteration] = (),
        converged: bool = True,
        contexts: Mapping[Scene, Context] | None = None,
    ) -> Result[Model]:
        known = dict(contexts or {})

        def segment(model: ImageModel[Context], scene: Scene) -> Segmented:
            if scene not in known:
                known[scene] = model.context(scene)
            local = model.local_pass(scene, known[scene])
            if _out_of_range(model, scene):
                local = replace(local, notes=(OUT_OF_RANGE, *local.notes))
            return Segmented(scene, local, self.class_ids)

        items = parallel_map(lambda pair: segment(*pair), zip(self.for_each(batch), batch.scenes, strict=True))
        return Result(batch, items, self, history, converged, known)


@stored("per-image", "models")
@dataclass(frozen=True, eq=False, kw_only=True)
class PerImageModel(ImageModel[Any]):
    """One model for each image, or pair of dates, of a batch."""

    models: tuple[ImageModel, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.models or any(
            isinstance(model, PerImageModel)
            or (model.method, model.class_ids, model.channels) != (self.method, self.class_ids, self.channels)
            for model in self.models
        ):
            raise ValueError("The models of a batch must be single models of one method, classes and channels.")

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.models[0].method

    @property
    def channels(self) -> int:
        return self.models[0].channels

    def with_sensitivity(self, sensitivity: float) -> Self:
        return replace(self, models=tuple(model.with_sensitivity(sensitivity) for model in self.models))

    def read(self, *images: Any, **layout: Any) -> Batch:
        return self.models[0].read(*images, **layout)

    def for_each(self, batch: Batch) -> Sequence[ImageModel]:
        if len(batch.scenes) != len(self.models):
            raise ValueError(
                f"This model has a separate fit for each of {len(self.models)} images, but got {len(batch.scenes)}. "
                "Fit with shared_model=True for a model that applies to any image."
            )
        return self.models


def _out_of_range(model: ImageModel, scene: Scene) -> bool:
    """Whether most of a scene in memory, blank border aside, lies well outside the values of the model's fit."""
    if scene.lazy or not hasattr(model, "units") or getattr(model, "follows_exposure", False):
        return False

    def mostly_outside(scene: Scene) -> bool:
        values = scene.image.reshape(scene.channels, -1)[:, some_pixels(scene, 1024)]
        return bool(values.size and np.mean(np.abs(model.units.convert(values)).max(axis=0) > 1) > 0.5)

    return mostly_outside(scene) and mostly_outside(without_padding(scene, len(model.class_ids)))


def combined(models: Sequence[Any]) -> Model:
    """The model of a batch from those of its images, which vote on the background."""
    if len(models) == 1:
        return models[0]
    models = models[0].reconciled(models)
    background = Counter(model.background for model in models).most_common(1)[0][0]
    return PerImageModel(class_ids=models[0].class_ids, background=background, models=tuple(models))


def guess_background(class_ids: tuple[int, ...], shares: NDArray) -> int | None:
    """The largest class, whether dark or bright. Among more than two it must outweigh the rest together."""
    largest = int(np.argmax(shares))
    return class_ids[largest] if len(class_ids) == 2 or shares[largest] > shares.sum() / 2 else None
