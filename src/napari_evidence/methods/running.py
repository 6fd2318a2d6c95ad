"""The loop around every fit: batches, stopping, history, and the apply that ends it."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial

from ..core.input.batches import Batch
from ..core.input.scene import Scene, painted_ids
from ..core.model.model import Fitting, ImageModel, combined
from ..core.model.result import Result
from ..core.model.steps import Iteration, Step, Steps
from ..core.stats.padding import without_padding
from ..core.tiling.sampling import NothingToSegmentError

Fit = Callable[[Sequence[Scene], tuple[int, ...]], Fitting]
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
    background: int | None,
    shared_model: bool,
    max_iterations: int,
    tolerance: float,
) -> Steps:
    if background is not None and background not in class_ids:
        raise ValueError(f"background must be one of the class ids {class_ids}; got {background}.")
    history: list[Iteration] = []
    converged = True

    def finished(build: Callable[[], ImageModel]) -> ImageModel:
        return build() if background is None else replace(build(), background=background)

    def iterate(
        scenes: Sequence[Scene], shown: Batch, item: int = 0, items: int = 1
    ) -> Generator[Step, None, ImageModel]:
        nonlocal converged

        def preview(build: Callable[[], ImageModel], records: int) -> Result:
            return finished(build).result(shown, history[:records], converged=False)

        scenes = [without_padding(scene, len(class_ids)) for scene in scenes]
        for count, progress in enumerate(fit(scenes, class_ids), 1):
            history.append(Iteration(float(progress.change), progress.log_likelihood, item))
            yield Step(history[-1], partial(preview, progress.model, len(history)), items)
            if progress.change < tolerance:
                break
            if count == max_iterations:
                converged = False
                break
        return finished(progress.model)

    if shared_model or len(batch.scenes) == 1:
        model = yield from iterate(batch.scenes, batch)
        return model.result(batch, history, converged)

    painted = [scene for scene in batch.scenes if scene.painted_ids]
    models: dict[int, ImageModel] = {}
    for item, scene in enumerate(batch.scenes):
        if not painted or len(scene.painted_ids) == len(class_ids):
            try:
                models[item] = yield from iterate([scene], Batch([scene]), item, len(batch.scenes))
            except NothingToSegmentError:
                continue
    # An image that lacks a painted class, or has no pixel to fit, takes the model of all the images that can give one.
    if lacking := [item for item in range(len(batch.scenes)) if item not in models]:
        first = Batch([batch.scenes[lacking[0]]])
        common = yield from iterate(painted or batch.scenes, first, lacking[0], len(batch.scenes))
        models |= dict.fromkeys(lacking, common)
    return combined([models[item] for item in sorted(models)]).result(batch, history, converged)
