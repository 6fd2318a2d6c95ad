"""Files that napari cannot open by itself."""

from pathlib import Path

import npe2
import numpy as np
import pytest
from batch import vendors

from napari_evidence.batch.cli.monitor import Monitor
from napari_evidence.batch.cli.plan import Plan
from napari_evidence.batch.cli.running import run
from napari_evidence.batch.formats import read_labels, write_labels
from napari_evidence.batch.formats.registry import ENDINGS

FIELDS = vendors.two_fields()


@pytest.fixture
def opened(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda path, **how: bench.viewer.open(path, plugin="napari-evidence", **how)


def test_the_manifest_offers_every_format_that_napari_lacks(viewer):
    offered = npe2.PluginManager.instance().get_manifest("napari-evidence").contributions.readers[0].filename_patterns
    lacking = {f"*{ending}" for ending, family in ENDINGS.items() if family not in ("tiff", "ordinary", "ome_zarr")}
    assert set(offered) - {""} == lacking


def test_each_series_is_a_layer_and_the_widget_gives_the_commands_labels(bench, opened):
    vendors.write_nd2("a.nd2", FIELDS)
    first, second = opened("a.nd2")
    assert [(layer.name, layer.visible) for layer in (first, second)] == [("a field 0", True), ("a field 1", False)]
    np.testing.assert_array_equal(second.data, FIELDS[1])
    assert (first.axis_labels, tuple(first.scale)) == (tuple("czyx"), (1, *vendors.SPACING))
    assert (str(first.units[-1]), first.metadata["channel_names"]) == ("micrometer", vendors.NAMES)
    run([Path("a.nd2")], Plan(Path("out"), "kmeans"), Monitor())
    labels = bench.run(bench.open("K-means", image=first))
    np.testing.assert_array_equal(np.squeeze(labels.data), read_labels(Path("out/a_labels.tif")).data)


def test_a_dicom_series_opens_from_its_folder_or_files_and_its_labels_lie_on_it(opened):
    vendors.write_dicom("scan", FIELDS[0, 0])
    run([Path("scan")], Plan(Path("out"), "kmeans"), Monitor())
    (scan,), (stack,) = opened("scan"), opened(sorted(Path("scan").iterdir()), stack=True)
    (labels,) = opened("out/scan_labels.nii.gz")
    np.testing.assert_array_equal([scan.data, stack.data], [FIELDS[0, 0]] * 2)
    np.testing.assert_array_equal(labels.data == 2, scan.data > 500)
    np.testing.assert_allclose(labels.extent.world, scan.extent.world, atol=1e-4)
    assert labels.metadata["napari_evidence"]["background"] == 1


def test_a_large_pyramid_keeps_its_levels_and_place(opened, monkeypatch):
    monkeypatch.setattr("napari_evidence.batch.formats.ome_zarr.LAZY_FROM", 0)
    write_labels(Path("a.ome.zarr"), np.ones((1, 1100, 600), np.uint8), axes="tyx", spacing=(2, 3), origin=(5, 7))
    (labels,) = opened("a.ome.zarr")
    assert labels.level_shapes.tolist() == [[1100, 600], [550, 300], [275, 150]]
    assert (tuple(labels.scale), tuple(labels.translate)) == ((2, 3), (5, 7))


def test_a_damaged_file_is_named(opened):
    Path("a.lif").write_text("not an image")
    with pytest.raises(ValueError, match=r"a\.lif: .* export it again"):
        opened("a.lif")
