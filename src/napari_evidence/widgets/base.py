"""The one way that every widget runs and shows: a request goes to the worker, and pictures come back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import napari
from magicgui.widgets import CheckBox
from napari.layers import Layer
from psygnal import Signal
from qtpy.QtCore import QTimer

from ..core.model.steps import Method
from ..methods.api import evidential_em
from .compiling import add_compile_notice
from .fields import button
from .form import Form
from .inputs import InputFields
from .layers.axes import Axes
from .layers.outputs import Outputs, role_of
from .layers.removal import guard_removal
from .layers.seeds import add_seeds
from .layers.watching import Watcher
from .running.messages import Failure, Message, Picture, Progress, Value
from .running.request import Request
from .running.runner import Job, Runner, Switch
from .status import StatusLine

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


class Workbench(Form):
    """Input fields, Run, Cancel and Live. A subclass says which options it has and what job a request makes."""

    method: ClassVar[Method[...]] = evidential_em
    """The function whose kernels are compiled when the widget opens."""
    image_fields: ClassVar[tuple[str, ...]] = ("image",)
    stack: ClassVar[bool] = False
    output_names: ClassVar[str] = "{source} {title}"

    finished = Signal(object)
    """Emitted with the value of each run that ends well, and with None once that value no longer holds."""

    def __init__(self, napari_viewer: Any = None) -> None:
        super().__init__()
        viewer = napari_viewer or napari.current_viewer()
        # napari hands plugins a proxy, which is slow and whose layers are not the viewer's own objects.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        guard_removal(self.viewer)
        self.outputs = Outputs(self.viewer, self.output_names)
        self.last_run: Run | None = None
        self._runner = Runner(self.native)
        self._tasks = Runner(self.native)
        self._watcher = Watcher(self.viewer.dims, self.request_refit)
        self._refit = QTimer(self.native)
        self._refit.setSingleShot(True)
        self._refit.timeout.connect(self._run_live)

        self.inputs = InputFields(self, self.viewer, self.image_fields, stack=self.stack)
        new_seeds = button("new_seeds", "New seeds", "Add an empty seeds layer, ready to paint.", self.create_seeds)
        self.inputs.add_layer(self.main_section, "seeds", new_seeds)
        self.inputs.add_layer(self.main_section, "truth")
        self.inputs.add_layer(self.folded_section, "mask")
        self._add_run_row()
        self.add_controls()
        self.inputs.refresh()

        for field in self.inputs.fields:
            field.changed.connect(self._on_input_chosen)
        self.viewer.layers.events.removed.connect(self._on_layer_removed, position="first")
        self.native_parent_changed.connect(self._on_reparented)

    def add_controls(self) -> None:
        raise NotImplementedError

    def chosen_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def job(self, request: Request, *, live: bool) -> Job:
        raise NotImplementedError

    def receive(self, message: Message) -> None:
        """Called on the main thread with each message that the base has no use for."""

    @property
    def busy(self) -> bool:
        """Whether anything is running or about to."""
        return self._runner.busy or self._tasks.busy or self._refit.isActive()

    @property
    def segmenting(self) -> bool:
        return self._runner.busy or self._refit.isActive()

    def launch(self, make_job: Callable[[Request], Job], *, quiet: bool = False, **record: Any) -> None:
        """Run a job on the present settings, in place of any other. `record` amends the layers' metadata."""
        self._refit.stop()
        self._runner.cancel()
        try:
            source, axes = self.inputs.source()
            request = self.inputs.request(self.chosen_options())
        except ValueError as error:
            return self.report(error, quiet=quiet)
        for layer in self.inputs.layers:
            if role_of(layer) is not None and layer is not source:
                self.outputs.release(layer)  # An output that serves as input must not be written to.
        self._watch()
        self.resume(Run(source, axes, self.record(request) | record, self.seeds.value, quiet, set()), make_job(request))

    def resume(self, run: Run, job: Job) -> None:
        """Run a job whose pictures go where those of `run` do."""
        self.last_run, run.titles = run, set()
        self.outputs.mark_complete(run.source, False)
        self._runner.start(job, partial(self._on_message, run))
        self._status.progress(
            Progress("Starting" if run.quiet else "Starting. After installing, a first run has to compile")
        )

    def record(self, request: Request) -> dict[str, Any]:
        """What a layer's metadata says of the run that made it."""
        return {"options": dict(request.options), "axes": request.axes.letters, "spacing": request.spacing}

    def run_task(self, job: Job, receive: Callable[[Any], None], switch: Switch | None = None) -> None:
        """Do something with a result, such as measuring or saving it, and hand the value to `receive`."""

        def dispatch(message: Message) -> None:
            if isinstance(message, Value):
                receive(message.value)
            elif isinstance(message, Failure):
                self.report(message.error)
            elif isinstance(message, Progress):
                self._status.progress(message)
            else:
                self.receive(message)

        self._tasks.start(job, dispatch, switch)

    def stop(self) -> None:
        if self.busy:
            self.say("Cancelled." + " The layers show no finished result." * self.segmenting)
        self._refit.stop()
        self._runner.cancel()
        self._tasks.cancel()

    def request_refit(self) -> None:
        """Something has changed. In live mode, drop the run under way and start again once the event has passed."""
        if self.live.value:
            self._runner.cancel()
            if self.last_run:
                self.outputs.mark_complete(self.last_run.source, False)
            self._refit.start(_SETTLE_MILLISECONDS)

    def create_seeds(self, strokes_for: Callable[[tuple[int, ...]], Any] | None = None) -> None:
        try:
            source, axes = self.inputs.source()
        except ValueError as error:
            return self.report(error)
        layer = add_seeds(self.viewer, source, axes, strokes_for and strokes_for(axes.lengths("zyx")))
        self.inputs.refresh()
        self.seeds.value = layer
        self.say("Paint the background with label 1 and the objects with label 2. Further labels add classes.")

    def say(self, message: str) -> None:
        self._status.say(message)

    def report(self, error: Exception, *, quiet: bool = False) -> None:
        self._status.report(error, quiet=quiet)

    def reset_choices(self, *_: Any) -> None:
        """napari calls this whenever the list of layers changes."""
        self.inputs.refresh()

    def _add_run_row(self) -> None:
        live = CheckBox(name="live", text="Live", tooltip="Run again after every stroke and every changed option.")
        live.changed.connect(self._on_input_chosen)
        self.run_section.add(
            button("run", "Run", "Segment with these settings.", partial(self._run, live=False)),
            button("cancel", "Cancel", "Stop what is running.", self.stop),
            live,
        )
        self._status = StatusLine(self.run_section)
        add_compile_notice(self.run_section, self.method.__name__)

    def _run(self, *, live: bool) -> None:
        self.launch(partial(self.job, live=live), quiet=live)

    def _run_live(self) -> None:
        self._run(live=True)

    def _watch(self) -> None:
        self._watcher.watch(self.inputs.layers if self.live.value else [])

    def _on_input_chosen(self) -> None:
        self._watch()
        self.request_refit()

    def _on_message(self, run: Run, message: Message) -> None:
        if isinstance(message, Picture):
            run.titles.add(message.title)
            self.outputs.show(message, run.source, run.axes, run.record, run.seeds)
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

    def _on_reparented(self) -> None:
        """Closing a dock takes the widget out of it, and sends no close event."""
        if self.native.parent() is None:
            self.live.value = False
            self.stop()
            self.last_run = None
            self.finished.emit(None)
