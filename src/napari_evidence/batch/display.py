"""What the terminal shows while a command runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from ..core.model.steps import Steps, drain


class Display:
    """Results go to standard output; progress and errors to standard error. File names are never read as markup."""

    def __init__(self) -> None:
        plain: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
        self._out, self._errors = Console(**plain), Console(stderr=True, **plain)
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self._bars = Progress(*columns, console=self._errors, transient=True, disable=not self._errors.is_terminal)

    def say(self, text: str) -> None:
        console = self._errors if self._bars.live.is_started else self._out
        console.print(_printable(text, console.encoding))

    def complain(self, text: str) -> None:
        self._errors.print(_printable(text, self._errors.encoding), style="red")

    @contextmanager
    def files(self, total: int, noun: str = "Files") -> Iterator[Callable[[], None]]:
        """Show a bar, and give the function that moves it on by one."""
        with self._bars:
            yield partial(self._bars.advance, self._bars.add_task(noun, total=total))

    def watch(self, steps: Steps) -> Any:
        """Run a method, counting its iterations."""
        bar = self._bars.add_task("Iterations", total=None)

        def counted() -> Steps:
            while True:
                try:
                    yield next(steps)
                except StopIteration as end:
                    return end.value
                self._bars.advance(bar)

        try:
            return drain(counted())
        finally:
            self._bars.remove_task(bar)

    @contextmanager
    def blocks(self) -> Iterator[None]:
        """Follow each pass that Dask makes on threads. A cluster shows its passes on its dashboard."""
        from dask.callbacks import Callback

        bar = self._bars.add_task("Blocks", total=None)

        def start(graph: Any, state: dict[str, Any]) -> None:
            self._bars.reset(bar, total=len(state["ready"]) + len(state["waiting"]))

        try:
            with Callback(start_state=start, posttask=lambda *_: self._bars.advance(bar)):
                yield
        finally:
            self._bars.remove_task(bar)


def _printable(text: str, encoding: str) -> str:
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
