"""What the robust variant's two appearance models have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.compiled import Doubles, Floats
from ....core.tiling.lattice import Lattice


@dataclass(frozen=True, eq=False)
class Context:
    """An image's own fields. `(signal - offset) * gain` can be compared with the model's levels anywhere."""

    lattice: Lattice
    offset: Floats
    """(D, *lattice.shape)"""
    gain: Floats | None
    shading: Floats
    """(1, *lattice.shape): the slowly varying level of the signal."""
    shares: Doubles
    """The share of the surveyed points in each class."""


@dataclass(frozen=True)
class Estimate:
    """One iteration of an appearance model's fit."""

    change: float
    appearance: Any
    classes: list[NDArray[np.uint8]]
    """For each survey, the index of each point's class."""


Estimates = Iterator[Estimate]
Arrange = Callable[[list[NDArray[np.uint8]]], NDArray[np.intp]]
"""Given the points' groups from dark to bright, tells which class each group is."""
