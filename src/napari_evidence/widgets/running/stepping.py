"""Run a method inside a job, step by step."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.model.steps import Method, Steps
from ..messages import Message, Progress
from .request import RunInputs

if TYPE_CHECKING:
    from ...core.model.result import Result


Answer = TypeVar("Answer")


def relay(
    steps: Generator[Any, None, Answer], report: Callable[[Any], Iterable[Message]]
) -> Generator[Message, None, Answer]:
    """Run the steps to their end, and pass on what `report` makes of each."""
    with closing(steps):
        while True:
            try:
                step = next(steps)
            except StopIteration as end:
                return end.value
            yield from report(step)


def run_quietly(
    method: Method[...], inputs: RunInputs, title: str, **options: Any
) -> Generator[Message, None, "Result"]:
    """Run a method without previews."""
    return relay(start(method, inputs, options), lambda _: [Progress(title)])


def start(method: Method[...], inputs: RunInputs, options: dict[str, Any]) -> Steps:
    return method.steps(*inputs.packed_images, **inputs.arguments(stack=takes_stack(method)), **options)


def takes_stack(method: Method[...]) -> bool:
    """Whether the method learns from all the separate images together, so that no part can be done alone."""
    return "batch_axis" not in method.__signature__.parameters
