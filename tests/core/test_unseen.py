"""Kinds of scene that mislead a threshold, and what the default must make of them."""

import dask.array as da
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scenes import agreement, discs, regions, render
from scipy import ndimage

from napari_evidence import evidential_em

SHAPE = (300, 360)
Y, X = np.indices(SHAPE)


def nuclei(count=45, radius=10, seed=0):
    return discs(SHAPE, np.random.default_rng(seed).random((count, 2)) * SHAPE, radius) == 2


def lit(objects, brightness=400.0, ground=100, noise=10, seed=0):
    return np.random.default_rng(seed).normal(ground + ndimage.gaussian_filter(objects * brightness, 1), noise)


def dice(found, wanted):
    return 2 * np.sum(found & wanted) / (found.sum() + wanted.sum())


@pytest.mark.parametrize("sign", [1, -1])
def test_objects_that_cover_most_of_the_field_are_the_foreground(sign):
    centres = np.argwhere(np.ones((14, 17))) * 23 + np.random.default_rng(0).normal(0, 2, (14 * 17, 2))
    objects = discs(SHAPE, centres, 11) == 2
    assert objects.mean() > 0.6
    assert dice(evidential_em(sign * lit(objects)).foreground, objects) > 0.95


def test_an_object_that_nearly_fills_the_field():
    objects = np.hypot((Y - 150) / 140, (X - 180) / 170) ** 4 < 1 + 0.1 * np.sin(5 * np.arctan2(Y - 150, X - 180))
    assert dice(evidential_em(lit(objects)).foreground, objects) > 0.97


def caption():
    picture = Image.new("1", SHAPE[::-1])
    ImageDraw.Draw(picture).text((8, 6), "GFP 40 min", fill=1, font_size=16)
    return np.array(picture)


@pytest.mark.parametrize(
    ("region", "value"),
    [
        (np.hypot(Y - 150, X - 180) > 165, np.random.default_rng(1).normal(20, 3, SHAPE)),
        ((Y > 100) & (Y < 200) & (X > 120) & (X < 240), 0),
        (np.minimum(np.minimum(Y, 299 - Y), np.minimum(X, 359 - X)) < 12, 4000),
        (Y > 270, 4000),
        (caption(), 4000),
    ],
    ids=["field stop", "missing tile", "margin", "data bar", "caption"],
)
def test_what_is_not_the_specimen_takes_no_class(region, value):
    objects, rest = nuclei(), ~ndimage.maximum_filter(region, 7)
    found = evidential_em(np.where(region, value, lit(objects, ground=1000))).foreground
    assert dice(found[rest], objects[rest]) > 0.93
    assert found[region].mean() < 0.05


def test_dark_worms_in_a_vignetted_well():
    radius = np.hypot(Y - 150, X - 180)
    worms = (abs(Y % 50 - 25 - 12 * np.sin(X / 17 + Y // 50)) < 3) & (X % 90 < 65) & (radius < 120)
    light = 1000 * np.exp(-((radius / 160) ** 2)) * ((145 - radius) / 8).clip(0, 1)
    image = np.random.default_rng(0).normal(light * ndimage.gaussian_filter(1 - 0.5 * worms, 1), 8)
    assert dice(evidential_em(image).foreground, worms) > 0.85


def test_a_few_very_bright_objects_do_not_hide_the_rest():
    dim, bright = nuclei(40), nuclei(10, seed=1)
    found = evidential_em(lit(dim | bright, np.where(bright, 3200, 400))).foreground
    assert found[dim].mean() > 0.9
    assert dice(found, dim | bright) > 0.85


def test_a_rare_outlier_takes_none_of_three_classes():
    truth, vessel = regions(SHAPE, 3, 8), np.hypot(Y - 100, X - 100) < 10
    labels = evidential_em(np.where(vessel, 400, render(truth, 8)), classes=3).labels
    assert agreement(labels[~vessel], truth[~vessel]) > 0.98


def test_a_rare_class_is_kept_where_the_rest_has_no_use_for_it():
    truth = np.where(discs(SHAPE, [(50, 60), (200, 250), (120, 300)], 7) == 2, 3, regions(SHAPE, 2, 8))
    labels = evidential_em(render(truth, 4), classes=3).labels
    assert dice(labels == 3, truth == 3) > 0.95


@pytest.mark.parametrize("shared_model", [False, True])
def test_empty_frames_among_dark_objects_stay_empty(shared_model):
    objects = np.array([np.zeros(SHAPE, bool), nuclei(), np.zeros(SHAPE, bool), np.zeros(SHAPE, bool)])
    frames = np.array([2000 - lit(frame, seed=seed) for seed, frame in enumerate(objects)])
    result = evidential_em(frames, batch_axis=0, shared_model=shared_model)
    assert dice(result.foreground, objects) > 0.95
    np.testing.assert_array_equal(result.foreground, result.labels != result.background)


def test_each_image_of_a_mixed_batch_has_its_own_foreground():
    objects = nuclei()
    found = evidential_em(np.array([lit(objects), -lit(objects), lit(objects)]), batch_axis=0).foreground
    assert min(dice(frame, objects) for frame in found) > 0.95


@pytest.mark.parametrize("exposure", [0.1, 0.25, 12])
def test_a_model_follows_the_exposure_and_finds_nothing_in_an_empty_well(exposure):
    model, objects = evidential_em(lit(nuclei())).model, nuclei(seed=2)
    assert dice(model.apply(lit(objects, 400 * exposure, 100 * exposure)).foreground, objects) > 0.93
    assert not model.apply(lit(0 * objects, ground=100 * exposure)).foreground.any()


def test_a_model_of_three_classes_follows_the_exposure_but_does_not_stretch_a_plain_crop():
    model, truth = evidential_em(render(regions(SHAPE, 3, 8)), classes=3).model, regions(SHAPE, 3, 8, seed=1)
    assert agreement(model.apply(render(truth) / 4).labels, truth) > 0.98
    assert (model.apply(np.random.default_rng(0).normal(65, 6, (60, 60))).labels == 2).mean() > 0.99


@pytest.mark.parametrize("channels", [2, 3, 20])
def test_objects_that_only_their_colour_shows(channels):
    rng, objects = np.random.default_rng(0), nuclei()
    shade = 2000 * ndimage.gaussian_filter(rng.normal(size=SHAPE), 20)
    image = rng.normal(shade[..., None] + objects[..., None] * np.linspace(-30, 30, channels), 5)
    assert dice(evidential_em(image, channel_axis=-1).foreground, objects) > 0.93


def test_a_doubtful_reading_says_so():
    def doubt(image):
        row = evidential_em(image).summary()[1]
        return 1 - row["size_lower"] / row["size_upper"]

    objects = nuclei()
    either_way = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 6)
    assert doubt(lit(objects)) < 0.35 < doubt(lit(objects, 7)) < doubt(lit(either_way > 0, 7))


def test_objects_too_small_for_any_view_of_the_whole_are_learnt_from_a_crop():
    objects = nuclei(200, 3)
    tile = lit(objects, noise=25).clip(0).astype(np.uint16)
    image = np.tile(tile, (20, 17))
    result = evidential_em(image)
    assert dice(result.foreground, np.tile(objects, (20, 17))) > 0.9
    blocks = result.model.apply(da.from_array(image, 2500)).labels[2400:2600, 2400:2600]
    np.testing.assert_array_equal(blocks, result.labels[2400:2600, 2400:2600])
