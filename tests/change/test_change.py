"""Change detection on generated radar and optical pairs."""

import dask.array as da
import numpy as np
import pytest
from scenes import agreement, assert_sound, discs, regions
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

from napari_evidence import detect_change, load_model
from napari_evidence.core.simulation import change_pair

SHAPE = (160, 200)
BRIGHTER, DARKER = discs(SHAPE, [(40, 50)], 20) == 2, discs(SHAPE, [(110, 140)], 26) == 2
DIRECTION = BRIGHTER.astype(int) - DARKER
FAINT = discs(SHAPE, [(40, 50), (20, 120), (130, 30)], 4) == 2
OPTICAL = {"sensor": "optical", "channel_axis": 0}


def kappa(result, changed):
    return cohen_kappa_score(np.ravel(result.labels == 2), changed.ravel())


def radar(factor=1.0, looks=4, shape=SHAPE):
    rng, land = np.random.default_rng(0), np.array([0, 15, 60, 100, 140])[regions(shape, 4)]
    return [amplitude * np.sqrt(rng.gamma(looks, 1 / looks, shape)) for amplitude in (land, land * factor)]


def optical(change=0, bands=4):
    """The second date mixes the bands anew, as another season or sensor would."""
    rng = np.random.default_rng(0)
    ground = 100 + 200 * ndimage.gaussian_filter(rng.normal(size=(bands, *SHAPE)), (0, 3, 3))
    mixing = 0.7 * np.eye(bands) + rng.uniform(0, 0.15, (bands, bands))
    return rng.normal(ground, 3), rng.normal(np.einsum("ij,j...->i...", mixing, ground + change) + 20, 3)


PAIRS = {"radar": (*radar(4.0**DIRECTION), {}), "optical": (*optical(40 * DIRECTION), OPTICAL)}
both_sensors = pytest.mark.parametrize(("before", "after", "options"), PAIRS.values(), ids=PAIRS)


@both_sensors
def test_finds_change_and_its_direction(before, after, options):
    result = detect_change(before, after, **options)
    assert_sound(result)
    assert (result.class_ids, result.background, result.converged) == ((1, 2), 1, True)
    assert kappa(result, DIRECTION != 0) > 0.95
    np.testing.assert_array_equal(result.direction != 0, result.labels == 2)
    assert not (result.direction * DIRECTION < 0).any()


@both_sensors
def test_swapping_the_dates_and_changing_the_gain_only_reverses_the_direction(before, after, options):
    forwards, backwards = detect_change(before, after, **options), detect_change(after * 1e7, before * 1e-6, **options)
    assert agreement(forwards.direction, -backwards.direction) > 0.999


@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_an_object_that_appears_on_black(sensor):
    assert kappa(detect_change(100 * DARKER, 100 * (DARKER | BRIGHTER), sensor=sensor), BRIGHTER) > 0.95


def test_the_sample_pair():
    before, after, truth = change_pair()
    assert kappa(detect_change(before, after), truth == 2) > 0.95


@pytest.mark.parametrize("looks", [1, 4, 50])
def test_speckle_and_gain_are_no_change(looks):
    result = detect_change(*radar(1.7, looks))
    assert result.foreground.mean() < 1e-3


@pytest.mark.parametrize("bands", [1, 3, 8])
def test_noise_and_a_new_mixing_of_the_bands_are_no_change(bands):
    assert detect_change(*optical(bands=bands), **OPTICAL).foreground.mean() < 3e-3


@pytest.mark.parametrize("sensor", ["radar", "optical"])
@pytest.mark.parametrize("image", [radar()[0], np.zeros((20, 30)), np.ones((1, 1)), np.arange(50)], ids=np.shape)
def test_an_image_does_not_differ_from_a_brighter_copy(sensor, image):
    result = detect_change(image, 2 * image, sensor=sensor)
    assert_sound(result)
    assert (result.labels == 1).all()


@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_a_pair_without_noise(sensor):
    before = 30.0 * regions(SHAPE, 4)
    assert kappa(detect_change(before, np.where(BRIGHTER, 250, before), sensor=sensor), BRIGHTER) > 0.95


@pytest.mark.parametrize("changed", [discs(SHAPE, [(80, 80)], 5) == 2, np.indices(SHAPE)[1] < 80], ids=["0.3%", "40%"])
def test_small_and_large_shares_of_change(changed):
    assert kappa(detect_change(*radar(1 + 3 * changed)), changed) > 0.85
    assert kappa(detect_change(*optical(40 * changed), **OPTICAL), changed) > 0.85


@both_sensors
def test_duplicated_and_constant_channels(before, after, options):
    def padded(date):
        bands = date.reshape(-1, *SHAPE)
        return np.concatenate([bands, bands[:1], np.full((1, *SHAPE), 255)])

    assert kappa(detect_change(padded(before), padded(after), **options | {"channel_axis": 0}), DIRECTION != 0) > 0.95


@both_sensors
def test_pixels_missing_from_either_date_are_left_out(before, after, options):
    before, after = before.copy(), np.ma.masked_array(after, copy=True)
    before[..., 30:34, :], after[..., 130:140] = np.nan, np.ma.masked
    mask = np.indices(SHAPE)[0] < 150
    result = detect_change(before, after, mask=mask, **options)
    mask[30:34], mask[:, 130:140] = False, False
    assert_sound(result)
    np.testing.assert_array_equal(result.labels > 0, mask)
    assert agreement(result.direction, DIRECTION * mask) > 0.99


@both_sensors
@pytest.mark.parametrize("mode", ["constant", "reflect"], ids=["both dates", "one date"])
def test_a_zero_border_is_no_change_and_does_not_move_the_boundary(before, after, options, mode):
    border = [(0, 0)] * (before.ndim - 1) + [(150, 0)]
    result = detect_change(np.pad(before, border, mode), np.pad(after, border), **options)
    assert "blank border" in result.notes[0]
    assert (result.ignorance[:, :150] == 1).all()
    assert kappa(result, np.pad(DIRECTION != 0, border[-2:])) > 0.95


@both_sensors
def test_a_hot_pixel_and_different_types(before, after, options):
    after = after.astype(np.float32)
    after[..., 5, 5] = 1e9
    assert kappa(detect_change(before.clip(0).round().astype(">u2"), after, **options), DIRECTION != 0) > 0.95


@both_sensors
def test_sensitivity_makes_change_fuller(before, after, options):
    result = detect_change(before, after, **options)
    lean, full = (result.with_sensitivity(value).foreground.sum() for value in (-1, 1))
    assert lean < result.foreground.sum() < full


def test_one_painted_class_is_kept_and_teaches_a_faint_change():
    before, after = radar(np.where(DARKER, 0.1, np.where(FAINT, 0.5, 1)))
    seeds = np.zeros(SHAPE, int)
    seeds[38:42, 48:53] = 2
    painted = detect_change(before, after, seeds=seeds)
    assert (painted.labels[seeds == 2] == 2).all()
    assert painted.foreground[FAINT].mean() > detect_change(before, after).foreground[FAINT].mean() + 0.2


@both_sensors
def test_a_saved_model_applies_at_another_gain_and_block_by_block(before, after, options, tmp_path):
    whole = detect_change(before, after, **options)
    whole.model.save(tmp_path / "model.npz")
    model, layout = load_model(tmp_path / "model.npz"), {"channel_axis": options.get("channel_axis")}
    blocks = model.apply(da.from_array(before, 70), after, **layout)
    np.testing.assert_array_equal(blocks.labels.compute(), whole.labels)
    np.testing.assert_array_equal(blocks.direction.compute(), whole.direction)
    for adapt in (False, True):
        assert agreement(model.apply(before, 3 * after, adapt=adapt, **layout).labels, whole.labels) > 0.999


def test_a_sampled_scene_gives_the_same_labels_however_it_is_stored():
    before, after = (np.tile(date, (5, 4)).astype(np.float32) for date in PAIRS["radar"][:2])
    whole = detect_change(before, after)
    blocks = detect_change(da.from_array(before, (300, 500)), da.from_array(after, 256))
    np.testing.assert_array_equal(blocks.labels.compute(), whole.labels)
    assert kappa(whole, np.tile(DIRECTION != 0, (5, 4))) > 0.95


@pytest.mark.parametrize("shared_model", [False, True])
def test_a_batch_with_a_quiet_pair_and_an_empty_one(shared_model, tmp_path):
    before, after = np.stack([PAIRS["radar"][:2], radar(2), np.full((2, *SHAPE), np.nan)], axis=1)
    result = detect_change(before, after, batch_axis=0, shared_model=shared_model)
    assert agreement(result.labels, [1 + (DIRECTION != 0), np.ones(SHAPE), np.zeros(SHAPE)]) > 0.995
    result.model.save(tmp_path / "model.npz")
    again = load_model(tmp_path / "model.npz").apply(before, after, batch_axis=0)
    np.testing.assert_array_equal(again.labels, result.labels)


def test_a_volume():
    changed = discs((20, 50, 60), [(10, 25, 30)], 9) == 2
    assert kappa(detect_change(*radar(1 + 3 * changed, shape=changed.shape), spacing=(2, 1, 1)), changed) > 0.9


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (np.ones((8, 9)), {}, "same shape"),
        (np.full((8, 8), -12.0), {}, "decibels"),
        (np.full((8, 8), np.nan), {}, "No pixel is left"),
        (np.ones((8, 8)), {"seeds": np.full((8, 8), 3)}, "1 for unchanged"),
        (np.ones((8, 8)), {"sensor": "sonar"}, "sensor must be"),
    ],
)
def test_bad_input_names_its_cause(after, options, message):
    with pytest.raises(ValueError, match=message):
        detect_change(np.ones((8, 8)), after, **options)
