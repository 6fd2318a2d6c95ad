"""The experiments of the two papers, as figures and tables."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ... import __version__
from ...core import simulation
from ...core.atomic import whole_or_nothing
from ...measure.scores import score
from ...methods.api import evidential_em, gaussian_mixture, kmeans, shape_em
from ..formats.reading import read_image
from ..tables import write_csv
from .display import Display
from .loading import naming
from .outputs.records import OutputRecord

Rows = list[dict[str, Any]]
ALPHAS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
SHOWN = 5
NOISE_METHODS: dict[str, Callable[..., Any]] = {
    "Standard EM": gaussian_mixture,
    "Evidential EM, published": partial(evidential_em, variant="published"),
    "Evidential EM, robust": evidential_em,
}
OUTPUTS = (
    *("simulated_set.png", "standard_vs_evidential.png", "standard_vs_evidential.csv"),
    *("alpha_study.png", "alpha_study.csv", "shape_model.png", "accuracy.csv"),
)


def reproduce_papers(folder: Path, hands: Path | None, overwrite: bool, display: Display) -> None:
    record = OutputRecord(folder, "reproduce")
    key = {"version": __version__, "hands": hands and hands.resolve()}
    record.is_done(key, OUTPUTS, overwrite)
    stack = _read_hands(hands) if hands else simulation.shape_stack()
    noisy = {impulse: simulation.noisy_image(impulse) for impulse in simulation.PAPER_NOISE}
    made: list[Figure | Rows] = []
    for done, experiment in enumerate((_simulated_set, _comparison, _alpha_study), 1):
        made += experiment(noisy)
        display.advance("Experiments", done, 4)
    shapes, accuracies = _shape_study(*stack)
    made += [shapes, accuracies]
    display.advance("Experiments", 4, 4)

    record.claim(OUTPUTS)
    for name, output in zip(OUTPUTS, made, strict=True):
        if isinstance(output, Figure):
            with whole_or_nothing(folder / name) as path:
                output.savefig(path, format="png", dpi=100)
        else:
            write_csv(folder / name, output)
    record.finish(key, OUTPUTS, {})
    display.say(f"Pixels right on {'the hands' if hands else 'the simulated stack'}:")
    for row in accuracies:
        display.say(f"  {row['method']:<26}{row['accuracy']:.2%}")
    display.say(f"Figures and tables are in {folder}")


def _read_hands(folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def read(path: Path) -> np.ndarray:
        with naming("hands", path):
            return read_image(path).data

    paths = sorted(folder.glob("hand_*[0-9].png"))
    if not paths:
        raise ValueError(f"{folder} needs hand_00.png, hand_00_seg.png and so on, and model_init.png.")
    truth = [read(path.with_stem(f"{path.stem}_seg")) for path in paths]
    return np.stack([read(path) for path in paths]), np.stack(truth), read(folder / "model_init.png")


def _grid(rows: int, columns: int, height: float = 2.5) -> tuple[Figure, Any]:
    figure = Figure((2.8 * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def _show(panel: Any, image: np.ndarray, title: str, limits: tuple[float, float] = (0, 255)) -> None:
    panel.imshow(image, cmap="gray", vmin=limits[0], vmax=limits[1])
    panel.set(xticks=[], yticks=[])
    panel.set_title(title, fontsize=10)


def _simulated_set(noisy: dict[float, Any]) -> list[Any]:
    figure, panels = _grid(2, len(noisy))
    for (above, below), (impulse, (image, _)) in zip(panels.T, noisy.items(), strict=True):
        _show(above, image, f"Salt and pepper {impulse:g}")
        below.stairs(np.bincount(image.ravel(), minlength=256), fill=True, color="black", linewidth=1)
        below.set(xlabel="Grey level", yscale="log")
    panels[1, 0].set(ylabel="Pixels")
    return [figure]


def _comparison(noisy: dict[float, Any]) -> list[Any]:
    figure, panels = _grid(len(NOISE_METHODS), len(noisy))
    rows = []
    for line, (name, method) in zip(panels, NOISE_METHODS.items(), strict=True):
        line[0].set(ylabel=name)
        for panel, (impulse, (image, truth)) in zip(line, noisy.items(), strict=True):
            labels = method(image).labels
            wrong = 1 - score(labels, truth, match=True).accuracy
            _show(panel, labels, f"Noise {impulse:g}: {wrong:.2%} wrong", (1, 2))
            rows.append({"method": name, "noise": impulse, "wrong": wrong})
    return [figure, rows]


def _alpha_study(noisy: dict[float, Any]) -> list[Any]:
    figure = Figure((6.4, 4), layout="constrained")
    panel = figure.subplots()
    rows = []
    for impulse, (image, truth) in noisy.items():
        results = (evidential_em(image, variant="published", alpha=alpha) for alpha in ALPHAS)
        errors = [1 - score(result.labels, truth, match=True).accuracy for result in results]
        panel.plot(ALPHAS, 100 * np.array(errors), marker="o", label=f"{impulse:g}")
        rows += [{"noise": impulse, "alpha": a, "wrong": wrong} for a, wrong in zip(ALPHAS, errors, strict=True)]
    panel.set(xlabel="alpha", ylabel="Wrong pixels, %", yscale="log", title="Evidential EM, published")
    figure.legend(title="Salt and pepper", loc="outside right upper")
    return [figure, rows]


def _shape_study(images: np.ndarray, truth: np.ndarray, prior: np.ndarray) -> list[Any]:
    separately: dict[str, Any] = {"start": "border-centre", "batch_axis": 0, "channel_axis": -1}
    results = {
        "K-means": kmeans(images, **separately),
        "Gaussian mixture": gaussian_mixture(images, **separately),
        "Shape model EM, published": shape_em(images, variant="published", prior=prior, channel_axis=-1),
        "Shape model EM, robust": shape_em(images, prior=prior, channel_axis=-1),
    }
    shown = min(SHOWN, len(images))
    figure, panels = _grid(1 + len(results), 1 + shown, height=2.9)
    _show(panels[0, 0], prior, "Starting shape", (0, prior.max()))
    for panel, image in zip(panels[0, 1:], images, strict=False):
        _show(panel, image, "")
    rows = []
    for line, (name, result) in zip(panels[1:], results.items(), strict=True):
        found = score(result.labels, truth)
        rows.append({"method": name, "accuracy": found.accuracy, "kappa": found.kappa, "iou": found.iou[2]})
        if hasattr(result, "prior"):
            _show(line[0], result.prior, "Learned shape", (0, 1))
        else:
            line[0].set_axis_off()
        line[1].set(ylabel=name)
        for panel, labels, wanted in zip(line[1:], result.labels, truth, strict=False):
            _show(panel, labels, f"{score(labels, wanted).accuracy:.1%} right", (1, 2))
    return [figure, rows]
