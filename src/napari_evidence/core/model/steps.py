"""A method is a generator of iterations: a function drains it, a widget shows its steps, a command counts them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

from ..input.options import check_options, declared_options
from ..tiling.blas import one_blas_thread

if TYPE_CHECKING:
    from .result import Result

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Iteration:
    """One record of a fit's history."""

    change: float
    """How far this iteration moved the fit, on the scale of `tolerance`."""
    log_likelihood: float | None = None
    """Mean per pixel, in the image's own units, for the methods that have one."""
    item: int = 0
    """The position along the batch axis."""


@dataclass(frozen=True)
class Step:
    """An iteration as it happens."""

    record: Iteration
    preview: Callable[[], Result]
    """Segments with the parameters of this step, at the cost of a full pass.

    Where a batch is fitted image by image, the result covers `record.item` alone and lacks the batch axis.
    """
    items: int = 1
    """How many separate fits the run has."""


Steps = Generator[Step, None, "Result"]


def drain(generator: Generator[Any, None, Returned]) -> Returned:
    """Run a generator to its end and give what it returns."""
    while True:
        try:
            next(generator)
        except StopIteration as end:
            return end.value


def _stepped(steps: Steps) -> Steps:
    """The same steps. Between them the caller's own BLAS has its threads back."""
    with closing(steps):
        while True:
            try:
                with one_blas_thread():
                    step = next(steps)
            except StopIteration as end:
                return end.value
            yield step


class Method(Generic[Arguments]):
    """A public method. Call it for the result, or ask for its `steps`; to cancel, stop asking."""

    __name__: str

    def __init__(self, generate: Callable[Arguments, Steps]) -> None:
        functools.update_wrapper(self, generate)
        self.__signature__ = inspect.signature(generate).replace(return_annotation="Result")
        self.options = declared_options(generate)
        self._generate = generate

    def steps(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Steps:
        """Yield each iteration, and return the result."""
        check_options(self._generate, kwargs)
        return _stepped(self._generate(*args, **kwargs))

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with one_blas_thread():
            return drain(self.steps(*args, **kwargs))

    def __reduce__(self) -> str:
        return self.__name__
