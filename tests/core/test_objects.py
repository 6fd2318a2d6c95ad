"""Objects: splitting, holes, filters and growing."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import measure, segmentation
from skimage.measure import label as connected

from napari_evidence import grow, objects
from napari_evidence.measure.filters import depth_in
from napari_evidence.measure.splitting.fragments import fragments
from napari_evidence.measure.splitting.pieces import Pieces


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
        ([[True]], {"eagerness": 2}, "eagerness"),
        ([[True]], {"guide": [[1, 2]]}, "guide has shape"),
        ([[True]], {"region": [[1, 2]]}, "region must"),
        ([[True]], {"min_size": -1}, "min_size"),
        ([[True]], {"image": np.ones((1, 1, 3))}, "channel_axis"),
    ],
)
def test_bad_input_is_named(mask, options, message):
    with pytest.raises(ValueError, match=message):
        objects(mask, **options)


def test_small_objects_beside_a_huge_one_are_kept():
    assert objects(balls((200, 200), [(100, 100)], 80) | balls((200, 200), [(10, 10)], 4)).labels.max() == 2


def matches(found, truth):
    """How many true objects a found one overlaps with an IoU over 0.8."""
    both = np.histogram2d(truth.ravel(), found.ravel(), [np.arange(ids.max() + 2) for ids in (truth, found)])[0]
    return (both > 0.8 * (both.sum(0) + both.sum(1)[:, None] - both))[1:, 1:].sum()


def walled(cells, noise=0.1):
    walls = segmentation.find_boundaries(cells).astype(float)
    return ndimage.gaussian_filter(walls, 0.8) + np.random.default_rng(0).normal(0, noise, cells.shape)


def honeycomb(side=160):
    seeds = np.zeros((side, side), int)
    centres = np.mgrid[10:side:20, 10:side:20].reshape(2, -1)
    seeds[*(centres + np.random.default_rng(0).integers(-5, 6, centres.shape))] = np.arange(centres.shape[1]) + 1
    return segmentation.expand_labels(seeds, 99)


@pytest.mark.parametrize("colour", [[1], [-1], [1, 0, -1]], ids=["bright", "dark", "coloured"])
def test_a_sheet_is_cut_along_its_walls(colour):
    cells = honeycomb()
    found = objects(cells > 0, guide=1e4 + walled(cells)[..., None] * colour, channel_axis=-1).labels
    assert matches(found, cells) >= 61
    assert found.max() <= 68


def test_rods_side_by_side_are_parted_by_the_guide():
    y, x = np.indices((110, 90))
    rods = np.zeros(y.shape, int)
    for n, shift in enumerate([0, 6, -4, 3, -6, 2, 7, -2]):
        rods[np.hypot(y - 20 - 10 * n, (abs(x - 45 - shift) - 20).clip(0)) < 5.6] = n + 1
    found = objects(rods > 0, guide=walled(rods, 0.05) - ndimage.gaussian_filter(1.0 * (rods > 0), 1)).labels
    assert matches(found, rods) == found.max() == 8


@pytest.mark.parametrize("guided", [False, True])
def test_worms_and_tails_stay_whole(guided):
    y, x = np.indices((200, 200))
    worms = (abs(y % 50 - 25 - 12 * np.sin(x / 17)) < 4.5 + 0.4 * np.sin(x / 9)) & (abs(x - 100) < 80)
    tailed = (np.hypot((x - 60) / 3, y % 50 - 25) < 12) | (
        (abs(y % 50 - 25) < 2 + 0.6 * np.sin(x / 3)) & (abs(x - 110) < 50)
    )
    for mask in (worms, tailed):
        guide = ndimage.gaussian_filter(1.0 * mask, 1) + np.random.default_rng(0).normal(0, 0.1, mask.shape)
        assert objects(mask, guide=guide if guided else None).labels.max() == 4


@pytest.mark.parametrize("count", [4, 6, 8, 12])
def test_a_ring_of_objects_keeps_its_middle_open(count):
    turns = np.arange(count) * 2 * np.pi / count
    mask = balls((120, 120), 60 + 9 / np.sin(np.pi / count) * np.c_[np.sin(turns), np.cos(turns)], 10)
    found = objects(mask).labels
    assert found.max() == count
    np.testing.assert_array_equal(found > 0, mask)


def test_the_faintest_slope_still_leads_to_one_summit():
    mask, height = np.pad(np.ones((1, 5), bool), 1), np.pad(np.float32([[1, 2, 3, 4, 5]]) * 1e-24, 1)
    np.testing.assert_array_equal(fragments(mask, [height], np.ones(2))[0], mask)


@pytest.mark.parametrize("slices", [2, 6])
def test_a_thin_slab_is_split_like_its_slices(slices):
    plane = balls((40, 60), [(20, 20), (20, 37)], 10)
    assert objects(np.stack([plane] * slices), spacing=(2, 1, 1)).labels.max() == 2


def test_a_hollow_object_is_filled():
    whole = balls((70, 70), [(35, 35)], 25)
    np.testing.assert_array_equal(objects(whole & ~balls((70, 70), [(35, 35)], 18)).labels, whole)


def test_eagerness_orders_the_counts():
    mask = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(200, 200)), 4) > 0.02
    counts = [objects(mask, eagerness=eagerness, min_size=0).labels.max() for eagerness in (0, 0.1, 0.5, 0.9, 1)]
    assert counts == sorted(set(counts))
    assert counts[0] == objects(mask, split=False, min_size=0).labels.max()


def test_the_edge_of_the_region_or_of_the_data_is_a_border():
    discs, region = balls((60, 90), [(30, 20), (30, 60)], 12), np.indices((60, 90))[1] < 62
    blank = np.where(region, discs, np.nan)
    for given in ({"region": region}, {"guide": blank}, {"image": blank}):
        found = objects(discs & region, drop_border=True, **given)
        np.testing.assert_array_equal(found.labels, balls((60, 90), [(30, 20)], 12))
        assert found.table["label"] == [1]


@pytest.mark.parametrize("guide", [0.0, 7, np.nan])
def test_a_blank_guide_changes_nothing(guide):
    mask = balls((30, 40), [(15, 13), (15, 24)], 7)
    np.testing.assert_array_equal(objects(mask, guide=np.full(mask.shape, guide)).labels, objects(mask).labels)


@pytest.mark.parametrize("spacing", [(1, 1), (3, 0.5), (2, 1, 0.7)])
def test_depth_is_the_distance_transform(spacing):
    mask = np.random.default_rng(0).random((20, 30, 12)[: len(spacing)]) > 0.02
    np.testing.assert_allclose(depth_in(mask, np.array(spacing)), ndimage.distance_transform_edt(mask, spacing), 1e-5)


@pytest.mark.parametrize("spacing", [(1, 1), (2, 0.5)])
def test_growing_by_a_distance_is_nearly_scikit_images(spacing):
    seeds = np.zeros((80, 80), np.uint8)
    seeds[*np.random.default_rng(0).integers(80, size=(2, 12))] = np.arange(12) * 20 + 5
    grown, wanted = grow(seeds, None, distance=12, spacing=spacing), segmentation.expand_labels(seeds, 12, spacing)
    assert grown.dtype == seeds.dtype
    np.testing.assert_array_equal(grown > 0, wanted > 0)
    assert (grown == wanted).mean() > 0.98


def test_growth_stays_in_the_mask_and_keeps_the_seeds():
    mask = np.array([[0, 1, 1, 0, 1, 0, 1, 1]], bool)
    assert grow([[7, 0, 0, 0, 0, 0, 0, 2**40]], mask).tolist() == [[7, 7, 7, 0, 0, 0, 2**40, 2**40]]
    assert not grow(np.zeros((3, 4, 5), int), np.ones((3, 4, 5)), guide=np.ones((3, 4, 5)), distance=2).any()


@pytest.mark.parametrize("kind", ["valley", "wall", "step"])
def test_neighbours_meet_where_the_guide_shows_a_border(kind):
    x, seeds = np.indices((40, 80))[1], np.zeros((40, 80), int)
    seeds[18:22, 8:12], seeds[18:22, 68:72] = 1, 2
    line = np.exp(-(((x - 26) / 2) ** 2))
    guide = {"valley": -line, "wall": line, "step": x > 26}[kind] + np.random.default_rng(0).normal(0, 0.05, x.shape)
    assert (grow(seeds, None, guide=guide) == 1 + (x > 26)).mean() > 0.95


def test_measure_is_the_function_whatever_was_imported_first():
    script = "import napari_evidence.measure.scores, napari_evidence as ne; assert ne.measure([[3]])['label'] == 3"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("shape", [(40, 50), (9, 11, 13)])
def test_pieces_are_those_of_scikit_image(shape):
    values = np.pad(np.random.default_rng(0).integers(3, size=shape), 1)
    pieces = Pieces.of(values)
    np.testing.assert_array_equal(pieces.numbered(pieces.values != 0), connected(values, connectivity=1))
