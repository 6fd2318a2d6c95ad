"""Apply to a folder."""

import threading

import imageio.v3 as imageio
import numpy as np
import pytest
import tifffile

import napari_evidence as ne
from napari_evidence.batch.cli import jobs
from napari_evidence.batch.formats import describe_image
from napari_evidence.core import simulation


@pytest.fixture
def folder(bench, viewer, discs, tmp_path):
    """Four files whose second channel has the discs. The first is open."""
    noise = np.random.default_rng(0).integers(0, 255, (80, 80), np.uint8)
    for index in range(4):
        stack = np.stack([noise, np.roll(discs[0], 3 * index, axis=0)])
        tifffile.imwrite(tmp_path / f"field{index}.tif", stack, imagej=True, metadata={"axes": "CYX"})
    viewer.open(tmp_path / "field0.tif", plugin="napari")
    return tmp_path


@pytest.mark.parametrize("uses", ["model", "options"])
def test_folder_gets_the_channel_and_options_and_a_row_opens(bench, viewer, folder, uses):
    (folder / "broken.tif").write_bytes(b"no image")
    widget = bench.open(channels=[1], sensitivity=0.5, folder_uses=uses)
    bench.run(widget)
    widget.apply_to_folder(folder)
    bench.settle(widget)
    assert "4 done, 0 skipped, 1 failed" in widget.status.value
    rows = widget.folder.table.rows
    assert [row["image"] for row in rows] == ["broken.tif", *(f"field{index}.tif" for index in range(4))]
    assert rows[0]["result"].startswith("failed")

    image = tifffile.imread(folder / "field3.tif")
    model = widget.outcome.result.model
    expected = model.apply(image[1]) if uses == "model" else ne.evidential_em(image[1], sensitivity=0.5)
    widget.folder.table.row_clicked.emit(rows[-1])
    source, labels = (layer for layer in viewer.layers if layer.visible)
    np.testing.assert_array_equal(source.data, image)
    np.testing.assert_array_equal(labels.data, expected.labels)
    assert labels.get_color(expected.background)[3] == 0
    widget.new_seeds.native.click()
    assert (widget.image.value.visible, source.visible, labels.visible) == (True, False, False)


def test_cancel_stops_a_folder(bench, folder, monkeypatch):
    reached, gate, load = threading.Event(), threading.Event(), jobs.load

    def held(*arguments):
        reached.set()
        gate.wait(60)
        return load(*arguments)

    monkeypatch.setattr(jobs, "load", held)
    widget = bench.open("K-means", folder_uses="options")
    widget.apply_to_folder(folder)
    bench.until(lambda: reached.is_set() and "0 of 4 files" in widget.status.value)
    widget.cancel.native.click()
    assert not widget.busy
    bench.qtbot.wait(500)
    gate.set()
    bench.settle(widget)
    assert len(list((folder / "results").glob("*_labels.tif"))) < 4


def test_what_cannot_go_to_a_folder_is_named(bench, folder):
    widget = bench.open("K-means", axes="tyx")
    for words in ("no model yet", "Shared model"):
        widget.apply_to_folder(folder)
        assert words in widget.status.value
        bench.run(widget)
    widget.apply_to_folder(folder / "absent")
    assert "Choose a folder under Images" in widget.status.value


def test_stack_of_files_teaches_a_folder_of_them(bench, viewer, tmp_path):
    for index, image in enumerate(simulation.shape_stack(3)[0]):
        imageio.imwrite(tmp_path / f"{index}.png", image)
    viewer.open(sorted(tmp_path.iterdir()), stack=True, plugin="napari")
    widget = bench.open("Shape model EM", max_iterations=2)
    bench.run(widget)
    widget.apply_to_folder(tmp_path)
    bench.settle(widget)
    assert widget.status.value.startswith("3 done")


def test_two_folders_of_dates(bench, viewer, tmp_path):
    for name, image in zip(("before", "after"), simulation.change_pair(), strict=False):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "place.tif", image)
        viewer.add_image(image)
    widget = bench.open("Change detection", folder_after=tmp_path / "after")
    layer = bench.run(widget)
    widget.apply_to_folder(tmp_path / "before", tmp_path / "out")
    bench.settle(widget)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out" / "place_labels.tif"), layer.data)


@pytest.mark.parametrize("size", ["0.5 um", "0.5 microns"])
def test_reading_and_pixel_size_that_the_user_set_reach_the_folder(bench, folder, size):
    widget = bench.open("K-means", axes="tyx", pixel_size=size, folder_uses="options", folder_objects=True)
    widget.apply_to_folder(folder)
    bench.settle(widget)
    file = describe_image(folder / "results" / "field1_labels.tif")
    assert (file.axes, file.spacing_along("yx"), file.unit) == ("tyx", (0.5, 0.5), "micrometer")
    assert (folder / "results" / "field1_objects.csv").exists()


@pytest.mark.parametrize("scope", ["all", "painted"])
def test_model_that_leans_on_the_strokes_position_warns_and_previews(bench, viewer, discs, tmp_path, scope):
    seeds = np.zeros((80, 80), np.uint8)
    seeds[39:42], seeds[:, 39:42], seeds[17:24, 17:24] = 1, 1, 2
    viewer.add_image(discs[0])
    widget = bench.open(seeds=viewer.add_labels(seeds), scope=scope)
    assert (bench.run(widget).data[60, 60] == 2) == (scope == "all")
    widget.save_model(tmp_path / "model.npz")
    bench.settle(widget)
    assert ("where the strokes lie" in widget.status.value) == (scope == "painted")
    widget.preview_folder.native.click()
    bench.settle(widget)
    alone = ne.load_model(tmp_path / "model.npz").apply(discs[0]).labels
    np.testing.assert_array_equal(bench.outputs("outline")[0].data, alone)


def test_a_new_fit_for_each_file_does_not_drop_the_prior_in_silence(bench, viewer, folder):
    widget = bench.open(folder_uses="options")
    widget.class_prior.value = viewer.add_image(np.full((2, 80, 80), 0.5))
    widget.apply_to_folder(folder)
    assert "would not know your prior" in widget.status.value
    assert not (folder / "results").exists()
