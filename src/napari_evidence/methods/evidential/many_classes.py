"""Three or more classes: one level each, a shared covariance, and a smooth gain and offset across the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...core.compiled import Doubles, Floats
from ...core.gaussians import Gaussians, Moments, memberships, normalise, winners
from ...core.mixtures import Mixture
from ...core.starts import otsu_thresholds
from .appearance import Arrange, Context, Estimate, Estimates
from .shading import ridge_solve, wide_cells
from .survey import Survey

P = dict(T=8, pw=0.5, soft=1.0, ridge=0.02, pri=0.0, shade=1)


@dataclass(frozen=True, eq=False)
class ManyClasses:
    means: Doubles
    """(K, D)"""
    covariance: Doubles
    """Of the smoothed signal about its class's level."""

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.covariance.ndim != 2:
            raise ValueError("The levels need one row per class, and one covariance matrix.")
        self.gaussians()

    def gaussians(self, scale: float = 1.0) -> Gaussians:
        return Gaussians(self.means, np.tile(self.covariance * scale, (len(self.means), 1, 1)))

    def context(self, survey: Survey, zoom: float) -> Context:
        state = _State(survey)
        for _ in range(P["T"]):
            state.classify(self)
            state.update_fields(self)
        counts = state.beliefs.reshape(len(self.means), -1).sum(axis=1, dtype=np.float64)
        shares = counts / max(counts.sum(), 1)
        shading = state.offset[:1] + np.float32(shares @ self.means[:, 0]) / state.gain[:1]
        return Context(state.cells.lattice, state.offset, state.gain, shading, shares)


class _State:
    """One survey's beliefs and shading as the iterations go."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self.cells, self.corrected = survey, wide_cells(survey), survey.values

    def classify(self, model: ManyClasses) -> None:
        self.beliefs = model.gaussians(P["soft"]).log_density(self.corrected)
        if self.survey.prior is not None:
            self.beliefs += self.survey.prior
        normalise(self.beliefs, self.survey.weights)

    def update_fields(self, model: ManyClasses) -> None:
        """Least squares for signal = level + offset(p) + level * stretch(p), both quadratic in the position p."""
        cells, basis, offsets, gains = self.cells, self.cells.basis[1:], [], []
        for values, levels in zip(self.survey.values, model.means.T, strict=True):
            counts, totals = np.array([cells.sums(belief, values).reshape(2, -1) for belief in self.beliefs]).swapaxes(0, 1)
            centre = counts.sum(axis=1) @ levels / (counts.sum() + 1e-9)
            unit = np.sqrt(counts.sum(axis=1) @ (levels - centre) ** 2 / (counts.sum() + 1e-9)) + 1e-6
            standard = (levels - centre) / unit
            residuals = totals - counts * levels[:, None]
            blocks = [(basis * (standard**power @ counts)) @ basis.T for power in range(3)]
            normal = np.block([blocks[:2], blocks[1:]])
            right = np.concatenate([basis @ (standard**power @ residuals) for power in range(2)])
            ridge = (P["ridge"] * np.trace(normal) / max(len(normal), 1) + 1e-9) * np.eye(len(normal))
            shift, stretch = np.linalg.solve(normal + ridge, right).reshape(2, len(basis)) @ basis * P["shade"]
            stretch = (stretch / unit).clip(-0.75, 3)
            offsets.append(shift - stretch * centre)
            gains.append(1 / (1 + stretch))
        self.offset, self.gain = np.array([offsets, gains], np.float32).reshape(2, -1, *cells.lattice.shape)
        self.corrected = (self.survey.values - cells.at_points(self.offset)) * cells.at_points(self.gain)


def start(surveys: Sequence[Survey], classes: int, arrange: Arrange) -> ManyClasses:
    values = np.ascontiguousarray(np.concatenate([survey.values[:, survey.weights > 0] for survey in surveys], axis=1))
    if len(values) == 1:
        # Tempering the histogram lets a rare class count beside one that fills half of the image.
        counts, edges = np.histogram(values[0], 256)
        index = np.searchsorted(otsu_thresholds((edges[1:] + edges[:-1]) / 2, classes, counts ** P["pw"]), values[0])
    else:
        parts = Mixture.start(values, np.ones_like(values[0]), classes, 1e-9).gaussians.means
        index = winners(ManyClasses(parts[np.argsort(parts[:, 0])], np.eye(len(values))).gaussians().log_density(values))
    model = levels_of(Moments.of(values, memberships(index.astype(np.uint8), classes)))
    order = np.argsort(arrange([winners(model.gaussians().log_density(survey.values)) for survey in surveys]))
    return ManyClasses(model.means[order], model.covariance)


def levels_of(moments: Moments) -> ManyClasses:
    """The M-step. A class without points is put where it attracts none."""
    present = moments.counts > 1e-3
    covariance = np.einsum("k,kij->ij", moments.counts / moments.counts.sum(), moments.gaussians(1e-6).covariances)
    return ManyClasses(np.where(present[:, None], moments.means, 20.0 + np.arange(len(present))[:, None]), covariance)


def iterate(model: ManyClasses, surveys: Sequence[Survey]) -> Estimates:
    states = [_State(survey) for survey in surveys]
    while True:
        previous = model
        for state in states:
            state.classify(model)
            state.update_fields(model)
        model = levels_of(Moments.total([Moments.of(state.corrected, state.beliefs, model.means) for state in states]))
        change = np.abs(model.means - previous.means).max() / np.sqrt(np.trace(model.covariance))
        yield Estimate(float(change), model, [winners(state.beliefs) for state in states])
