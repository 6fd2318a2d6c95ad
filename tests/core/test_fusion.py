"""The compiled fusion of the default against plain NumPy, and against Dempster's rule on whole mass functions."""

import numpy as np
import pytest
from oracles import neighbour_weights
from scipy import special

from napari_evidence import belief
from napari_evidence.core.stats.fusion import Fusion, masses
from napari_evidence.core.stats.windows import Window

WINDOW = Window.gaussian(0.9, (np.inf, 1.0, 1.0))
TAPS = np.r_[WINDOW.taps[1][:0:-1], WINDOW.taps[1]].astype(float)
MARGIN, STRENGTH = WINDOW.radius[1], 3.0


def sources(classes):
    """Own weights, trust and edge weights of a small image, in which some pixels are left out."""
    rng = np.random.default_rng(classes)
    present = rng.random((11, 13)) > 0.1
    return rng.exponential(1, (classes, 11, 13)) * present, *(rng.uniform(0.2, 1, (2, 11, 13)) * present)


def fused(own, trust, edge_weight, rounds):
    def tile(planes):
        return np.pad(planes[..., None, :, :], [(0, 0)] * (planes.ndim - 1) + [(MARGIN, MARGIN)] * 2).astype(np.float32)

    weights = Fusion(WINDOW, STRENGTH, rounds)(tile(own), tile(trust), tile(edge_weight))
    return np.ascontiguousarray(weights[:, 0, MARGIN:-MARGIN, MARGIN:-MARGIN])


@pytest.mark.parametrize("rounds", [0, 1, 5])
@pytest.mark.parametrize("classes", [2, 3, 5])
def test_rounds_of_fusion_are_the_numpy_transcription(classes, rounds):
    wanted = neighbour_weights(*sources(classes), np.outer(TAPS, TAPS), STRENGTH, rounds)
    np.testing.assert_allclose(fused(*sources(classes), rounds), wanted, atol=1e-3)


@pytest.mark.parametrize("rule", ["dempster", "unnormalised", "yager"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_round_is_the_combination_of_every_neighbours_simple_support(classes, rule):
    own, trust, edge_weight = sources(classes)
    frame, (y, x) = "abc"[:classes], (5, 6)
    shares = np.outer(TAPS, TAPS)
    shares[MARGIN, MARGIN] = 0
    around = np.s_[..., y - MARGIN : y + MARGIN + 1, x - MARGIN : x + MARGIN + 1]
    told = (trust * special.softmax(own, axis=0))[around] * STRENGTH * edge_weight[y, x] * shares / shares.sum()
    supports = [
        belief.MassFunction(frame, {(name,): 1 - np.exp(-weight), tuple(frame): np.exp(-weight)})
        for name, mine, theirs in zip(frame, own[:, y, x], told, strict=True)
        for weight in (mine, *theirs.ravel())
    ]
    combined = belief.combine(*supports, rule=rule)
    wanted = [*(combined[(name,)] for name in frame), combined[tuple(frame)], belief.conflict(*supports)]
    assert told.sum() > 0.3
    np.testing.assert_allclose(masses(fused(own, trust, edge_weight, 1), rule)[:, y, x], wanted, atol=2e-4)
