"""The classifier's pass over a pyramid against plain matrix products, and its training."""

import numpy as np
import pytest

from napari_evidence.core.input.batches import read_batch
from napari_evidence.core.input.units import Units
from napari_evidence.core.tiling.tiles import read_tile
from napari_evidence.evidence.classifier import FOLDS, Classifier, Committee, Schedule
from napari_evidence.evidence.filter_bank import FilterBank, features_at


@pytest.mark.parametrize(
    ("shape", "spacing", "region"),
    [
        ((1, 70, 90), (1, 1, 1), np.s_[0:1, 0:70, 0:90]),
        ((1, 70, 90), (1, 1, 3), np.s_[0:1, 33:34, 17:80]),
        ((1, 40, 1), (1, 1, 1), np.s_[0:1, 3:40, 0:1]),
        ((14, 30, 33), (2.5, 1, 1), np.s_[3:14, 5:22, 1:33]),
    ],
)
def test_adding_up_the_levels_gives_the_network_at_every_pixel(shape, spacing, region):
    rng = np.random.default_rng(0)
    scene = read_batch(rng.random(shape), spacing=spacing).scenes[0]
    bank = FilterBank(4, scene.anisotropy())
    levels = bank(read_tile(scene, Units(np.zeros(1), np.ones(1)), region, bank.halo))
    hidden, output = rng.standard_normal((9, sum(bank.counts(1)) + 1), "f"), rng.standard_normal((4, 10), "f")
    features = features_at(levels, np.mgrid[region].reshape(3, -1)).T.astype(float)
    wanted = np.maximum(features @ hidden[:, :-1].T + hidden[:, -1], 0) @ output[:, :-1].T + output[:, -1]
    np.testing.assert_allclose(Classifier(hidden, output).over(levels, region).reshape(4, -1).T, wanted, atol=1e-3)


def test_a_network_learns_curved_borders_but_nothing_of_what_it_leaves_out():
    points = np.random.default_rng(0).uniform(-2, 2, (2000, 2)).astype(np.float32)
    index, corner = (points.prod(axis=1) > 0).astype(int), (points > 0).all(axis=1)
    targets = np.tile(index == np.arange(2)[:, None], (FOLDS, 1, 1)).astype(np.float32)
    targets[0, :, index == 1] *= ~corner[index == 1, None]
    committee = Committee(100 + 10 * points, np.float32([100, 100]), np.float32([0.1, 0.1]), 2)
    committee.train(targets, corner.astype(np.float32), np.ones(len(points)), Schedule(200, 0.05, 0.04))
    right = committee.log_odds().argmax(axis=1) == index
    assert right[1:].mean() > 0.93
    assert right[0, ~corner].mean() > 0.9 > 0.5 > right[0, corner].mean()
    assert np.mean((committee.classifier().at(100 + 10 * points.T)[-1] > 0) == corner) > 0.93
