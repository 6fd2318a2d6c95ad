"""Published evidential EM against a transcription of its equations, pyds, and the paper's claims."""

from functools import reduce

import numpy as np
import oracles
import pyds
import pytest
from scenes import agreement, assert_sound, dots, published, regions, render
from scipy import ndimage

from napari_evidence import gaussian_mixture
from napari_evidence.belief import RULES
from napari_evidence.core.simulation import noisy_image

ITERATIONS = 4


def assert_same_masses(result, expected, inside):
    masses, conflict = expected
    np.testing.assert_allclose(result.mass[:, inside], masses[:-1, inside], atol=1e-3)
    np.testing.assert_allclose(result.ignorance[inside], masses[-1, inside], atol=1e-3)
    np.testing.assert_allclose(result.conflict[inside], conflict[inside], atol=1e-3)
    assert agreement(result.labels, (masses[:-1].argmax(0) + 1) * inside) > 0.999


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("alpha", "width"), [(0.5, 3), (0.9, 3), (0.2, 5), (0.7, 1)])
def test_grey_from_two_thresholds(alpha, width, rule):
    image = render(regions(), noise=25)
    inside = np.ones(image.shape, bool)
    training = oracles.threshold_training_sets(image, inside)
    expected = oracles.evidential_em(
        image[..., None],
        inside,
        training,
        training.mean((1, 2)),
        iterations=ITERATIONS,
        alpha=alpha,
        width=width,
        rule=rule,
    )
    result = published(image, alpha=alpha, neighbourhood=width, rule=rule, max_iterations=ITERATIONS, tolerance=0)
    assert_same_masses(result, expected, inside)
    assert_sound(result, rule)


def test_colour_starts_from_the_first_principal_component():
    image = render(regions(), noise=18, channels=3)
    inside = np.ones(image.shape[:2], bool)
    axis = np.linalg.eigh(np.cov(image.reshape(-1, 3).T))[1][:, -1]
    training = oracles.threshold_training_sets(image @ axis * np.sign(axis.sum()), inside)
    expected = oracles.evidential_em(image, inside, training, training.mean((1, 2)), iterations=ITERATIONS)
    assert_same_masses(published(image, channel_axis=-1, max_iterations=ITERATIONS, tolerance=0), expected, inside)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("shape", "classes", "channels"),
    [((40, 50), 3, 1), ((40, 50), 4, 3), ((40, 50), 2, 5), ((10, 18, 20), 3, 2), ((270, 300), 2, 1)],
)
def test_classes_channels_volumes_and_a_mask_from_seeds(shape, classes, channels, rule):
    truth = regions(shape, classes)
    image = render(truth, noise=12, channels=channels)
    inside = np.random.default_rng(1).random(shape) > 0.15
    seeds = dots(truth * inside)
    training = np.array([seeds == class_id for class_id in range(1, classes + 1)])
    priors = np.full(classes, 1 / (classes + 1))
    expected = oracles.evidential_em(image, inside, training, priors, iterations=ITERATIONS, rule=rule)
    result = published(
        image, channel_axis=-1, seeds=seeds, mask=inside, rule=rule, max_iterations=ITERATIONS, tolerance=0
    )
    assert_same_masses(result, expected, inside)


@pytest.mark.parametrize("pixel", [(0, 0), (0, 7), (9, 9), (15, 4)])
def test_fusion_agrees_with_pyds(pixel):
    image = render(regions((20, 20), 3, width=2), noise=15)
    result = published(image, classes=3, alpha=0.7)
    gaussians, units = result.model.gaussians, result.model.units
    own = oracles.pixel_masses(
        image[..., None],
        np.ones(image.shape, bool),
        units.restore(gaussians.means),
        gaussians.covariances * units.scale**2,
        0.7,
    )
    box = own[(..., *(slice(max(at - 1, 0), at + 2) for at in pixel))].reshape(4, -1)
    sources = [pyds.MassFunction(dict(zip(["a", "b", "c", "abc"], masses, strict=True))) for masses in box.T]
    conjunctive = reduce(lambda a, b: a.combine_conjunctive(b, normalization=False), sources)
    assert result.conflict[pixel] == pytest.approx(conjunctive[frozenset()], abs=1e-4)
    peer = reduce(lambda a, b: a & b, sources)
    assert result.ignorance[pixel] == pytest.approx(peer["abc"], abs=1e-4)
    assert result.mass[:, *pixel] == pytest.approx([peer[h] for h in "abc"], abs=1e-4)
    assert result.plausibility[:, *pixel] == pytest.approx([peer.pl(h) for h in "abc"], abs=1e-4)
    assert result.probability[:, *pixel] == pytest.approx([peer.pignistic()[h] for h in "abc"], abs=1e-4)


@pytest.mark.parametrize(("impulse", "percent"), [(0, 0.04), (0.1, 0.53), (0.2, 2.2), (0.4, 18.4)])
def test_errors_equal_those_of_an_independent_implementation(impulse, percent):
    rng = np.random.default_rng(77)
    bright = ndimage.gaussian_filter(rng.normal(size=(384, 384)), 8) > 0.01
    image = np.rint(rng.normal(np.where(bright, 180, 80), 10))
    draw = rng.random(image.shape)
    image[draw < impulse / 2], image[draw > 1 - impulse / 2] = 0, 255
    errors = 1 - agreement(published(image.astype(np.uint8)).labels, bright + 1)
    assert 100 * errors == pytest.approx(percent, rel=0.03, abs=0.006)


@pytest.mark.parametrize("impulse", [0.1, 0.2])
def test_under_half_the_errors_of_standard_em(impulse):
    image, truth = noisy_image(impulse)
    assert (published(image).labels != truth).sum() < (gaussian_mixture(image).labels != truth).sum() / 2


@pytest.mark.parametrize("rule", RULES)
def test_total_conflict_gives_sound_maps(rule):
    truth = regions()
    result = published(render(truth, noise=0.01), alpha=1, rule=rule)
    assert_sound(result, rule)
    assert result.conflict.max() == pytest.approx(1)
    assert agreement(result.labels, truth) > 0.95
