"""The plots. Drawing one takes longer than the event loop may wait, so they are drawn in a worker."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.model.steps import Iteration
from ..messages import Value
from .previews import FitSoFar
from .runner import Job

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ...core.model.result import Result

Chart = Callable[["Figure"], None]

_SAMPLE = 2**16
_DRAWING = threading.Lock()
"""matplotlib's style settings are global."""


@dataclass(frozen=True)
class Look:
    background: str
    text: str
    width: int
    height: int
    pixel_ratio: float


def render(chart: Chart, look: Look, path: Path | None = None) -> Job:
    """Gives the chart as RGBA pixels or, with a `path`, saves it."""
    from matplotlib import rc_context
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    inked = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
    style: Any = dict.fromkeys(inked, look.text) | dict.fromkeys(
        ("figure.facecolor", "axes.facecolor"), look.background
    )
    style |= {"font.size": 7.5, "axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    style["text.parse_math"] = False  # Names are the user's text.
    with _DRAWING, rc_context(style):
        figure = Figure((look.width / 100, look.height / 100), 100 * look.pixel_ratio, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        chart(figure)
        if path:
            figure.savefig(path, dpi=300)
        else:
            canvas.draw()
    yield Value(f"Saved the plot as {path.name}." if path else np.array(canvas.buffer_rgba()))


def draw_fit(figure: "Figure", fitted: FitSoFar, colours: dict[int, Any], names: dict[int, str]) -> None:
    """The histogram with each class's curve, above the course of the fit."""
    histogram, convergence = figure.subplots(2, 1, height_ratios=(3, 2))
    if fitted.result is not None and fitted.labels.any():
        _draw_histogram(histogram, fitted, fitted.result, colours, names)
    _draw_convergence(convergence, fitted.records)


def _draw_histogram(
    plot: Any, fitted: FitSoFar, result: "Result", colours: dict[int, Any], names: dict[int, str]
) -> None:
    """Of the first channel and, for a pair of dates, the later one."""
    inputs = fitted.inputs.crop(fitted.window) if fitted.window else fitted.inputs
    image = np.asarray(inputs.images[-1][tuple(0 if letter == "c" else slice(None) for letter in inputs.axes.letters)])
    sample = np.flatnonzero(fitted.labels)
    sample = sample[:: 1 + 2 * (len(sample) // (2 * _SAMPLE))]
    values, labels = image.flat[sample].astype(float), fitted.labels.flat[sample]
    low, high = np.quantile(values, [0.0005, 0.9995])
    width = max((high - low) / 96, 1e-300)
    if (values == values.round()).all():  # Bins of unequal numbers of grey levels would show as a comb.
        low, width = np.floor(low) - 0.5, np.ceil(width)
    edges = low + width * np.arange(int((high - low) / width) + 2)
    counts = np.histogram(values, edges)[0]
    plot.stairs(counts, edges, fill=True, color="0.5", alpha=0.5)
    for class_id, curve in zip(result.class_ids, _class_curves(result, values, labels, edges), strict=True):
        plot.plot((edges[1:] + edges[:-1]) / 2, curve, color=colours[class_id], label=f" {names[class_id]}")
    plot.set(yscale="log", ylim=(0.5, 4 * counts.max() + 1), ylabel="sampled pixels")
    plot.set_xlabel("intensity" + " of the first channel" * ("c" in inputs.axes.letters))
    _plain_ticks(plot)
    plot.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 0.95), handlelength=1)


def _class_curves(result: "Result", values: np.ndarray, labels: np.ndarray, edges: np.ndarray) -> Any:
    """The fitted Gaussians where one model describes all these values, and else each class's own histogram."""
    if not hasattr(result.model, "marginals"):
        return [np.histogram(values[labels == class_id], edges)[0] for class_id in result.class_ids]
    from scipy.special import ndtr

    classes = zip(result.class_ids, *result.model.marginals(), strict=True)
    return [np.sum(labels == class_id) * np.diff(ndtr((edges - mean) / spread)) for class_id, mean, spread in classes]


def _draw_convergence(plot: Any, records: Sequence[Iteration]) -> None:
    """Of the last image, where each has its own fit."""
    records = [record for record in records if record.item == records[-1].item]
    steps = np.arange(1, len(records) + 1)
    changes = np.array([record.change for record in records])
    moved = np.isfinite(changes) & (changes > 0)
    plot.plot(steps[moved], changes[moved], ".-", color="C0")
    plot.set(yscale="log" if moved.any() else "linear", xlabel="iteration")
    plot.set_ylabel("change", color="C0")
    _plain_ticks(plot)
    plot.xaxis.get_major_locator().set_params(integer=True)
    if any(record.log_likelihood is not None for record in records):
        twin = plot.twinx()
        twin.plot(steps, [record.log_likelihood for record in records], ".-", color="C1")
        twin.set_ylabel("log-likelihood", color="C1")


def _plain_ticks(plot: Any) -> None:
    """A log axis writes its powers as mathematics, which `render` does not parse."""
    plot.yaxis.set_major_formatter("{x:g}")
    plot.minorticks_off()


def draw_sweep(figure: "Figure", rows: Sequence[dict[str, Any]]) -> None:
    plot = figure.subplots()
    for variant in dict.fromkeys(row["variant"] for row in rows):
        points = [(row["alpha"], 100 * row["accuracy"]) for row in rows if row["variant"] == variant]
        plot.plot(*zip(*points, strict=True), ".-", label=variant)
    plot.set(xlabel="alpha", ylabel="accuracy (%)", xlim=(0, 1.02))
    plot.legend()
