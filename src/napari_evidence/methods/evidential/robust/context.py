"""What the default measures of one scene, for the local pass that labels it."""

from __future__ import annotations

from dataclasses import dataclass

from numpy.typing import NDArray

from ....core.compiled import Floats
from ....core.input.units import Units
from ....evidence.guess.pyramid import Guess
from ....evidence.levels.many_classes import ManyClasses
from ....evidence.levels.shading import Shading
from ....evidence.levels.two_classes import TwoClasses
from ....evidence.signal import Signal

SURE = 30.0
"""Log odds that leave no doubt."""


@dataclass(frozen=True, eq=False)
class Context:
    units: Units
    signal: Signal
    levels: TwoClasses | ManyClasses
    shading: Shading
    impulse_weights: Floats | None = None
    """(K, 2). With two classes, the objects are the second."""
    blank: NDArray | None = None
    """The value of the scene's blank border in each channel."""
    guess: Guess | None = None
    empty: bool = False
    presence: float = SURE
    """The log odds that the scene has objects."""
    side: float = SURE
    """The log odds that they are on the side of the background where the levels have them."""
