"""Noise that neighbours share, after blurring, resampling or compression. Next-door differences miss it.

By its spectrum alone it cannot be told from fine structure. But averaging noise away makes the classes stand out in
the histogram, whereas averaging structure away makes the histogram more Gaussian.
"""

from collections.abc import Sequence

import numpy as np

from ....core.compiled import Floats
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.starts import quantiles
from ....core.stats.windows import Window, halo_of
from ....core.tiling.sampling import mosaic
from ....core.tiling.tiles import read_tile
from .signal import Signal

SAMPLE_PIXELS = 2**16
WIDTHS = 0.5, 1.0, 2.0, 4.0
CHANCE = 0.025
"""A difference in negentropy that is smaller than this, or than a tenth, may be the sample's."""


def shared_noise(scenes: Sequence[Scene], units: Units, signal: Signal) -> float:
    """The deviation of the white noise that smoothing would leave as much of, or 0 if smoothing does not help."""
    ladder = [Window.gaussian(width, scenes[0].anisotropy()) for width in WIDTHS[: 3 + (min(scenes[0].grid) == 1)]]
    samples = []
    for scene in scenes:
        patch = mosaic(scene, max(SAMPLE_PIXELS // len(scenes), 2**12), most_across=3 if min(scene.grid) == 1 else 2)
        tile = read_tile(patch, units, halo=halo_of(ladder[-1], *signal.windows(patch.grid)))
        reading = signal.read(tile, patch.grid)
        samples.append((reading.signal[0], reading.reliability > 0))
    if sum(np.count_nonzero(sound) for _, sound in samples) < 2**10:
        return 0.0

    smooth: list[Floats] = []
    clarity: list[float] = []
    for window in ladder:
        smooth.append(np.concatenate([window.mean(values, sound)[sound] for values, sound in samples]))
        clarity.append(_negentropy(smooth[-1]))
        if _exceeds(max(clarity), clarity[-1]):
            break

    def level(step: int) -> float:
        """Of what one step up the ladder has removed."""
        removed = np.abs(smooth[step] - smooth[step - 1])
        return quantiles(removed, 0.5)[0] / 0.6745 / _band_gain(ladder[step - 1], ladder[step])

    if _exceeds(max(clarity), clarity[0]):
        return level(int(np.argmax(clarity)))
    # Objects may be too rare to be in the sample. Noise alone is Gaussian, and levels off.
    if len(smooth) < len(WIDTHS) or clarity[0] >= 2 * CHANCE:
        return 0.0
    finer, widest = level(2), level(3)
    return widest if finer < widest < 1.5 * finer else 0.0


def clearer(values: Floats, others: Floats) -> bool:
    """Whether the classes stand out more in these values than in the others."""
    return _exceeds(_negentropy(values), _negentropy(others))


def _exceeds(one: float, other: float) -> bool:
    return one > 1.1 * other + CHANCE


def _negentropy(values: Floats) -> float:
    """How far the histogram is from a Gaussian one, in nats, from the spacing of its quantiles."""
    ordered = np.sort(values[:: len(values) // 2**13 | 1])
    tail = len(ordered) // 1000
    ordered = ordered[tail : len(ordered) - tail]
    steps = np.diff(ordered[np.linspace(0, len(ordered) - 1, 33).astype(np.intp)]) / (ordered.std() + 1e-9)
    return float((np.log(2 * np.pi) + 1) / 2 - np.mean(np.log(32 * np.maximum(steps, 1e-3))))


def _band_gain(narrow: Window, wide: Window) -> float:
    """What the difference of two windows does to the deviation of white noise."""
    overlap = np.prod([2 * a @ b[: len(a)] - a[0] * b[0] for a, b in zip(narrow.taps, wide.taps, strict=True)])
    return float(np.sqrt(narrow.noise_gain**2 + wide.noise_gain**2 - 2 * overlap))
