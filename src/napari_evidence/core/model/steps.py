"""A method is a generator of iterations: a function drains it, a widget shows its steps, a command counts them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec, Protocol, TypeVar, cast, get_args, get_origin

from ..input.options import Option, check_options, declared_options
from ..tiling.blas import one_blas_thread
from .result import Iteration, Result

if TYPE_CHECKING:
    from .model import Model

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Step:
    """An iteration as it happens."""

    record: Iteration
    preview: Callable[[], Result[Model]]
    """Segments with the parameters of this step, at the cost of a full pass.

    Where a batch is fitted image by image, the result covers `record.item` alone and lacks the batch axis.
    """
    items: int = 1
    """How many separate fits the run has."""


Steps = Generator[Step, None, "Result[Model]"]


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


class Method(Protocol[Arguments]):
    """A public function. Call it for the result, or ask for its `steps`; to cancel, stop asking."""

    __name__: str
    __signature__: inspect.Signature
    options: dict[str, tuple[Option, Any]]
    """Each option's help and range, and its default."""

    def steps(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Steps:
        """Yield each iteration, and return the result."""

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result[Model]: ...


def method(generate: Callable[Arguments, Steps]) -> Method[Arguments]:
    """The public function that runs these steps to their end."""

    def steps(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Steps:
        """Yield each iteration, and return the result. The arguments are those of the method."""
        check_options(generate, kwargs)
        return _stepped(generate(*args, **kwargs))

    @functools.wraps(generate)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result[Model]:
        with one_blas_thread():
            return drain(steps(*args, **kwargs))

    # `help` shows an option's plain type, and the other annotations as they are written.
    hints = inspect.get_annotations(generate, eval_str=True)
    plain = [
        one.replace(annotation=get_args(hints[name])[0]) if get_origin(hints[name]) is Annotated else one
        for name, one in inspect.signature(generate).parameters.items()
    ]
    signature = inspect.Signature(plain, return_annotation="Result")
    steps.__module__, steps.__qualname__ = run.__module__, f"{run.__qualname__}.steps"  # so that it can be pickled
    run.__dict__.update(steps=steps, options=declared_options(generate), __signature__=signature)
    run.__annotations__ = hints | {"return": Result}
    return cast(Method[Arguments], run)
