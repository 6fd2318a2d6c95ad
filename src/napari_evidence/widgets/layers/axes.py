"""What each axis of a layer means: t counts separate images, z, y and x are space, c counts channels."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_FEW_CHANNELS = 16
_NAMED = {"t": "t", "time": "t", "frame": "t", "c": "c", "ch": "c", "channel": "c", "channels": "c", "band": "c"}
_NAMED |= {"z": "z", "depth": "z", "y": "y", "x": "x"}


@dataclass(frozen=True)
class Axes:
    """One letter for each axis of an array. Several axes may be t, as in a time series read slice by slice."""

    letters: str
    shape: tuple[int, ...]

    @property
    def pixels(self) -> "Axes":
        """The axes of a map with one value per pixel."""
        kept = [axis for axis, letter in enumerate(self.letters) if letter != "c"]
        return Axes(self.letters.replace("c", ""), tuple(self.shape[axis] for axis in kept))

    @property
    def squeezed(self) -> "Axes":
        """Without the axes of length 1."""
        kept = [axis for axis, length in enumerate(self.shape) if length > 1]
        return Axes("".join(self.letters[axis] for axis in kept), tuple(self.shape[axis] for axis in kept))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def positions(self, letters: str) -> list[int]:
        return [axis for axis, letter in enumerate(self.letters) if letter in letters]

    def lengths(self, letters: str) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.positions(letters))

    @property
    def is_packed(self) -> bool:
        """Whether the separate images, if any, are counted by axis 0 alone, as the methods take them."""
        return "t" not in self.letters[1:]

    @property
    def channel_axis(self) -> int | None:
        """Where the channels are after `pack`."""
        packed = "t" * ("t" in self.letters) + self.letters.replace("t", "")
        return packed.index("c") if "c" in packed else None

    def pack(self, array: Any) -> Any:
        """Merge the t axes into axis 0."""
        if self.is_packed:
            return array
        batch = self.positions("t")
        return np.moveaxis(array, batch, range(len(batch))).reshape((-1, *self.lengths("zyxc")))

    def unpack(self, array: Any) -> Any:
        """Undo `pack`."""
        if self.is_packed:
            return array
        batch = self.positions("t")
        return np.moveaxis(array.reshape(self.lengths("t") + self.lengths("zyxc")), range(len(batch)), batch)

    def describe(self) -> str:
        """The reading in one line, such as "50 separate images, 3 channels (tyxc)"."""
        noun, items = "volume" if "z" in self.letters else "image", math.prod(self.lengths("t"))
        parts = [f"{items} separate {noun}s" if items > 1 else f"one {noun}"]
        parts += [f"{length} slices" for length in self.lengths("z") if length > 1]
        parts += [f"{length} channels" for length in self.lengths("c") if length > 1]
        return f"{', '.join(parts)} ({self.letters})"


def readings(shape: tuple[int, ...], rgb: bool, known: str | None, *, stack: bool = False) -> list[Axes]:
    """The ways to read a layer's axes, the likeliest first. With `stack`, only those that have separate images."""
    endings = ["yxc"] if rgb else ["yx", "yxc"]
    known = known if known and (known.endswith("c") or not rgb) else ""
    candidates = [known, known.replace("z", "t") * stack, _from_shape(shape, rgb)] + [
        "".join(leading) + ending
        for ending in endings
        if len(shape) >= len(ending)
        for leading in itertools.product("tzc", repeat=len(shape) - len(ending))
    ]
    return [
        Axes(letters, shape)
        for letters in dict.fromkeys(candidates)
        if len(letters) == len(shape)
        and letters.count("y") == letters.count("x") == 1
        and max(letters.count("z"), letters.count("c")) <= 1
        and ("t" in letters or not stack)
    ]


def named_axes(names: Sequence[str], rgb: bool) -> str | None:
    """The letters for a layer's axis labels, if every one is telling."""
    letters = "".join(_NAMED.get(name.lower(), "") for name in names)
    return letters + "c" * rgb if len(letters) == len(names) else None


def _from_shape(shape: tuple[int, ...], rgb: bool) -> str:
    if rgb:  # Photographs seldom form a volume.
        return "t" * (len(shape) - 3) + "yxc"
    if len(shape) > 2 and shape[-1] <= _FEW_CHANNELS and 4 * shape[-1] <= min(shape[-3:-1]):
        return "t" * (len(shape) - 3) + "yxc"
    if len(shape) >= 5:  # ImageJ stores tzcyx and OME tczyx; there are usually fewer channels than slices.
        return "t" * (len(shape) - 4) + ("czyx" if shape[-4] <= shape[-3] else "zcyx")
    return "tzyx"[-len(shape) :]
