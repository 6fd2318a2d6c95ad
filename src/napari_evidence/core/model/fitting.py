"""The one loop around every fit: batches, stopping, history, and the apply that ends it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..input.batches import Batch
from ..input.scene import Scene, painted_ids
from ..tiling.sampling import NothingToSegmentError
from .model import Update, Updates, combined
from .result import Iteration, Result
from .steps import Step, Steps

Fit = Callable[[Sequence[Scene], tuple[int, ...]], Updates[Any]]
"""Fits one model to some scenes, given the class ids."""


def class_ids_of(batch: Batch, classes: int) -> tuple[int, ...]:
    """The painted ids or, if nothing is painted, 1 to `classes`."""
    ids = painted_ids(batch.scenes)
    if len(ids) == 1:
        raise ValueError(
            f"Only class {ids[0]} is painted. Paint a second class with another id, the background for example."
        )
    return ids or tuple(range(1, classes + 1))


def run(
    batch: Batch,
    fit: Fit,
    class_ids: tuple[int, ...],
    *,
    background: int | None = None,
    shared_model: bool,
    max_iterations: int,
    tolerance: float,
) -> Steps:
    if background is not None and background not in class_ids:
        raise ValueError(f"background must be one of the class ids {class_ids}; got {background}.")
    history: list[Iteration] = []
    converged = True

    def model_of(update: Update[Any]) -> Any:
        return update.model() if background is None else replace(update.model(), background=background)

    def iterate(scenes: Sequence[Scene], shown: Batch, item: int = 0, items: int = 1) -> Generator[Step, None, Update]:
        nonlocal converged

        def preview(update: Update[Any], records: int) -> Result:
            return model_of(update).result(shown, history[:records], False, update.contexts)

        for count, update in enumerate(fit(scenes, class_ids), 1):
            history.append(Iteration(float(update.change), update.log_likelihood, item))
            yield Step(history[-1], partial(preview, update, len(history)), items)
            if update.change < tolerance:
                break
            if count == max_iterations:
                converged = False
                break
        return update

    if shared_model or len(batch.scenes) == 1:
        last = yield from iterate(batch.scenes, batch)
        return model_of(last).result(batch, history, converged, last.contexts)

    painted = [scene for scene in batch.scenes if scene.painted_ids]
    fitted: dict[Scene, Any] = {}
    contexts: dict[Scene, Any] = {}

    def keep(scenes: Sequence[Scene], last: Update[Any]) -> None:
        fitted.update(dict.fromkeys(scenes, model_of(last)))
        contexts.update({scene: last.contexts[scene] for scene in scenes if scene in last.contexts})

    for item, scene in enumerate(batch.scenes):
        if not painted or scene.painted_ids == class_ids:
            try:
                keep([scene], (yield from iterate([scene], Batch([scene]), item, len(batch.scenes))))
            except NothingToSegmentError:
                continue
    # An image that lacks a painted class, or has no pixel to fit, takes the model of all the images that can give one.
    if lacking := [scene for scene in batch.scenes if scene not in fitted]:
        first = batch.scenes.index(lacking[0])
        keep(lacking, (yield from iterate(painted or batch.scenes, Batch(lacking[:1]), first, len(batch.scenes))))
    return combined([fitted[scene] for scene in batch.scenes]).result(batch, history, converged, contexts)
