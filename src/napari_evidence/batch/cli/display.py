"""What the terminal shows while a command runs."""

import threading
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from .monitor import Monitor


class Display(Monitor):
    """Results go to standard output; progress and errors to standard error. File names are never read as markup."""

    def __init__(self) -> None:
        super().__init__()
        self._tasks: dict[str, Any] = {}
        self._lock = threading.Lock()
        plain: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
        self._out, self._errors = Console(**plain), Console(stderr=True, **plain)
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self._bars = Progress(*columns, console=self._errors, transient=True, disable=not self._errors.is_terminal)

    def say(self, text: str) -> None:
        console = self._errors if self._bars.live.is_started else self._out
        console.print(_printable(text, console.encoding))

    def complain(self, text: str) -> None:
        self._errors.print(_printable(text, self._errors.encoding), style="red")

    def advance(self, what: str, done: int, total: int | None) -> None:
        with self._lock:
            if what not in self._tasks:
                self._tasks[what] = self._bars.add_task(what, total=total)
                self._bars.start()
            self._bars.update(self._tasks[what], completed=done, total=total)
            if done == total:
                self._bars.remove_task(self._tasks.pop(what))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        """Take the bars away, and give the terminal its cursor back."""
        if self._bars.live.is_started:
            self._bars.stop()


def _printable(text: str, encoding: str) -> str:
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
