"""The jobs that segment: previews first, then exactly what the function returns."""

import math
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.steps import Iteration, Method, Step, Steps
from ..layers.snapshot import Window, corner_of, window_shape
from .messages import Message, Progress, Value
from .pictures import MAPS, labels_picture, map_pictures, read_maps
from .request import Inputs, Request, read, read_overlay
from .runner import Job

if TYPE_CHECKING:
    from ...core.result import Result
    from ...core.scores import Score

LARGE_PIXELS = 2**21
"""From this size on, the view comes before the whole, and the labels do not wait for the maps."""
WHOLE_PIXELS = 2**25
"""Beyond this size, lazy data is shown only where the user looks, and other data without its maps."""
VIEW_PIXELS = 2**22
_PREVIEW_SECONDS = 0.5
_LIVE_PREVIEW_SECONDS = 0.1
_PREVIEW_SHARE = 0.15
"""Previews take at most this share of a fit's time."""


@dataclass(frozen=True, eq=False)
class Fitted(Message):
    """The fit so far, for the plots: its records, and its latest result if it has given one."""

    records: tuple[Iteration, ...]
    inputs: Inputs
    result: "Result | None"
    labels: Any
    window: Window | None = None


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
    large = inputs.axes.pixels.size >= LARGE_PIXELS
    if large and not takes_stack(method) and 8 * math.prod(window_shape(request.view)) <= inputs.axes.pixels.size:
        yield from _preview_view(method, request, inputs)
    # A preview costs a full pass, which a fit that is about to end does better to spend on its result.
    first_preview = _PREVIEW_SECONDS if large else _LIVE_PREVIEW_SECONDS if live else 0
    report = _Reporter(inputs, request.options["max_iterations"], first_preview=first_preview, with_maps=not live)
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
    yield Progress("Making the maps and the summary", 1)
    if not inputs.lazy:
        maps |= read_maps(result, ("uncertainty",) if huge else MAPS, pixels)
    yield from map_pictures(result, maps, complete=whole, window=window)
    if whole:
        score = score_against_truth(request, maps["labels"], result.background, seeded="seeds" in inputs.overlays)
        yield Value(Outcome(request, inputs, result, model_file, None, maps, result.summary(), score))
    else:
        yield Value(Outcome(request, inputs, result, model_file, window, maps))


def score_against_truth(
    request: Request, labels: np.ndarray, background: int | None, *, seeded: bool
) -> "Score | str | None":
    """A truth that cannot be read costs the scores, not the segmentation."""
    if "truth" not in request.layers:
        return None
    from ...core.scores import score

    try:
        truth = read_overlay(request, "truth")
        known = background if seeded or request.options.get("background") else None
        return score(labels, truth, truth_is=request.truth_is, match=not seeded, background=known)
    except ValueError as error:
        return str(error)


def relay(steps: Steps, report: Callable[[Step], Iterable[Message]]) -> Generator[Message, None, "Result"]:
    """Run a method, and pass on what `report` makes of each step."""
    with closing(steps):
        while True:
            try:
                step = next(steps)
            except StopIteration as end:
                return end.value
            yield from report(step)


def run_quietly(method: Method[...], inputs: Inputs, title: str, **options: Any) -> Generator[Message, None, "Result"]:
    """Run a method without previews."""
    return relay(start(method, inputs, options), lambda _: [Progress(title)])


def start(method: Method[...], inputs: Inputs, options: dict[str, Any]) -> Steps:
    return method.steps(*inputs.packed_images, **inputs.arguments(stack=takes_stack(method)), **options)


def takes_stack(method: Method[...]) -> bool:
    """Whether the method learns from all the separate images together, so that no part can be done alone."""
    return "batch_axis" not in method.__signature__.parameters


def _preview_view(method: Method[...], request: Request, inputs: Inputs) -> Job:
    part = inputs.crop(request.view)
    try:
        result = yield from run_quietly(method, part, "Segmenting the part in view", **request.options)
    except ValueError:
        return  # The part may lack a class that the whole has. Any real fault is met again in the whole.
    yield labels_picture(result, part.axes.pixels.unpack(result.labels), complete=False, window=request.view)


class _Reporter:
    """Reports each iteration, and shows some of them."""

    def __init__(self, inputs: Inputs, most_iterations: int, *, first_preview: float, with_maps: bool) -> None:
        self._inputs, self._pixels = inputs, inputs.axes.pixels
        self._shown: tuple[Result | None, Any] = None, None
        self._with_maps = with_maps and self._pixels.size <= WHOLE_PIXELS
        self._due = math.inf if inputs.lazy else time.perf_counter() + first_preview
        self._most_iterations = most_iterations
        self._records: list[Iteration] = []

    def __call__(self, step: Step) -> Job:
        self._records.append(step.record)
        yield Fitted(tuple(self._records), self._inputs, *self._shown)
        if step.items > 1:
            yield Progress(f"Image {step.record.item + 1} of {step.items}", step.record.item / step.items)
            return
        yield Progress(f"Iteration {len(self._records)}", min(len(self._records) / self._most_iterations, 1))
        started = time.perf_counter()
        if started >= self._due:
            preview = step.preview()
            self._shown = preview, self._pixels.unpack(preview.labels)
            yield labels_picture(preview, self._shown[1], complete=False)
            if self._with_maps:
                yield from map_pictures(preview, read_maps(preview, MAPS, self._pixels), complete=False)
            now = time.perf_counter()
            self._due = now + max(_PREVIEW_SECONDS, (now - started) / _PREVIEW_SHARE)
