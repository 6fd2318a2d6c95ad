"""A form that works in the background, and says how that goes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import napari

from .activity import Activity
from .compiling import CompileNotice
from .form import Form
from .layers.removal import guard_removal
from .messages import Failure, Message, Progress, Value
from .running.runner import Job, Runner
from .status import StatusLine


class TaskForm(Form):
    def __init__(self, napari_viewer: Any = None) -> None:
        super().__init__()
        viewer = napari_viewer or napari.current_viewer()
        # napari hands plugins a proxy, which is slow and whose layers are not the viewer's own objects.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        guard_removal(self.viewer)
        self._activity = Activity(self.viewer, self)
        self._tasks: dict[tuple[str, Path | None], Runner] = {}
        self.native_parent_changed.connect(self._on_reparented)

    def add_status(self, method: str | None = None) -> None:
        """Place the progress bar and the status line, and start compiling."""
        self._status = StatusLine(self.run_section)
        self._compile_notice = CompileNotice(self.run_section, method, lambda: self.busy)

    def receive(self, message: Message) -> None:
        """Called on the main thread with each message that the base has no use for."""

    def on_closed(self) -> None:
        self.stop()

    @property
    def busy(self) -> bool:
        """Whether anything is running or about to."""
        return any(runner.busy for runner in self._tasks.values())

    def run_task(
        self, job: Job, receive: Callable[[Any], None], *, file: Path | None = None, cancelled: Event | None = None
    ) -> None:
        """Do something such as measuring or saving, and hand the value to `receive`.

        A task takes the place of an unfinished one from the same function for the same `file`, and runs beside
        any other.
        """
        name = job.__name__  # type: ignore[attr-defined]
        key = name, file and file.absolute()
        if key not in self._tasks:
            self._tasks[key] = Runner(self.native, self._activity.end_if_idle)
        self._tasks[key].start(job, partial(self.dispatch, receive), cancelled)
        self._activity.begin(name.replace("_", " ").strip(), quiet=True)

    def dispatch(self, receive: Callable[[Any], None], message: Message) -> None:
        if isinstance(message, Value):
            receive(message.value)
        elif isinstance(message, Failure):
            self.report(message.error)
        elif isinstance(message, Progress):
            self._status.progress(message)
        else:
            self.receive(message)

    def stop(self) -> None:
        if self.busy:
            self.say("Cancelled.")
        for runner in self._tasks.values():
            runner.cancel()
        self._activity.end_if_idle()

    def say(self, message: str) -> None:
        self._status.say(message)

    def report(self, error: Exception, *, quiet: bool = False) -> None:
        self._status.report(error, quiet=quiet)

    def _on_reparented(self) -> None:
        """Closing a dock takes the widget out of it, and sends no close event."""
        if self.native.parent() is None:
            self.on_closed()
