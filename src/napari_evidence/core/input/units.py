"""The intensity transform that frees everything after it from the image's type and units."""

from dataclasses import dataclass

import numpy as np

from ..compiled import Doubles
from ..stored import stored

LIMIT = 4.0
"""Values are clamped this many ranges from the middle, so that one hot pixel cannot capture a class."""


@stored("units", "origin", "scale")
@dataclass(frozen=True, eq=False)
class Units:
    """Maps the bulk of each channel onto -0.5..0.5."""

    origin: Doubles
    scale: Doubles

    def __post_init__(self) -> None:
        if self.origin.ndim != 1 or self.origin.shape != self.scale.shape or not len(self.origin):
            raise ValueError("The intensity transform needs one origin and one scale per channel.")
        if not (np.isfinite(self.origin) & np.isfinite(self.scale) & (self.scale > 0)).all():
            raise ValueError("The intensity transform must be finite, with a positive scale.")

    @classmethod
    def of(cls, values: Doubles) -> "Units":
        """From (C, N) finite values, leaving out the outer thousandth at each end."""
        ordered = np.sort(values, axis=1)
        tail = min(1 + ordered.shape[1] // 1000, (ordered.shape[1] - 1) // 2)
        low, high = ordered[:, tail], ordered[:, -1 - tail]
        low, high = np.where(high > low, low, ordered[:, 0]), np.where(high > low, high, ordered[:, -1])
        return cls(low / 2 + high / 2, np.where(high > low, high - low, np.where(low != 0, np.abs(low), 1.0)))

    @property
    def channels(self) -> int:
        return len(self.origin)

    @property
    def log_volume(self) -> float:
        """What a log density in these units exceeds the one in the image's units by."""
        return float(np.log(self.scale).sum())

    def convert(self, values: Doubles) -> Doubles:
        """(C, N) image values in these units."""
        return ((values - self.origin[:, None]) / self.scale[:, None]).clip(-LIMIT, LIMIT)

    def restore(self, points: Doubles) -> Doubles:
        """(..., C) points in the image's own units."""
        return points * self.scale + self.origin
