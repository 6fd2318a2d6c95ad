"""Make a widget's work known to napari, as its own workers do: in the activity panel, and on closing the window."""

import weakref
from typing import TYPE_CHECKING, Any

from napari.utils import progress
from napari.utils.task_status import Status
from qtpy.QtCore import QTimer

if TYPE_CHECKING:
    from uuid import UUID

_BAR_MILLISECONDS = 400
"""Work that the user did not ask for gets a bar only after this long, since its animation repaints the window."""


class Activity:
    def __init__(self, viewer: Any, widget: Any) -> None:
        self._window, self._widget = viewer.window, widget
        self._task: UUID | None = None
        self._doing = ""
        self._bar: progress | None = None
        self._adding = False
        self._timer = QTimer(widget.native)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._add_bar)  # napari runs the event loop while it adds one, so not on the spot.

    def begin(self, doing: str, *, quiet: bool = False) -> None:
        if self._doing:
            return
        self._doing = doing
        if self._task is None:  # napari never forgets a task, so one serves all runs and must not hold the widget.
            stop = weakref.WeakMethod(self._widget.stop)
            self._task = self._window._register_task_status(
                "Evidence", Status.BUSY, doing, cancel_callback=lambda: (alive := stop()) and alive()
            )
        self._window._update_task_status(self._task, Status.BUSY, doing)
        self._timer.start(_BAR_MILLISECONDS * quiet)

    def end_if_idle(self) -> None:
        if self._doing and not self._widget.busy:
            self._doing = ""
            self._window._update_task_status(self._task, Status.COMPLETED)
        if self._bar is not None and not self._doing:
            self._bar.close()
            self._bar = None

    def _add_bar(self) -> None:
        # A flag and not the timer guards this: the viewer may close, and delete the timer, while the bar is made.
        if self._doing and self._bar is None and not self._adding:
            self._adding = True
            self._bar = progress(total=0, desc=f"Evidence: {self._doing}")
            self._adding = False
            self.end_if_idle()
