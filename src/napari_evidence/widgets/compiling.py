"""Compile the kernels in the background while the user chooses an image, and say so whenever a run waits for one."""

import functools
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from .fields import text
from .form import Section
from .running.runner import any_job_running

_PREPARING = "Getting the compiled code ready in the background. After installing, this takes some seconds, once."
_WAITING = "Waiting for code to compile for this kind of image. That happens once; later runs are quick."
_LINGER_SECONDS = 1
"""Kernels compile one after another, and the notice should not blink in between."""


@functools.cache
def _compiler() -> Any:
    """Follows numba's compiler, which a kernel from the cache does not start."""
    from numba.core import event

    class Compiler(event.Listener):
        depth, ended = 0, -float("inf")

        def on_start(self, _: Any) -> None:
            self.depth += 1

        def on_end(self, _: Any) -> None:
            self.depth, self.ended = max(self.depth - 1, 0), time.monotonic()

    event.register("numba:compile", compiler := Compiler())
    return compiler


def _is_compiling() -> bool:
    if not _compiler.cache_info().currsize:  # Importing numba is left to the background.
        return False
    return _compiler().depth > 0 or time.monotonic() < _compiler().ended + _LINGER_SECONDS


def _give_way() -> None:
    """Leave the compiler to the user's jobs, and do not keep a closed napari from ending."""
    while any_job_running():
        time.sleep(0.05)
    if not threading.main_thread().is_alive():
        raise CancelledError


def _warm_up_objects() -> None:
    """Measure, split and grow, with guides and stains of the common types."""
    from ..measure.series import Numbering, Series

    _, y, x = np.indices((1, 30, 50))
    touching = (np.hypot(y - 15, x - 16) < 10) | (np.hypot(y - 15, x - 33) < 10)
    labels = touching.astype(np.uint16)
    for image in (touching.astype(dtype) for dtype in (np.uint8, np.uint16, np.float32)):
        series = Series(None, {}, {"": image})
        for _ in itertools.chain(
            series.measure(labels),
            series.number(touching, [image], Numbering()),
            series.number(y > 0, [image], Numbering(), labels),
        ):
            _give_way()


def _warm_up(method: str | None, done: Future[None]) -> None:
    try:
        _compiler()
        if method:
            from ..methods.warm_up import warm_up

            warm_up(method, _give_way)
        _warm_up_objects()
    except Exception as error:  # Not reported here: the first run meets it again.
        done.set_exception(error)
    else:
        done.set_result(None)


@functools.cache
def compiled(method: str | None) -> Future[None]:
    """Starts the work on the first call: the kernels of the method, if there is one, and then those of objects."""
    done: Future[None] = Future()
    threading.Thread(target=_warm_up, args=(method, done), name="napari-evidence-compile").start()
    return done


class CompileNotice:
    def __init__(self, section: Section, method: str | None, busy: Callable[[], bool]) -> None:
        self._section, self._method, self._busy = section, method, busy
        self._notice = section.add(text("compiling", _PREPARING), labelled=False)
        self._timer = QTimer(section)
        self._timer.timeout.connect(self._update)
        self._timer.start(200)
        if compiled(method).done():
            self._show("")

    def _update(self) -> None:
        if self._busy():
            self._show(_WAITING if _is_compiling() else "")
        else:
            self._show("" if compiled(self._method).done() else _PREPARING)

    def _show(self, notice: str) -> None:
        if notice != self._notice.value:
            self._notice.value = notice
            self._section.show_row(self._notice, bool(notice))
