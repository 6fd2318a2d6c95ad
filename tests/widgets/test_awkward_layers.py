"""Awkward data in the viewer gives the right result, or a message with the cause and the remedy."""

import dask.array as da
import numpy as np
import pytest

import napari_evidence as ne
from napari_evidence.widgets.running import request


@pytest.mark.parametrize("lazy", [False, True])
def test_thin_strokes_on_finer_seeds_count(bench, viewer, scene, monkeypatch, lazy):
    monkeypatch.setattr(request, "LOADED_PIXELS", 1000)
    image = scene[0]
    expected, fine = np.zeros(image.shape, np.uint8), np.zeros(np.multiply(image.shape, 4), np.uint8)
    expected[10, 5:15], expected[65:75, 100] = 1, 2
    fine[40, 20:60], fine[260:300, 403] = 1, 2
    viewer.add_image(da.from_array(image) if lazy else image)
    widget = bench.open("K-means", seeds=viewer.add_labels(fine, scale=(0.25, 0.25), translate=(-0.375, -0.375)))
    bench.run(widget)
    np.testing.assert_array_equal(widget.outcome.inputs.overlays["seeds"], expected)


def test_coarse_half_precision_mask(bench, viewer, scene):
    mask = np.tri(82, 100, dtype=np.float16)
    image = viewer.add_image(scene[0])
    widget = bench.open("K-means", image=image, mask=viewer.add_image(mask, scale=(2, 2), translate=(0.5, 0.5)))
    np.testing.assert_array_equal(bench.run(widget).data != 0, np.kron(mask, np.ones((2, 2))))


def test_masked_array_with_a_further_channel(bench, viewer, scene):
    hidden = np.tri(*scene[0].shape, dtype=bool)
    image, more = viewer.add_image(np.ma.array(scene[0], mask=hidden)), viewer.add_image(scene[0][::-1])
    np.testing.assert_array_equal(bench.run(bench.open("K-means", image=image, more_channels=[more])).data == 0, hidden)


def test_fourth_channel_that_may_be_alpha_is_named(bench, viewer, scene):
    viewer.add_image(np.dstack([scene[0] / 255] * 3 + [np.tri(*scene[0].shape)]))
    widget = bench.open("K-means")
    bench.run(widget)
    assert "transparency" in widget.status.value
    widget.channels.value = [0, 1, 2]
    bench.run(widget)
    assert "transparency" not in widget.status.value


def test_too_many_channels_points_to_the_axes_field(bench, viewer):
    viewer.add_image(np.ones((300, 8, 8)))
    widget = bench.open("K-means", axes="cyx")
    assert bench.run(widget) is None
    assert "300 channels" in widget.status.value
    assert "Read as" in widget.status.value


@pytest.mark.parametrize("unscored", [0, 255])
def test_truth_with_unscored_pixels(bench, viewer, scene, unscored):
    truth = scene[1].copy()
    truth[:9] = unscored
    viewer.add_image(scene[0])
    widget = bench.open("K-means", truth=viewer.add_labels(truth))
    if unscored == 0:
        bench.run(widget)
        assert "'Ignore'" in widget.scores.value
    widget.ignore.value = unscored
    accuracy = (bench.run(widget).data == truth)[9:].mean()
    assert f"Accuracy {accuracy:.2%}" in widget.scores.value
    assert f"{truth[:9].size} pixels left out" in widget.scores.value


def test_dates_that_lie_apart_are_not_compared(bench, viewer, scene):
    before, after = (viewer.add_image(image, scale=(2, 2)) for image in (scene[0], scene[0][::-1]))
    after.translate = (20, 0)
    widget = bench.open("Change detection")
    assert bench.run(widget) is None
    assert "another scale or position" in widget.status.value
    before.translate = (20, 0)
    np.testing.assert_array_equal(bench.run(widget).data, ne.detect_change(before.data, after.data).labels)


def test_compare_leaves_out_the_same_pixels_for_every_method(bench, viewer, scene):
    hidden = np.stack([np.tri(*scene[0].shape, dtype=bool), np.ones(scene[0].shape, bool)])
    viewer.add_image(np.ma.array([scene[0]] * 2, mask=hidden))
    bench.run(bench.open("Compare", axes="tyx", methods=["K-means", "Otsu"]))
    np.testing.assert_array_equal([layer.data == 0 for layer in bench.outputs("segmentation")], [hidden] * 2)


@pytest.mark.parametrize(
    ("image", "fields", "words"),
    [
        (np.full((9, 9), np.nan), {}, "No pixel is left"),
        (np.ones((9, 9)), {}, "No second class"),
        (np.tri(9), {"classes": 3}, "too few grey levels"),
    ],
)
def test_compare_says_what_is_wrong(bench, viewer, image, fields, words):
    viewer.add_image(image)
    widget = bench.open("Compare", methods=["K-means", "Otsu"], **fields)
    bench.run(widget)
    assert words in widget.status.value
