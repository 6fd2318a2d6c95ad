"""What speaks for or against each border: its neck, its valley, the shapes on its sides, and the other objects.

Lengths and contrasts enter as logarithms or ratios, so that one rule holds at every scale, in 2D and in 3D.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.compiled import Doubles, Floats
from ..by_id import maxima, sums
from .graph import (
    COARSE,
    CUT,
    DEPTH,
    DETAIL,
    LEVEL,
    OUTLINE,
    OUTLINE_LEVEL,
    POSITIONS,
    PRODUCTS,
    SIZE,
    SQUARES,
    STEP,
    TOTALS,
    RegionGraph,
)

FAINT = 0.03
"""A contrast, in deviations of the guide, that is as good as none."""
COARSEST = 30
"""From this radius in pixels on, the pixel grid tells nothing more."""
WIDTH, RADIUS, LENGTHS = 0, 1, slice(0, 2)
"""The rows of a shape that depend on its scale."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The mask's clumps, or the parts of them. They show what the objects are like before any region is whole."""

    of_region: np.ndarray
    shapes: Floats
    usual: Floats

    @classmethod
    def of(cls, graph: RegionGraph, owner: np.ndarray, ndim: int) -> "Groups":
        whole = graph.merged(owner, owner.max() + 1)
        shapes = _shapes(whole.region_sums, whole.region_peaks[DEPTH], _around(whole), ndim)
        return cls(owner, shapes, np.average(shapes, axis=1, weights=np.exp(shapes[WIDTH])))


def cues(graph: RegionGraph, groups: list[Groups], ndim: int) -> tuple[Floats, np.ndarray, np.ndarray]:
    """(cues, borders), and the smaller and the larger region at each border."""
    regions, contact = graph.region_sums, graph.border_sums[SIZE]
    sides = np.where(regions[SIZE, graph.ends[0]] <= regions[SIZE, graph.ends[1]], graph.ends, graph.ends[::-1])
    small, large = sides
    around = _around(graph)
    shapes = _shapes(regions, graph.region_peaks[DEPTH], around, ndim)
    weight = np.exp(shapes[WIDTH])
    weight /= weight.sum()
    usual = shapes @ weight
    variety = np.sqrt((shapes[LENGTHS] - usual[LENGTHS, None]) ** 2 @ weight)

    radius = graph.region_peaks[DEPTH, sides].max(axis=0)
    union = _shapes(regions[:, small] + regions[:, large], radius, around[sides].sum(axis=0) - 2 * contact, ndim)
    outlines = [shapes[:, small], shapes[:, large], union, *(each.shapes[:, each.of_region[small]] for each in groups)]
    for shape in outlines:
        shape[LENGTHS] -= usual[LENGTHS, None]
    valley, contrasts = _valley(graph, sides, around, weight)
    scene = np.array([usual, *(each.usual for each in groups)])
    scene[1:, LENGTHS] -= usual[LENGTHS]
    scene[0, LENGTHS] = usual[LENGTHS].clip(0, np.log(COARSEST))
    scene = np.r_[scene.ravel(), variety, contrasts, ndim - 2]
    rows: list[Any] = [
        *outlines,
        _neck(graph, sides, around, usual, ndim),
        valley,
        scene[:, None].repeat(len(small), axis=1),
    ]
    return np.concatenate(rows, dtype=np.float32), small, large


def _shapes(totals: Doubles, radius: Doubles, around: Doubles, ndim: int) -> Floats:
    """Width, radius, elongation, departure from an ellipse, raggedness, plumpness and share of free outline."""
    size = totals[SIZE]
    centre = totals[POSITIONS] / size
    zz, yy, xx, zy, zx, yx = totals[PRODUCTS] / size - centre[[0, 1, 2, 0, 0, 1]] * centre[[0, 1, 2, 1, 2, 2]]
    trace = zz + yy + xx + ndim / 12
    zz, yy, xx = zz + (1 / 12 if ndim == 3 else 1), yy + 1 / 12, xx + 1 / 12
    determinant = zz * (yy * xx - yx**2) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
    # Each is the logarithm of a radius, and for a ball they are all the same.
    width = np.log(size / (np.pi * (ndim + 1) / 3)) / ndim
    ellipse = (np.log(determinant.clip(12.0**-ndim)) / ndim + np.log(ndim + 2)) / 2
    reach = np.log(trace * (ndim + 2) / ndim) / 2
    girth = np.log(around / (8 if ndim == 2 else 6 * np.pi)) / (ndim - 1)
    rows = [
        width,
        np.log(radius),
        np.sqrt((reach - ellipse).clip(0)),
        np.log((ellipse - width).clip(0) + 0.003),
        np.log((girth - width).clip(0) + 0.05),
        totals[TOTALS][DEPTH] / size / radius,
        totals[OUTLINE] / around,
    ]
    return np.array(rows, np.float32)


def _neck(graph: RegionGraph, sides: np.ndarray, around: Doubles, usual: Floats, ndim: int) -> list[Doubles]:
    contact, saddle = graph.border_sums[SIZE], graph.border_peaks[DEPTH]
    summit = graph.region_peaks[DEPTH, sides].min(axis=0)
    drop, span = (summit - saddle).clip(0), np.log(contact) / (ndim - 1)
    centres = graph.region_sums[POSITIONS] / graph.region_sums[SIZE]
    return [
        np.sqrt(drop / summit),
        np.log(drop.clip(0, COARSEST / 3) + 0.1),
        graph.border_sums[CUT] / contact,
        np.log(saddle) - usual[RADIUS],
        graph.border_sums[TOTALS][DEPTH] / contact / saddle,
        np.arcsinh(span - np.log(saddle)),
        span - usual[WIDTH],
        *np.sqrt(contact / around[sides]),
        np.log(np.linalg.norm(centres[:, sides[0]] - centres[:, sides[1]], axis=0) + 1) - usual[WIDTH],
    ]


def _valley(graph: RegionGraph, sides: np.ndarray, around: Doubles, weight: Floats) -> tuple[Floats, Doubles]:
    """How far the guide dips at each border, beside its texture and its other dips; and the image's usual contrasts."""
    regions, borders = graph.region_sums, graph.border_sums
    contact, (mean, spread), (on_border, along_border) = borders[SIZE], _statistics(regions), _statistics(borders)
    prominence = mean[LEVEL] - (_over_borders(graph, borders[TOTALS][LEVEL]) + regions[OUTLINE_LEVEL]) / around
    dip, texture = mean[:, sides].min(axis=1) - on_border, spread[:, sides].mean(axis=1) + FAINT
    usual_dip = np.sqrt(dip**2 @ contact / contact.sum()) + FAINT
    deepest = maxima(sides.ravel(), np.tile(dip[DETAIL], 2), len(graph))[sides].clip(0) + FAINT
    drop = (graph.region_peaks[:, sides].min(axis=1) - graph.border_peaks).clip(0)
    rows = [
        *(2 * dip[1:] / texture[1:]),
        *(dip[1:] / usual_dip[1:, None]),
        *(2 * dip[DETAIL] / deepest),
        *(along_border[1:] / texture[1:]),
        4 * dip[LEVEL],
        4 * dip[LEVEL] / (abs(prominence[sides]).sum(axis=0) + FAINT),
        2 * (dip[LEVEL] + on_border[LEVEL] - graph.border_peaks[LEVEL]) / texture[LEVEL],
        drop[LEVEL] / texture[LEVEL],
        4 * drop[COARSE] / texture[LEVEL],
        abs(np.subtract(*mean[LEVEL, sides])) / texture[LEVEL],
        borders[STEP] / contact / texture[DETAIL],
    ]
    looks = np.array([*np.log(spread[1:] + FAINT), np.arcsinh(prominence / (spread[LEVEL] + FAINT))], np.float32)
    valley = np.concatenate([np.arcsinh(np.array(rows, np.float32)), looks[:, sides[0]], looks[:, sides[1]]])
    return valley, np.r_[looks @ weight, np.log(usual_dip[1:]), graph.is_guided]


def _around(graph: RegionGraph) -> Doubles:
    return graph.region_sums[OUTLINE] + _over_borders(graph, graph.border_sums[SIZE])


def _over_borders(graph: RegionGraph, values: Doubles) -> Doubles:
    return sums(graph.ends.ravel(), np.tile(values, 2), len(graph))


def _statistics(totals: Doubles) -> tuple[Doubles, Doubles]:
    mean = totals[TOTALS] / totals[SIZE]
    return mean, np.sqrt((totals[SQUARES] / totals[SIZE] - mean**2).clip(0))
