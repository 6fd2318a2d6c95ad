"""The jobs that segment: previews first, then exactly what the function returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.model.steps import Method
from ..layers.snapshot import Window, corner_of
from .messages import Message, Pause, Progress, Value
from .pictures import MAPS, labels_picture, map_pictures, read_maps
from .previews import Reporter, first_preview_after, preview_view
from .request import Inputs, Request, read
from .runner import Job
from .scoring import score_against_truth
from .stepping import relay, start, takes_stack

if TYPE_CHECKING:
    from ...core.model.result import Result
    from ...measure.scores import Score

LARGE_PIXELS = 2**21
"""From this size on, the view comes before the whole, and the labels do not wait for the maps."""
WHOLE_PIXELS = 2**25
"""Beyond this size, lazy data is shown only where the user looks, and other data without its maps."""


@dataclass(frozen=True)
class Adopted(Message):
    """The sensitivity that a saved model brings with it."""

    sensitivity: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished run, with everything that the panels show of it."""

    request: Request
    inputs: Inputs
    result: "Result"
    model_file: Path | None
    """Set where a saved model was applied."""
    window: Window | None
    """Set where `maps` hold only this part."""
    maps: dict[str, Any]
    summary: list[dict[str, Any]] = field(default_factory=list)
    score: "Score | str | None" = None
    """The score, or why there is none."""

    @property
    def corner(self) -> Any:
        return corner_of(self.window)


def fit(method: Method[...], request: Request, *, live: bool) -> Job:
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
    result = yield from relay(start(method, inputs, request.options), report)
    yield from publish(request, inputs, result)


def apply_saved(path: Path, method: Method[...], request: Request) -> Job:
    from ...methods.loading import load_model

    model: Any = load_model(path)
    if (home := _widget_for(model.kind)) != _widget_for(method.__name__):
        raise ValueError(f"{path.name} holds a model of the kind '{model.kind}'. Apply it in the {home} widget.")
    if "sensitivity" in request.options:
        request = request.with_options(sensitivity=getattr(getattr(model, "models", [model])[0], "sensitivity", 0.0))
        yield Adopted(request.options["sensitivity"])
    yield Progress("Applying the model")
    inputs = read(request)
    arguments = inputs.arguments(stack=takes_stack(method))
    arguments.pop("prior", None)  # A shape model brings its own.
    yield from publish(request, inputs, model.apply(*inputs.packed_images, **arguments), path)


def _widget_for(kind: str) -> str:
    return "Shape model EM" if "shape" in kind else "Change detection" if "change" in kind else "Evidential EM"


def change_sensitivity(outcome: Outcome, request: Request) -> Job:
    result = outcome.result.with_sensitivity(request.options["sensitivity"])
    yield from publish(request, outcome.inputs, result, outcome.model_file)


def publish(request: Request, inputs: Inputs, result: "Result", model_file: Path | None = None) -> Job:
    """Show a finished result."""
    pixels = inputs.axes.pixels
    huge = pixels.size > WHOLE_PIXELS
    if inputs.lazy:
        yield Progress("Segmenting the part in view" if huge else "Segmenting block by block")
    window = request.view if huge and inputs.lazy else None
    maps = read_maps(result, ("labels", *MAPS) if inputs.lazy else ("labels",), pixels, window)
    whole, large = window is None, pixels.size >= LARGE_PIXELS
    yield labels_picture(result, maps["labels"], complete=whole and large, window=window)
    if large:
        yield Pause()
    yield Progress("Making the maps and the summary", 1)
    if not inputs.lazy:
        maps |= read_maps(result, ("uncertainty",) if huge else MAPS, pixels)
    yield from map_pictures(result, maps, complete=whole, window=window)
    if whole:
        score = score_against_truth(request, maps["labels"], result.background, seeded="seeds" in inputs.overlays)
        yield Value(Outcome(request, inputs, result, model_file, None, maps, result.summary(), score))
    else:
        yield Value(Outcome(request, inputs, result, model_file, window, maps))
