"""Axes, channel names, pixel sizes and units: the viewer and the command line give one answer."""

import imageio.v3 as imageio
import numpy as np
import pytest
import rasterio
import tifffile
from typer.testing import CliRunner

from napari_evidence.batch.cli import app
from napari_evidence.batch.formats import describe_image


def sizes(widget):
    return [(row["size"], row["unit"]) for row in widget.class_table.summary.rows]


def test_file_speaks_for_a_layer_that_napari_read(bench, viewer, discs, tmp_path):
    stack = np.stack([np.stack([discs[0], discs[0][::-1] // 2])] * 5)
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DNA", "actin"]}, "PhysicalSizeZ": 4.0}
    metadata |= {"PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5}
    tifffile.imwrite(path := tmp_path / "cells.ome.tif", stack, metadata=metadata)
    viewer.open(path, plugin="napari")
    widget = bench.open()
    assert (widget.axes.value, widget.pixel_size.value) == ("zcyx", "4 x 0.5 x 0.5 µm")
    assert [widget.channels.native.item(row).text() for row in range(2)] == ["DNA", "actin"]
    layer = bench.run(widget)
    assert CliRunner().invoke(app, ["segment", str(path), "-o", str(tmp_path / "out")]).exit_code == 0
    np.testing.assert_array_equal(layer.data[:, 0], tifffile.imread(tmp_path / "out" / "cells_labels.tif"))
    assert sizes(widget) == [(count, "µm³") for count in np.bincount(layer.data.ravel())[1:]]


@pytest.mark.parametrize(
    ("typed", "spacing", "unit"),
    [
        ("0.5 um", (0.5, 0.5, 0.5), "µm"),
        ("2 x 0.5µm", (2, 0.5, 0.5), "µm"),
        ("4,1,1 nm", (4, 1, 1), "nm"),
        ("2,5; 0,5; 0,5 mm", (2.5, 0.5, 0.5), "mm"),
        ("2,0.5,0.5", (2, 0.5, 0.5), None),
        ("", (3, 3, 3), None),
    ],
)
def test_typed_pixel_size(bench, viewer, typed, spacing, unit):
    viewer.add_image(np.ones((3, 20, 20)), scale=(3, 3, 3))
    request = bench.open("K-means", pixel_size=typed).inputs.request({})
    assert (request.spacing, request.unit) == (spacing, unit)


@pytest.mark.parametrize("typed", ["big", "0 um", "-1", "1 2 3", "5 seconds", "1 banana"])
def test_pixel_size_that_is_none_is_refused(bench, viewer, discs, typed):
    viewer.add_image(discs[0])
    widget = bench.open("K-means", pixel_size=typed)
    assert bench.run(widget) is None
    assert "is no pixel size" in widget.status.value


def test_units_differ_between_axes(bench, viewer, discs):
    viewer.add_image(np.stack([discs[0]] * 2), scale=(2000, 0.5, 0.5), units=("nm", "um", "um"))
    widget = bench.open("K-means")
    counts = np.bincount(bench.run(widget).data.ravel())[1:]
    assert sizes(widget) == [(count / 2, "µm³") for count in counts]


def test_units_differ_between_layers(bench, viewer, discs):
    seeds = np.zeros((80, 80), np.uint8)
    seeds[0, :9], seeds[20, 16:24] = 1, 2
    viewer.add_image(discs[0], scale=(0.5, 0.5), translate=(10, 0), units="um")
    strokes = viewer.add_labels(seeds, scale=(500, 500), translate=(10_000, 0), units="nm")
    widget = bench.open("K-means", seeds=strokes)
    bench.run(widget)
    np.testing.assert_array_equal(widget.outcome.inputs.overlays["seeds"], seeds)
    viewer.cursor.position = (20_000, 10_000)
    assert "here: foreground" in widget.evidence.value


@pytest.mark.parametrize("name", ["labels.tif", "labels.zarr"])
def test_written_labels_keep_position_and_unit(bench, viewer, discs, tmp_path, name):
    viewer.add_image(discs[0], scale=(0.5, 0.25), translate=(10, -3), units="um")
    widget = bench.open("K-means")
    bench.run(widget)
    widget.write_labels(tmp_path / name)
    bench.settle(widget)
    file = describe_image(tmp_path / name)
    assert (file.spacing_along("yx"), file.unit) == ((0.5, 0.25), "micrometer")
    assert file.origin == pytest.approx({"y": 10, "x": -3})


def test_labels_of_a_map_keep_its_projection(bench, viewer, discs, tmp_path):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(tmp_path / "map.tif", "w", "GTiff", 80, 80, 1, dtype="uint8", **place) as file:
        file.write(discs[0], 1)
    viewer.open(tmp_path / "map.tif", plugin="napari")
    widget = bench.open("K-means")
    bench.run(widget)
    widget.write_labels(tmp_path / "labels.tif")
    bench.settle(widget)
    with rasterio.open(tmp_path / "labels.tif") as file:
        assert {"crs": file.crs, "transform": file.transform} == place


def test_alpha_of_a_grey_file_is_no_channel(bench, viewer, discs, tmp_path):
    imageio.imwrite(tmp_path / "grey.png", np.dstack([discs[0], 255 * np.tri(80, dtype=np.uint8)]))
    viewer.open(tmp_path / "grey.png", plugin="napari")
    assert bench.open("K-means").channels.value == [0]


def test_nodata_of_the_file_is_left_out_until_the_layer_gets_other_data(bench, viewer, discs, tmp_path):
    missing = np.tri(80, k=-60, dtype=bool)
    stored = np.where(missing, -9999, discs[0].astype(np.int16))
    tifffile.imwrite(tmp_path / "map.tif", stored, extratags=[(42113, "s", 0, "-9999")])
    (layer,) = viewer.open(tmp_path / "map.tif", plugin="napari")
    widget = bench.open("K-means")
    np.testing.assert_array_equal(bench.run(widget).data == 0, missing)
    layer.data = discs[0]
    assert bench.run(widget).data.all()
