"""Objects: splitting, holes, filters, and measurements against scikit-image's."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import measure, metrics

from napari_evidence import objects
from napari_evidence.measure.objects import splitting


def balls(shape, centres, radius, spacing=1):
    grid = np.stack(np.indices(shape), -1) * spacing
    return np.any([(((grid - centre) / radius) ** 2).sum(-1) <= 1 for centre in centres], axis=0)


@pytest.mark.parametrize("scale", [1, 2, 8])
def test_touching_discs_are_split_at_any_scale(scale):
    mask = balls((30 * scale, 40 * scale), np.array([(15, 13), (15, 24)]) * scale, 7 * scale)
    found = objects(mask)
    assert found.table["centroid_1"] == pytest.approx(np.array([13, 24]) * scale, abs=scale)
    np.testing.assert_array_equal(found.labels > 0, mask)
    assert objects(mask, split=False).labels.max() == 1


@pytest.mark.parametrize("angle", [0, 0.3, 0.8])
def test_a_long_ellipse_stays_whole(angle):
    position = (np.arange(100) - 50 + 1j * (np.arange(100)[:, None] - 50)) * np.exp(1j * angle)
    assert objects((position.real / 40) ** 2 + (position.imag / 10) ** 2 < 1).labels.max() == 1


def test_spacing_splits_and_sizes_a_coarse_volume():
    spacing = (3, 1, 1)
    found = objects(balls((22, 40, 40), [(21, 20, 20), (42, 20, 20)], 13, spacing), spacing=spacing)
    assert found.table["centroid_0"] == pytest.approx([21, 42], abs=1.5)
    assert found.table["size"] == pytest.approx(4 / 3 * np.pi * 13**3, rel=0.1)


def test_holes_are_filled_and_cause_no_split():
    whole = balls((60, 60), [(30, 30)], 22)
    mask = whole & ~balls((60, 60), [(24, 22), (36, 38)], 4)
    np.testing.assert_array_equal(objects(mask).labels, whole)
    np.testing.assert_array_equal(objects(mask[None]).labels[0], whole)
    np.testing.assert_array_equal(objects(mask, fill_holes=False).labels > 0, mask)


def test_gaps_in_a_sheet_of_touching_cells_stay_open():
    mask = balls((140, 140), [(y, x) for y in range(22, 130, 24) for x in range(22, 130, 24)], 13)
    found = objects(mask)
    assert found.labels.max() == 25
    np.testing.assert_array_equal(found.labels > 0, mask)


def test_specks_and_border_objects_can_be_dropped():
    mask = balls((60, 90), [(30, 20), (2, 60)], 12)
    mask[50, 80] = True
    assert objects(mask).table["on_border"].tolist() == [True, False]
    assert objects(mask, min_size=0).labels.max() == 3
    assert objects(mask, min_size=100, spacing=(0.5, 0.5)).labels.max() == 1
    assert objects(mask, drop_border=True).table["centroid_1"] == pytest.approx([20])


def test_measurements_agree_with_scikit_image():
    rng = np.random.default_rng(0)
    mask, image = balls((60, 90), [(30, 20), (25, 38), (40, 70)], 11), rng.random((60, 90, 2))
    found = objects(da.from_array(mask), image=image, channel_axis=-1, uncertainty=image[..., 0] / 2, spacing=(2, 2.5))
    peer = measure.regionprops_table(found.labels, image, ("area", "centroid", "intensity_mean"), spacing=(2, 2.5))
    for ours, theirs in {"size": "area", "centroid_1": "centroid-1", "mean_1": "intensity_mean-1"}.items():
        np.testing.assert_allclose(found.table[ours], peer[theirs])
    np.testing.assert_allclose(found.table["uncertainty"], peer["intensity_mean-0"] / 2)


def test_a_missing_pixel_does_not_spoil_a_mean():
    assert objects(np.ones((1, 3), bool), image=[[1, np.nan, 3]]).table["mean"] == [2]


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (8, 9), (3, 8, 9)])
@pytest.mark.parametrize("value", [0, 1])
def test_empty_and_full_masks(shape, value):
    found = objects(np.full(shape, value), image=np.ones(shape))
    np.testing.assert_array_equal(found.labels, np.full(shape, value))
    assert {len(column) for column in found.table.values()} == {value}


@pytest.mark.parametrize("shape", [(80, 80), (12, 20, 20)])
def test_every_pixel_of_a_ragged_mask_gets_one_connected_object(shape):
    mask = np.random.default_rng(0).random(shape) < 0.6
    labels = objects(mask, min_size=0, fill_holes=False).labels
    np.testing.assert_array_equal(labels > 0, mask)
    assert measure.label(labels, connectivity=1).max() == labels.max() == len(np.unique(labels)) - 1


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        ([[1, 2]], {}, "result.foreground"),
        (np.ones((2, 2, 2, 2), bool), {}, "2D image or 3D"),
        (da.zeros((10**5, 10**5), dtype=bool), {}, "limit"),
        ([[True]], {"spacing": (1, 0)}, "spacing"),
        ([[True]], {"min_size": -1}, "min_size"),
        ([[True]], {"image": np.ones((1, 1, 3))}, "channel_axis"),
    ],
)
def test_bad_input_is_named(mask, options, message):
    with pytest.raises(ValueError, match=message):
        objects(mask, **options)


def test_small_objects_beside_a_huge_one_are_kept():
    assert objects(balls((200, 200), [(100, 100)], 80) | balls((200, 200), [(10, 10)], 4)).labels.max() == 2


def test_grouping_the_clumps_changes_no_object(monkeypatch):
    mask = ndimage.distance_transform_edt(np.random.default_rng(0).random((300, 340)) > 8e-4) < 10
    monkeypatch.setattr(splitting, "GROUP_PIXELS", 2**30)
    together = objects(mask).labels
    monkeypatch.setattr(splitting, "GROUP_PIXELS", 2**13)
    apart = objects(mask).labels
    assert together.max() == apart.max() > ndimage.label(mask)[1]
    assert metrics.adapted_rand_error(together, apart)[0] < 0.01
