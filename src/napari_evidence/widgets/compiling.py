"""Compile the kernels in the background while the user chooses an image."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor

from qtpy.QtCore import QTimer

from .fields import text
from .form import Section

_NOTICE = "Getting the compiled code ready in the background. After installing, this takes some seconds, once."


def _warm_up(method: str) -> None:
    from ..methods.warm_up import warm_up

    warm_up(method)


@functools.cache
def compiled(method: str) -> Future[None]:
    """Starts the work on the first call for a method. A fault is not reported here: the first run meets it again."""
    pool = ThreadPoolExecutor(1, thread_name_prefix="napari-evidence-compile")
    future = pool.submit(_warm_up, method)
    pool.shutdown(wait=False)
    return future


def add_compile_notice(section: Section, method: str) -> None:
    """Say that compiling is under way, until it ends."""
    notice = section.add(text("compiling", _NOTICE), labelled=False)
    timer = QTimer(section)

    def check() -> None:
        if compiled(method).done():
            timer.stop()
            notice.value = ""
            section.show_row(notice, False)

    timer.timeout.connect(check)
    timer.start(100)
    check()
