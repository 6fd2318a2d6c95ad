"""Every option, declared once with its range and help. The widgets and the command line derive from these."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin

MAX_CLASSES = 64


@dataclass(frozen=True)
class Option:
    """What an option means and which values it takes."""

    help: str
    kind: type
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    """Filled in from the option's `Literal`."""
    automatic: bool = False
    """Whether None is allowed, and leaves the choice to the method."""
    variant: str | None = None
    """The only variant that uses the option, in a method that has variants."""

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
Variant = Annotated[Literal["robust", "published"], Option("robust is our best method; published is the paper's.", str)]
Scope = Annotated[
    Literal["auto", "all", "painted"],
    Option(
        "With strokes: all finds everything that looks like them, painted only what they touch.", str, variant="robust"
    ),
]
Alpha = Annotated[
    float | None,
    Option("How far a pixel trusts its neighbours. Higher gives smoother regions.", float, 0.01, 1, automatic=True),
]
Sensitivity = Annotated[
    float, Option("Above 0 makes the foreground fuller, below 0 leaner.", float, -1, 1, variant="robust")
]
Neighbourhood = Annotated[
    int, Option("Published variant: the odd width of the box of fused pixels.", int, 1, 31, variant="published")
]
Rule = Annotated[
    Literal["dempster", "unnormalised", "yager"],
    Option("Published variant: what becomes of conflicting evidence.", str, variant="published"),
]
Start = Annotated[
    Literal["thresholds", "border-centre"], Option("Where the classes start when nothing is painted.", str)
]
Sensor = Annotated[
    Literal["radar", "optical"], Option("radar for amplitude, power or decibels; optical for one or more bands.", str)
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
    declared = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if get_origin(parameter.annotation) is Annotated:
            values, option = get_args(parameter.annotation)
            choices = get_args(values) if get_origin(values) is Literal else ()
            declared[name] = replace(option, choices=choices), parameter.default
    return declared


def check_options(function: Callable[..., Any], values: dict[str, Any]) -> None:
    """Raise ValueError for the first of the values that is out of its declared range."""
    for name, (option, default) in declared_options(function).items():
        option.check(name, values.get(name, default))
