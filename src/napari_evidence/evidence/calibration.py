"""Finds the `Signal` on a sample of the image: its impulses, its noise and the directions that carry its structure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.compiled import Booleans, Doubles, Floats, rows
from ..core.input.scene import Scene
from ..core.input.units import Units
from ..core.stats.linear import linear, principal_axes
from ..core.stats.noise import are_counts, noise_covariance, noise_deviation
from ..core.stats.starts import unexplained_share
from ..core.stats.windows import Window, halo_of
from ..core.tiling.lattice import spread
from ..core.tiling.sampling import SAMPLE_VALUES, in_memory, measure_units, mosaic, sample_of, usable
from ..core.tiling.tiles import read_tile
from .guess.features import components
from .impulses import measure_clipping
from .signal import Signal

SAMPLE_PIXELS = 2**15
SAMPLE_PATCHES = 16
COMPONENTS = 6
"""Of the channels, among which two classes look for the direction that tells them apart."""
CLEAR = 18.0
"""Smoothing is chosen so that the structure spans this many deviations of the noise that remains."""
WIDEST = 3.0
MIN_NOISE = 1e-3


def parts_of(scene: Scene) -> list[Scene]:
    """Parts in memory: the same ones however the scene is stored, so that blocks and whole arrays agree."""
    budget = SAMPLE_VALUES // scene.channels
    return in_memory([scene]) if scene.lazy or scene.size <= budget else sample_of([scene], budget)


def calibrate(scenes: Sequence[Scene], classes: int) -> tuple[Units, Signal, Doubles]:
    """The units and the signal of some scenes, and the covariance of the signal's noise."""
    parts = [part for i in spread(len(scenes), SAMPLE_PATCHES) for part in parts_of(scenes[i])]
    parts = [part for part in parts if usable(part).any()] if len(parts) > 1 else parts
    units = measure_units(parts or scenes)
    parts = [parts[i] for i in spread(len(parts), SAMPLE_PATCHES)] or in_memory(scenes)
    patches = [mosaic(part, SAMPLE_PIXELS // len(parts)) for part in parts]
    patches = [patch for patch in patches if usable(patch).any()] or parts
    window = Window.gaussian(2.0 if min(patches[0].grid) == 1 else 1.0, patches[0].anisotropy())
    tiles = [read_tile(patch, units, halo=halo_of(window, Window.box(5, patch.grid))) for patch in patches]

    values = _pooled([tile.values for tile in tiles], [tile.valid for tile in tiles])
    counts = are_counts(values)
    clipping = measure_clipping(tiles, values, counts)
    inliers = [tile.valid & (clipping.impulses(tile, tile.scene.grid) == 0) for tile in tiles]
    if not any(pixels.any() for pixels in inliers):
        clipping, inliers = replace(clipping, rates=0 * clipping.rates), [tile.valid for tile in tiles]
    smooth = [window.mean(tile.values * good, good) for tile, good in zip(tiles, inliers, strict=True)]
    smoothed, covariance = _pooled(smooth, inliers), noise_covariance(tiles, inliers)

    relative = np.maximum(units.scale / units.scale.max(), 1e-6)  # the channels keep their weights in the image
    if classes == 2:
        directions = components(smoothed * relative[:, None], COMPONENTS) * relative
    else:
        directions = _principal(smoothed * relative[:, None], covariance * np.outer(relative, relative), classes)
        directions *= relative
    planes = [linear(tile.values, directions[:1]) for tile in tiles]
    raw, covariance = _pooled(planes, inliers)[0], directions @ covariance @ directions.T
    noise = np.sqrt(covariance[0, 0])
    if counts:  # where most pixels are 0, a single photon would pass for a hot pixel
        noise = max(noise, noise_deviation(tiles, [plane[0] for plane in planes], inliers))
    else:  # fine patterns pass for noise in differences, but noise is no wider than the histogram's halves
        noise = min(noise, raw.std() * np.sqrt(unexplained_share(raw) / 0.3))

    span = max(*map(_span, directions @ smoothed), 0.1 * _span(raw))
    span = span if span > 1e-6 else 1.0
    share = len(raw) / values.shape[1]
    wanted = patches[0].width_to_average((CLEAR * noise / span) ** 2 / share)
    smoothing = min(max(wanted, 0.5 / share), WIDEST)  # it must also bridge the impulses
    shift = -directions @ smoothed.mean(axis=1) / span
    signal = Signal(clipping, directions / span, shift, float(max(noise / span, MIN_NOISE)), float(smoothing))
    covariance /= span**2
    covariance[0, 0] = max(covariance[0, 0], signal.noise**2) if len(covariance) > 1 else signal.noise**2
    return units, signal, covariance


def _pooled(planes: list[Floats], chosen: list[Booleans]) -> Floats:
    """(P, N): the chosen pixels of each tile's planes."""
    return np.hstack([rows(own).compress(pixels.ravel(), 1) for own, pixels in zip(planes, chosen, strict=True)])


def _span(values: Doubles | Floats) -> float:
    """The range without the outer thousandth at each end: 6.2 deviations of a Gaussian."""
    ordered, tail = np.sort(values), len(values) // 1000
    return float(ordered[-1 - tail] - ordered[tail])


def _principal(smooth: Doubles, noise: Doubles, classes: int) -> Doubles:
    """Principal components, after whitening the noise where it matters. K class means span K - 1 of them."""
    structure = np.atleast_2d(np.cov(smooth, bias=True))
    whiten = np.linalg.inv(np.linalg.cholesky(noise + (0.05 * np.trace(structure) + 1e-14) * np.eye(len(noise))))
    directions = principal_axes(whiten @ structure @ whiten.T)[: classes - 1] @ whiten
    variances = (directions @ structure * directions).sum(axis=1)
    directions = directions[: max(int(np.sum(variances > 1e-4 * variances[0])), 1)]
    return directions * np.where(directions.sum(axis=1) < 0, -1, 1)[:, None] / np.linalg.norm(directions[0])
