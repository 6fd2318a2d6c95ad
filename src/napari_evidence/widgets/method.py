"""A widget for one method: its fields come from the function's signature."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QTimer

from .base import Workbench
from .fields import option_field
from .layers.snapshot import visible_window
from .panels.checking import CheckPanel
from .panels.keeping import KeepPanel
from .panels.measuring import MeasurePanel
from .panels.plotting import PlotPanel
from .running import saving, segmenting
from .running.messages import Message
from .running.previews import Fitted
from .running.request import Request
from .running.runner import Job, Switch
from .running.segmenting import Adopted, Outcome

_VIEW_MILLISECONDS = 200


class MethodWidget(Workbench):
    knobs: ClassVar[tuple[str, ...]]
    """The options and priors in plain view. The rest are folded away."""

    iterated = Signal(object)
    """Emitted with the fit so far."""

    outcome: Outcome | None = None
    """The last finished run."""

    def add_controls(self) -> None:
        for name in self.method.__signature__.parameters:
            section = self.main_section if name in self.knobs else self.folded_section
            if name in ("prior", "class_prior"):
                self.inputs.add_layer(section, name)
            elif name in self.method.options:
                field = section.add(option_field(name, *self.method.options[name]))
                field.changed.connect(self._follow_sensitivity if name == "sensitivity" else self.request_refit)
        self._reusable = False
        self._view_timer = QTimer(self.native)
        self._view_timer.setInterval(_VIEW_MILLISECONDS)
        self._view_timer.timeout.connect(self._follow_view)
        self.finished.connect(self._on_finished)
        self.checking, self.plotting = CheckPanel(self), PlotPanel(self)
        self.measuring, self.keeping = MeasurePanel(self), KeepPanel(self)

    def chosen_options(self) -> dict[str, Any]:
        return {name: self[name].value for name in self.method.options}

    def record(self, request: Request) -> dict[str, Any]:
        return {"method": self.method.__name__, **super().record(request)}

    def job(self, request: Request, *, live: bool) -> Job:
        self._reusable = False
        return segmenting.fit(self.method, request, live=live)

    def receive(self, message: Message) -> None:
        if isinstance(message, Fitted):
            self.iterated.emit(message)
        elif isinstance(message, Adopted) and self.last_run:
            self.last_run.record["options"] = {"sensitivity": message.sensitivity}
            with self.sensitivity.changed.blocked():
                self.sensitivity.value = message.sensitivity

    def apply_model(self, path: str | Path) -> None:
        """Segment the chosen image with a saved model, without fitting."""
        self._reusable = False
        self.launch(partial(segmenting.apply_saved, Path(path), self.method), options={}, model=str(path))

    def save_model(self, path: str | Path) -> None:
        if outcome := self.finished_outcome():
            self.run_task(saving.save_model(outcome.result, Path(path)), self.say)

    def write_labels(self, path: str | Path) -> None:
        """Write the whole segmentation as an OME-Zarr pyramid, block by block."""
        if outcome := self.finished_outcome():
            switch = Switch()
            self.run_task(saving.write_labels(outcome, Path(path), switch), self.say, switch)

    def finished_outcome(self) -> Outcome | None:
        """The result that the layers show. If there is none, the user is told."""
        if self.outcome is None or not self._reusable or self.segmenting:
            self.report(ValueError("There is no finished result yet. Press Run, and wait for it to end."))
            return None
        return self.outcome

    def request_refit(self) -> None:
        if self.live.value:
            self._reusable = False
        super().request_refit()

    def _on_finished(self, outcome: Outcome | None) -> None:
        self.outcome, self._reusable = outcome, outcome is not None
        self._view_timer.stop()
        if outcome is None:
            return
        self.say(" ".join([_describe(outcome), *outcome.result.notes, *_doubts(outcome.request)]))
        if outcome.window is not None:
            self._view_timer.start()
        if "sensitivity" in self.method.options and not math.isclose(
            self.sensitivity.value, outcome.request.options["sensitivity"], abs_tol=1e-4
        ):
            self._follow_sensitivity()  # The slider moved during the fit.

    def _follow_sensitivity(self) -> None:
        """Sensitivity needs no new fit, so it acts at once, live or not."""
        if self._reusable and self.outcome and self.last_run:
            request = self.outcome.request.with_options(sensitivity=self.sensitivity.value)
            record = self.last_run.record
            options = record["options"] | {"sensitivity": self.sensitivity.value}
            run = replace(self.last_run, record=record | {"options": options})
            self.resume(run, segmenting.change_sensitivity(self.outcome, request))
        elif not self.segmenting:
            self.request_refit()

    def _follow_view(self) -> None:
        """Segment what has come into view of an image too large to show whole."""
        outcome, run = self.outcome, self.last_run
        if not (self._reusable and outcome and run) or self.segmenting:
            return
        request = replace(outcome.request, on_screen=visible_window(self.viewer, run.source, run.axes))
        view, shown = request.view, outcome.request.view
        if any(new.start < old.start or new.stop > old.stop for new, old in zip(view, shown, strict=True)):
            self._view_timer.stop()
            self.resume(run, segmenting.publish(request, outcome.inputs, outcome.result, outcome.model_file))


def _doubts(request: Request) -> list[str]:
    """napari shows any four channels as RGBA, so only in an 8-bit picture is the fourth known to be alpha."""
    image = request.images[0]
    if image.rgb and image.data.shape[-1] == 4 and image.data.dtype != np.uint8 and request.channels is None:
        return ["All four channels counted. If the fourth is transparency, drop it under More options > Channels."]
    return []


def _describe(outcome: Outcome) -> str:
    if outcome.window is not None:
        return "Showing the part in view at full resolution. Move to see more, or write the whole from the Keep tab."
    if outcome.model_file:
        return f"Applied {outcome.model_file.name}."
    if outcome.result.converged:
        count = len(outcome.result.history)
        return f"Done in {count} iteration{'s' * (count != 1)}."
    return "Stopped at the limit of iterations. Raise it under More options to go on."
