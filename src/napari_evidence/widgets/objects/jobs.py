"""Numbering and measuring objects off the main thread."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.model.result import foreground_of
from ..layers.axes import Axes
from ..layers.snapshot import Snapshot
from ..messages import Message, Picture, Progress, Value
from ..running.runner import Job
from ..running.stepping import relay
from .subject import Stain, Subject, pixels_of


class Measured(NamedTuple):
    table: dict[str, np.ndarray]
    rows: list[dict[str, Any]]
    axes: Axes
    steps: np.ndarray
    unit: str


def measure_objects(subject: Subject) -> Job:
    from ...measure.series import rows_of

    table = yield from _shown("Measuring objects", subject.series().measure(subject.frames(pixels_of(subject.layer))))
    unit = subject.unit or ("the layer's units" if subject.spacing else "pixels")
    yield Value(Measured(table, rows_of(table), subject.axes, np.array(subject.spacing or 1), unit))


def find_objects(subject: Subject, mask: Callable[[], Any], guides: Callable[[], Any], options: dict[str, Any]) -> Job:
    """Gives the picture of the numbered objects. The mask and the guides are read only here, as that may take long."""
    from ...measure.series import Numbering

    _check_size(subject)
    stages = subject.series().number(subject.frames(mask()), guides(), Numbering(**options))
    yield _picture(subject, (yield from _shown("Finding objects", stages)), "objects", options)


def grow_objects(subject: Subject, mask: Snapshot | None, guides: Sequence[Stain], distance: float | None) -> Job:
    """Gives the picture of the subject's objects, spread over the mask."""
    from ...measure.series import Numbering

    _check_size(subject)
    seeds = subject.frames(np.asarray(subject.layer.data))
    room = np.ones(seeds.shape, bool)
    if mask is not None:
        room = foreground_of(np.asarray(subject.frames(subject.laid_over(mask, cover=False))), mask.background)
    stages = subject.series().number(room, list(subject.channels(guides).values()), Numbering(distance=distance), seeds)
    yield _picture(subject, (yield from _shown("Growing objects", stages)), "grown", {"distance": distance})


def _picture(subject: Subject, frames: np.ndarray, title: str, options: dict[str, Any]) -> Value:
    pixels = subject.axes.pixels
    ids = pixels.unpack(frames) if "t" in pixels.letters else frames[0]
    details = {"objects": options, "axes": subject.axes.letters, "spacing": subject.spacing, "unit": subject.unit}
    return Value(Picture("objects", title, np.ascontiguousarray(ids), True, visible=True, details=details))


def _shown(text: str, stages: Generator[float, None, Any]) -> Generator[Message, None, Any]:
    return relay(stages, lambda share: [Progress(text, share)])


def _check_size(subject: Subject) -> None:
    from ...measure.inputs import MAX_PIXELS

    if subject.axes.pixels.size > MAX_PIXELS:
        raise ValueError("This image is too large to number here. Crop it, or use the command with --objects.")
