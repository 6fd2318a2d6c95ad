"""What a method returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

if TYPE_CHECKING:
    from ..input.batches import Batch
    from ..input.scene import Scene
    from .maps import Segmented

Fitted = TypeVar("Fitted", bound=Any)
"""The type of the model, which this file cannot import: models make results."""
Map = Any
"""A NumPy array; a Dask array for lazy input; or a list of arrays for images of different sizes."""


@dataclass(frozen=True)
class Iteration:
    """One record of a fit's history."""

    change: float
    """How far this iteration moved the fit, on the scale of `tolerance`."""
    log_likelihood: float | None = None
    """Mean per pixel, in the image's own units, for the methods that have one."""
    item: int = 0
    """The position along the batch axis."""


class Result(Generic[Fitted]):
    """Labels, and the maps that say how sure they are. `map_names` lists the maps, each computed when first read."""

    labels: Map
    """The class id of each pixel, and 0 where it was left out."""
    probability: Map
    """(K, ...) for each of `class_ids`."""
    uncertainty: Map
    """From 0, where one class is certain, to 1, where all are equally likely."""
    mass: Map
    """(K, ...) evidence for each class alone. This and the next four belong to the evidential methods."""
    belief: Map
    """(K, ...) lower bounds on the probability."""
    plausibility: Map
    """(K, ...) upper bounds on the probability."""
    ignorance: Map
    """The mass that speaks for no class in particular."""
    conflict: Map
    """How far the sources contradict each other."""
    shading: Map
    """Default `evidential_em`: the smooth field that was estimated with the classes."""
    direction: Map
    """`detect_change`: +1 brighter, -1 darker, 0 unchanged."""
    prior: Map
    """`shape_em`: the foreground probability in the common frame, which has the size of the median image."""
    transforms: Any
    """`shape_em`: (images, D + 1, D + 1) affine matrices from the pixel coordinates of `prior` to each image's."""
    fit: Any
    """`shape_em`: for each image, the overlap of the foreground that its colours show with the prior, from 0 to 1."""
    model: Fitted
    """What the fit learnt, to save or to apply to other images."""

    def __init__(
        self,
        batch: Batch,
        items: Sequence[Segmented],
        model: Fitted,
        history: Sequence[Iteration] = (),
        converged: bool = True,
        contexts: Mapping[Scene, Any] | None = None,
    ) -> None:
        self._batch, self._items, self._contexts = batch, items, contexts
        self.labels, self.model = batch.assemble([item.labels for item in items]), model
        self.class_ids: tuple[int, ...] = model.class_ids
        self.background: int | None = model.background
        self.history, self.converged = tuple(history), converged
        self.map_names = tuple(name for name in items[0].maps if all(name in item.maps for item in items))

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> Map:
            names = self.__dict__.get("map_names", ())
            if name not in names:
                raise AttributeError(f"This result has no {name!r}. Its maps are {', '.join(names)}.")
            self.__dict__[name] = self._batch.assemble([item.maps[name]() for item in self._items])
            return self.__dict__[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.map_names})

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model and the inputs, from which the rest is made again."""
        return self.model.result, (self._batch, self.history, self.converged)

    def __repr__(self) -> str:
        return f"<Result of {self.model.kind}: classes {self.class_ids}, {len(self.history)} iterations>"

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences about anything that the user should know, such as an empty field."""
        return tuple(
            note if self._batch.axis is None else f"Image {index}: {note}"
            for index, item in enumerate(self._items)
            for note in item.notes or _absent_classes(item)
        )

    @cached_property
    def foreground(self) -> Any:
        """True where the label is a class other than the background."""
        models = getattr(self.model, "models", [self.model] * len(self._items))  # separate images may have their own
        pairs = zip(self._items, models, strict=True)
        return self._batch.assemble([foreground_of(item.labels, one.background) for item, one in pairs])

    def with_sensitivity(self, sensitivity: float) -> Self:
        """The same fit with a fuller (above 0) or leaner (below 0) foreground."""
        model = self.model.with_sensitivity(sensitivity)
        return model.result(self._batch, self.history, self.converged, self._contexts)

    def summary(self) -> list[dict[str, Any]]:
        """One row per class, and per image of a batch.

        `size` is the area or volume in the units of `spacing`. `size_lower` counts the pixels whose belief in the
        class is at least 0.95, and `size_upper` those whose plausibility exceeds 0.05; without masses, probability
        stands for both. `mean` and `spread` (the standard deviation) have one value per channel.
        """
        parts = self._measured()
        if self._batch.scenes[0].lazy:
            import dask

            # With one last task that needs every block, Dask would hold most of the image in memory.
            parts = dask.compute(*parts)
        return self._summarised(parts)

    def summary_task(self) -> Any:
        """`summary` as a `dask.delayed`. Computed together with lazy labels, it shares their pass over the image."""
        import dask

        return dask.delayed(self._summarised)(self._measured())

    def _measured(self) -> list[Any]:
        from .summary import measure

        return [measure(scene, item) for scene, item in zip(self._batch.scenes, self._items, strict=True)]

    @property
    def _summarised(self) -> Callable[[Any], list[dict[str, Any]]]:
        from .summary import summarise

        spacing, batched = self._batch.scenes[0].spacing, self._batch.axis is not None
        return partial(summarise, spacing=spacing, class_ids=self.class_ids, batched=batched)


def _absent_classes(item: Segmented) -> tuple[str, ...]:
    """Lazy labels are not searched: that would compute them."""
    if hasattr(item.labels, "compute"):
        return ()
    absent = [class_id for class_id in item.ids.tolist() if not _holds(item.labels, class_id)]
    if len(absent) == len(item.ids) - 1:
        return ("No second class was found: every pixel has the same label.",)
    return tuple(f"Class {class_id} has no pixels." for class_id in absent)


def _holds(labels: Any, class_id: int) -> bool:
    """Piece by piece, as a class mostly shows in the first."""
    flat, piece = labels.reshape(-1), 2**18
    return any((flat[start : start + piece] == class_id).any() for start in range(0, len(flat), piece))


def foreground_of(labels: Map, background: int | None) -> Map:
    return (labels != 0) & (labels != (background or 0))
