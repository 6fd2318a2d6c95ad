"""Compile the kernels in the background while the user chooses an image, and say so whenever a run waits for one."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from qtpy.QtCore import QTimer

from .fields import text
from .form import Section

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


def _warm_up(method: str) -> None:
    _compiler()
    from ..methods.warm_up import warm_up

    warm_up(method)


@functools.cache
def compiled(method: str) -> Future[None]:
    """Starts the work on the first call for a method. A fault is not reported here: the first run meets it again."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="napari-evidence-compile")
    future = pool.submit(_warm_up, method)
    pool.shutdown(wait=False)
    return future


class CompileNotice:
    def __init__(self, section: Section, method: str, busy: Callable[[], bool]) -> None:
        self._section, self._method, self._busy = section, method, busy
        self._notice = section.add(text("compiling", _PREPARING), labelled=False)
        self._timer = QTimer(section)
        self._timer.timeout.connect(self._update)
        self._timer.start(200)
        if compiled(method).done():
            self._show("")

    def _update(self) -> None:
        preparing = "" if compiled(self._method).done() else _PREPARING
        self._show(_WAITING if self._busy() and _is_compiling() else preparing)

    def _show(self, notice: str) -> None:
        if notice != self._notice.value:
            self._notice.value = notice
            self._section.show_row(self._notice, bool(notice))
