"""The Objects widget, on labels that no run has made."""

import csv
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest

Y, X = np.indices((60, 150))
CELL = (X // 50 + 1).astype(np.uint8)
NUCLEI = CELL * (np.hypot(Y - 30, X % 50 - 25) < 14 - 2 * CELL)


def column(widget, name):
    return [row[name] for row in widget.inspector.table.rows]


@pytest.fixture
def opened(bench, viewer):
    viewer.add_image(10.0 * CELL, name="marker", scale=(2, 2), translate=(100, 0), units="um")
    layer = viewer.add_labels(NUCLEI.copy(), scale=(2, 2), translate=(100, 0), units="um")
    widget = bench.open("Objects")
    bench.settle(widget)
    return widget, layer


def test_the_table_is_the_layers_features_and_follows_edits(bench, opened, tmp_path):
    widget, layer = opened
    assert [column(widget, name) for name in ("mean_marker", "x", "y")] == [[10, 20, 30], [50, 150, 250], [160] * 3]
    layer.features["verdict"] = ["good", "bad", "odd"]
    layer.paint((5, 5), 9)
    bench.settle(widget)
    assert layer.features["index"].tolist() == [1, 2, 3, 9]
    assert layer.features["size"].tolist() == [4 * (layer.data == label).sum() for label in (1, 2, 3, 9)]

    widget.inspector.table.select(lambda row: row["label"] in (2, 3))
    widget.merge_objects.native.click()
    bench.settle(widget)
    assert column(widget, "label") == [1, 2, 9]
    widget.delete_objects.native.click()
    bench.settle(widget)
    assert np.unique(layer.data).tolist() == [0, 1, 9]
    layer.undo()
    layer.undo()
    bench.settle(widget)
    assert layer.features["verdict"].tolist()[:3] == ["good", "bad", "odd"]
    assert "bad" in str(layer.get_status((160, 150), world=True))


def test_rows_and_objects_select_each_other(opened, viewer):
    widget, layer = opened
    table = widget.inspector.table
    table.row_clicked.emit(table.rows[2])
    assert (layer.selected_label, viewer.scene.camera.center[1:]) == (3, (160, 250))
    layer.selected_label = 2
    assert [row["label"] for row in table.selected] == [2]
    view = {"view_direction": None, "dims_displayed": [0, 1]}
    click = SimpleNamespace(pos=np.zeros(2), type="mouse_release", position=(160, 50), modifiers=["Shift"], **view)
    list(viewer.mouse_drag_callbacks[-1](viewer, click))
    assert [row["label"] for row in table.selected] == [1, 2]


def test_a_column_colours_and_filters(bench, opened, tmp_path):
    widget, layer = opened
    usual = layer.colormap
    widget.inspector.table.select(lambda row: row["label"] == 3)
    widget.column.value, widget.colour_by_column.value = "mean_marker", True
    assert np.diff([layer.get_color(label)[1] for label in (1, 2, 3)]).min() > 0
    widget.at_least.value = "15"
    assert [layer.get_color(label)[3] for label in (1, 2, 3)] == [0, 1, 1]
    assert [row["label"] for row in widget.inspector.table.selected] == [3]
    widget.inspector.table.save(tmp_path / "t.csv")
    bench.settle(widget)
    assert [row["label"] for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines())] == ["2", "3"]
    np.testing.assert_array_equal(layer.data, NUCLEI)
    bench.close(widget)
    assert layer.colormap is usual


def test_a_mask_is_split_grown_and_related(bench, viewer):
    viewer.add_image(np.stack([CELL, 2 * CELL]), name="cells")
    cytoplasm = viewer.add_labels(abs(Y - 30) < 20)
    foci = viewer.add_labels((Y == 30) * (X % 20 == 5) * (X + 1))
    viewer.add_labels(NUCLEI > 0, name="mask")
    widget = bench.open("Objects")
    widget.find_objects.native.click()
    bench.settle(widget)
    np.testing.assert_array_equal(viewer.layers["mask objects"].data, NUCLEI)
    assert column(widget, "mean_cells_1") == [2, 4, 6]
    widget.grow_over.value, widget.children_layer.value = cytoplasm, foci
    widget.grow_objects.native.click()
    bench.settle(widget)
    np.testing.assert_array_equal(widget.objects_layer.value.data > 0, cytoplasm.data)
    assert column(widget, "children") == [3, 2, 3]


def test_a_tracked_object_has_a_row_for_each_image(bench, viewer):
    viewer.add_image(da.from_array(np.stack([CELL, 2 * CELL])), name="marker")
    layer = viewer.add_labels(np.stack([NUCLEI, NUCLEI]))
    widget = bench.open("Objects", axes="tyx")
    bench.settle(widget)
    assert column(widget, "mean_marker") == [1, 2, 3, 2, 4, 6]
    widget.inspector.table.select(lambda row: (row["item"], row["label"]) == (1, 2))
    widget.delete_objects.native.click()
    assert [np.unique(frame).tolist() for frame in layer.data] == [[0, 1, 2, 3], [0, 1, 3]]
    widget.axes.value = "zyx"
    bench.settle(widget)
    assert len(column(widget, "surface_area")) == 3


def test_layers_may_come_and_go(bench, viewer):
    widget = bench.open("Objects")
    widget.find_objects.native.click()
    layer = viewer.add_labels(0 * NUCLEI)
    viewer.add_image(np.ones((7, 7)), name="other")
    bench.settle(widget)
    layer.data = NUCLEI
    image = viewer.add_image(np.stack([CELL] * 3, -1), name="photo")
    bench.settle(widget)
    assert column(widget, "max_photo_2") == [1, 2, 3]
    viewer.layers.remove(image)
    bench.settle(widget)
    assert "max_photo_2" not in layer.features
    viewer.layers.remove(layer)
    assert not widget.inspector.table.rows


@pytest.mark.parametrize("axes", ["cyx", "yxc", "tcyx", "zcyx"])
def test_the_tab_measures_every_channel_as_the_command_does(bench, viewer, axes):
    channels = np.stack([CELL, np.random.default_rng(0).normal(100.0 * (NUCLEI > 0), 5)])
    image = {"cyx": channels, "yxc": np.moveaxis(channels, 0, -1)}.get(axes, np.stack([channels] * 3))
    viewer.add_image(image, name="image", rgb=False, scale=[1 if axis in "tc" else 2 for axis in axes])
    tab = bench.open("K-means", axes=axes, channels=[1])
    bench.run(tab)
    tab.find_objects.native.click()
    bench.settle(tab)
    rows = tab.measuring.objects.rows[:3]
    assert [[row[name] for row in rows] for name in ("mean_0", "x")] == [[1, 2, 3], [50, 150, 250]]
    tab.measuring.objects.row_clicked.emit(rows[1])
    widget = bench.open("Objects")
    bench.settle(widget)
    assert column(widget, "size")[:3] == [row["size"] for row in rows]
    assert column(widget, "mean_image_0")[:3] == [1, 2, 3]
    assert {"mean_0", "mean_image_0"} <= set(bench.outputs("objects")[0].features)


def test_the_tab_measures_both_dates(bench, viewer):
    rng = np.random.default_rng(0)
    before = viewer.add_image(rng.normal(50 + X / 5, 2), name="before")
    after = viewer.add_image(rng.normal(50 + X / 5 + 60 * (NUCLEI > 0), 2), name="after")
    tab = bench.open("Change detection", before=before, after=after)
    bench.run(tab)
    tab.find_objects.native.click()
    bench.settle(tab)
    assert [row["mean_after"] - row["mean"] for row in tab.measuring.objects.rows] == pytest.approx([60] * 3, abs=8)
