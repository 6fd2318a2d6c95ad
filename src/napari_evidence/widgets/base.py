"""The one way that every widget runs and shows: a request goes to the worker, and pictures come back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from magicgui.widgets import CheckBox
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtCore import QTimer

from ..methods.api import evidential_em
from .fields import button
from .inputs import InputFields
from .layers.axes import Axes
from .layers.outputs import Outputs
from .layers.seeds import add_seeds
from .layers.tags import role_of
from .layers.watching import Watcher
from .messages import Failure, Message, Picture, Progress, Value
from .running.request import RunRequest
from .running.runner import Job, Runner
from .tasks import TaskForm

_SETTLE_MILLISECONDS = 5


@dataclass
class Run:
    """Where one run's pictures go."""

    source: Layer
    axes: Axes
    record: dict[str, Any]
    seeds: Layer | None
    quiet: bool
    """A run that the user did not ask for reports errors in the status line alone."""
    titles: set[str]


class Workbench(TaskForm):
    """Input fields, Run, Cancel and Live. A subclass says which options it has and what job a request makes."""

    method: ClassVar[Any] = staticmethod(evidential_em)
    """The function whose kernels are compiled when the widget opens."""
    image_fields: ClassVar[tuple[str, ...]] = ("image",)
    stack: ClassVar[bool] = False
    truth_in_view: ClassVar[bool] = False
    output_names: ClassVar[str] = "{source} {title}"

    finished = Signal(object)
    """Emitted with the value of each run that ends well, and with None once that value no longer holds."""

    def __init__(self, napari_viewer: Any = None) -> None:
        super().__init__(napari_viewer)
        self.outputs = Outputs(self.viewer, self.output_names)
        self.last_run: Run | None = None
        self._runner = Runner(self.native, self._activity.end_if_idle)
        self._watcher = Watcher(self.viewer.dims, self.request_refit)
        self._refit = QTimer(self.native)
        self._refit.setSingleShot(True)
        self._refit.timeout.connect(self._run_live)

        self.inputs = InputFields(self, self.viewer, self.image_fields, stack=self.stack)
        new_seeds = button("new_seeds", "New seeds", "Add an empty seeds layer, ready to paint.", self.create_seeds)
        self.inputs.add_layer(self.main_section, "seeds", new_seeds)
        self.inputs.add_layer(self.folded_section, "mask")
        self.inputs.add_layer(self.main_section if self.truth_in_view else self.folded_section, "truth")
        self._add_run_row()
        self.add_controls()
        self.inputs.refresh()

        for field in self.inputs.fields:
            field.changed.connect(self._on_input_chosen)
        self.viewer.layers.events.removed.connect(self._on_layer_removed, position="first")

    def add_controls(self) -> None:
        raise NotImplementedError

    def chosen_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def job(self, request: RunRequest, *, live: bool) -> Job:
        raise NotImplementedError

    @property
    def busy(self) -> bool:
        return super().busy or self.segmenting

    @property
    def segmenting(self) -> bool:
        return self._runner.busy or self._refit.isActive()

    def launch(self, make_job: Callable[[RunRequest], Job], *, quiet: bool = False, **record: Any) -> None:
        """Run a job on the present settings, in place of any other. `record` amends the layers' metadata."""
        self._refit.stop()
        self._runner.cancel()
        try:
            source, axes = self.inputs.source()
            request = self.inputs.request(self.chosen_options())
        except ValueError as error:
            self._activity.end_if_idle()
            return self.report(error, quiet=quiet)
        for layer in self.inputs.layers:
            if role_of(layer) is not None and layer is not source:
                self.outputs.release(layer)  # An output that serves as input must not be written to.
        self.watch_inputs()
        self.run_job(
            Run(source, axes, self.record(request) | record, self.seeds.value, quiet, set()), make_job(request)
        )

    def run_job(self, run: Run, job: Job) -> None:
        """Run a job whose pictures go where those of `run` do."""
        self.last_run, run.titles = run, set()
        self.outputs.mark_complete(run.source, False)
        self._runner.start(job, partial(self._on_message, run))
        self._activity.begin(f"segmenting '{run.source.name}'", quiet=run.quiet)
        self._status.progress(Progress("Starting"))

    def record(self, request: RunRequest) -> dict[str, Any]:
        """What a layer's metadata says of the run that made it."""
        calibration = {"axes": request.axes.letters, "spacing": request.spacing, "unit": request.unit}
        return {"options": dict(request.options), **calibration}

    def show_picture(self, run: Run, picture: Picture) -> None:
        run.titles.add(picture.title)
        self.outputs.show(picture, run.source, run.axes, run.record, run.seeds)

    def stop(self) -> None:
        interrupted = self.segmenting
        self._refit.stop()
        self._runner.cancel()
        super().stop()
        if interrupted:
            self.say("Cancelled. The layers show no finished result.")

    def request_refit(self) -> None:
        """Something has changed. In live mode, drop the run under way and start again once the event has passed."""
        if self.live.value:
            self._runner.cancel()
            if self.last_run:
                self.outputs.mark_complete(self.last_run.source, False)
            self._refit.start(_SETTLE_MILLISECONDS)

    def watch_inputs(self) -> None:
        self._watcher.watch(self.inputs.layers if self.live.value else [])

    def create_seeds(self, strokes_for: Callable[[tuple[int, ...]], Any] | None = None) -> None:
        try:
            source, axes = self.inputs.source()
        except ValueError as error:
            return self.report(error)
        layer = add_seeds(self.viewer, source, axes, strokes_for and strokes_for(axes.lengths("zyx")))
        self.inputs.refresh()
        self.seeds.value = layer
        self.say("Paint the background with label 1 and the objects with label 2. Then press Run, or tick Live.")

    def reset_choices(self, *_: Any) -> None:
        """napari calls this whenever the list of layers changes."""
        self.inputs.refresh()

    def on_closed(self) -> None:
        self.live.value = False
        self.stop()
        self.last_run = None
        self.finished.emit(None)

    def _add_run_row(self) -> None:
        live = CheckBox(name="live", text="Live", tooltip="Run again after every stroke and every changed option.")
        live.changed.connect(self._on_input_chosen)
        self.run_section.add(
            button("run", "Run", "Segment with these settings.", partial(self._run, live=False)),
            button("cancel", "Cancel", "Stop what is running.", self.stop),
            live,
        )
        self.add_status(self.method.__name__)

    def _run(self, *, live: bool) -> None:
        self.launch(partial(self.job, live=live), quiet=live)

    def _run_live(self) -> None:
        self._run(live=True)

    def _on_input_chosen(self) -> None:
        self.watch_inputs()
        self.request_refit()

    def _on_message(self, run: Run, message: Message) -> None:
        if isinstance(message, Picture):
            self.show_picture(run, message)
        elif isinstance(message, Progress):
            self._status.progress(message, previewing=bool(run.titles) and message.share < 1)
        elif isinstance(message, Failure):
            self.report(message.error, quiet=run.quiet)
        elif isinstance(message, Value):
            self.outputs.keep_only(run.source, run.titles)
            self.outputs.mark_complete(run.source, getattr(message.value, "window", None) is None)
            self.finished.emit(message.value)
        else:
            self.receive(message)

    def _on_layer_removed(self, event: Any) -> None:
        layer = event.value
        if any(layer is field.value for field in self.inputs.images):
            self.live.value = False  # Else the next image in the list would be segmented unasked.
        if self.last_run and layer is self.last_run.seeds:
            self.last_run.seeds = None
        if self.last_run and layer is self.last_run.source:
            self.stop()
            self.last_run = None
            self.finished.emit(None)
            self.say(f"'{layer.name}' was removed.")
        self.inputs.refresh()
