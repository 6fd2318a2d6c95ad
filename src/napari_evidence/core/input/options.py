"""Every option, declared once with its range and help. The widgets and the command line derive from these."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, get_args

MAX_CLASSES = 64


@dataclass(frozen=True)
class Option:
    """What an option means and which values it takes."""

    help: str
    kind: type
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    automatic: bool = False
    """Whether None is allowed, and leaves the choice to the method."""

    def check(self, name: str, value: Any) -> None:
        if value is None and self.automatic:
            return
        if self.choices and value not in self.choices:
            raise ValueError(f"{name} must be one of {', '.join(map(repr, self.choices))}; got {value!r}.")
        if self.kind is bool and value not in (True, False):
            raise ValueError(f"{name} must be True or False; got {value!r}.")
        if self.low is not None and self.high is not None:
            number, noun = (Integral, "a whole number") if self.kind is int else (Real, "a number")
            if isinstance(value, bool) or not isinstance(value, number) or not self.low <= value <= self.high:  # type: ignore[operator]
                raise ValueError(f"{name} must be {noun} from {self.low:g} to {self.high:g}; got {value!r}.")


Classes = Annotated[int, Option("How many kinds of region to find. Painted seeds override it.", int, 2, MAX_CLASSES)]
Variant = Annotated[
    str, Option("robust is our best method; published is the paper's.", str, choices=("robust", "published"))
]
Alpha = Annotated[
    float | None,
    Option("How far a pixel trusts its neighbours. Higher gives smoother regions.", float, 0.01, 1, automatic=True),
]
Sensitivity = Annotated[float, Option("Above 0 makes the foreground fuller, below 0 leaner.", float, -1, 1)]
Neighbourhood = Annotated[int, Option("Published variant: the odd width of the box of fused pixels.", int, 1, 31)]
Rule = Annotated[
    str,
    Option(
        "Published variant: what becomes of conflicting evidence.", str, choices=("dempster", "unnormalised", "yager")
    ),
]
Start = Annotated[
    str, Option("Where the classes start when nothing is painted.", str, choices=("thresholds", "border-centre"))
]
Sensor = Annotated[
    str, Option("radar for amplitude images, optical for one or more bands.", str, choices=("radar", "optical"))
]
MaxIterations = Annotated[int, Option("Stop after this many iterations at the latest.", int, 1, 10_000)]
Tolerance = Annotated[
    float | None, Option("Stop once an iteration changes the fit by less than this share.", float, 0, 1, automatic=True)
]
SharedModel = Annotated[bool, Option("Fit one model to all the separate images, not one to each.", bool)]
Background = Annotated[
    int | None, Option("The class id that counts as background; guessed unless set.", int, 1, 2**31 - 1, automatic=True)
]


@functools.lru_cache(maxsize=16)
def declared_options(function: Callable[..., Any]) -> dict[str, tuple[Option, Any]]:
    """The options among a function's parameters, by name, each with its default."""
    return {
        name: (option, parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        for option in get_args(parameter.annotation)
        if isinstance(option, Option)
    }


def check_options(function: Callable[..., Any], values: dict[str, Any]) -> None:
    """Raise ValueError for the first of the values that is out of its declared range."""
    for name, (option, default) in declared_options(function).items():
        option.check(name, values.get(name, default))
