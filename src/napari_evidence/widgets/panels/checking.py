"""The Check tab: scores, the evidence under the mouse, and where to paint next."""

from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import CheckBox

from ...measure.scores import Score
from ..fields import button, text
from ..layers.placement import go_to, pixel_at
from ..running.doubt import doubtful_regions
from ..running.segmenting import Outcome

if TYPE_CHECKING:
    from ..method import MethodWidget

KEY = "U"
_HOVER_HINT = "Hover over the image to read the evidence at a pixel."


class CheckPanel:
    def __init__(self, host: "MethodWidget") -> None:
        self._host = host
        self._places: list[np.ndarray] | None = None
        self._visited = 0
        section = host.add_tab("Check")
        self._scores = section.add(text("scores"), labelled=False)
        self._overlay = CheckBox(name="show_uncertainty", text="Show uncertainty")
        self._overlay.tooltip = "Light up the pixels whose label is most likely wrong."
        tooltip = "Go to the next doubtful region, largest first. A stroke there helps most."
        section.add(self._overlay, button("next_doubt", f"Next doubt ({KEY})", tooltip, self.next_doubt))
        self._hover = section.add(text("evidence", _HOVER_HINT), labelled=False)
        self._overlay.changed.connect(self._show_overlay)
        host.finished.connect(self._on_finished)
        host.viewer.cursor.events.position.connect(self._on_hover)
        self._on_finished(None)

    def next_doubt(self, *_: Any) -> None:
        if not (outcome := self._host.finished_outcome()):
            return
        if self._places is None:
            self._host.run_task(doubtful_regions(outcome.maps["uncertainty"], outcome.inputs.axes.pixels), self._visit)
        else:
            self._visit(self._places)

    def _visit(self, places: list[np.ndarray]) -> None:
        host = self._host
        if not (host.outcome and host.last_run) or host.segmenting:
            return
        self._places = places
        if not places:
            return host.say("No region is in doubt.")
        position = self._visited % len(places)
        self._visited += 1
        self._overlay.value = True
        go_to(
            host.viewer, host.last_run.source, host.last_run.axes, places[position] + host.outcome.corner, centre=True
        )
        host.say(f"Doubtful region {position + 1} of {len(places)} is in the centre of the view.")

    def _on_finished(self, outcome: Outcome | None) -> None:
        self._places, self._visited = None, 0
        self._scores.value = _describe_score(outcome.score if outcome else None)
        self._hover.value = _HOVER_HINT
        viewer = self._host.viewer
        if outcome:  # The key belongs to the widget that ran last.
            viewer.bind_key(KEY, self.next_doubt, overwrite=True)
        else:
            for key in [key for key, action in viewer.keymap.items() if action == self.next_doubt]:
                del viewer.keymap[key]
        if self._overlay.value:
            self._show_overlay()

    def _show_overlay(self) -> None:
        run = self._host.last_run
        if (
            run
            and (layer := self._host.outputs.layer(run.source, "uncertainty"))
            and layer.visible != self._overlay.value
        ):
            layer.visible = self._overlay.value

    def _on_hover(self, event: Any) -> None:
        outcome, run = self._host.outcome, self._host.last_run
        if not (outcome and run) or self._host.segmenting or len(event.value) < run.source.ndim:
            return
        pixel = pixel_at(event.value, run.source, run.axes) - outcome.corner
        inside = (pixel >= 0).all() and (pixel < outcome.maps["labels"].shape).all()
        self._hover.value = _describe_pixel(outcome, tuple(pixel)) if inside else _HOVER_HINT


def _describe_score(score: Score | str | None) -> str:
    if score is None:
        return "Choose a truth layer to see scores."
    if isinstance(score, str):
        return f"No scores. {score}"
    dice = ", ".join(f"{value:.3f} (class {class_id})" for class_id, value in score.dice.items())
    left_out = f" {score.left_out} pixels left out." if score.left_out else ""
    return (
        f"Accuracy {score.accuracy:.2%}, kappa {score.kappa:.3f}\nDice {dice}\nTruth read as {score.reading}.{left_out}"
    )


def _describe_pixel(outcome: Outcome, pixel: tuple[int, ...]) -> str:
    maps = outcome.maps
    if not maps["labels"][pixel]:
        return "This pixel was left out."
    values = ", ".join(
        f"{name} {maps[name][pixel]:.2f}" for name in ("uncertainty", "ignorance", "conflict") if name in maps
    )
    lines = [f"Class {maps['labels'][pixel]} here", values.capitalize()]
    for class_id, masses in zip(outcome.result.class_ids, maps.get("mass", ()), strict=False):
        mass = masses[pixel]
        lines.append(
            f"Class {class_id}: mass and belief {mass:.2f}, plausibility {mass + maps['ignorance'][pixel]:.2f}"
        )
    return "\n".join(lines)
