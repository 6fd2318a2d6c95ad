"""Measures a sample of the image: its impulses, its white noise and the directions that carry its structure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....core.compiled import Booleans, Doubles, Floats, rows
from ....core.sampling import in_memory, mosaic, spread, usable
from ....core.scene import Scene
from ....core.starts import quantiles, unexplained_share
from ....core.tiles import Tile, read_tile
from ....core.units import Units
from ....core.windows import Window, halo_of
from .signal import Clipping, Signal

SAMPLE_PIXELS = 2**15
CLEAR = 18.0
"""Smoothing is chosen so that the structure spans this many deviations of the noise that remains."""
WIDEST = 3.0
THIN = 1.5
"""The mean chord of a smoothed line one pixel wide, in radii of the window."""
IMPULSE_RATES = 0.002, 0.43
"""Rarer ones are caught as hot pixels. Commoner ones are not noise, but one of the image's two values."""
MIN_NOISE = 1e-3


def measure_signal(scenes: Sequence[Scene], units: Units, classes: int) -> Signal:
    scenes = in_memory(scenes)
    scenes = [scenes[i] for i in spread(len(scenes), 64)]
    patches = [mosaic(scene, max(SAMPLE_PIXELS // len(scenes), 2**10)) for scene in scenes]
    patches = [patch for patch in patches if usable(patch).any()] or scenes
    windows = [Window.gaussian(2.0 if min(patch.grid) == 1 else 1.0, patch.anisotropy()) for patch in patches]
    tiles = [
        read_tile(patch, units, halo=halo_of(window, Window.box(5, patch.grid)))
        for patch, window in zip(patches, windows, strict=True)
    ]
    clipping, clipped = _clipping(tiles)
    sound = [tile.valid & (clipping.impulses(tile, tile.scene.grid) == 0) for tile in tiles]
    if not any(pixels.any() for pixels in sound):
        clipping, sound = replace(clipping, rates=0 * clipping.rates), [tile.valid for tile in tiles]
    noise = _noise_covariance(tiles, [good & ~at for good, at in zip(sound, clipped, strict=True)])
    directions = np.ones((1, 1))
    if units.channels > 1:
        directions = _directions(_smoothed([tile.values for tile in tiles], windows, sound), noise, units, classes)
    deviation = float(np.sqrt(np.trace(directions @ noise @ directions.T) / len(directions)))

    # With a first idea of the noise, hot pixels can be left out of what follows.
    first = Signal(clipping, directions, np.zeros(len(directions)), max(deviation, 1e-12), 1.0)
    readings = [first.read(tile, tile.scene.grid) for tile in tiles]
    if any(reading.reliability.any() for reading in readings):
        sound = [reading.reliability > 0 for reading in readings]
    raw = np.concatenate([reading.signal[0][good] for reading, good in zip(readings, sound, strict=True)])
    # Fine patterns pass for noise in differences. But noise is no wider than the histogram's two halves allow.
    within = unexplained_share(raw)
    deviation = min(deviation, float(raw.std() * np.sqrt(within / 0.3)))
    along = _smoothed([reading.signal for reading in readings], windows, sound)
    span = _span(along[0])
    thin = span > 9 * deviation * windows[0].noise_gain and _thin(along[0], sound, windows[0])
    span = max(span, (1 if within < 0.1 else 0.1) * _span(raw))
    span = span if span > 1e-6 else 1.0
    deviation = max(deviation / span, MIN_NOISE)

    share = sum(good.sum() for good in sound) / sum(tile.valid.sum() for tile in tiles)
    axes = max(sum(size < 3 for size in patches[0].anisotropy()), 1)
    # A Gaussian window of width s averages (2 s sqrt(pi)) ** axes pixels. It must also bridge the impulses.
    wanted = ((CLEAR * deviation) ** 2 / share) ** (1 / axes) / (2 * np.sqrt(np.pi))
    smoothing = float(min(max(min(wanted, 0.6) if thin else wanted, 0.5 / share), WIDEST))
    return Signal(clipping, directions / span, -along.mean(axis=1, dtype=np.float64) / span, deviation, smoothing)


def _span(values: Floats) -> float:
    """The range without the outer thousandth at each end: 6.2 deviations of a Gaussian."""
    ordered, tail = np.sort(values), len(values) // 1000
    return float(ordered[-1 - tail] - ordered[tail])


def _thin(smooth: Floats, sound: list[Booleans], window: Window) -> bool:
    """Whether the structures are no wider than the window has made them: lines or dots, which smoothing flattens."""
    low, middle, high = quantiles(smooth, 0.001, 0.5, 0.999)
    standing_out = (smooth - middle) / (max(high - middle, low - middle, key=abs) or 1) > 0.4
    members = np.split(standing_out, np.cumsum([np.count_nonzero(good) for good in sound]))
    points = crossings = 0
    for member, good in zip(members, sound, strict=False):
        sides = np.zeros(good.size, np.int8)
        sides[good.ravel()] = np.where(member, 1, -1)
        for step in (stride for stride, radius in zip(good.strides, window.radius, strict=True) if radius):
            pairs = sides[step:] * sides[:-step]
            points += 2 * int(np.count_nonzero((pairs != 0) & (sides[step:] > 0)))
            crossings += int(np.count_nonzero(pairs < 0))
    return bool(points < THIN * max(window.radius) * crossings)


def _clipping(tiles: list[Tile]) -> tuple[Clipping, list[Booleans]]:
    """The impulse rate is how often a pixel is clipped although none of its neighbours along the axes is."""
    values = np.concatenate([tile.values[:, tile.valid] for tile in tiles], axis=1)
    ends = np.array([values.min(axis=1), values.max(axis=1)], np.float64)
    rates, clipped = np.zeros_like(ends), [np.zeros_like(tile.valid) for tile in tiles]
    for end, channel in np.ndindex(ends.shape):
        if not 10 <= np.count_nonzero(values[channel] == ends[end, channel]) < values.shape[1]:
            continue
        alone = chances = 0
        for tile, anywhere in zip(tiles, clipped, strict=True):
            at = (tile.values[channel] == ends[end, channel]) & tile.valid
            anywhere |= at
            apart = tile.valid.copy()
            for axis in np.flatnonzero(np.array(tile.scene.grid) > 1):
                apart &= ~(np.roll(at, 1, axis) | np.roll(at, -1, axis))
            alone += int(np.count_nonzero(at & apart))
            chances += int(np.count_nonzero(apart))
        rate = alone / max(chances, 1)
        rates[end, channel] = rate if alone >= 10 and IMPULSE_RATES[0] < rate < IMPULSE_RATES[1] else 0
    return Clipping(ends, rates), clipped


def _smoothed(planes: list[Floats], windows: list[Window], sound: list[Booleans]) -> Floats:
    """(P, N): each tile's planes at its sound pixels, averaged over the sound pixels around them."""
    means = (window.mean(values * good, good) for values, window, good in zip(planes, windows, sound, strict=True))
    return np.concatenate([rows(mean).compress(good.ravel(), 1) for mean, good in zip(means, sound, strict=True)], 1)


def _noise_covariance(tiles: list[Tile], sound: list[Booleans]) -> Doubles:
    """From second differences along the quietest axis, without their largest fifth, which are edges."""
    estimates = []
    for axis in range(3):
        parts = []
        for tile, good in zip(tiles, sound, strict=True):
            step, flat, good = good.strides[axis], tile.values.reshape(len(tile.values), -1), good.ravel()
            if tile.scene.grid[axis] > 2:
                kept = np.flatnonzero(good[2 * step :] & good[step:-step] & good[: -2 * step])
                parts.append((flat[:, 2 * step :] - 2 * flat[:, step:-step] + flat[:, : -2 * step]).take(kept, axis=1))
        if sum(part.shape[1] for part in parts) >= 20:
            differences = np.concatenate(parts, axis=1)
            sizes = np.square(differences).sum(axis=0)
            cut = len(sizes) * 4 // 5
            differences *= sizes <= np.partition(sizes, cut)[cut]
            estimates.append(
                (differences @ differences.T).astype(np.float64) / (6 * len(sizes) * _kept_variance(tiles))
            )
    return min(estimates, key=np.trace, default=np.zeros((len(tiles[0].values),) * 2))


def _kept_variance(tiles: list[Tile]) -> float:
    """The share of a Gaussian's variance that lies in its smallest four fifths."""
    return 0.35 if len(tiles[0].values) == 1 else 0.5


def _directions(smooth: Floats, noise: Doubles, units: Units, classes: int) -> Doubles:
    """Principal components, after whitening the noise where it matters. K class means span K - 1 of them."""
    relative = np.maximum(units.scale / units.scale.max(), 1e-6)
    structure = np.cov(smooth * relative[:, None], bias=True)
    nuisance = noise * np.outer(relative, relative) + (0.05 * np.trace(structure) + 1e-14) * np.eye(len(relative))
    whiten = np.linalg.inv(np.linalg.cholesky(nuisance))
    variances, axes = np.linalg.eigh(whiten @ structure @ whiten.T)
    count = max(min(classes - 1, int(np.sum(variances > 1e-4 * variances[-1]))), 1)
    directions = (axes.T @ whiten)[::-1][:count]
    directions *= np.where(directions.sum(axis=1) < 0, -1, 1)[:, None]
    return directions * relative / np.linalg.norm(directions[0])
