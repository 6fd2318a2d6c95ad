"""What a job tells the main thread."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

SEGMENTATION = "segmentation"
"""The title of the one layer that keeps what the user paints on it through new runs."""


class Message:
    @property
    def key(self) -> object:
        """Of several waiting messages with one key, only the newest is delivered."""
        return type(self)

    @property
    def urgent(self) -> bool:
        """Whether it is delivered before messages that have waited longer."""
        return False


@dataclass(frozen=True)
class Progress(Message):
    text: str
    share: float = 0
    """How much is done, as far as that is known."""


@dataclass(frozen=True, eq=False)
class Picture(Message):
    """The content of one output layer."""

    role: str
    title: str
    data: np.ndarray
    complete: bool
    corner: Any = 0
    """The source's pixel at which a partial view starts."""
    visible: bool = False
    limits: tuple[float, float] = (0, 1)
    class_ids: tuple[int, ...] = ()
    background: int | None = None
    name: str = ""
    """What to call the layer, if not after its source and title."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further entries for the layer's metadata."""

    @property
    def key(self) -> object:
        return self.title

    @property
    def urgent(self) -> bool:
        return self.title == SEGMENTATION


class Pause(Message):
    """Hold the job until its messages so far are drawn, so that the drawing has the cores. Once per job."""


@dataclass(frozen=True, eq=False)
class Value(Message):
    """What the job set out to compute."""

    value: Any


@dataclass(frozen=True)
class Failure(Message):
    error: Exception
