"""The robust variant with seeds: appearance, nearness to the strokes and the neighbours are its sources."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....core.compiled import Floats, f32
from ....core.input.scene import Scene
from ....core.input.units import Units
from ....core.model.maps import Evidence, LocalPass
from ....core.model.model import ImageModel, Model, Update, Updates
from ....core.model.painted import classes_under_strokes, keep_painted
from ....core.stats.fusion import Fusion
from ....core.stats.padding import without_padding
from ....core.stats.windows import Window, halo_of
from ....core.stored import stored
from ....core.tiling.sampling import measure_units
from ....core.tiling.tiles import Tile
from ....evidence.prior import prior_weights
from ..robust.model import RobustModel
from ..robust.sources import TEMPER
from .colours import Colours, smoothed
from .nearness import Terrain, corrections, nearness

REACH = 1.5
ROUNDS = 3
LEANING = 4.0
"""The weight of evidence that a sensitivity of 1 gives to the foreground."""


@stored("evidential-strokes", "units", "appearance", "recurring", "alpha", "sensitivity")
@dataclass(frozen=True, eq=False, kw_only=True)
class StrokeModel(ImageModel[None]):
    tolerance = RobustModel.tolerance
    units: Units
    appearance: Colours | RobustModel
    """Learnt from the strokes, or the unseeded default with its classes named by them."""
    recurring: bool
    """Whether the classes recur far from their strokes, which then only correct their own surroundings."""
    alpha: float
    sensitivity: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.appearance, Colours):
            channels = [mixture.gaussians.means.shape[1] for mixture in self.appearance.mixtures]
            fits = channels == [self.channels] * len(self.class_ids)
        else:
            fits = (self.appearance.class_ids, self.appearance.channels) == (self.class_ids, self.channels)
        if not fits or list(self.class_ids) != sorted(self.class_ids):
            raise ValueError("The model's appearance does not match its classes and channels.")
        if not (0 < self.alpha <= 1 and abs(self.sensitivity) <= 1):
            raise ValueError("The model's alpha or sensitivity is out of range.")

    @property
    def channels(self) -> int:
        return self.units.channels

    def terrain(self, scene: Scene) -> Terrain:
        smoothing = self.appearance.smoothing if isinstance(self.appearance, Colours) else 0.0
        return Terrain.of(scene, self.units, self.class_ids, smoothing)

    def local_pass(self, scene: Scene, context: None) -> LocalPass:
        if isinstance(self.appearance, Colours) and not self.recurring and scene.painted_ids == self.class_ids:
            terrain = self.terrain(scene)
            near = nearness(terrain, self.appearance.weights(terrain.values, terrain.present))
            return self._colour_pass(self.appearance, scene, partial(terrain.lattice.interpolate, near))
        local = self._appearance_pass(scene)
        correct = self._corrections(scene)
        if correct is None:
            return local

        def weights(tile: Tile) -> Floats:
            return keep_painted(local.scores(tile) + correct(tile.region), tile, self.class_ids)

        return replace(local, scores=weights)

    def _corrections(self, scene: Scene) -> Callable[..., Floats] | None:
        if not scene.painted_ids:
            return None
        # Which strokes are corrections must not depend on the sensitivity, or labels would jump as it moves.
        found = classes_under_strokes(replace(self, sensitivity=0.0)._appearance_pass(scene), scene)
        contradicted = found != np.searchsorted(self.class_ids, scene.strokes[1])
        if not contradicted.any():
            return None
        terrain = self.terrain(scene)
        weights = corrections(terrain, len(self.class_ids), contradicted)
        return None if weights is None else partial(terrain.lattice.interpolate, weights)

    def _appearance_pass(self, scene: Scene) -> LocalPass:
        if isinstance(self.appearance, Colours):
            return self._colour_pass(self.appearance, scene)
        unseeded = replace(self.appearance, background=self.background, sensitivity=self.sensitivity)
        return unseeded.local_pass(scene, unseeded.context(scene))

    def _colour_pass(self, colours: Colours, scene: Scene, near: Callable[..., Floats] | None = None) -> LocalPass:
        window = Window.gaussian(colours.smoothing, scene.anisotropy())
        fusion = Fusion.with_alpha(Window.gaussian(REACH, scene.anisotropy()), self.alpha, ROUNDS)
        foreground = np.array(self.class_ids) != (self.background or self.class_ids[0])
        favoured = np.flatnonzero((foreground == (self.sensitivity > 0)) & bool(self.sensitivity))

        def weights(tile: Tile) -> Floats:
            present = tile.valid.astype(np.float32)
            own = colours.weights(smoothed(window, tile), present)
            if near:
                own += near(tile.region)
            if tile.scene.class_prior is not None:
                own += prior_weights(tile.cut(tile.scene.class_prior), present)
            for k in favoured:
                own[k] += f32(LEANING * abs(self.sensitivity))
            return keep_painted(fusion(keep_painted(own, tile, self.class_ids), present), tile, self.class_ids)

        halo = halo_of(window, *[fusion.window] * ROUNDS)
        return LocalPass(weights, self.units, halo, Evidence(len(self.class_ids), temper=TEMPER))

    def refit(self, scenes: Sequence[Scene]) -> Updates:
        if isinstance(self.appearance, Colours):  # they follow the image's range
            yield Update(
                0.0,
                partial(
                    replace,
                    self,
                    units=measure_units([without_padding(scene, len(self.class_ids)) for scene in scenes]),
                ),
            )
        else:
            for update in replace(self.appearance, background=self.background).refit(scenes):
                yield replace(update, model=partial(self.around, update.model))

    def around(self, build: Callable[[], Model]) -> StrokeModel:
        """This model with an unseeded one as its appearance."""
        unseeded = build()
        assert isinstance(unseeded, RobustModel)
        taken = {"units": unseeded.units, "background": unseeded.background, "alpha": unseeded.alpha}
        return replace(self, **taken, appearance=unseeded, recurring=True)  # type: ignore[arg-type]
