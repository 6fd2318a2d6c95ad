"""Scores against scikit-learn, and each way to read a truth."""

import dask.array as da
import numpy as np
import pytest
import zarr
from sklearn import metrics

from napari_evidence import score


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 4, (600, 500))
    return np.where(rng.random(truth.shape) < 0.3, rng.integers(0, 5, truth.shape), truth).astype(np.uint8), truth


def test_figures_agree_with_scikit_learn(pair):
    labels, truth = pair
    found, kept = score(labels, truth), (truth[labels > 0], labels[labels > 0])
    assert found.class_ids == (1, 2, 3, 4)
    assert found.left_out == (labels == 0).sum()
    np.testing.assert_array_equal(found.confusion, metrics.confusion_matrix(*kept))
    assert found.accuracy == pytest.approx(metrics.accuracy_score(*kept))
    assert found.kappa == pytest.approx(metrics.cohen_kappa_score(*kept))
    assert list(found.dice.values()) == pytest.approx(metrics.f1_score(*kept, average=None))
    assert list(found.iou.values()) == pytest.approx(metrics.jaccard_score(*kept, average=None))


@pytest.mark.parametrize(
    "stored",
    [
        lambda labels, truth: (da.from_array(labels, (170, 230)), truth),
        lambda labels, truth: (labels, zarr.array(truth, chunks=(256, 256))),
        lambda labels, truth: (da.from_array(labels, 300), da.from_array(truth, 190)),
        lambda labels, truth: ([labels[:100], labels[100:]], [truth[:100], truth[100:]]),
        lambda labels, truth: (np.asfortranarray(labels), truth.astype(">f4")),
    ],
)
def test_storage_makes_no_difference(pair, stored):
    np.testing.assert_array_equal(score(*stored(*pair)).confusion, score(*pair).confusion)


@pytest.mark.parametrize("values", [(False, True), (0, 1), (0, 255), (1, 2), (0.0, 0.5), (-1, 1), (0, 2**40)])
@pytest.mark.parametrize("ids", [(1, 2), (2, 7), (False, True)])
def test_two_values_are_background_and_foreground(values, ids):
    found = score(np.array(ids)[[0, 0, 1, 1]], np.array(values)[[0, 1, 1, 1]])
    np.testing.assert_array_equal(found.confusion, [[1, 0], [1, 2]])


@pytest.mark.parametrize("ids", [(1, 2), (2, 7)])
def test_a_mask_does_not_change_what_the_truth_means(ids):
    assert score([0, *ids], [0, 255, 255]).confusion.tolist() == [[0, 0], [1, 1]]


def test_many_ids_are_objects():
    truth = np.r_[np.zeros(20, int), 1:21]
    found = score((truth > 0) + 1, truth)
    assert found.accuracy == 1
    assert found.reading.startswith("objects")


def test_a_zero_that_could_mean_two_things_is_asked_about():
    labels, truth = [1, 1, 2, 2], [0, 1, 2, 2]
    with pytest.raises(ValueError, match=r"objects.*classes.*ignore=0"):
        score(labels, truth)
    assert score(labels, truth, truth_is="objects").accuracy == 0.75
    for found in (score(labels, truth, ignore=0), score(labels, truth, truth_is="classes")):
        assert (found.accuracy, found.left_out) == (1, 1)


def test_classes_may_count_from_zero():
    found = score([1, 2, 3, 3], [0, 1, 2, 2], truth_is="classes")
    assert (found.accuracy, found.left_out) == (1, 0)


def test_ignored_missing_and_masked_truth_is_left_out():
    truth = np.ma.array([0, 255, 128, np.nan, 0], mask=[0, 0, 0, 0, 1])
    found = score([1, 2, 1, 1, 2], truth, ignore=128)
    assert (found.accuracy, found.left_out) == (1, 3)


def test_matching_pairs_clusters_one_to_one():
    assert score([3, 1, 2], [1, 2, 3]).accuracy == 0
    assert score([3, 1, 2], [1, 2, 3], match=True).accuracy == 1
    assert score([1, 1, 2, 3, 3], [2, 2, 2, 1, 1], match=True).accuracy == 0.8
    assert score([1, 1, 1], [3, 3, 1], match=True).accuracy == pytest.approx(2 / 3)


def test_a_bright_background_is_named_or_matched():
    labels, truth = [2, 2, 1], [False, False, True]
    assert score(labels, truth).accuracy == 0
    assert score(labels, truth, match=True).accuracy == score(labels, truth, background=2).accuracy == 1


def test_an_empty_field_found_empty_is_perfect():
    found = score([1, 1], [0, 0])
    assert (found.accuracy, found.kappa, found.dice) == (1, 1, {1: 1, 2: 1})


@pytest.mark.parametrize(
    ("labels", "truth", "options", "message"),
    [
        (np.ones((2, 2), int), np.ones((2, 2, 3)), {}, "shape"),
        ([np.ones(2, int)], [np.ones(2)] * 2, {}, "one for each"),
        ([0, 0], [1, 2], {}, "No pixel"),
        ([0.5, 1], [1, 2], {}, "whole numbers"),
        ([1, 2, 2], [0, 1, 2], {"truth_is": "binary"}, "two values"),
        ([1, 2, 2], [0.1, 0.2, 0.7], {}, "whole numbers"),
        ([1, 2, 3], [85, 170, 255], {}, "match=True"),
        ([1, 2], [1, 2], {"truth_is": "mask"}, "truth_is"),
    ],
)
def test_bad_input_is_named(labels, truth, options, message):
    with pytest.raises(ValueError, match=message):
        score(labels, truth, **options)


def test_the_error_map_follows_the_reading_and_the_matching():
    labels, truth = np.array([2, 2, 1, 1, 0, 1]), np.array([0, 255, 255, 255, 0, 128])
    found = score(labels, truth, ignore=128, match=True)
    assert found.wrong(labels, truth).tolist() == [False, True, False, False, False, False]
    assert found.accuracy == 0.75


def test_a_truth_of_probabilities_is_not_read_as_objects():
    truth = np.linspace(0, 1, 100).reshape(10, 10)
    with pytest.raises(ValueError, match="Threshold it"):
        score(1 + (truth > 0.5), truth)
