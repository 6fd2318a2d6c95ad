"""The jobs that segment: previews first, then exactly what the function returns."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.model.steps import Method
from ..layers.snapshot import PixelBox, corner_of
from ..messages import Message, Pause, Progress, Value
from .pictures import MAPS, labels_picture, map_pictures, read_maps
from .previews import Reporter, first_preview_after, preview_view
from .request import RunInputs, RunRequest, read
from .runner import Job
from .scoring import Assessment, score_against_truth
from .stepping import relay, start, takes_stack

if TYPE_CHECKING:
    from ...core.model.result import Result

LARGE_PIXELS = 2**21
"""From this size on, the view comes before the whole, and the labels do not wait for the maps."""
WHOLE_PIXELS = 2**25
"""Beyond this size, lazy data is shown only where the user looks, and other data without its maps."""
WIDGETS = {
    "evidential_em": "Evidential EM",
    "kmeans": "K-means",
    "gaussian_mixture": "Gaussian mixture",
    "shape_em": "Shape model EM",
    "detect_change": "Change detection",
}
_OWN_MODELS = {"shape_em", "detect_change"}
"""These take other inputs than the rest, so their models apply only in their own widget."""


@dataclass(frozen=True)
class Adopted(Message):
    """What a saved model brings with it."""

    sensitivity: float
    channels: tuple[int, ...] | None
    class_ids: tuple[int, ...]
    class_names: tuple[str, ...] | None
    background: int | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished run, with everything that the panels show of it."""

    request: RunRequest
    inputs: RunInputs
    result: "Result"
    model_file: Path | None
    """Set where a saved model was applied."""
    window: PixelBox | None
    """Set where `maps` hold only this part."""
    maps: dict[str, Any]
    assessment: Assessment | None = None
    """Of the method's own labels."""
    remark: str = ""
    """What to tell the user, in place of how the fit went."""

    @property
    def corner(self) -> Any:
        return corner_of(self.window)


@dataclass
class Memory:
    """Holds from one fit to the next what a stroke does not change. It fills in the worker, which loads numba."""

    kept: Any = None

    def in_use(self) -> Any:
        from ...methods.evidential.strokes.kept import Kept

        self.kept = self.kept or Kept()
        return self.kept.in_use()


def fit(method: Method[...], request: RunRequest, memory: Memory, *, live: bool) -> Job:
    inputs = read(request)
    size = inputs.axes.pixels.size
    if size >= LARGE_PIXELS and not takes_stack(method):
        yield from preview_view(method, request, inputs)
    report = Reporter(
        inputs,
        request.options["max_iterations"],
        first_preview=first_preview_after(inputs, large=size >= LARGE_PIXELS, live=live),
        with_maps=not live and size <= WHOLE_PIXELS,
    )
    with memory.in_use():
        result = yield from relay(start(method, inputs, request.options), report)
    yield from publish(request, inputs, result)


def apply_saved(path: Path, method: Method[...], request: RunRequest, background: int | None = None) -> Job:
    from ...methods.loading import load_model

    model: Any = load_model(path)
    if model.method != method.__name__ and {model.method, method.__name__} & _OWN_MODELS:
        raise ValueError(f"{path.name} is a model of the {WIDGETS[model.method]} widget. Apply it there.")
    model = replace(model, background=background or model.background)
    channels = model.source_channels
    if channels is not None and max(channels, default=0) < math.prod(request.axes.lengths("c")) > 1:
        request = replace(request, channels=channels)
    else:
        channels = None  # The layer may hold just those channels. If it does not, the model says so.
    sensitivity = getattr(getattr(model, "models", [model])[0], "sensitivity", 0.0)
    if "sensitivity" in request.options:
        request = request.with_options(sensitivity=sensitivity)
    yield Adopted(sensitivity, channels, model.class_ids, model.class_names, model.background)
    yield Progress("Applying the model")
    inputs = read(request)
    yield from publish(request, inputs, applied(model, method, inputs), path)


def applied(model: Any, method: Method[...], inputs: RunInputs) -> "Result":
    arguments = inputs.arguments(stack=takes_stack(method))
    arguments.pop("prior", None)  # A shape model brings its own.
    return model.apply(*inputs.packed_images, **arguments)


def change_sensitivity(outcome: Outcome, request: RunRequest) -> Job:
    result = outcome.result.with_sensitivity(request.options["sensitivity"])
    yield from publish(request, outcome.inputs, result, outcome.model_file)


def publish(
    request: RunRequest,
    inputs: RunInputs,
    result: "Result",
    model_file: Path | None = None,
    *,
    labels: Any = None,
    remark: str = "",
) -> Job:
    """Show a finished result. `labels` stand in for its own, as those of saved work do."""
    pixels = inputs.axes.pixels
    huge = pixels.size > WHOLE_PIXELS
    if inputs.lazy:
        yield Progress("Segmenting the part in view" if huge else "Segmenting block by block")
    window = request.view if huge and inputs.lazy else None
    maps = read_maps(result, ("labels", *MAPS) if inputs.lazy else ("labels",), pixels, window)
    maps |= {} if labels is None or window else {"labels": labels}
    whole, large = window is None, pixels.size >= LARGE_PIXELS
    yield labels_picture(result, maps["labels"], complete=whole and large, window=window)
    if large:
        yield Pause()
    yield Progress("Making the maps and the summary", 1)
    if not inputs.lazy:
        maps |= read_maps(result, ("uncertainty",) if huge else MAPS, pixels)
    yield from map_pictures(result, maps, complete=whole, window=window)
    assessment = None
    if whole and labels is None:
        score = score_against_truth(request, maps["labels"], result.background, seeded="seeds" in inputs.overlays)
        assessment = Assessment(result.summary(), score)
    yield Value(Outcome(request, inputs, result, model_file, window, maps, assessment, remark))
