"""The jobs of the Compare widget: several methods on one input, and one method at several values of alpha."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core.model.steps import Method
from ...measure.scores import Score, score
from ...methods.api import evidential_em, gaussian_mixture, kmeans, shape_em
from ..messages import Message, Picture, Progress, Value
from .pictures import labels_picture
from .request import RunInputs, RunRequest, read, read_overlay
from .runner import Job
from .scoring import score_against_truth
from .segmenting import WHOLE_PIXELS
from .stepping import run_quietly

SWEPT_ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
SHAPE_MODEL = "Shape model"

Attempt = Generator[Message, None, Any]


@dataclass(frozen=True)
class MethodScores:
    rows: list[dict[str, Any]]
    notes: list[str]


@dataclass(frozen=True)
class AlphaSweep(Message):
    rows: tuple[dict[str, Any], ...]


def _attempt(method: Method[...], inputs: RunInputs, title: str, options: dict[str, Any], **fixed: Any) -> Attempt:
    own = {name: value for name, value in options.items() if name in method.options}
    return run_quietly(method, inputs, title, **own, **fixed)


def _otsu(inputs: RunInputs, title: str, options: dict[str, Any]) -> Attempt:
    """scikit-image's thresholds on the mean of the channels, image by image. It takes no notice of seeds."""
    from skimage.filters import threshold_multiotsu, threshold_otsu

    classes, axes = options["classes"], inputs.axes
    if classes > 5:
        raise ValueError("More than 5 classes would take Otsu's method hours.")
    grey = np.ma.filled(np.asanyarray(inputs.images[0]).astype(float), np.nan)
    grey = axes.pixels.pack(grey.mean(axis=axes.letters.index("c")) if "c" in axes.letters else grey)
    inside = np.isfinite(grey) & (
        axes.pixels.pack(np.asarray(inputs.overlays["mask"])) != 0 if "mask" in inputs.overlays else True
    )
    if not inside.any():
        raise ValueError("No pixel is left to segment.")
    labels = np.zeros(grey.shape, np.uint8)
    for item in range(len(grey)) if "t" in axes.letters else [...]:
        yield Progress(title)
        if len(values := grey[item][inside[item]]):
            try:
                thresholds = [threshold_otsu(values)] if classes == 2 else threshold_multiotsu(values, classes)
            except ValueError:
                raise ValueError(f"The image has too few grey levels for {classes} classes. Lower Classes.") from None
            labels[item][inside[item]] = 1 + np.digitize(values, thresholds, right=True)
    background = 1 + int(np.bincount(labels.ravel(), minlength=2)[1:].argmax())
    return SimpleNamespace(labels=labels, class_ids=range(1, classes + 1), background=background, notes=())


CONTENDERS: dict[str, Callable[[RunInputs, str, dict[str, Any]], Attempt]] = {
    "Evidential": partial(_attempt, evidential_em),
    "Published": partial(_attempt, evidential_em, variant="published"),
    "Mixture": partial(_attempt, gaussian_mixture),
    "K-means": partial(_attempt, kmeans),
    "Otsu": _otsu,
    SHAPE_MODEL: partial(_attempt, shape_em),
}


def compare(request: RunRequest) -> Job:
    names = request.options["methods"]
    if not names:
        raise ValueError("No method is selected. Click at least one under Methods.")
    inputs = _read_whole(request)
    rows, notes, found = [], [], []
    for name in names:
        started = time.perf_counter()
        try:
            result = yield from CONTENDERS[name](inputs, name, request.options)
            labels = np.asarray(inputs.axes.pixels.unpack(result.labels))
        except ValueError as error:
            notes.append(f"{name}: {error}")
            continue
        row: dict[str, Any] = {"method": name}
        seconds = time.perf_counter() - started
        notes += [f"{name}: {note}" for note in result.notes]
        picture = labels_picture(result, labels, complete=False, title=name)
        yield replace(picture, details=picture.details | {"method": name})
        seeded = "seeds" in inputs.overlays and name != "Otsu"
        scored = score_against_truth(request, labels, result.background, seeded=seeded)
        if isinstance(scored, Score):
            row |= {"accuracy": scored.accuracy, "kappa": scored.kappa, "dice": tuple(scored.dice.values())}
            notes.append(f"Truth read as {scored.reading.split(';')[0]}.")
            wrong = scored.wrong(labels, np.asarray(read_overlay(request, "truth"))).view(np.uint8)
            yield Picture("errors", f"{name} errors", wrong, False, visible=True, details={"method": name})
        else:
            notes += [f"No scores. {scored}"] if scored else []
            found.append(labels)
        rows.append(row | {"seconds": seconds})
    if not rows:
        raise ValueError(notes[0])  # Where all fail, the input is at fault, and one account of that is enough.
    if len(found) > 1:
        yield Picture("disagreement", "disagreement", _disagreement(found), False, visible=True)
    yield Value(MethodScores(rows, list(dict.fromkeys(notes))))


def sweep_alpha(request: RunRequest) -> Job:
    """Accuracy against alpha, for the default and the published variant."""
    if "truth" not in request.layers:
        raise ValueError("The sweep measures accuracy, so it needs a truth. Choose one under Truth.")
    inputs = _read_whole(request)
    rows = []
    for variant in ("robust", "published"):
        for alpha in SWEPT_ALPHAS:
            title = f"{variant.capitalize()} at alpha {alpha}"
            result = yield from _attempt(evidential_em, inputs, title, request.options, variant=variant, alpha=alpha)
            labels = np.asarray(inputs.axes.pixels.unpack(result.labels))
            scored = score_against_truth(request, labels, result.background, seeded="seeds" in inputs.overlays)
            if not isinstance(scored, Score):
                raise ValueError(scored)
            rows.append({"variant": variant, "alpha": alpha, "accuracy": scored.accuracy})
            yield AlphaSweep(tuple(rows))
    yield Value(max(rows, key=lambda row: row["accuracy"]))


def _read_whole(request: RunRequest) -> RunInputs:
    if request.axes.pixels.size > WHOLE_PIXELS:
        raise ValueError(f"Compare holds every result in memory, up to {WHOLE_PIXELS:,} pixels. Crop the image first.")
    return read(request)


def _disagreement(segmentations: list[np.ndarray]) -> np.ndarray:
    """The share of the other methods that differ from the first, once their clusters are paired with its classes."""
    first, *others = segmentations
    differing = [score(other, first, truth_is="classes", ignore=0, match=True).wrong(other, first) for other in others]
    return np.asarray(np.mean(differing, axis=0), np.float32)
