"""Run one job at a time off the main thread, and let only the newest speak."""

import threading
import time
import weakref
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from qtpy.QtCore import QObject, QTimer

from ..messages import Failure, Message, Pause

Job = Generator[Message, None, None]

_THREAD_NAME = "napari-evidence"
_POLL_MILLISECONDS = 4
_DRAWING_SECONDS = 0.005
"""Once delivering has taken this long, the event loop gets a turn before the next message."""
_LONGEST_PAUSE_SECONDS = 2


class _Mailbox:
    """One run's messages. A cancelled run's mailbox is never read again, so nothing stale can appear."""

    def __init__(self, cancelled: threading.Event) -> None:
        self.cancelled = cancelled
        self.closed = False
        self.go_on = threading.Event()
        self._waiting: dict[object, Message] = {}
        self._lock = threading.Lock()

    def put(self, message: Message) -> None:
        with self._lock:
            self._waiting.pop(message.key, None)
            self._waiting[message.key] = message

    def take(self) -> Message | None:
        with self._lock:
            oldest_urgent = max(self._waiting.values(), key=lambda message: message.urgent, default=None)
            return oldest_urgent and self._waiting.pop(oldest_urgent.key)


def _work(job: Job, mailbox: _Mailbox, turn: threading.Lock) -> None:
    with turn, closing(job):
        try:
            while not mailbox.cancelled.is_set() and threading.main_thread().is_alive():
                mailbox.put(message := next(job))
                if isinstance(message, Pause):
                    mailbox.go_on.wait(_LONGEST_PAUSE_SECONDS)
        except StopIteration:
            pass
        except Exception as error:
            mailbox.put(Failure(error))
    mailbox.closed = True


def any_job_running() -> bool:
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


def _cancel(reference: "weakref.ref[Runner]", *_: object) -> None:
    if runner := reference():
        runner.cancel()


class Runner:
    """Starting a job cancels the one before. The main thread polls, so the worker touches nothing of Qt."""

    def __init__(self, parent: QObject, on_idle: Callable[[], None] = lambda: None) -> None:
        self._on_idle = on_idle
        self._turn = threading.Lock()
        self._current: tuple[_Mailbox, Callable[[Message], None]] | None = None
        self._timer = QTimer(parent)
        self._timer.setInterval(_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._deliver)
        cancel = partial(_cancel, weakref.ref(self))
        parent.destroyed.connect(cancel)
        weakref.finalize(self, cancel)  # Holds the slot, which the collector would empty before Qt calls it.

    @property
    def busy(self) -> bool:
        return self._current is not None

    def start(self, job: Job, receive: Callable[[Message], None], cancelled: threading.Event | None = None) -> None:
        """Cancelling stops a job at its next message. One with a long stretch of work can also watch `cancelled`."""
        self.cancel()
        mailbox = _Mailbox(cancelled or threading.Event())
        self._current = mailbox, receive
        threading.Thread(target=_work, args=(job, mailbox, self._turn), name=_THREAD_NAME).start()
        self._timer.start()

    def cancel(self) -> None:
        """Safe even after Qt has destroyed the parent."""
        if self._current:
            self._current[0].cancelled.set()
            self._current[0].go_on.set()
        self._current = None

    def _deliver(self) -> None:
        deadline = time.perf_counter() + _DRAWING_SECONDS
        while self._current and time.perf_counter() < deadline:
            mailbox, receive = self._current
            closed = mailbox.closed  # Read first: once closed, an empty mailbox stays empty.
            message = mailbox.take()
            if isinstance(message, Pause):
                mailbox.go_on.set()
            elif message:
                receive(message)
            elif closed:
                self._current = None
                self._on_idle()
            else:
                return
        if not self._current:
            self._timer.stop()
