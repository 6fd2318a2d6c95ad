"""What strokes mean to the robust variant."""

import dask.array as da
import numpy as np
import pytest
from scenes import agreement, assert_sound, discs, dots, regions, render
from scipy import ndimage

from napari_evidence import evidential_em, load_model
from napari_evidence.core.simulation import textures
from napari_evidence.methods.evidential.strokes import fit, reading
from napari_evidence.methods.evidential.strokes.kept import Kept

RED, BLUE, GREEN, YELLOW = np.array([(200, 60, 60), (60, 70, 190), (70, 150, 70), (190, 190, 80)])


def iou(found, wanted):
    return (found & wanted).sum() / (found | wanted).sum()


def photograph(noise=6):
    """A red and blue object on green and yellow ground. A patch of the ground is as red as the object."""
    shape = (120, 200)
    thing, decoy = discs(shape, [(60, 60)], 32) == 2, discs(shape, [(40, 160)], 14) == 2
    upper = (np.indices(shape)[0] < 60)[..., None]
    image = np.where(thing[..., None], np.where(upper, RED, BLUE), np.where(upper, GREEN, YELLOW))
    image[decoy] = RED
    seeds = np.zeros(shape, np.uint8)
    seeds[10:110, 10:13] = seeds[10:110, 125:128] = seeds[36:44, 158:161] = 1
    seeds[35:85, 59:62] = 2
    return np.random.default_rng(0).normal(image, noise), seeds, thing


def field(noise=6):
    """Thirty nuclei, with strokes across two of them and one on the background."""
    truth = discs((200, 240), [(y, x) for y in range(20, 200, 40) for x in range(20, 240, 40)], 11)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[19:22, 12:29] = seeds[59:62, 52:69] = 2
    seeds[39:42, 5:100] = 1
    return render(truth, noise), seeds, truth


def grains():
    """Two textures of the same greys, with four short strokes on each."""
    image, truth = textures()
    seeds = np.zeros_like(truth)
    for class_id in (1, 2):
        places = np.argwhere(ndimage.minimum_filter(truth == class_id, (9, 39), mode="constant"))
        for y, x in places[np.random.default_rng(0).choice(len(places), 4)]:
            seeds[y - 1 : y + 2, x - 15 : x + 15] = class_id
    return image, seeds, truth


def test_texture_is_learnt_and_carries_over():
    image, seeds, truth = grains()
    result, (other, other_truth) = evidential_em(image, seeds=seeds), textures(1)
    assert agreement(result.labels, truth) > 0.93
    assert agreement(result.model.apply(other).labels, other_truth) > 0.93
    assert result.model.by_position < 0.05


def test_texture_is_learnt_in_a_volume_from_one_slice():
    rng, truth = np.random.default_rng(0), np.ones((24, 80, 80), np.uint8)
    truth[:16, :, 40:] = 2
    fine, coarse = (ndimage.gaussian_filter(rng.normal(size=truth.shape), (w / 2, w, w)) for w in (0.6, 1.6))
    image, seeds = np.where(truth == 2, coarse / coarse.std(), fine / fine.std()), np.zeros_like(truth)
    seeds[6, 10:80:20, 5:32], seeds[6, 10:80:20, 48:75] = 1, 2
    assert agreement(evidential_em(image, seeds=seeds, spacing=(2, 1, 1), scope="all").labels, truth) > 0.92


def test_filters_keep_their_physical_width_at_another_pixel_size():
    image, seeds, truth = grains()
    model = evidential_em(image, seeds=seeds, spacing=(1, 1)).model
    finer, truth = ndimage.zoom(image.astype(float), 2, grid_mode=True, mode="reflect"), truth.repeat(2, 0).repeat(2, 1)
    assert (
        agreement(model.apply(finer, spacing=(0.5, 0.5)).labels, truth)
        > 0.9
        > agreement(model.apply(finer).labels, truth)
    )


def test_scope_says_whether_unpainted_objects_are_meant():
    image, seeds, truth = field()
    touched = discs(truth.shape, [(20, 20), (60, 60)], 11) == 2
    painted, every = (evidential_em(image, seeds=seeds, scope=scope) for scope in ("painted", "all"))
    assert iou(painted.foreground, touched) > 0.97
    assert iou(every.foreground, truth == 2) > 0.97
    assert every.model.by_position < 0.05 < 0.8 < painted.model.by_position
    assert iou(painted.model.apply(image).foreground, truth == 2) > 0.97


def test_the_background_alone_paints_one_object_out():
    image, _, truth = field()
    seeds, removed = np.zeros_like(truth), discs(truth.shape, [(140, 180)], 11) == 2
    seeds[139:142, 171:190] = 1
    result = evidential_em(image, seeds=seeds)
    assert (result.class_ids, result.background) == ((1, 2), 1)
    assert (result.labels[removed] == 1).mean() > 0.9
    assert agreement(result.labels[~removed], truth[~removed]) > 0.995


@pytest.mark.parametrize("class_id", [2, 5])
def test_the_foreground_alone_starts_from_the_result_without_strokes(class_id):
    image, seeds, truth = field()
    result = evidential_em(image, seeds=class_id * (seeds == 2))
    assert (result.class_ids, result.background) == ((1, class_id), 1)
    assert iou(result.labels == class_id, truth == 2) > 0.98


def test_id_1_is_the_background_even_if_it_is_the_objects():
    image, seeds, truth = field()
    result = evidential_em(image, seeds=np.array([0, 2, 1])[seeds])
    assert result.background == 1
    assert agreement(result.labels, 3 - truth) > 0.99


def test_strokes_on_errors_alone_do_not_turn_the_result_round():
    image, _, truth = field()
    seeds = np.zeros_like(truth)
    seeds[17:24, 29:31] = seeds[97:104, 69:71] = 1  # the rims of two nuclei
    seeds[57:64, 72:74] = seeds[137:144, 152:154] = 2  # just outside two others
    assert iou(evidential_em(image, seeds=seeds).foreground, truth == 2) > 0.95


def test_two_strokes_that_contradict_the_result_stay_corrections():
    image, _, truth = field()
    seeds = np.zeros_like(truth)
    seeds[139:142, 171:190], seeds[39:42, 30:50] = 1, 2  # one nucleus too many, and one that cannot be seen
    image = image + 40 * (discs(truth.shape, [(40, 40), (140, 180)], 11) == 2)
    assert iou(evidential_em(image, seeds=seeds).foreground, truth == 2) > 0.85


def test_ignorance_shows_what_looks_like_nothing_painted():
    _, seeds, truth = field()
    strange = discs(truth.shape, [(140, 180), (100, 140)], 11) == 2
    image = np.where(strange[..., None], GREEN, np.where((truth == 2)[..., None], RED, 20))
    result = evidential_em(np.random.default_rng(0).normal(image, 6), seeds=seeds, channel_axis=-1)
    assert np.median(result.ignorance[strange]) > 0.5
    assert max(np.median(result.ignorance[(truth == k) & ~strange]) for k in (1, 2)) < 0.1


@pytest.mark.parametrize(("gain", "offset"), [(0.25, 0), (3, 100), ((1.2, 0.9, 0.6), 0)])
def test_a_model_follows_exposure_and_colour_cast(gain, offset):
    image, seeds, _ = photograph()
    model = evidential_em(image, seeds=seeds, channel_axis=-1).model
    before, after = (model.apply(values, channel_axis=-1).labels for values in (image, image * gain + offset))
    assert agreement(before, after) > 0.99


def test_an_empty_field_is_not_stretched_into_objects():
    image, seeds, truth = field()
    empty = np.random.default_rng(1).normal(image[truth == 1].mean(), 6, truth.shape)
    assert not evidential_em(image, seeds=seeds).model.apply(empty).foreground.any()


def test_classes_painted_on_different_images_train_one_model():
    (image, seeds, truth), (other, other_truth) = grains(), textures(1)
    frames, painted = np.array([image, image.T, other]), np.array([seeds == 1, 2 * (seeds.T == 2), 0 * seeds])
    labels = evidential_em(frames, seeds=painted, batch_axis=0).labels
    assert agreement(labels, [truth, truth.T, other_truth]) > 0.92


@pytest.mark.parametrize("scene", [photograph, grains])
def test_a_scene_too_large_to_hold_is_read_in_patches_and_blocks(scene, monkeypatch):
    image, seeds, truth = scene()
    image, truth = np.tile(np.atleast_3d(image), (1, 5, 1)), np.tile(truth.astype(int) + (truth.dtype == bool), (1, 5))
    painted = np.s_[:, : seeds.shape[1]]
    seeds = np.pad(seeds, [(0, 0), (0, 4 * seeds.shape[1])])
    monkeypatch.setattr(reading, "HELD_VALUES", 0)
    whole = evidential_em(image, seeds=seeds, channel_axis=-1)
    assert agreement(whole.labels[painted], truth[painted]) > 0.9
    blocks = whole.model.apply(da.from_array(image, (200, 451, 1)), seeds=da.from_array(seeds, 300), channel_axis=-1)
    assert blocks.labels.numblocks[1] > 1
    np.testing.assert_array_equal(blocks.labels.compute(), whole.labels)


def test_live_painting_keeps_the_features_until_the_image_changes(monkeypatch):
    image, seeds, _ = field()
    more, kept, fits, unseeded = seeds.copy(), Kept(), [], fit.fit_unseeded
    more[139:142, 171:190] = 1
    from_scratch = evidential_em(image, seeds=more).mass
    monkeypatch.setattr(fit, "fit_unseeded", lambda *given, **named: fits.append(1) or unseeded(*given, **named))
    with kept.in_use():
        evidential_em(image, seeds=seeds)
        np.testing.assert_array_equal(evidential_em(image, seeds=more).mass, from_scratch)
        assert len(fits) == 1
        image[100, 100] += 1
        evidential_em(image, seeds=more)
        evidential_em(image, seeds=more, mask=image > 0.9 * image.mean())
    assert len(fits) == 3


def test_nearness_tells_an_object_from_a_patch_of_its_own_colour():
    image, seeds, thing = photograph()
    result = evidential_em(image, seeds=seeds, channel_axis=-1)
    assert_sound(result)
    assert iou(result.labels == 2, thing) > 0.98
    assert result.background == 1
    by_colour_alone = result.model.apply(image, channel_axis=-1).labels
    assert by_colour_alone[30, 160] == 2 != result.labels[30, 160]


def test_a_noisy_photograph_is_smoothed_and_a_clean_one_is_not():
    image, seeds, thing = photograph(noise=70)
    result = evidential_em(image, seeds=seeds, channel_axis=-1)
    assert result.model.colours.smoothing > 0.5
    assert iou(result.labels == 2, thing) > 0.94
    assert evidential_em(photograph(noise=2)[0], seeds=seeds, channel_axis=-1).model.colours.smoothing == 0


def test_ids_need_not_follow_brightness():
    truth = regions((96, 96), 4, width=10)
    ids = np.array([0, 5, 9, 1, 3])
    result = evidential_em(render(truth, noise=3), seeds=ids[dots(truth)])
    assert agreement(result.labels, ids[truth]) > 0.99
    assert agreement(result.model.apply(render(truth.T, noise=3)).labels, ids[truth.T]) > 0.99


def test_identical_objects_take_the_ids_painted_on_them():
    centres = [(40, 40), (40, 110)]
    truth = discs((80, 150), centres, 22)
    image, seeds = render(truth), np.zeros(truth.shape, np.uint16)
    truth[:, 75:] += truth[:, 75:] == 2
    seeds[5:8, 10:140], seeds[39:42, 30:50], seeds[39:42, 100:120] = 2, 7, 300
    result = evidential_em(image, seeds=seeds)
    assert result.class_ids == (2, 7, 300)
    assert agreement(result.labels, np.array([0, 2, 7, 300])[truth]) > 0.96


@pytest.mark.parametrize("noise", [6, 40])
@pytest.mark.parametrize("ids", [(1, 2), (7, 2)])
def test_three_strokes_segment_a_whole_field(noise, ids):
    image, seeds, truth = field(noise)
    result = evidential_em(image, seeds=np.array([0, *ids])[seeds])
    assert result.background == ids[0]
    assert iou(result.labels == ids[1], truth == 2) > iou(evidential_em(image).labels == 2, truth == 2) - noise / 1500


def test_strokes_pick_one_colour_out_of_a_field_of_several():
    _, seeds, truth = field()
    odd = (np.indices(truth.shape) // 40).sum(axis=0) % 2 == 1
    image = np.where((truth == 2)[..., None], np.where(odd[..., None], YELLOW, RED), 20)
    seeds[19:22, 52:69] = 1
    labels = evidential_em(np.random.default_rng(0).normal(image, 6), seeds=seeds, channel_axis=-1).labels
    assert iou(labels == 2, (truth == 2) & ~odd) > 0.97


def test_a_stroke_that_slips_over_the_border_does_not_spread():
    image, seeds, truth = field()
    seeds[19:22, 5:36] = 2
    assert iou((evidential_em(image, seeds=seeds).labels == 2)[seeds == 0], (truth == 2)[seeds == 0]) > 0.99


def test_slipping_strokes_still_find_the_other_one_of_two_objects():
    truth = discs((80, 150), [(40, 40), (40, 110)], 12)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[5:8, 10:140], seeds[39:42, 24:57] = 1, 2
    labels = evidential_em(render(truth), seeds=seeds).labels
    assert iou((labels == 2)[seeds == 0], (truth == 2)[seeds == 0]) > 0.98


def test_painting_out_one_object_removes_it_and_keeps_the_rest():
    image, seeds, truth = field()
    seeds[139:142, 171:190] = 1
    labels = evidential_em(image, seeds=seeds).labels
    removed = discs(truth.shape, [(140, 180)], 11) == 2
    assert (labels[removed] == 1).mean() > 0.9
    assert agreement(labels[~removed], truth[~removed]) > 0.995


@pytest.mark.parametrize("sensitivity", [-1, 1])
def test_contradicting_strokes_keep_their_ids(sensitivity):
    truth = regions()
    seeds = dots(truth)
    seeds[30:34, 10:70:2], seeds[30:34, 11:70:2] = 1, 2
    result = evidential_em(render(truth), seeds=seeds, alpha=1, sensitivity=sensitivity)
    assert_sound(result)
    np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])
    assert result.uncertainty[seeds > 0].max() < 1e-6


@pytest.mark.parametrize(("classes", "channels"), [(2, None), (2, 3), (4, None), (4, 3), (3, 12)])
def test_one_painted_pixel_per_class_is_enough(classes, channels):
    truth = regions((96, 96), classes, width=10)
    image = render(truth, noise=3, channels=channels)
    labels = evidential_em(image, seeds=dots(truth, 1), channel_axis=channels and -1).labels
    assert agreement(labels, truth) > 0.97


def test_strokes_on_one_slice_divide_a_volume():
    balls = discs((24, 48, 90), [(12, 24, 22), (12, 24, 66)], 10)
    truth = balls + (balls == 2) * (np.arange(90) > 45)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[12, 3:5, 5:85], seeds[12, 23:25, 16:28], seeds[12, 23:25, 60:72] = 1, 2, 3
    assert agreement(evidential_em(render(balls), seeds=seeds, spacing=(2, 1, 1)).labels, truth) > 0.99


@pytest.mark.parametrize("shape", [(1, 2), (1, 40), (40,), (2, 2, 2)])
@pytest.mark.parametrize("slope", [0, 1])
def test_tiny_and_constant_images(shape, slope):
    seeds = np.zeros(shape, int)
    seeds.flat[0], seeds.flat[-1] = 1, 2
    result = evidential_em(slope * np.arange(seeds.size).reshape(shape), seeds=seeds)
    assert_sound(result)
    assert (result.labels.flat[0], result.labels.flat[-1]) == (1, 2)


def test_left_out_pixels_harm_nothing_even_under_a_stroke():
    image, seeds, thing = photograph()
    image[50:54] = np.nan
    mask = np.ones(thing.shape, bool)
    mask[:, 100:110] = False
    result = evidential_em(image, seeds=seeds, mask=mask, channel_axis=-1)
    kept = mask & np.isfinite(image[..., 0])
    assert_sound(result)
    np.testing.assert_array_equal(result.labels > 0, kept)
    assert iou(result.labels == 2, thing & kept) > 0.98


def test_units_and_orientation_do_not_matter():
    image, seeds, _ = photograph(noise=25)
    labels = evidential_em(image, seeds=seeds, channel_axis=-1).labels
    other = evidential_em(1e6 - 1e3 * image[::-1].T, seeds=seeds[::-1].T, channel_axis=0).labels
    assert agreement(other.T[::-1], labels) > 0.995


def test_sensitivity_and_a_prior_are_further_evidence():
    image, seeds, thing = photograph(noise=70)
    result = evidential_em(image, seeds=seeds, channel_axis=-1)
    lean, full = (result.with_sensitivity(value).foreground for value in (-1, 1))
    assert lean.sum() < result.foreground.sum() < full.sum()
    assert not (lean & ~full).any()
    informed = evidential_em(image, seeds=seeds, channel_axis=-1, class_prior=np.array([~thing, thing]))
    assert iou(informed.foreground, thing) > iou(result.foreground, thing)


@pytest.mark.parametrize("scene", [photograph, field])
def test_a_saved_model_gives_the_same_masses_block_by_block(scene, tmp_path):
    image, seeds, _ = scene(noise=20)
    seeds[99:102, 171:190] = 1
    image = np.atleast_3d(image)
    whole = evidential_em(image, seeds=seeds, channel_axis=-1)
    whole.model.save(tmp_path / "model.npz")
    lazy = {"image": da.from_array(image, (50, 70, 1)), "seeds": da.from_array(seeds, 64), "channel_axis": -1}
    blocks = load_model(tmp_path / "model.npz").apply(**lazy)
    np.testing.assert_array_equal(blocks.labels.compute(), whole.labels)
    np.testing.assert_allclose(blocks.mass.compute(), whole.mass, atol=1e-5)
    assert agreement(evidential_em(**lazy).labels, whole.labels) > 0.999


@pytest.mark.parametrize("shared_model", [False, True])
def test_strokes_on_one_frame_teach_the_others(shared_model):
    image, seeds, truth = field()
    frames, painted = np.array([image, np.roll(image, 17, 1)]), np.array([seeds, 0 * seeds])
    labels = evidential_em(frames, seeds=painted, batch_axis=0, shared_model=shared_model).labels
    assert agreement(labels, [truth, np.roll(truth, 17, 1)]) > 0.995


@pytest.mark.parametrize("scene", [photograph, field])
def test_a_model_adapts_to_another_exposure(scene):
    image, seeds, _ = scene()
    options = {"seeds": seeds, "channel_axis": -1}
    result = evidential_em(np.atleast_3d(image), **options)
    adapted = result.model.apply(np.atleast_3d(image) / 5 + 300, adapt=True, **options)
    assert agreement(adapted.labels, result.labels) > 0.995


def test_many_corrections_along_borders_do_not_undo_the_first_strokes():
    """The background is painted on the lines, which the result without strokes takes for the objects."""
    rng, (y, x) = np.random.default_rng(0), np.indices((300, 300)) % 50
    lines = (y < 4) | (x < 4)
    image = rng.normal(ndimage.gaussian_filter(np.where(lines, 80.0, 160), 1.5), 10)
    seeds = np.zeros(lines.shape, np.uint8)
    seeds[51:53, 60:90] = seeds[201:203, 160:190] = 1
    seeds[125:128, 110:140] = seeds[225:228, 60:90] = 2
    seeds[(y >= 4) & (y < 6) & (x > 8) & (x < 46) & (np.indices(y.shape)[0] > 90)] = 2
    assert iou(evidential_em(image, seeds=seeds).labels == 2, ~lines) > 0.9
