"""Ordinary pairs that once gave a wrong result."""

import dask.array as da
import numpy as np
import pytest
from scenes import agreement, discs
from scipy import ndimage

from napari_evidence import detect_change, score

SHAPE = (160, 200)
Y, X = np.indices(SHAPE)
SMALL, LARGE = discs(SHAPE, [(40, 50)], 20) == 2, discs(SHAPE, [(110, 140)], 26) == 2


def kappa(result, changed):
    return score(result.labels, 1 + changed, truth_is="classes").kappa


def ground(seed=0):
    return 100 * np.exp(3 * ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 3))


def radar(factor, land=None, looks=4):
    land = ground() if land is None else land
    return np.array([land, land * factor]) * np.sqrt(np.random.default_rng(1).gamma(looks, 1 / looks, (2, *SHAPE)))


def optical(later, noise=2):
    return np.random.default_rng(1).normal([ground(), later], noise)


@pytest.mark.parametrize("scale", [np.square, lambda amplitude: 20 * np.log10(amplitude / 400)], ids=["power", "dB"])
def test_radar_gives_one_mask_on_any_scale(scale):
    dates = radar(np.where(SMALL, 2.5, np.where(LARGE, 0.3, 1)))
    amplitude = detect_change(*dates)
    assert kappa(amplitude, SMALL | LARGE) > 0.93
    assert agreement(detect_change(*scale(dates)).direction, amplitude.direction) > 0.9995


def test_water_that_is_clipped_to_zero_is_ground():
    sea = X < 30
    dates = radar(np.where(LARGE & ~sea, 0.05, 1), np.where(sea, 5, ground()))
    before, after = (ndimage.gaussian_filter(dates, (0, 1.5, 1.5)) - 15).clip(0).astype(np.uint8)
    assert (after[LARGE] == 0).mean() > 0.8
    assert kappa(detect_change(before, after), LARGE) > 0.9


@pytest.mark.parametrize("fill", [0, -9999])
@pytest.mark.parametrize("sensor", ["radar", "optical"])
def test_a_gap_inside_one_date_is_no_change_and_hides_none(sensor, fill):
    before, after = radar(np.where(LARGE, 0.4, 1), looks=30)
    after[10:60, 10:70] = fill
    result = detect_change(before, after, sensor=sensor)
    assert kappa(result, LARGE) > 0.9
    assert (result.ignorance[10:60, 10:70] == 1).all()
    blocks = detect_change(da.from_array(before, 35), after, sensor=sensor)
    np.testing.assert_array_equal(blocks.labels.compute(), result.labels)


@pytest.mark.parametrize("fill", [0, 1000])
def test_a_border_may_be_most_of_the_scene(fill):
    before, after = (np.pad(date, 130, constant_values=fill) for date in radar(np.where(LARGE, 0.3, 1)))
    assert kappa(detect_change(before, after), np.pad(LARGE, 130)) > 0.95


def test_a_saturated_patch_inside_one_date_is_change():
    before, after = optical(ground())
    assert kappa(detect_change(before, np.where(LARGE, 255, after), sensor="optical"), LARGE) > 0.9


def test_drifting_light_and_haze_are_no_change():
    later = np.where(LARGE, 30, ground()) * (1.2 - 0.4 * X / 200) + 25 * (Y / 160) ** 2
    before, after = optical(later)
    result = detect_change(before, after, sensor="optical")
    assert kappa(result, LARGE) > 0.95
    blocks = detect_change(da.from_array(before, 70), after, sensor="optical")
    np.testing.assert_array_equal(blocks.labels.compute(), result.labels)


def test_a_weak_change_is_found_beside_a_strong_one():
    assert kappa(detect_change(*radar(np.where(LARGE, 0.05, np.where(SMALL, 0.55, 1)))), SMALL | LARGE) > 0.9
    assert kappa(detect_change(*optical(ground() + 150 * LARGE + 12 * SMALL), sensor="optical"), SMALL | LARGE) > 0.9


def test_uneven_seasons_are_no_change_beside_a_flood():
    later = np.where(LARGE, 10, ground() + 0.15 * (ground(2) - 100))
    assert kappa(detect_change(*optical(later, 1), sensor="optical"), LARGE) > 0.9


def test_photon_noise_is_no_change():
    before, after = np.random.default_rng(0).poisson(np.where(X < 90, 10, ground()), (2, *SHAPE))
    assert detect_change(before, after, sensor="optical").foreground.mean() < 0.005


def test_two_fifths_may_change_in_thin_stripes():
    ponds = (X % 10 < 6) & (Y < 110)
    assert kappa(detect_change(*radar(np.where(ponds, 0.35, 1), looks=1.5)), ponds) > 0.7


def test_two_fifths_of_even_ground_may_change():
    ice = 180 + 0.2 * (ground() - 100)
    before, after = np.random.default_rng(0).normal([ice, np.where(X < 80, 30, ice)], 5)
    assert kappa(detect_change(before, after, sensor="optical"), X < 80) > 0.95


def test_most_of_a_calibrated_radar_scene_may_change():
    assert kappa(detect_change(*radar(np.where(X < 130, 0.3, 1))), X < 130) > 0.95
