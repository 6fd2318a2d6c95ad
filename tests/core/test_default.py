"""What the default evidential EM promises, on scenes whose truth is known."""

import numpy as np
import pytest
from scenes import agreement, assert_sound, discs, dots, regions, render
from scipy import ndimage
from skimage import data
from skimage.filters import threshold_otsu
from sklearn.metrics import roc_auc_score

from napari_evidence import evidential_em, score
from napari_evidence.core.simulation import PAPER_NOISE, noisy_image

SHAPE = (192, 224)
RAMP = np.linspace(-1, 1, SHAPE[1]) * np.ones((SHAPE[0], 1))
CENTRES = [(y, x) for y in range(24, 190, 48) for x in range(22, 220, 45)]


def fluorescence(truth, brightness=400, ground=50, seed=0):
    """Blurred objects on a dim ground, with photon noise."""
    light = ground + ndimage.gaussian_filter((truth == 2) * np.asarray(brightness, float), 1)
    return np.random.default_rng(seed).poisson(light).astype(np.uint16)


def found_centres(result, centres):
    return sum(bool(result.foreground[centre]) for centre in centres)


@pytest.mark.parametrize("impulse", PAPER_NOISE)
def test_beats_every_median_filter_on_the_papers_set(impulse):
    image, truth = noisy_image(impulse)
    errors = np.mean(evidential_em(image).labels != truth)
    assert errors < 0.01
    assert errors <= min(np.mean((ndimage.median_filter(image, size) > 130) + 1 != truth) for size in (1, 3, 5, 7))


def test_the_layers_point_at_impulses_borders_and_errors():
    image, truth = noisy_image(0.2)
    result = evidential_em(image)
    border = ndimage.morphological_gradient(truth, 3) > 0
    assert roc_auc_score(np.isin(image, (0, 255)).ravel(), result.ignorance.ravel()) > 0.8
    assert roc_auc_score(border.ravel(), result.conflict.ravel()) > 0.9
    assert roc_auc_score((result.labels != truth).ravel(), result.uncertainty.ravel()) > 0.95
    for row in result.summary():
        assert row["size_lower"] <= (truth == row["class_id"]).sum() <= row["size_upper"]


@pytest.fixture(
    scope="module",
    params=["impulses", "fluorescence", "noisy", "coins", "text", "three classes", "volume"],
)
def solved(request):
    image, options = {
        "impulses": lambda: (noisy_image(0.2)[0], {}),
        "fluorescence": lambda: (fluorescence(discs(SHAPE, CENTRES, 9), 300 + 200 * RAMP), {}),
        "noisy": lambda: (render(regions(SHAPE), noise=45), {}),
        "coins": lambda: (data.coins(), {}),
        "text": lambda: (data.text(), {}),
        "three classes": lambda: (render(regions(SHAPE, 3, 10), noise=12), {"classes": 3}),
        "volume": lambda: (render(regions((24, 40, 48), width=4), noise=25), {}),
    }[request.param]()
    return image.astype(float), options, evidential_em(image, **options)


@pytest.mark.parametrize(("gain", "offset"), [(1e-5, 0), (37.3, 0), (1, -500), (0.1, 1e4)])
def test_units_do_not_matter(solved, gain, offset):
    image, options, result = solved
    assert agreement(evidential_em(image * gain + offset, **options).labels, result.labels) > 0.995


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.transpose])
def test_orientation_does_not_matter(solved, turn):
    image, options, result = solved
    assert agreement(evidential_em(turn(image), **options).labels, turn(result.labels)) > 0.995


def test_inverting_gives_the_same_partition(solved):
    image, options, result = solved
    inverted = evidential_em(-image, **options)
    assert agreement(len(result.class_ids) + 1 - inverted.labels, result.labels) > 0.995
    assert agreement(inverted.foreground, result.foreground) > 0.995


@pytest.mark.parametrize("shading", [0, 0.3])
@pytest.mark.parametrize("noise", ["gaussian", "photons", "few photons", "rare photons", "impulses", "blurred"])
def test_an_empty_field_is_empty(noise, shading):
    rng, light = np.random.default_rng(0), 100 * (1 + shading * (RAMP - RAMP**2 / 2))
    image = {
        "gaussian": lambda: rng.normal(light, 5),
        "photons": lambda: rng.poisson(light),
        "few photons": lambda: rng.poisson(light / 100),
        "rare photons": lambda: rng.poisson(light / 1000),
        "impulses": lambda: np.where(rng.random(SHAPE) < 0.1, rng.choice([0, 255], SHAPE), rng.normal(light, 5)),
        "blurred": lambda: light + ndimage.gaussian_filter(rng.normal(0, 15, SHAPE), 1),
    }[noise]()
    result = evidential_em(image)
    assert result.foreground.mean() < 0.001
    assert any("no second class" in note.lower() for note in result.notes)
    assert_sound(result)


@pytest.mark.parametrize("shading", [0, 0.3])
@pytest.mark.parametrize(("side", "radius"), [(512, 6), (1536, 17)])
def test_five_nuclei_on_a_fifth_of_a_percent_are_found(side, radius, shading):
    centres = [tuple(centre) for centre in np.random.default_rng(3).integers(30, side - 30, (5, 2))]
    truth = discs((side, side), centres, radius)
    result = evidential_em(fluorescence(truth, 80, 100 * (1 + shading * np.linspace(-1, 1, side))))
    assert found_centres(result, centres) == 5
    assert score(result.foreground, truth).dice[2] > 0.85


@pytest.mark.parametrize("noise", ["blurred", "upsampled", "speckle", "few photons"])
def test_noise_that_is_not_white_and_gaussian_is_smoothed_as_well_as_by_the_best_filter(noise):
    rng = np.random.default_rng(4)
    objects = ndimage.gaussian_filter(rng.normal(size=(300, 300)), 8) > 0.005
    image = {
        "blurred": lambda: ndimage.gaussian_filter(rng.normal(100.0 * objects, 170), 1),
        "upsampled": lambda: 100 * objects + np.kron(rng.normal(0, 50, (100, 100)), np.ones((3, 3))),
        "speckle": lambda: rng.exponential(50 + 150 * objects),
        "few photons": lambda: rng.poisson(0.2 + 1.8 * objects),
    }[noise]()
    filtered = [ndimage.gaussian_filter(image.astype(float), sigma) for sigma in (1, 2, 3, 5)]
    best = max(agreement(smooth > threshold_otsu(smooth), objects) for smooth in filtered)
    assert agreement(evidential_em(image).labels == 2, objects) > best - (0.01 if noise == "blurred" else 0.003)


def test_a_middle_class_survives_noise_as_wide_as_the_step_between_classes():
    truth = regions((256, 256), 3, width=12)
    assert min(score(evidential_em(render(truth, noise=35), classes=3).labels, truth).dice.values()) > 0.93


def test_a_model_labels_crops_smaller_than_its_objects_as_it_does_the_whole():
    image = render(regions((256, 256), width=10), noise=30)
    result = evidential_em(image)
    crops = [np.s_[y : y + 20, x : x + 20] for y in range(0, 236, 47) for x in range(0, 236, 47)]
    assert min(agreement(result.model.apply(image[crop]).labels, result.labels[crop]) for crop in crops) > 0.9


@pytest.mark.parametrize("noise", [5, 30])
@pytest.mark.parametrize("shape", ["half", "band", "disc"])
def test_one_large_object_is_not_taken_for_shading(shape, noise):
    y, x = np.indices(SHAPE)
    truth = {"half": x > 120, "band": abs(y - 96) < 45, "disc": np.hypot(y - 96, x - 112) < 80}[shape]
    image = np.random.default_rng(0).normal(100 * truth + 0.7 * y + 60 * RAMP**2, noise)
    assert agreement(evidential_em(image).labels == 2, truth) > 0.99


def test_fine_dense_structure_is_taken_neither_for_noise_nor_for_an_empty_field():
    rng = np.random.default_rng(5)
    objects = ndimage.gaussian_filter(rng.normal(size=(48, 64, 64)), 2.5) > 0
    result = evidential_em(ndimage.gaussian_filter(100.0 * objects, 1.5) + rng.normal(0, 40, objects.shape))
    assert result.model.signal.smoothing < 1.5
    assert agreement(result.labels == 2, objects) > 0.85


def test_clean_diagonal_lines_are_no_impulses():
    lines = np.add(*np.indices(SHAPE)) % 14 == 0
    assert score(evidential_em(100 * lines).foreground, lines).dice[2] > 0.99


def test_dim_objects_beside_bright_ones():
    truth = discs(SHAPE, CENTRES, 10)
    objects = ndimage.label(truth == 2)[0]
    result = evidential_em(fluorescence(truth, np.where(objects % 3, 1500, 200)))
    assert found_centres(result, CENTRES) == len(CENTRES)
    assert score(result.foreground, truth).dice[2] > 0.9


@pytest.mark.parametrize("classes", [2, 3])
def test_shading_is_estimated_with_the_classes(classes):
    truth = regions(SHAPE, classes)
    result = evidential_em(render(truth, noise=3) * (1 + 0.45 * RAMP), classes=classes)
    assert agreement(result.labels, truth) > 0.97
    assert np.corrcoef(result.shading.ravel(), RAMP.ravel())[0, 1] > 0.9


def test_thin_lines_survive_in_a_clean_image():
    truth = discs(SHAPE, [(96, 112)], 30)
    truth[10::40], truth[:, 15::50] = 2, 2
    assert score(evidential_em(render(truth, noise=4)).labels, truth).dice[2] > 0.99


def test_fusion_follows_the_spacing():
    truth = np.array([regions((64, 64), seed=index) for index in range(8)])
    image = render(truth, noise=50)
    far_apart = agreement(evidential_em(image, spacing=(20, 1, 1)).labels, truth)
    assert far_apart > max(0.95, agreement(evidential_em(image).labels, truth))


def test_three_strokes_segment_a_field_and_keep_their_ids():
    truth = discs(SHAPE, CENTRES, 10)
    seeds = np.zeros(SHAPE, np.uint8)
    seeds[24, 16:28], seeds[72, 16:28], seeds[48, 5:60] = 5, 5, 3
    seeds[100, 44] = 5
    result = evidential_em(fluorescence(truth), seeds=seeds)
    np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert result.background == 3
    assert found_centres(result, CENTRES) == len(CENTRES)
    assert score(result.foreground, truth).dice[2] > 0.9


def test_a_painted_class_may_have_several_looks():
    looks = regions(SHAPE, 3, 10)
    truth = np.where(looks == 2, 2, 1)
    assert agreement(evidential_em(render(looks, noise=4), seeds=dots(truth, 100)).labels, truth) > 0.98


def test_a_class_prior_is_one_more_source():
    truth = regions(SHAPE, width=4)
    image, hint = render(truth, noise=90), 0.1 + 0.8 * ndimage.gaussian_filter(truth - 1.0, 1)
    helped = evidential_em(image, class_prior=[1 - hint, hint])
    assert agreement(helped.labels, truth) > agreement(evidential_em(image).labels, truth) + 0.01


def test_sensitivity_fills_or_thins_the_foreground_without_a_new_fit():
    image = fluorescence(discs(SHAPE, CENTRES, 9))
    for polarity in (1.0, -1.0):
        result = evidential_em(image * polarity)
        lean, full = result.with_sensitivity(-0.7), result.with_sensitivity(0.7)
        assert lean.foreground.sum() < result.foreground.sum() < full.foreground.sum()
        np.testing.assert_array_equal(evidential_em(image * polarity, sensitivity=0.7).labels, full.labels)
        np.testing.assert_array_equal(full.model.apply(image * polarity).labels, full.labels)


def test_a_higher_alpha_gives_smoother_regions():
    image = render(regions(SHAPE), noise=50)
    rough, smooth = (np.count_nonzero(np.diff(evidential_em(image, alpha=alpha).labels)) for alpha in (0.05, 0.9))
    assert smooth < rough
