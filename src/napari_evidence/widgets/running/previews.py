"""What is shown while a fit is under way."""

import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...core.model.steps import Iteration, Method, Step
from ..layers.snapshot import PixelBox, window_shape
from ..messages import Message, Progress
from .pictures import MAPS, labels_picture, map_pictures, read_maps
from .request import RunInputs, RunRequest
from .runner import Job
from .stepping import run_quietly

if TYPE_CHECKING:
    from ...core.model.result import Result

_PREVIEW_SECONDS = 0.5
_LIVE_PREVIEW_SECONDS = 0.1
_PREVIEW_SHARE = 0.15
"""Previews take at most this share of a fit's time."""
_PIXELS_PER_SECOND = 5e7
"""Roughly how fast a preview is made, until one has been timed."""


@dataclass(frozen=True, eq=False)
class FitSoFar(Message):
    """The fit so far, for the plots: its records, and its latest result if it has given one."""

    records: tuple[Iteration, ...]
    inputs: RunInputs
    result: "Result | None"
    labels: Any
    window: PixelBox | None = None


def first_preview_after(inputs: RunInputs, *, large: bool, live: bool) -> float:
    """Seconds. A preview costs a full pass, which a fit that is about to end does better to spend on its result."""
    if inputs.lazy or (live and "seeds" in inputs.overlays):
        return math.inf
    if large:
        return _pause_for(inputs.axes.pixels.size / _PIXELS_PER_SECOND)
    return _LIVE_PREVIEW_SECONDS if live else 0


def _pause_for(preview_seconds: float) -> float:
    return max(_PREVIEW_SECONDS, preview_seconds / _PREVIEW_SHARE)


def preview_view(method: Method[...], request: RunRequest, inputs: RunInputs) -> Job:
    """Segment what is on screen, if that is a small part of the whole or the whole has yet to be read."""
    seen = request.view if inputs.lazy else request.on_screen
    if 8 * math.prod(window_shape(seen)) > inputs.axes.pixels.size:
        return
    part = inputs.crop(request.view)
    try:
        result = yield from run_quietly(method, part, "Segmenting the part in view", **request.options)
    except ValueError:
        return  # The part may lack a class that the whole has. Any real fault is met again in the whole.
    yield labels_picture(result, part.axes.pixels.unpack(result.labels), complete=False, window=request.view)


class Reporter:
    """Reports each iteration, and shows some of them."""

    def __init__(self, inputs: RunInputs, most_iterations: int, *, first_preview: float, with_maps: bool) -> None:
        self._inputs, self._pixels = inputs, inputs.axes.pixels
        self._shown: tuple[Result | None, Any] = None, None
        self._with_maps = with_maps
        self._due = time.perf_counter() + first_preview
        self._most_iterations = most_iterations
        self._records: list[Iteration] = []

    def __call__(self, step: Step) -> Job:
        self._records.append(step.record)
        yield FitSoFar(tuple(self._records), self._inputs, *self._shown)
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
            self._due = now + _pause_for(now - started)
