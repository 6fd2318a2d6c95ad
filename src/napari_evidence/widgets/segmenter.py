"""One method's newest result, with the user's corrections. The tabs build on this."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from psygnal import Signal
from qtpy.QtCore import QTimer

from .base import Run, Workbench
from .layers.colours import class_colours
from .layers.corrections import Corrections
from .layers.snapshot import visible_window
from .layers.tags import tag_of
from .messages import SEGMENTATION, Message, Picture
from .options import OptionFields
from .remarks import describe, remarks_on
from .running import segmenting
from .running.assessing import assess_corrections
from .running.pictures import map_pictures
from .running.previews import FitSoFar
from .running.request import RunRequest
from .running.runner import Job, Runner
from .running.scoring import Assessment
from .running.segmenting import Adopted, Outcome

_VIEW_MILLISECONDS = 200
_CORRECTION_MILLISECONDS = 100
_ALWAYS_SHOWN = ("segmentation", "mass", "prior")


class Segmenter(Workbench):
    knobs: ClassVar[tuple[str, ...]]
    """The options and priors in plain view, in their order there. The rest are folded away."""

    iterated = Signal(object)
    """Emitted with the fit so far."""
    assessed = Signal(object)
    """Emitted with the class sizes and scores, after each run and each correction."""

    outcome: Outcome | None = None
    """The last finished run."""

    def add_controls(self) -> None:
        self._reusable = self._swapped = self._hinted = False
        self._memory = segmenting.Memory()
        self.maps_shown: set[str] = set()
        self._assessed: Corrections | None = None
        self._assessor = Runner(self.native, self._activity.end_if_idle)
        self._view_timer, self._correction_timer = QTimer(self.native), QTimer(self.native)
        self._view_timer.setInterval(_VIEW_MILLISECONDS)
        self._view_timer.timeout.connect(self._follow_view)
        self._correction_timer.setSingleShot(True)
        self._correction_timer.timeout.connect(self._assess)
        self.outputs.painted.connect(self._on_corrected)

        self._option_fields = OptionFields(self, self.knobs, self.swap_background)
        self.class_names.changed.connect(self._rename_layers)
        self.class_names.brush_chosen.connect(self._take_brush)
        for name in self.method.options:
            self[name].changed.connect(self._follow_sensitivity if name == "sensitivity" else self.request_refit)
        for name in ("seeds", "axes", "variant", "classes", "background"):
            if hasattr(self, name):
                self[name].changed.connect(self._follow_settings)
        self.inputs.images[0].changed.connect(self._forget_swap)
        self.finished.connect(self._on_finished)
        self._follow_settings()

    @property
    def busy(self) -> bool:
        return super().busy or self._assessor.busy or self._correction_timer.isActive()

    def chosen_options(self) -> dict[str, Any]:
        return self._option_fields.values

    def record(self, request: RunRequest) -> dict[str, Any]:
        return {"method": self.method.__name__, **super().record(request)}

    def job(self, request: RunRequest, *, live: bool) -> Job:
        layers = {name: layer for name, layer in request.layers.items() if self._option_fields.is_read(name)}
        return segmenting.fit(self.method, replace(request, layers=layers), self._memory, live=live)

    def run_job(self, run: Run, job: Job) -> None:
        self._assessor.cancel()
        super().run_job(run, job)

    def launch(self, *args: Any, **kwargs: Any) -> None:
        self._reusable = False
        super().launch(*args, **kwargs)

    def receive(self, message: Message) -> None:
        if isinstance(message, FitSoFar):
            self.iterated.emit(message)
        elif isinstance(message, Adopted) and self.last_run:
            self._adopt(message, self.last_run)

    def show_picture(self, run: Run, picture: Picture) -> None:
        if picture.role == "mass":
            picture = replace(picture, name=self._belief_name(picture.details["class_id"], picture.background))
        if picture.role in _ALWAYS_SHOWN or picture.role in self.maps_shown:
            super().show_picture(run, picture)

    def show_maps(self, names: set[str]) -> None:
        """Choose the further maps that have a layer, now and in later runs."""
        before, self.maps_shown = self.maps_shown, names
        outcome, run = self.outcome, self.last_run
        for name in before - names:
            if run and (layer := self.outputs.layer(run.source, name)):
                self.viewer.layers.remove(layer)
        if run and outcome and self._reusable:
            maps = {name: outcome.maps[name] for name in names - before if name in outcome.maps}
            for picture in map_pictures(outcome.result, maps, complete=not outcome.window, window=outcome.window):
                self.show_picture(run, picture)

    def apply_model(self, path: str | Path, background: int | None = None) -> None:
        """Segment the chosen image with a saved model, without fitting."""
        job = partial(segmenting.apply_saved, Path(path), self.method, background=background)
        self.launch(job, options={}, model=str(path))

    def swap_background(self) -> None:
        """Make the next class the background, and segment again."""
        if not (outcome := self.finished_outcome()):
            return
        ids, background = outcome.result.class_ids, outcome.result.background
        self.background.value = ids[(ids.index(background) + 1) % len(ids)] if background else ids[0]
        self._swapped = True
        if outcome.model_file:
            self.apply_model(outcome.model_file, self.background.value)
        else:
            self._run(live=self.live.value)

    def name_of(self, class_id: int) -> str:
        """What a class of the last result is called."""
        return self.class_names.name_of(class_id, self.outcome and self.outcome.result.background)

    def finished_outcome(self) -> Outcome | None:
        """The result that the layers show. If there is none, the user is told."""
        if not self.has_result:
            self.report(ValueError("There is no finished result yet. Press Run, and wait for it to end."))
            return None
        return self.outcome

    @property
    def has_result(self) -> bool:
        return self.outcome is not None and self._reusable and not self.segmenting

    def corrections(self) -> Corrections:
        """What the user has painted on the last result."""
        assert self.last_run
        return self.outputs.corrections(self.last_run.source, self.last_run.axes)

    def corrected_labels(self, outcome: Outcome) -> np.ndarray:
        """The segmentation as its layer shows it, in the shape of the image's pixels. It is the caller's to keep."""
        assert self.last_run
        layer, labels = self.outputs.layer(self.last_run.source, SEGMENTATION), outcome.maps["labels"]
        return np.array(layer.data).reshape(labels.shape) if layer and layer.data.size == labels.size else labels

    def portable_model(self, outcome: Outcome) -> Any:
        """The model with what it needs on other images: the names of its classes, and which channels it read."""
        model = outcome.result.model
        names = tuple(self.class_names.typed_name(class_id, model.background) for class_id in model.class_ids)
        channels = outcome.request.channels or model.source_channels
        return replace(model, class_names=names if any(names) else None, source_channels=channels)

    def request_refit(self) -> None:
        if self.live.value:
            self._reusable = False
        super().request_refit()

    def stop(self) -> None:
        self._correction_timer.stop()
        self._assessor.cancel()
        super().stop()

    def _follow_settings(self) -> None:
        """Disable the fields that would do nothing, and list the classes."""
        self._option_fields.disable_unused()
        options, outcome = self.chosen_options(), self.outcome
        class_ids = set(range(1, options.get("classes", 2) + 1))
        background: int | None = 1
        if outcome and (outcome.model_file or ("seeds" in outcome.inputs.overlays) == (self.seeds.value is not None)):
            class_ids |= set(outcome.result.class_ids)
            background = outcome.result.background
        colours = class_colours(tuple(sorted(class_ids)), self.seeds.value)
        chosen = options.get("background")
        self.class_names.offer(colours, chosen or background, renumbered=not chosen)

    def _forget_swap(self) -> None:
        if self._swapped:
            self._swapped, self.background.value = False, None

    def create_seeds(self, *args: Any) -> None:
        self._forget_swap()  # Strokes say for themselves what the background is.
        super().create_seeds(*args)

    def _take_brush(self, class_id: int) -> None:
        """For strokes, unless the user is correcting the segmentation."""
        active = self.last_run and self.outputs.layer(self.last_run.source, SEGMENTATION)
        if active and active == self.viewer.layers.selection.active and active.mode != "pan_zoom":
            active.selected_label = self.class_names.listed_id(class_id, tag_of(active)["background"])
            return
        if self.seeds.value is None:
            background = self.class_names.background
            self.create_seeds()
            class_id = self.class_names.listed_id(class_id, background)
        if seeds := self.seeds.value:
            self.viewer.layers.selection.active = seeds
            seeds.visible, seeds.selected_label, seeds.mode = True, class_id, "paint"

    def _belief_name(self, class_id: int, background: int | None) -> str:
        return f"belief: {self.class_names.name_of(class_id, background)}"

    def _rename_layers(self) -> None:
        if self.outcome and self.last_run:
            result = self.outcome.result
            for class_id in result.class_ids:
                name = self._belief_name(class_id, result.background)
                self.outputs.rename(self.last_run.source, f"mass {class_id}", name)

    def _adopt(self, model: Adopted, run: Run) -> None:
        """Show what a saved model brings with it."""
        if "sensitivity" in self.method.options:
            run.record["options"] = {"sensitivity": model.sensitivity}
            with self.sensitivity.changed.blocked():
                self.sensitivity.value = model.sensitivity
        if model.channels is not None:
            with self.channels.changed.blocked():
                self.channels.value = list(model.channels)
        if model.class_names:
            self.class_names.offer(class_colours(model.class_ids, run.seeds), model.background, renumbered=False)
            self.class_names.value = dict(zip(model.class_ids, model.class_names, strict=True))

    def _on_finished(self, outcome: Outcome | None) -> None:
        self.outcome, self._reusable = outcome, outcome is not None
        self._view_timer.stop()
        self._follow_settings()
        self._assessed = None
        if outcome is None:
            self._memory = segmenting.Memory()
            return self.assessed.emit(Assessment())
        self._rename_layers()
        self._assess()
        carried = ["Your corrections are kept."] if self.corrections() else []
        if not (carried or outcome.remark or self.seeds.value or self._hinted):
            carried, self._hinted = ["If it is not right, click a class's number and paint some strokes."], True
        self.say(" ".join([describe(outcome), *carried, *outcome.result.notes, *remarks_on(outcome)]))
        if outcome.window is not None:
            self._view_timer.start()
        fitted_with = outcome.request.options.get("sensitivity", 0)
        adjustable = "sensitivity" in self.method.options and self._option_fields.is_read("sensitivity")
        if adjustable and not math.isclose(self.sensitivity.value, fitted_with, abs_tol=1e-4):
            self._follow_sensitivity()  # The slider moved during the fit.

    def _on_corrected(self) -> None:
        self._correction_timer.start(_CORRECTION_MILLISECONDS)

    def _assess(self) -> None:
        self._activity.end_if_idle()
        outcome = self.outcome
        if not (outcome and self._reusable) or (corrections := self.corrections()) is self._assessed:
            return
        self._assessed = corrections
        self._assessor.cancel()
        if outcome.window is None and (corrections or outcome.assessment is None):
            job = assess_corrections(outcome, self.corrected_labels(outcome), corrections.where)
            self._assessor.start(job, partial(self.dispatch, self.assessed.emit))
        else:
            self.assessed.emit(outcome.assessment or Assessment())

    def _follow_sensitivity(self) -> None:
        """Sensitivity needs no new fit, so it acts at once, live or not."""
        if self._reusable and self.outcome and self.last_run:
            request = self.outcome.request.with_options(sensitivity=self.sensitivity.value)
            record = self.last_run.record
            options = record["options"] | {"sensitivity": self.sensitivity.value}
            run = replace(self.last_run, record=record | {"options": options}, quiet=True)
            self.run_job(run, segmenting.change_sensitivity(self.outcome, request))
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
            self.run_job(run, segmenting.publish(request, outcome.inputs, outcome.result, outcome.model_file))
