"""Finds the `Signal` on a sample of the image: its impulses, its noise and the directions that carry its structure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ....core.compiled import Booleans, Doubles, Floats, rows
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.stats.noise import are_counts, noise_covariance, whole_noise
from ....core.stats.starts import PLATEAUS, quantiles, unexplained_share
from ....core.stats.windows import Window, halo_of
from ....core.tiling.sampling import in_memory, mosaic, spread, usable
from ....core.tiling.tiles import Tile, read_tile
from .grain import clearer, shared_noise
from .impulses import measure_clipping
from .shading import surface
from .signal import Signal, project

SAMPLE_PIXELS = 2**15
CLEAR = 18.0
"""Smoothing is chosen so that the structure spans this many deviations of the noise that remains."""
WIDEST = 3.0
THIN = 1.35
"""Lines and dots stand this many times higher before smoothing than after it."""
LARGER = 1.2
"""Another measure of the noise replaces the plain one only if it is this much larger."""
SHADED = 0.7
"""The sample counts as shaded if a quadratic trend leaves less than this share of its span."""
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
    values = np.concatenate([rows(tile.values).compress(tile.valid.ravel(), 1) for tile in tiles], axis=1)
    counts = are_counts(values)
    first, sound = _first_signal(tiles, windows, values, counts, units, classes)

    # With a first idea of the noise, hot pixels can be left out of what follows.
    readings = [first.read(tile, tile.scene.grid) for tile in tiles]
    if any(reading.reliability.any() for reading in readings):
        sound = [reading.reliability > 0 for reading in readings]
    planes = [reading.signal[0] for reading in readings]
    raw = np.concatenate([plane[good] for plane, good in zip(planes, sound, strict=True)])
    smooth = _smoothed([reading.signal for reading in readings], windows, sound)
    # Fine patterns pass for noise in differences. But noise is no wider than the histogram's two halves allow.
    within = 1.0 if counts else unexplained_share(raw)
    widest = float(raw.std() * np.sqrt(within / 0.3))
    noise = min(first.noise, widest)
    span, least_span = _span(smooth[0]), (1 if within < PLATEAUS else 0.1) * _span(raw)

    # Strong shading widens the histogram, but does not help to tell the classes apart.
    trend = np.concatenate([surface(np.array([good, plane]))[good] for plane, good in zip(planes, sound, strict=True)])
    level, structure = smooth[0], span
    if (unshaded := _span(level - trend)) < SHADED * span:
        raw, level, structure = raw - trend, level - trend, unshaded

    thin = _thin(raw, level)
    # More noise can only hide in what smoothing takes away, and only matters if it is much.
    matters, whole = max(LARGER * noise, structure / 25), 0.0
    if np.std(raw - level) > matters:
        whole = min(whole_noise(tiles, planes, sound), widest)
        if not clearer(raw, level) and (shared := shared_noise(scenes, units, first)) > matters:
            noise, thin = shared, False
    thin &= structure > 9 * max(noise, whole) * windows[0].noise_gain  # peaks of noise are thin too
    if whole > matters and not thin:
        noise = max(noise, whole)

    span = max(span, least_span) if max(span, least_span) > 1e-6 else 1.0
    share = sum(map(np.count_nonzero, sound)) / values.shape[1]
    wanted = patches[0].width_to_average((CLEAR * noise / max(structure, least_span, 1e-6)) ** 2 / share)
    smoothing = min(max(min(wanted, 0.6) if thin else wanted, 0.5 / share), WIDEST)  # it must also bridge the impulses
    centre, noise = smooth.mean(axis=1, dtype=np.float64), max(noise / span, MIN_NOISE)
    return Signal(first.clipping, first.directions / span, -centre / span, float(noise), float(smoothing))


def _first_signal(
    tiles: list[Tile], windows: list[Window], values: Floats, counts: bool, units: Units, classes: int
) -> tuple[Signal, list[Booleans]]:
    """A signal that is not yet scaled, and the pixels that are no impulses."""
    clipping, clipped = measure_clipping(tiles, values, counts)
    sound = [tile.valid & (clipping.impulses(tile, tile.scene.grid) == 0) for tile in tiles]
    if not any(pixels.any() for pixels in sound):
        clipping, sound = replace(clipping, rates=0 * clipping.rates), [tile.valid for tile in tiles]
    covariance = noise_covariance(tiles, [good & ~at for good, at in zip(sound, clipped, strict=True)])
    directions = np.ones((1, 1))
    if units.channels > 1:
        smooth = _smoothed([tile.values for tile in tiles], windows, sound)
        directions = _directions(smooth, covariance, units, classes)
    shift = np.zeros(len(directions))
    noise = float(np.sqrt(np.trace(directions @ covariance @ directions.T) / len(directions)))
    if counts:  # where most pixels are 0, a single photon would pass for a hot pixel
        noise = max(noise, whole_noise(tiles, [project(tile.values, directions, shift)[0] for tile in tiles], sound))
    return Signal(clipping, directions, shift, max(noise, 1e-12), 1.0), sound


def _span(values: Floats) -> float:
    """The range without the outer thousandth at each end: 6.2 deviations of a Gaussian."""
    ordered, tail = np.sort(values), len(values) // 1000
    return float(ordered[-1 - tail] - ordered[tail])


def _thin(raw: Floats, smooth: Floats) -> bool:
    """Whether smoothing has flattened what stands out most."""
    low, lower, middle, upper, high = quantiles(smooth, 0.001, 0.25, 0.5, 0.75, 0.999)
    ground, top = (lower, high) if high - middle > middle - low else (upper, low)
    peaks = (smooth - ground) * np.sign(top - ground) >= 0.6 * abs(top - ground)
    return bool(abs(raw[peaks].mean() - ground) > THIN * abs(smooth[peaks].mean() - ground))


def _smoothed(planes: list[Floats], windows: list[Window], sound: list[Booleans]) -> Floats:
    """(P, N): each tile's planes at its sound pixels, averaged over the sound pixels around them."""
    means = (window.mean(values * good, good) for values, window, good in zip(planes, windows, sound, strict=True))
    return np.concatenate([rows(mean).compress(good.ravel(), 1) for mean, good in zip(means, sound, strict=True)], 1)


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
