"""How a run is followed and stopped, from a terminal or from a window."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ...core.model.steps import Steps


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes the handlers that keep one input's error from the others."""


class Monitor:
    """Shows nothing; override what is to be shown. Calls come from the threads of the run."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        """Set it, from any thread, to end the run at the next iteration, block or file."""

    def say(self, text: str) -> None:
        """A remark on the run, and its closing line."""

    def complain(self, text: str) -> None:
        """Why an input failed."""

    def advance(self, what: str, done: int, total: int | None) -> None:
        """So many "Files", "Iterations" or "Blocks" are done. There are no more once `done` equals `total`."""

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled

    def watch(self, steps: Steps) -> Any:
        """Run a method, counting its iterations."""
        done = 0
        with closing(steps):
            try:
                while True:
                    self.check()
                    next(steps)
                    self.advance("Iterations", done := done + 1, None)
            except StopIteration as end:
                return end.value
            finally:
                self.advance("Iterations", done, done)

    @contextmanager
    def blocks(self) -> Iterator[None]:
        """Follow each pass that Dask makes for this thread. A cluster shows its passes on its dashboard."""
        from dask.callbacks import Callback

        thread = threading.current_thread()

        def count(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
            if threading.current_thread() is thread:  # Dask's callbacks are global, and napari computes too.
                self.check()
                total = sum(len(state[stage]) for stage in ("finished", "running", "ready", "waiting"))
                self.advance("Blocks", len(state["finished"]), total)

        with Callback(posttask=count):
            yield
