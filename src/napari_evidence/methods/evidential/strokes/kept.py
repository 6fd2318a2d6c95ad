"""Live painting: what a stroke does not change is kept from one fit to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from ....core.input.scene import Scene

Made = TypeVar("Made")

_in_use: ContextVar[Kept | None] = ContextVar("kept", default=None)


class Kept:
    """Holds the features and the unseeded result of the last image that was fitted while it was in use."""

    def __init__(self) -> None:
        self._last: tuple[Any, tuple[Any, ...], Any] | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)


def kept_or_made(scene: Scene, classes: int, make: Callable[[], Made]) -> Made:
    """What was made for a scene in memory with the same pixels, mask and spacing, or else what `make` gives."""
    if (kept := _in_use.get()) is None:
        return make()
    settings = classes, scene.spacing, scene.image.dtype, scene.grid
    # As bytes, because NaN equals nothing; as copies, because the user may edit the layers.
    contents = tuple(None if a is None else np.ascontiguousarray(a).tobytes() for a in (scene.image, scene.mask))
    last = kept._last
    if last is None or last[:2] != (settings, contents):
        last = kept._last = None
        last = kept._last = settings, contents, make()
    return last[2]
