"""The default evidential EM: an appearance model that is fitted on a survey, then a few rounds of fusion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats, kernel, rows
from ...core.fusion import Fusion, support, weight_of
from ...core.gaussians import Gaussians
from ...core.inputs import Array
from ...core.maps import Evidence, LocalPass
from ...core.model import Fitting, ImageModel, Progress, guess_background
from ...core.padding import without_padding
from ...core.sampling import NothingToSegmentError, measure_units, spread
from ...core.scene import Scene
from ...core.tiles import Halo, Tile, TileMap
from ...core.units import Units
from ...core.windows import Window, halo_of
from . import many_classes, two_classes
from .appearance import Context, Estimate, quantiles
from .emptiness import has_structure
from .many_classes import ManyClasses
from .noise import measure_signal
from .signal import Signal, project
from .survey import Survey, prior_weights, survey
from .two_classes import TwoClasses

P = dict(cap=10.0, tex=1.0, beta=8.0, reach=1.0, rounds=4, pre=1.0)
EMPTY = "No second class was found: the image looks like noise and shading alone."


@dataclass(frozen=True, eq=False, kw_only=True)
class RobustModel(ImageModel):
    kind = "evidential-robust"
    tolerance = 0.01
    units: Units
    signal: Signal
    appearance: TwoClasses | ManyClasses
    impulse_weights: Doubles
    """(3, K): the weights of evidence of no impulse (none), of pepper and of salt."""
    alpha: float
    reach: float
    """The width of the fusion window, in pixels."""
    rounds: int
    sensitivity: float
    pixel_size: float | None
    """Of the image that was fitted, if known. At another pixel size every width is rescaled."""

    @property
    def channels(self) -> int:
        return self.units.channels

    def local_pass(self, scene: Scene) -> LocalPass:
        classes, grid = len(self.class_ids), scene.grid
        size = scene.pixel_size()
        zoom = float(np.clip(self.pixel_size / size, 1 / 8, 8)) if self.pixel_size and size else 1.0
        content = without_padding(scene, classes)
        if (self.appearance, zoom) not in content.memo:
            content.memo[self.appearance, zoom] = self.appearance.context(survey(content, self.units, self.signal, zoom), zoom)
        context: Context = content.memo[self.appearance, zoom]
        fusion = Fusion(Window.gaussian(self.reach * zoom, scene.anisotropy(), 2.0), 8 * weight_of(self.alpha), self.rounds)
        first = Window.gaussian(self.signal.smoothing * P["pre"] * zoom, scene.anisotropy(), 2.0)
        directions, shift = self._discriminants()
        impulse_weights = np.ascontiguousarray(self.impulse_weights.T, np.float32)

        def weights(tile: Tile) -> Floats:
            signal, reliability, impulses = self.signal.read(tile, grid)
            signal -= context.lattice.interpolate(context.offset, tile.region)
            if context.gain is not None:
                signal *= context.lattice.interpolate(context.gain, tile.region)
            own = support(project(signal, directions, shift), P["cap"], reliability)
            trust = tile.valid.astype(np.float32)
            if self.impulse_weights.any():
                own += impulse_weights[:, impulses]
            if tile.scene.class_prior is not None:
                own += prior_weights(tile.cut(tile.scene.class_prior), trust)
            start = None
            if P["pre"]:
                start = first.sum(own) * np.float32(1 / first.centre)
            return fusion(own, trust, start)

        def shading() -> Array:
            def level(tile: Tile) -> Floats:
                return context.lattice.interpolate(context.shading, tile.region)

            return TileMap(level, self.units, Halo(), 1).over(scene)[0]

        halo = halo_of(*self.signal.windows(grid), first, *[fusion.window] * fusion.rounds)
        notes = (EMPTY,) if np.count_nonzero(context.shares) == 1 else ()
        return LocalPass(weights, self.units, halo, Evidence(classes), {"shading": shading}, notes)

    def _discriminants(self) -> tuple[Doubles, Doubles]:
        """With a shared covariance, each class's log-likelihood is linear in the signal."""
        means = self.appearance.means
        covariance = P["tex"] * self.appearance.covariance + self.signal.noise**2 * np.eye(means.shape[1])
        directions = np.linalg.solve(covariance, means.T).T
        shift = -0.5 * (directions * means).sum(axis=1)
        background = self.class_ids.index(self.background or self.class_ids[0])
        apart = ((directions - directions[background]) * (means - means[background])).sum(axis=1)
        shift[background] -= 0.3 * self.sensitivity * np.sort(apart)[1]
        return directions, shift


def fit(scenes: Sequence[Scene], class_ids: tuple[int, ...], *, alpha: float | None, sensitivity: float) -> Fitting:
    classes = len(class_ids)
    units = measure_units(scenes)
    signal = measure_signal(scenes, units, classes)
    surveys = [survey(scenes[i], units, signal) for i in spread(len(scenes), 16)]
    surveys = [one for one in surveys if one.weights.any()]

    def model(estimate: Estimate) -> RobustModel:
        counts = np.zeros((3, classes))
        for one, index in zip(surveys, estimate.classes, strict=True):
            counts += np.bincount((one.impulses * np.uint8(classes) + index)[one.weights > 0], minlength=3 * classes).reshape(3, -1)
        rates = (counts + 100 * counts.sum(axis=1, keepdims=True) / counts.sum() + 1e-9) / (counts.sum(axis=0) + 100)
        weights = np.log(rates / rates.min(axis=1, keepdims=True)).clip(0, P["cap"]) * [[0], [1], [1]]
        appearance = estimate.appearance
        return RobustModel(
            class_ids=class_ids,
            background=class_ids[1 - appearance.objects] if classes == 2 else guess_background(class_ids, counts.sum(axis=0)),
            units=units,
            signal=signal,
            appearance=appearance,
            impulse_weights=weights * (weights > 0.2),
            alpha=alpha or 1 - float(np.exp(-P["beta"] / 8)),
            reach=P["reach"],
            rounds=P["rounds"],
            sensitivity=sensitivity,
            pixel_size=scenes[0].pixel_size(),
        )

    def arrange(groups: list[NDArray[np.uint8]]) -> NDArray[np.intp]:
        return np.arange(classes)

    if classes == 2 and not any(has_structure(one, one.trend) for one in surveys):
        one = surveys[0]
        residual = (one.values[0] - one.trend)[one.weights > 0]
        empty = two_classes.nothing_found(float(one.trend.mean()), max(float(residual.std()), one.noise), 16 * min(*one.sizes, 64))
        yield Progress(0.0, partial(model, Estimate(0.0, empty, [np.zeros_like(one.impulses) for one in surveys])))
        return
    if classes == 2:
        estimates = two_classes.iterate(*two_classes.start(surveys, arrange))
    else:
        estimates = many_classes.iterate(many_classes.start(surveys, classes, arrange), surveys)
    for estimate in estimates:
        yield Progress(estimate.change, partial(model, estimate))
