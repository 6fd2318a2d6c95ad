"""The Check tab: scores, the evidence under the mouse, and where to paint next."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox

from ..fields import button, text
from ..layers.placement import go_to, pixel_at
from ..layers.tags import role_of
from ..messages import SEGMENTATION
from ..running.doubt import doubtful_regions
from ..running.scoring import Assessment
from ..running.segmenting import Outcome
from ..segmenter import Segmenter

KEY = "U"
_HOVER_HINT = "Hover over the image to read the evidence at a pixel."
_MAPS = {
    "uncertainty": "Show where the label is most likely wrong.",
    "ignorance": "Show what looks like no class, or like nothing that is painted.",
    "conflict": "Show where the sources of evidence disagree.",
    "shading": "Show the uneven lighting.",
    "direction": "Show whether a change is to brighter or to darker.",
}


class CheckPanel:
    def __init__(self, host: Segmenter) -> None:
        self._host = host
        self._places: list[np.ndarray] | None = None
        self._visited = 0
        section = host.add_tab("Check")
        self._scores = section.add(text("scores"), labelled=False)
        self._maps = {
            name: CheckBox(name=f"show_{name}", text=name, tooltip=tooltip) for name, tooltip in _MAPS.items()
        }
        boxes = list(self._maps.values())
        section.add(*boxes[:3], label="Show")
        section.add(*boxes[3:], label=" ")
        for box in boxes:
            box.changed.connect(self._show_maps)
        tooltip = "Go to the next doubtful region, largest first. A stroke there helps most."
        section.add(
            button("next_doubt", f"Next doubt ({KEY})", tooltip, self.next_doubt),
            button("correct", "Correct by hand", "Take a brush to the segmentation itself.", self._correct),
        )
        self._hover = section.add(text("evidence", _HOVER_HINT), labelled=False)
        self._section = section
        host.finished.connect(self._on_finished)
        host.assessed.connect(self._on_assessed)
        host.viewer.cursor.events.position.connect(self._on_hover)
        self._on_finished(None)
        self._on_assessed(Assessment())

    def next_doubt(self, *_: Any) -> None:
        if not (outcome := self._host.finished_outcome()):
            return
        if self._places is None:
            job = doubtful_regions(outcome.maps["uncertainty"], outcome.inputs.axes.pixels)
            self._host.run_task(job, partial(self._visit, outcome))
        else:
            self._visit(outcome, self._places)

    def _correct(self) -> None:
        host = self._host
        if host.finished_outcome() and host.last_run:
            if not (layer := host.outputs.layer(host.last_run.source, SEGMENTATION)):
                return host.say("The segmentation's layer is gone or serves as an input. Press Run for a new one.")
            layers = host.viewer.layers
            for above in layers[layers.index(layer) + 1 :]:
                above.visible = above.visible and role_of(above) != "objects"  # They would hide the brush's work.
            layers.selection.active = layer
            layer.visible, layer.mode = True, "paint"
            host.say("Paint or fill on the segmentation; click a class's number to use it. New runs keep your changes.")

    def _visit(self, outcome: Outcome, places: list[np.ndarray]) -> None:
        host = self._host
        if host.outcome is not outcome or not host.last_run or host.segmenting:
            return
        self._places = places
        if not places:
            return host.say("No region is in doubt.")
        position = self._visited % len(places)
        self._visited += 1
        self._maps["uncertainty"].value = True
        go_to(host.viewer, host.last_run.source, host.last_run.axes, places[position] + outcome.corner, centre=True)
        host.say(f"Doubtful region {position + 1} of {len(places)} is in the centre of the view.")

    def _on_finished(self, outcome: Outcome | None) -> None:
        self._places, self._visited = None, 0
        self._hover.value = _HOVER_HINT
        viewer = self._host.viewer
        if outcome:  # The key belongs to the widget that ran last.
            viewer.bind_key(KEY, self.next_doubt, overwrite=True)
        else:
            for key in [key for key, action in viewer.keymap.items() if action == self.next_doubt]:
                del viewer.keymap[key]
        for name, box in self._maps.items():
            box.enabled = outcome is None or name in outcome.maps
        self._section.show_row(self._maps["shading"], bool(outcome and {"shading", "direction"} & set(outcome.maps)))

    def _on_assessed(self, assessment: Assessment) -> None:
        self._scores.value = _describe_score(assessment)

    def _show_maps(self) -> None:
        self._host.show_maps({name for name, box in self._maps.items() if box.value})

    def _on_hover(self, event: Any) -> None:
        outcome, run = self._host.outcome, self._host.last_run
        if not (outcome and run) or self._host.segmenting or len(event.value) < run.source.ndim:
            return
        pixel = pixel_at(self._host.viewer, event.value, run.source, run.axes) - outcome.corner
        inside = (pixel >= 0).all() and (pixel < outcome.maps["labels"].shape).all()
        self._hover.value = _describe_pixel(outcome, tuple(pixel), self._host.name_of) if inside else _HOVER_HINT


def _describe_score(assessment: Assessment) -> str:
    if (score := assessment.score) is None:
        return "For scores, choose a Truth under More options."
    if isinstance(score, str):
        return f"No scores. {score}"
    dice = ", ".join(f"{value:.3f} (class {class_id})" for class_id, value in score.dice.items())
    left_out = f" {score.left_out} pixels left out." if score.left_out else ""
    corrected = ", with your corrections" * bool(assessment.corrected)
    overall = f"Accuracy {score.accuracy:.2%}, kappa {score.kappa:.3f}{corrected}"
    return f"{overall}\nDice {dice}\nTruth read as {score.reading}.{left_out}"


def _describe_pixel(outcome: Outcome, pixel: tuple[int, ...], name_of: Callable[[int], str]) -> str:
    maps = outcome.maps
    if not maps["labels"][pixel]:
        return "This pixel was left out."
    values = ", ".join(
        f"{name} {maps[name][pixel]:.2f}" for name in ("uncertainty", "ignorance", "conflict") if name in maps
    )
    lines = [f"Found here: {name_of(maps['labels'][pixel])}, with {values}"]
    for class_id, masses in zip(outcome.result.class_ids, maps.get("mass", ()), strict=False):
        mass = masses[pixel]
        lines.append(f"{name_of(class_id)}: belief {mass:.2f}, plausibility {mass + maps['ignorance'][pixel]:.2f}")
    return "\n".join(lines)
