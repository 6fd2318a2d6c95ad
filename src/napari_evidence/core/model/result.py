"""What a method returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from .steps import Iteration

if TYPE_CHECKING:
    from ..input.batches import Batch
    from .maps import Segmented
    from .model import Model


class Result:
    """Labels, and the maps that say how sure they are.

    Attributes
    ----------
    labels
        The class id of each pixel, and 0 where it was left out.
    map_names
        The maps that this result has, each an attribute that is computed when first read.
    """

    def __init__(
        self,
        batch: Batch,
        items: Sequence[Segmented],
        model: Model,
        history: Sequence[Iteration] = (),
        converged: bool = True,
    ) -> None:
        self._batch, self._items = batch, items
        self.labels: Any = batch.assemble([item.labels for item in items])
        self.model: Any = model
        self.class_ids, self.background = model.class_ids, model.background
        self.history, self.converged = tuple(history), converged
        self.map_names = tuple(name for name in items[0].maps if all(name in item.maps for item in items))

    def __getattr__(self, name: str) -> Any:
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
        background = self.background or 0
        return self._batch.assemble([(item.labels != 0) & (item.labels != background) for item in self._items])

    def with_sensitivity(self, sensitivity: float) -> Result:
        """The same fit with a fuller (above 0) or leaner (below 0) foreground."""
        return self.model.with_sensitivity(sensitivity).result(self._batch, self.history, self.converged)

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
