"""The jobs that take a fit to other files: through the command line's own code, or as a preview of that."""

import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...batch.cli.monitor import Monitor
from ...batch.cli.plan import Plan
from ...core.atomic import whole_or_nothing
from ...core.model.result import foreground_of
from ...core.model.steps import Method
from ..messages import Message, Progress, Value
from .pictures import labels_picture, read_maps
from .runner import Job
from .saving import model_bytes
from .segmenting import Outcome, applied

_POLL_SECONDS = 0.1
_LISTING_SECONDS = 2


@dataclass(frozen=True)
class FolderListing(Message):
    done: list[tuple[Path, Path]]
    """Each image with its labels."""
    failed: list[str]


class _Listener(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self.progress, self.last_words = Progress("Looking for images"), ""
        self.failed: list[str] = []

    def say(self, text: str) -> None:
        self.last_words = text

    def complain(self, text: str) -> None:
        self.failed.append(text)

    def advance(self, what: str, done: int, total: int | None) -> None:
        if what == "Files" and total:
            self.progress = Progress(f"{done} of {total} files are done", done / total)


def segment_folder(images: Path, plan: Plan, model: Any) -> Job:
    """With a model, that is saved among the results and applied. Without one, each file gets a fit of its own."""
    from ...batch.cli.outputs.records import results_in
    from ...batch.cli.running import run

    if model is not None:
        plan = replace(plan, model=_keep(model, plan.folder))
    listener, listed = _Listener(), time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, [images], plan, listener)
        try:
            while not wait([running], _POLL_SECONDS).done:
                yield listener.progress
                if time.monotonic() > listed + _LISTING_SECONDS:
                    yield FolderListing(results_in(plan.folder), list(listener.failed))
                    listed = time.monotonic()
        finally:
            listener.stop.set()
    running.result()
    yield FolderListing(results_in(plan.folder), listener.failed)
    yield Value(listener.last_words)


def _keep(model: Any, folder: Path) -> Path:
    """Named by its content, so that it never replaces the model of earlier results."""
    content = model_bytes(model)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"model-{zlib.crc32(content):08x}.npz"
    with whole_or_nothing(path) as partial:
        partial.write_bytes(content)
    return path


def preview_without_strokes(outcome: Outcome, method: Method[...], shown: np.ndarray) -> Job:
    """Gives the picture of this image as one of a folder, and the Dice between its foreground and that of `shown`."""
    yield Progress("Applying the model alone")
    inputs = replace(outcome.inputs, overlays={}, priors={})
    result = applied(outcome.result.model, method, inputs)
    labels = read_maps(result, ("labels",), inputs.axes.pixels, outcome.window)["labels"]
    picture = labels_picture(result, labels, complete=True, window=outcome.window, title="as in a folder")
    alone, seen = foreground_of(labels, result.background), foreground_of(shown, result.background)
    agreement = 2 * np.sum(alone & (labels == shown)) / max(alone.sum() + seen.sum(), 1)
    yield Value((replace(picture, role="outline"), agreement))
