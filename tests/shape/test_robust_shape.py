"""What the default adds: fusion, several colours, alignment, strokes, and a figure for the odd ones out."""

import numpy as np
import pytest
from scipy import ndimage
from shape.stacks import coloured, right, star
from skimage.morphology import reconstruction

from napari_evidence import shape_em
from napari_evidence.evidence.enclosure import enclosure
from napari_evidence.methods.shape.poses import warp


def test_warping_agrees_with_scipy():
    rng = np.random.default_rng(0)
    for shape in [(1, 9, 12), (5, 6, 7), (1, 1, 8), (4, 1, 1)]:
        source, matrix = rng.random(shape, np.float32), np.eye(4)
        matrix[:3] += rng.normal(0, 0.3, (3, 4))
        wanted = ndimage.affine_transform(source, matrix, output_shape=(3, 10, 11), order=1, mode="nearest")
        np.testing.assert_allclose(warp(source, matrix, wanted.shape), wanted, atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3, 6])
def test_three_images_are_enough(channels):
    masks = [star(size=size) for size in (0.45, 0.5, 0.55)]
    assert right(shape_em(coloured(masks, channels=channels), channel_axis=-1), masks).min() > 0.98


def test_a_faint_aligned_stack_beats_the_published_variant_and_stays_in_place():
    masks = [star((96, 96))] * 12
    images = coloured(masks, 1)
    robust, published = (shape_em(images, channel_axis=-1, variant=name) for name in ("robust", "published"))
    assert right(robust, masks).mean() > max(0.98, right(published, masks).mean())
    assert np.ptp(robust.transforms @ [47.5, 47.5, 1], axis=0).max() < 2


@pytest.mark.parametrize(("size", "centre"), [(0.2, 0), (0.85, 0), (0.3, 0.5 + 0.4j)])
def test_objects_of_any_size_and_place_are_found(size, centre):
    masks = [star(size=size, centre=centre)] * 5
    assert right(shape_em(coloured(masks), channel_axis=-1), masks).min() > 0.98


def test_transforms_carry_the_prior_onto_each_image():
    rng = np.random.default_rng(1)
    poses = zip(rng.uniform(0.25, 0.4, 10), rng.uniform(-0.35, 0.35, (10, 2)) @ [1, 1j], strict=True)
    masks = [star((96, 80), size, centre, rng.uniform(-0.2, 0.2)) for size, centre in poses]
    result = shape_em(coloured(masks), channel_axis=-1)
    assert right(result, masks).min() > 0.99
    for mask, transform in zip(masks, result.transforms, strict=True):
        placed = ndimage.affine_transform(result.prior, np.linalg.inv(transform), order=1) > 0.5
        assert (placed & mask).sum() / (placed | mask).sum() > 0.88


def test_classes_may_have_several_colours():
    rng, masks = np.random.default_rng(0), [star()] * 5
    stripes = ndimage.gaussian_filter(rng.normal(size=(5, 64, 64)), (0, 2, 2)) > 0
    images = rng.normal(np.where(masks, np.where(stripes, 1, 3), np.where(stripes, 0, 2)), 0.15)
    assert right(shape_em(images), masks).min() > 0.98


def test_volumes():
    rng, (z, y, x) = np.random.default_rng(0), np.mgrid[-1:1:16j, -1:1:32j, -1:1:36j]
    masks = [np.hypot(np.hypot(z, y - shift), x / 1.3) < 0.55 for shift in (-0.15, 0, 0.1, 0.2)]
    result = shape_em(rng.normal(2.0 * np.array(masks)), spacing=(2, 1, 1))
    assert right(result, masks).min() > 0.985
    assert result.prior.shape == z.shape
    assert result.transforms.shape == (4, 4, 4)


def test_images_of_different_sizes_give_lists():
    masks = [star(shape) for shape in [(64, 64), (50, 80), (90, 70), (400, 380)]]
    result = shape_em(coloured(masks), channel_axis=-1)
    assert right(result, masks).min() > 0.98
    assert [mass.shape for mass in result.mass] == [(2, *mask.shape) for mask in masks]


def test_strokes_on_two_images_choose_the_object_in_all():
    wanted, other = [star(size=0.25, centre=0.6 + 0.5j)] * 8, [star(size=0.35, centre=-0.1)] * 8
    images = coloured(wanted, 3) + coloured(other, 3, seed=1)
    seeds = np.zeros(images.shape[:-1], np.uint8)
    seeds[:2, 47, 46:55], seeds[:2, 31, 20:38] = 2, 1
    result = shape_em(images, seeds=seeds, channel_axis=-1)
    assert right(shape_em(images, channel_axis=-1), wanted).max() < 0.95
    assert right(result, wanted).min() > 0.98


@pytest.mark.parametrize("class_id", [1, 2])
def test_one_painted_class_is_enough_and_is_kept(class_id):
    masks = [star()] * 4
    seeds = np.zeros((4, 64, 64), np.uint8)
    seeds[0, 3, 3:9] = seeds[0, 32, 29:35] = class_id  # one of the two contradicts the image
    result = shape_em(coloured(masks), seeds=seeds, channel_axis=-1)
    assert (result.labels[seeds > 0] == class_id).all()
    assert right(result, masks)[1:].min() > 0.98


def test_fit_and_conflict_show_the_odd_one_out():
    masks = [star()] * 8
    masks[5] = star() | star(size=0.2, centre=-0.7 + 0.7j, arms=0)
    result = shape_em(coloured(masks, 5), channel_axis=-1)
    lump = ndimage.binary_erosion(masks[5] & ~masks[0], iterations=2)
    assert result.fit.argmin() == 5
    assert result.conflict[5][lump].mean() > 5 * np.delete(result.conflict, 5, axis=0)[:, lump].mean()


def test_masses_are_a_belief_function_that_gives_the_labels():
    result = shape_em(coloured([star()] * 3), channel_axis=-1)
    np.testing.assert_allclose(result.mass.sum(axis=0) + result.ignorance, 1, atol=1e-5)
    assert (result.belief <= result.plausibility).all()
    np.testing.assert_array_equal(result.labels, 1 + result.mass.argmax(axis=0))


def test_clear_colours_overrule_the_shape():
    masks = [star() for _ in range(8)]
    masks[5][28:36, :32] = True
    result = shape_em(coloured(masks, 4), channel_axis=-1)
    assert right(result, masks).min() > 0.995
    assert result.fit.argmin() == 5


def test_a_prior_chooses_between_two_objects_of_one_colour():
    wanted, other = star(size=0.25, centre=0.6 + 0.5j), star(size=0.35, centre=-0.35 - 0.3j)
    rough = star(size=0.15, centre=0.6 + 0.5j, arms=0)
    result = shape_em(coloured([wanted | other] * 5, 3), prior=rough, channel_axis=-1)
    assert right(result, [wanted] * 5).min() > 0.99


def test_a_prior_keeps_the_shape_from_spreading_over_look_alikes():
    y, x = np.mgrid[:80, :80]
    lobes = np.hypot((y - 42) / 22, (abs(x - 40) - 13) / 9) < 1
    dark_like_them = (y < 14) | ((y < 24) & (abs(abs(x - 40) - 13) < 3))
    images = np.random.default_rng(0).normal(np.where(lobes | dark_like_them, 40, 160), 12, (6, 80, 80))
    result = shape_em(ndimage.gaussian_filter(images, (0, 1, 1)), prior=ndimage.gaussian_filter(1.0 * lobes, 3))
    assert result.foreground[:, lobes].mean() > 0.95
    assert result.foreground[:, y < 10].mean() < 0.05


@pytest.mark.parametrize("frame", [[(20, 20), (20, 20)], [(0, 30), (0, 0)]], ids=["all round", "below"])
def test_a_black_frame_is_background(frame):
    masks = [star(size=size) for size in (0.4, 0.45, 0.5, 0.55)]
    result = shape_em(np.pad(coloured(masks, 4) + 30, [(0, 0), *frame, (0, 0)]), channel_axis=-1)
    assert right(result, [np.pad(mask, frame) for mask in masks]).min() > 0.99


@pytest.mark.parametrize("mask", [star(), np.pad(np.ones((30, 24), bool), [(17, 17), (20, 20)])], ids=["star", "box"])
def test_a_plain_ground_is_no_frame(mask):
    assert right(shape_em(mask * np.random.default_rng(0).normal(100, 10, (4, 64, 64))), [mask] * 4).min() > 0.99


def test_soft_objects_of_very_different_sizes_in_a_vignette():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[-1:1:90j, -1.3:1.3:120j]
    distances = [np.hypot(y - rng.normal(0, 0.1), x - rng.normal(0, 0.1)) / size for size in np.geomspace(0.2, 0.75, 8)]
    light = (1 - 0.15 * (x**2 + y**2)) / (1 + np.exp(20 * (np.hypot(y, x) - 1.4)))
    images = rng.normal([200 * light * (1 - 0.5 / (1 + np.exp(15 * (d - 1)))) for d in distances], 2)
    assert right(shape_em(images), [d < 1 for d in distances]).min() > 0.95


def test_mirror_images_share_one_shape():
    boot = np.zeros((64, 64), bool)
    boot[12:52, 18:32] = boot[38:52, 18:50] = True
    masks = [boot, boot[:, ::-1]] * 4
    result = shape_em(coloured(masks, 2), channel_axis=-1)
    assert right(result, masks).min() > 0.98
    assert result.fit.min() > 0.8
    handed = np.sign(np.linalg.det(result.transforms))
    np.testing.assert_array_equal(handed * handed[0], [1, -1] * 4)


def test_objects_in_two_parts_keep_both():
    masks = [
        star(size=0.25, centre=-0.45 + shift) | star(size=0.25, centre=0.45 + shift) for shift in (0, 0.1, 0.1j, -0.1)
    ]
    assert right(shape_em(coloured(masks), channel_axis=-1), masks).min() > 0.98


@pytest.mark.parametrize("shape", [(1, 30, 41), (9, 12, 14)])
def test_enclosure_agrees_with_scikit_images_reconstruction(shape):
    rng = np.random.default_rng(0)
    values, valid = rng.random((2, *shape), np.float32), rng.random(shape) < 0.99
    cross = ndimage.generate_binary_structure(3, 1)[slice(1, 2) if shape[0] == 1 else slice(None)]
    inner, wanted = ndimage.binary_erosion(valid, cross), np.zeros(shape)
    for channel in (*values, *-values):
        level = np.where(valid, channel, channel.min())
        wanted += level - reconstruction(np.where(inner, level.min(), level), level, footprint=cross)
    assert wanted.mean() > 0.05
    np.testing.assert_allclose(enclosure(values, valid), wanted, atol=1e-5)
