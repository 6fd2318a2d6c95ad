"""Painting, and everything that a user can do in the middle of a run."""

import gc
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
import qtpy
import zarr

import napari_evidence as ne
from napari_evidence.widgets.messages import Failure, Pause, Picture, Progress, Value
from napari_evidence.widgets.running import segmenting
from napari_evidence.widgets.running.runner import Runner


def complete(layer):
    return layer.metadata["napari_evidence"]["complete"]


@pytest.fixture
def painting(bench, viewer, scene):
    """A live widget with a stroke of each class, and its seeds layer."""
    viewer.add_image(scene[0])
    widget = bench.open()
    widget.new_seeds.native.click()
    seeds = widget.seeds.value
    seeds.brush_size = 12
    seeds.paint((10, 10), 2)
    seeds.paint((70, 100), 7)
    widget.live.value = True
    bench.settle(widget)
    return widget, seeds


def assert_settles(bench, widget, **options):
    bench.settle(widget)
    (layer,) = bench.outputs("segmentation")
    expected = ne.evidential_em(widget.image.value.data, seeds=widget.seeds.value.data, **options)
    np.testing.assert_array_equal(layer.data, expected.labels)
    assert complete(layer)
    return layer


def test_stroke_erase_undo_and_option_each_refit(bench, viewer, painting):
    widget, seeds = painting
    layer = assert_settles(bench, widget)
    assert layer.get_color(2)[3] == 0
    np.testing.assert_allclose(layer.get_color(7), seeds.get_color(7))
    camera = viewer.scene.camera.center, viewer.scene.camera.zoom
    for action in (lambda: seeds.paint((150, 100), 9), seeds.undo, seeds.redo, lambda: seeds.paint((150, 100), 0)):
        action()
        assert not complete(layer)
        assert assert_settles(bench, widget) is layer
        assert len(bench.outputs("mass")) == len(np.unique(seeds.data)) - 1
    widget.alpha.value = 0.1
    assert_settles(bench, widget, alpha=0.1)
    assert (viewer.layers.selection.active, seeds.mode, seeds.brush_size) == (seeds, "paint", 12)
    assert (viewer.scene.camera.center, viewer.scene.camera.zoom) == camera


def test_undo_on_seeds_that_are_not_in_memory(bench, viewer, scene):
    viewer.add_image(np.stack([scene[0]] * 2))
    seeds = viewer.add_labels(zarr.zeros((2, *scene[0].shape), dtype="uint16"))
    widget = bench.open("K-means", seeds=seeds, live=True)
    for pixel, class_id in {(0, 10, 10): 1, (0, 70, 100): 2, (0, 150, 100): 300}.items():
        seeds.paint(pixel, class_id)
    bench.settle(widget)
    viewer.dims.set_point(0, 1)
    assert not widget.busy
    seeds.undo()
    bench.settle(widget)
    assert widget.outcome.result.class_ids == (1, 2)


def test_fifty_quick_strokes(bench, painting, qtbot, scene):
    widget, seeds = painting
    rng = np.random.default_rng(0)
    for _ in range(50):
        pixel = tuple(rng.integers(scene[1].shape))
        seeds.paint(pixel, 2 if scene[1][pixel] == 1 else 7)
        qtbot.wait(int(rng.integers(15)))
    assert_settles(bench, widget)


def test_neither_outputs_nor_looking_around_refit(bench, viewer, painting, qtbot):
    widget, seeds = painting
    outcome = widget.outcome
    seeds.refresh()
    seeds.name = "renamed"
    viewer.add_image(np.eye(5))
    qtbot.wait(100)
    assert widget.outcome is outcome
    assert not widget.busy


def test_strokes_reuse_the_features(bench, painting):
    widget, seeds = painting
    before = widget._memory.kept._last
    seeds.paint((150, 100), 2)
    assert_settles(bench, widget)
    assert widget._memory.kept._last is before is not None


def test_one_painted_class_corrects_the_automatic_result(bench, viewer, discs):
    viewer.add_image(discs[0])
    widget = bench.open(live=True)
    widget.class_names.rows[1][0].click()
    widget.seeds.value.brush_size = 22
    widget.seeds.value.paint((20, 20), 1)
    bench.settle(widget)
    labels = bench.outputs("segmentation")[0].data
    assert (labels[20, 20], labels[40, 40], widget.outcome.result.class_ids) == (1, 1, (1, 2))


def test_baseline_asks_for_a_second_painted_class(bench, viewer, scene):
    viewer.add_image(scene[0])
    widget = bench.open("K-means", live=True)
    widget.new_seeds.native.click()
    widget.seeds.value.paint((10, 10), 1)
    bench.settle(widget)
    assert "second class" in widget.status.value


def test_sensitivity_needs_no_fit(bench, viewer, scene, monkeypatch):
    viewer.add_image(scene[0])
    widget = bench.open()
    layer = bench.run(widget)
    before = layer.data.copy()
    monkeypatch.setattr(segmenting, "fit", None)
    for value in (0.2, -0.5, 0.9):
        widget.sensitivity.value = value
    bench.settle(widget)
    np.testing.assert_array_equal(layer.data, ne.evidential_em(scene[0], sensitivity=0.9).labels)
    assert (layer.data != before).any()
    assert layer.metadata["napari_evidence"]["options"]["sensitivity"] == 0.9


def test_late_reply_is_dropped_and_any_error_is_reported(bench, viewer):
    gate, received = threading.Event(), []

    def slow():
        yield Progress("started")
        gate.wait()
        yield Value("stale")

    def failing():
        yield Value("fresh")
        raise RuntimeError

    widget = bench.open()
    runner = Runner(widget.native)
    runner.start(slow(), received.append)
    bench.until(lambda: received)
    runner.start(failing(), received.append)
    gate.set()
    bench.settle(runner)
    assert [type(message) for message in received] == [Progress, Value, Failure]
    assert received[1].value == "fresh"


def test_segmentation_overtakes_the_maps_that_wait(bench):
    sent, received = threading.Event(), []

    def job():
        for title, complete in [("segmentation", False), ("conflict", False), ("segmentation", True)]:
            yield Picture(title, title, np.eye(2), complete)
        sent.set()

    runner = Runner(bench.open().native)
    runner.start(job(), received.append)
    assert sent.wait(60)  # The event loop stalls.
    bench.settle(runner)
    assert [(picture.title, picture.complete) for picture in received] == [("segmentation", True), ("conflict", False)]


def test_paused_job_goes_on_once_drawn_or_ends_once_cancelled(bench, monkeypatch):
    monkeypatch.setattr("napari_evidence.widgets.running.runner._LONGEST_PAUSE_SECONDS", 600)
    pausing, received = threading.Event(), []

    def job():
        yield Progress("before")
        pausing.set()
        yield Pause()
        yield Value(len(received))

    runner = Runner(bench.open().native)
    runner.start(job(), received.append)
    assert pausing.wait(60)
    runner.start(job(), received.append)
    bench.settle(runner)
    assert [type(message) for message in received] == [Progress, Value]
    assert received[1].value == 1


@pytest.mark.parametrize("interruption", ["cancel", "delete the image", "close the dock"])
def test_stopping_in_mid_run(bench, on_screen, viewer, scene, slow_mixture, interruption):
    source = viewer.add_image(scene[0])
    widget = bench.open("Gaussian mixture", **slow_mixture)
    widget.run.native.click()
    bench.until(lambda: bench.outputs("segmentation"))
    assert widget.busy
    {
        "cancel": widget.cancel.native.click,
        "delete the image": lambda: viewer.layers.remove(source),
        "close the dock": lambda: bench.close(widget),
    }[interruption]()
    assert not widget.busy
    bench.settle(widget)
    assert widget.outcome is None
    assert not complete(bench.outputs("segmentation")[0])


def test_renaming_and_deleting_in_mid_run(bench, viewer, scene):
    viewer.add_image(np.eye(9))
    source = viewer.add_image(scene[0])
    widget = bench.open(image=source, show_conflict=True)
    layer = bench.run(widget)
    widget.run.native.click()
    source.name, layer.name = "renamed source", "renamed output"
    viewer.layers.remove(bench.outputs("conflict")[0])
    bench.settle(widget)
    assert widget.image.value is source
    assert (bench.outputs("segmentation"), layer.name, complete(layer)) == ([layer], "renamed output", True)
    widget.run.native.click()
    viewer.layers.remove(layer)
    bench.settle(widget)
    np.testing.assert_array_equal(bench.outputs("segmentation")[0].data, layer.data)
    assert len(bench.outputs("conflict")) == 1


CLOSING = """
import napari
from qtpy.QtCore import QTimer

viewer = napari.Viewer()
viewer.open_sample("napari-evidence", "micrograph")
_, widget = viewer.window.add_plugin_dock_widget("napari-evidence", "Gaussian mixture")
assert "in the background" in widget.compiling.value
widget.tolerance.value, widget.max_iterations.value = 0.0, 10_000
widget.run.native.click()
viewer.layers.events.inserted.connect(lambda _: QTimer.singleShot(0, viewer.close))
napari.run()
print("finished" if widget.outcome else "stopped")
"""


def test_closing_the_viewer_in_mid_run():
    """In a process of its own, which must then end cleanly."""
    process = subprocess.run([sys.executable, "-c", CLOSING], capture_output=True, text=True, timeout=240)
    assert (process.returncode, process.stdout.strip()) == (0, "stopped"), process.stderr
    assert "Traceback" not in process.stderr


def test_two_widgets_at_once(bench, viewer, scene):
    source = viewer.add_image(scene[0])
    widgets = {ne.evidential_em: bench.open(), ne.kmeans: bench.open("K-means")}
    for widget in widgets.values():
        widget.live.value = True
    bench.settle(*widgets.values())
    for function, widget in widgets.items():
        np.testing.assert_array_equal(widget.outputs.layer(source, "segmentation").data, function(scene[0]).labels)


def test_a_hundred_runs_grow_nothing(bench, viewer, scene):
    viewer.add_image(scene[0])
    widget = bench.open("Gaussian mixture", max_iterations=2)

    def footprint(runs):
        for _ in range(runs):
            bench.run(widget)
        gc.collect()
        return len(viewer.layers), threading.active_count()

    before = footprint(90)
    tracemalloc.start()
    footprint(2)
    memory = tracemalloc.get_traced_memory()[0]
    after = footprint(8)
    growth = tracemalloc.get_traced_memory()[0] - memory
    tracemalloc.stop()
    assert after == before
    assert growth < 8 * scene[0].size / 2  # Half of what the smallest array of each run would add.


def test_closed_dock_frees_the_widget_and_its_result(bench, viewer, scene, collect):
    viewer.add_image(scene[0])
    widget = bench.open()
    bench.run(widget)
    result, shell = weakref.ref(widget.outcome.result), weakref.ref(widget)
    bench.close(widget)
    del widget
    collect()
    assert result() is None
    assert shell() is None or qtpy.PYSIDE6  # PySide6 never frees a magicgui container.
