"""Saving the work, and taking it up again."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_evidence.widgets.work import archive


def start_afresh(bench):
    bench.viewer.window.remove_dock_widget("all")
    bench.viewer.layers.clear()


def on_show(viewer):
    return {layer.name: (np.asarray(layer.data).tolist(), layer.visible, list(layer.scale)) for layer in viewer.layers}


@pytest.fixture
def saved(bench, viewer, discs, tmp_path):
    """The path of saved work with strokes, a correction and changed settings, and what the viewer showed then."""
    (folder := tmp_path / "project").mkdir()
    tifffile.imwrite(folder / "cells.tif", discs[0])
    viewer.open(folder / "cells.tif", plugin="napari")[0].scale = (2, 2)
    widget = bench.open(sensitivity=0.3, pixel_size="0.5 um", class_names={2: "nuclei"}, show_uncertainty=True)
    widget.new_seeds.native.click()
    widget.seeds.value.paint((40, 40), 1)
    widget.seeds.value.paint((20, 20), 2)
    bench.run(widget).fill((60, 60), 1)
    widget.save_work(folder / "cells.evidence")
    bench.settle(widget)
    shown = on_show(viewer), widget.class_table.summary.rows
    start_afresh(bench)
    return folder / "cells.evidence", shown


def test_opening_the_file_resumes_the_work_after_a_move(bench, viewer, saved, tmp_path):
    path, shown = saved
    assert "layer_0" not in archive.read_work(path).arrays
    viewer.open(path.parent.rename(tmp_path / "moved") / path.name, plugin="napari-evidence")
    widget = bench.open()
    bench.settle(widget)
    assert (on_show(viewer), widget.class_table.summary.rows) == shown
    assert (widget.sensitivity.value, widget.pixel_size.value) == (0.3, "0.5 x 0.5 µm")
    assert widget.status.value.startswith("Resumed cells.evidence.")
    widget.seeds.value.paint((5, 40), 1)
    layer = bench.run(widget)
    assert (layer.data[60, 60], layer.data[20, 60], widget.outcome.result.labels[60, 60]) == (1, 2, 2)


def test_missing_image_is_named_and_may_be_opened_first(bench, viewer, saved, tmp_path):
    path, shown = saved
    elsewhere = path.with_suffix(".tif").rename(tmp_path / "renamed.tif")
    widget = bench.open()
    widget.resume_work(path)
    assert "cells.tif is not there" in widget.status.value
    assert not viewer.layers
    viewer.open(elsewhere, plugin="napari")
    widget.resume_work(path)
    bench.settle(widget)
    assert on_show(viewer) == shown[0]


def test_foreign_damaged_and_newer_files_are_refused(bench, saved):
    path, _ = saved
    whole, widget = path.read_bytes(), bench.open()
    for content, words in {b"text": "is not saved work", whole[: len(whole) // 2]: "is damaged"}.items():
        path.write_bytes(content)
        widget.resume_work(path)
        assert words in widget.status.value
    for version, words in {archive.VERSION: "is damaged", archive.VERSION + 1: "newer napari-evidence"}.items():
        with path.open("wb") as file:
            header = json.dumps({"format": archive.FORMAT, "version": version})
            np.savez(file, header=np.frombuffer(header.encode(), np.uint8))
        widget.resume_work(path)
        assert words in widget.status.value


def test_failed_save_leaves_the_earlier_file(bench, viewer, saved, monkeypatch):
    def full_disk(file, **_):
        file.write(b"PK half")
        raise OSError("No space left on device")

    path, _ = saved
    before = path.read_bytes()
    viewer.add_image(np.eye(9))
    widget = bench.open()
    monkeypatch.setattr(np, "savez_compressed", full_disk)
    widget.save_work(path)
    bench.settle(widget)
    assert "No space" in widget.status.value
    assert (path.read_bytes(), len(list(path.parent.iterdir()))) == (before, 2)


def test_stack_of_files_and_shapes_are_kept_without_a_run(bench, viewer, discs, tmp_path):
    for index in range(2):
        tifffile.imwrite(tmp_path / f"{index}.tif", discs[0] + index)
    viewer.open(sorted(tmp_path.glob("*.tif")), stack=True, plugin="napari")
    shapes = viewer.add_shapes([[[5, 5], [70, 70]]], shape_type="rectangle")
    widget = bench.open("K-means", axes="tyx", mask=shapes, classes=3)
    widget.save_work(tmp_path / "work.evidence")
    bench.settle(widget)
    shown = on_show(viewer)
    start_afresh(bench)
    widget = bench.open("K-means")
    widget.resume_work(tmp_path / "work.evidence")
    assert on_show(viewer) == shown
    assert (widget.axes.value, widget.classes.value, widget.mask.value.name) == ("tyx", 3, shapes.name)


@pytest.mark.parametrize(("name", "sample"), [("Change detection", "change_pair"), ("Shape model EM", "shape_stack")])
def test_other_methods_resume(bench, viewer, tmp_path, name, sample):
    viewer.open_sample("napari-evidence", sample)
    widget = bench.open(name, max_iterations=2)
    labels = bench.run(widget).data
    widget.save_work(tmp_path / "work.evidence")
    bench.settle(widget)
    start_afresh(bench)
    viewer.open(tmp_path / "work.evidence", plugin="napari-evidence")
    bench.settle(widget := bench.open(name))
    assert widget.has_result
    np.testing.assert_array_equal(bench.outputs("segmentation")[0].data, labels)


def test_work_of_format_version_1_resumes(bench, viewer):
    """The files in golden/ stand for a user's. Never remake them."""
    viewer.open(Path(__file__).parent / "golden" / "cells.evidence", plugin="napari-evidence")
    widget = bench.open()
    bench.settle(widget)
    assert (widget.sensitivity.value, widget.pixel_size.value) == (0.3, "0.5 x 0.5 µm")
    assert np.unique(widget.seeds.value.data).tolist() == [0, 1, 2]
    layer = bench.run(widget)
    assert (layer.data[60, 60], layer.data[20, 60]) == (1, 2)


def test_added_channels_resume_in_their_order(bench, viewer, discs, tmp_path):
    tifffile.imwrite(tmp_path / "last.tif", discs[0] // 3)
    viewer.add_image(discs[0], name="first")
    more = [viewer.add_image(255 - discs[0], name="second"), *viewer.open(tmp_path / "last.tif", plugin="napari")]
    widget = bench.open("K-means", image=viewer.layers["first"], more_channels=more)
    labels = bench.run(widget).data
    widget.save_work(tmp_path / "work.evidence")
    bench.settle(widget)
    start_afresh(bench)
    viewer.open(tmp_path / "work.evidence", plugin="napari-evidence")
    bench.settle(widget := bench.open("K-means"))
    np.testing.assert_array_equal(widget.outcome.result.labels, labels)
    assert [layer.name for layer in viewer.layers][:3] == ["first", "second", "last"]


def test_dates_that_differ_only_far_from_the_middle_resume_as_two(bench, viewer, tmp_path):
    before = np.random.default_rng(0).integers(50, 100, (400, 400), np.uint8)
    after = before.copy()
    after[:40, :40] += 100
    for name, image in {"before.tif": before, "after.tif": after}.items():
        tifffile.imwrite(tmp_path / name, image)
        viewer.open(tmp_path / name, plugin="napari")
    widget = bench.open("Change detection")
    widget.save_work(tmp_path / "work.evidence")
    bench.settle(widget)
    start_afresh(bench)
    widget = bench.open("Change detection")
    widget.resume_work(tmp_path / "work.evidence")
    np.testing.assert_array_equal([widget.before.value.data, widget.after.value.data], [before, after])


def test_corrections_of_another_reading_are_not_saved_in_the_wrong_place(bench, viewer, discs, tmp_path):
    viewer.add_image(np.array([discs[0]] * 2))
    widget = bench.open("K-means", axes="cyx")
    bench.run(widget).paint((60, 60), 1)
    widget.axes.value = "zyx"
    widget.save_work(tmp_path / "work.evidence")
    bench.settle(widget)
    assert "another Read as" in widget.status.value
    assert not (tmp_path / "work.evidence").exists()
