"""The progress bar and the status line."""

from magicgui.widgets import ProgressBar
from napari.utils.notifications import notification_manager, show_error
from qtpy.QtCore import QTimer

from .fields import text
from .form import Section
from .messages import Progress

_EXPECTED = (ValueError, TypeError, OSError, MemoryError)
"""Errors that come with a message for the user. Any other is a fault of ours, and keeps its traceback."""
_PROGRESS_MILLISECONDS = 400
"""Each change repaints the window, which without a graphics card costs more than a small fit. So nothing is animated,
and a quick run shows no progress at all."""


class StatusLine:
    def __init__(self, section: Section) -> None:
        self._bar = section.add(ProgressBar(name="progress", max=100), labelled=False)
        self._bar.native.setTextVisible(False)
        self._bar.native.setFixedHeight(6)
        self._text = section.add(text("status", "Choose an image and press Run."), labelled=False)
        self._waiting = "", 0
        self._timer = QTimer(section)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._show_waiting)

    def progress(self, progress: Progress, *, previewing: bool = False) -> None:
        message = f"{progress.text}... The layers are a preview." if previewing else f"{progress.text}..."
        self._waiting = message, round(100 * progress.share)
        if not self._timer.isActive():
            self._timer.start(_PROGRESS_MILLISECONDS)

    def say(self, message: str, percent: int = 0, style: str = "") -> None:
        self._timer.stop()
        self._text.value, self._bar.value = message, percent
        if self._text.native.styleSheet() != style:
            self._text.native.setStyleSheet(style)

    def report(self, error: Exception, *, quiet: bool = False) -> None:
        """With `quiet`, an expected error raises no notification."""
        message = str(error) or type(error).__name__
        if "channel_axis" in message or "batch_axis" in message:
            message += " Here, 'Read as' sets the axes."
        self.say(message, style="color: #e8743b")
        if not isinstance(error, _EXPECTED):
            notification_manager.receive_error(type(error), error, error.__traceback__)
        elif not quiet:
            show_error(self._text.value)

    def _show_waiting(self) -> None:
        self.say(*self._waiting)
