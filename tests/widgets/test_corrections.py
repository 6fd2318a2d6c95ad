"""What the user paints on a segmentation is the result."""

import numpy as np
import pytest
import tifffile

import napari_evidence as ne
from napari_evidence.batch.pyramid import read_pyramid
from napari_evidence.widgets.layers.axes import Axes
from napari_evidence.widgets.layers.corrections import Corrections


@pytest.fixture
def corrected(bench, viewer, discs):
    """A widget and its segmentation, on which one disc is painted out and a dab is added."""
    viewer.add_image(discs[0])
    widget = bench.open(truth=viewer.add_labels(discs[1].astype(np.uint8)))
    layer = bench.run(widget)
    layer.fill((20, 20), 1)
    layer.brush_size = 5
    layer.paint((40, 40), 2)
    bench.settle(widget)
    return widget, layer


def test_written_labels_are_the_layer(bench, corrected, tmp_path):
    widget, layer = corrected
    assert (layer.data != widget.outcome.result.labels).any()
    for name, read in {"labels.tif": tifffile.imread, "labels.zarr": lambda path: read_pyramid(path)[0]}.items():
        widget.write_labels(tmp_path / name)
        bench.settle(widget)
        np.testing.assert_array_equal(read(tmp_path / name), layer.data)


def test_sizes_and_scores_follow_painting_and_undo(bench, corrected, discs):
    widget, layer = corrected
    for row in widget.class_table.summary.rows:
        inside = layer.data == row["class_id"]
        assert (row["size"], row["mean"]) == (inside.sum(), pytest.approx((discs[0][inside].mean(),)))
        assert row["size_lower"] <= row["size"] <= row["size_upper"]
    assert f"Accuracy {((layer.data == 2) == discs[1]).mean():.2%}" in widget.scores.value
    layer.undo()
    layer.undo()
    bench.settle(widget)
    assert not widget.corrections()
    assert [row["size"] for row in widget.class_table.summary.rows] == [
        row["size"] for row in widget.outcome.result.summary()
    ]


@pytest.mark.parametrize("name", ["Evidential EM", "Gaussian mixture"])
def test_one_corrected_pixel_moves_the_table_by_one(bench, viewer, discs, name):
    viewer.add_image(np.stack([np.dstack([discs[0]] * 2) + np.random.default_rng(0).random((80, 80, 2))] * 2))
    widget = bench.open(name, axes="tyxc")
    bench.run(widget).data_setitem(tuple(np.array([[1], [0], [0], [0]])), 2)
    bench.settle(widget)
    rows = zip(widget.class_table.summary.rows, widget.outcome.result.summary(), [0, 0, -1, 1], strict=True)
    for row, original, change in rows:
        assert row["item"] == original["item"]
        for column in ("size", "size_lower", "size_upper"):
            assert row[column] - original[column] == change
        assert row["spread"] == pytest.approx(original["spread"], rel=0.02)


def test_corrections_outlive_a_new_sensitivity_and_a_new_run(bench, corrected, discs):
    widget, layer = corrected
    dab = layer.data[35:45, 35:45].copy()
    expected = ne.evidential_em(discs[0], sensitivity=0.8).labels.copy()
    assert (expected[:40, :40] == 2).sum() > (widget.outcome.result.labels[:40, :40] == 2).sum()
    expected[:40, :40], expected[35:45, 35:45] = 1, dab
    widget.sensitivity.value = 0.8
    for _ in range(2):
        bench.settle(widget)
        assert bench.outputs("segmentation") == [layer]
        np.testing.assert_array_equal(layer.data, expected)
        assert widget.class_table.summary.rows[1]["size"] == (expected == 2).sum()
        widget.run.native.click()
    bench.settle(widget)
    widget.find_objects.native.click()
    bench.settle(widget)
    assert not bench.outputs("objects")[0].data[10:30, 10:30].any()
    widget.correct.native.click()
    assert (widget.viewer.layers.selection.active, bench.outputs("objects")[0].visible) == (layer, False)
    widget.class_names.rows[1][0].click()
    assert (layer.mode, layer.selected_label, widget.seeds.value) == ("paint", 1, None)


def test_corrections_follow_classes_that_change_ids():
    labels = 1 + np.tri(20, dtype=np.uint8)
    painted = labels.copy()
    painted[15, 2] = 1
    corrections = Corrections(Axes("yx", (20, 20))).after_edit(labels, painted, labels, 0)
    np.testing.assert_array_equal(corrections.renumbered_for(3 - labels, (1, 2)).over(3 - labels), 3 - painted)
    np.testing.assert_array_equal(corrections.renumbered_for(labels, (1, 2)).over(labels), painted)


def test_corrections_that_cannot_be_carried_stay_in_their_layer(bench, viewer, discs):
    viewer.add_image(np.stack([discs[0], discs[0].T]))
    widget = bench.open("K-means", axes="cyx")
    first = bench.run(widget)
    first.paint((40, 40), 2)
    painted = first.data.copy()
    widget.axes.value = "tyx"
    assert bench.run(widget) is not first
    np.testing.assert_array_equal(first.data, painted)
