"""The table of a label image, against scikit-image's."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage import measure as peer

from napari_evidence import measure
from napari_evidence.measure import tables

AS_IN_SCIKIT_IMAGE = {
    "size": "area",
    "centroid_1": "centroid-1",
    "equivalent_diameter": "equivalent_diameter_area",
    **{name: name for name in ("label", "axis_major_length", "axis_minor_length", "solidity")},
    **{f"{name}_1": f"intensity_{name}-1" for name in ("mean", "std", "min", "max")},
}


def ragged(shape, smoothing):
    """Objects that touch, have holes, and lie in several pieces."""
    fields = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(6, *shape)), (0, *[smoothing] * len(shape)))
    return peer.label(fields.argmax(axis=0)) % 97 * 3


@pytest.fixture(params=[2**20, 2**8], ids=["whole", "blocks"])
def _blocks(request, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_PIXELS", request.param)


@pytest.mark.usefixtures("_blocks")
@pytest.mark.parametrize(("smoothing", "spacing"), [(0.7, (1, 1)), (3, (0.5, 0.5)), (3, (2, 0.7))])
def test_a_plane_agrees_with_scikit_image(smoothing, spacing):
    labels, image = ragged((70, 90), smoothing), np.random.default_rng(1).normal(1e6, 1, (70, 90, 2))
    names = AS_IN_SCIKIT_IMAGE | {"eccentricity": "eccentricity"}
    names |= {"perimeter": "perimeter"} if spacing[0] == spacing[1] else {}
    table = measure(labels, image=image, channel_axis=-1, spacing=spacing, uncertainty=image[..., 1])
    wanted = peer.regionprops_table(labels, image, {name.split("-")[0] for name in names.values()}, spacing=spacing)
    for ours, theirs in names.items():
        np.testing.assert_allclose(table[ours], wanted[theirs], atol=1e-6, err_msg=ours)
    np.testing.assert_allclose(table["sum_1"], ndimage.sum_labels(image[..., 1], labels, table["label"]))
    np.testing.assert_allclose(table["uncertainty"], table["mean_1"])


@pytest.mark.usefixtures("_blocks")
def test_a_volume_agrees_with_scikit_image():
    labels, spacing = ragged((12, 20, 22), 2.5), (2, 0.5, 0.7)
    labels *= np.bincount(labels.ravel())[labels] > 60  # scikit-image has no hull for flat objects
    image = np.random.default_rng(1).random((*labels.shape, 2))
    table = measure(labels, image=image, channel_axis=-1, spacing=spacing)
    properties = {name.split("-")[0] for name in AS_IN_SCIKIT_IMAGE.values()}
    wanted = peer.regionprops_table(labels, image, properties, spacing=spacing)
    for ours, theirs in AS_IN_SCIKIT_IMAGE.items():
        np.testing.assert_allclose(table[ours], wanted[theirs], atol=1e-6, err_msg=ours)
    meshes = [peer.marching_cubes(np.pad(labels == label, 1), 0.5, spacing=spacing) for label in table["label"]]
    np.testing.assert_allclose(table["surface_area"], [peer.mesh_surface_area(*mesh[:2]) for mesh in meshes], 1e-4)


def test_the_perimeter_of_oblong_pixels():
    table = measure(np.pad(np.ones((11, 21), int), 2), spacing=(3, 0.5))
    assert table["perimeter"] == pytest.approx(2 * (10 * 3 + 20 * 0.5))


@pytest.mark.usefixtures("_blocks")
def test_parents_and_children():
    nuclei, foci = np.zeros((2, 40, 40), int)
    nuclei[:20, :20], nuclei[:20, 20:], nuclei[30:, 30:] = 5, 2**40, 9
    foci[2, 2], foci[14:18, 18:25], foci[19:23, 3], foci[25, 25] = 1, 2, 3, 4
    assert measure(foci, parents=nuclei)["parent"].tolist() == [5, 2**40, 5, 0]
    assert measure(nuclei, children=foci)["children"].tolist() == [2, 0, 1]
    assert measure(nuclei, children=0 * foci, parents=0 * foci)["children"].tolist() == [0, 0, 0]


def test_channels_go_by_name():
    labels, image = np.ones((2, 3), np.uint8), np.arange(12).reshape(2, 2, 3)
    assert measure(labels, image=image, channel_axis=0, channel_names=["dna", 2])["max_2"] == [11]
    assert measure(labels, image=image[0], channel_names=["dna"])["sum_dna"] == [15]
    assert measure(da.from_array(labels), image={"actin": da.from_array(image[1])})["min_actin"] == [6]


def test_missing_data_is_left_out_and_is_a_border():
    labels, image = np.zeros((9, 12), int), np.ones((9, 12))
    labels[2:4, 2:4], labels[2:4, 6:8], labels[6, 9] = 1, 2, 3
    image[2, 2] = image[4, 6] = image[6, 9] = np.nan
    for given in (image, np.ma.masked_invalid(image)):
        table = measure(labels, image=given)
        np.testing.assert_array_equal([table["sum"], table["max"]], [[3, 4, np.nan], [1, 1, np.nan]])
        assert table["on_border"].tolist() == [False, True, False]


@pytest.mark.parametrize("shape", [(1, 1), (4, 5), (1, 4, 5), (3, 4, 5)])
@pytest.mark.parametrize("value", [0, 1.0])
def test_empty_and_full_images(shape, value):
    table = measure(np.full(shape, value), image=np.ones(shape), parents=np.ones(shape))
    assert {len(column) for column in table.values()} == {value}
    assert table["solidity"].tolist() == [1] * int(value)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([[0.5]], {}, "whole numbers"),
        ([[-1]], {}, "whole numbers"),
        ([[1]], {"parents": [[1, 2]]}, "parents must have"),
        ([[1]], {"image": [[[1, 2]]], "channel_axis": 2, "channel_names": ["a", "a"]}, "2 different names"),
    ],
)
def test_bad_input_is_named(labels, options, message):
    with pytest.raises(ValueError, match=message):
        measure(labels, **options)
