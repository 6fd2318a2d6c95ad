"""What the form shows, and the traps that it keeps a user out of."""

import threading
from unittest import mock

import numba
import numpy as np
import pytest
from napari.utils import progress
from qtpy.QtCore import Qt

import napari_evidence as ne
from napari_evidence.methods import api
from napari_evidence.widgets.compiling import compiled
from napari_evidence.widgets.messages import Value


def test_first_choices_are_in_plain_view(bench, viewer, discs):
    viewer.add_image(np.dstack([discs[0]] * 3))
    widget = bench.open()
    in_view = {field.name for field in widget if widget.main_section.isAncestorOf(field.native)}
    assert {"channels", "classes", "swap", "scope", "pixel_size", "class_names"} <= in_view
    assert not {"truth", "alpha"} & in_view


def test_click_picks_a_channel_and_shows_it(bench, viewer, qtbot, discs):
    viewer.add_image(np.stack([discs[0]] * 3), axis_labels=tuple("cyx"))
    widget = bench.open()
    chips = widget.channels.native
    for row, chosen in [(2, [2]), (0, [0, 2])]:
        qtbot.mouseClick(
            chips.viewport(), Qt.MouseButton.LeftButton, pos=chips.visualItemRect(chips.item(row)).center()
        )
        assert (sorted(widget.channels.value), viewer.dims.point[0]) == (chosen, 2)


def test_options_of_the_other_variant_are_disabled_and_not_passed(bench, viewer, discs):
    viewer.add_image(discs[0])
    widget = bench.open(sensitivity=0.5)
    assert [widget[name].enabled for name in ("sensitivity", "rule", "scope")] == [True, False, False]
    widget.variant.value = "published"
    assert [widget[name].enabled for name in ("sensitivity", "rule", "class_prior")] == [False, True, False]
    np.testing.assert_array_equal(bench.run(widget).data, ne.evidential_em(discs[0], variant="published").labels)


@pytest.mark.parametrize("name", ["Evidential EM", "K-means"])
def test_swap_exchanges_foreground_and_background(bench, viewer, discs, name):
    viewer.add_image(discs[0])
    widget = bench.open(name)
    layer = bench.run(widget)
    for disc_is_drawn in (False, True):
        widget.swap.native.click()
        bench.settle(widget)
        assert (layer.get_color(layer.data[20, 20])[3] > 0) == disc_is_drawn
        assert widget.outcome.result.foreground[40, 40] != disc_is_drawn
    widget.image.value = viewer.add_image(255 - discs[0])
    assert widget.background.value is None


def test_names_reach_layers_tables_and_models(bench, viewer, discs, qtbot, tmp_path):
    viewer.add_image(discs[0])
    widget = bench.open()
    bench.run(widget)
    qtbot.keyClicks(widget.class_names.rows[2][1], "nuclei")
    assert [layer.name for layer in bench.outputs("mass")] == ["belief: background", "belief: nuclei"]
    assert [row["class"] for row in widget.class_table.summary.rows] == ["background", "nuclei"]
    widget.save_model(tmp_path / "model.npz")
    bench.settle(widget)
    assert ne.load_model(tmp_path / "model.npz").class_names == ("", "nuclei")
    other = bench.open("K-means")
    other.apply_model(tmp_path / "model.npz")
    bench.settle(other)
    assert other.name_of(2) == "nuclei"


def test_name_and_brush_stay_with_dark_objects(bench, viewer, discs):
    """Without strokes, k-means numbers the classes by brightness. With them, 1 is the background."""
    viewer.add_image(255 - discs[0])
    widget = bench.open("K-means", class_names={2: "cells"})
    bench.run(widget)
    assert (widget.outcome.result.background, widget.name_of(1)) == (2, "cells")
    widget.class_names.rows[1][0].click()
    seeds = widget.seeds.value
    assert (viewer.layers.selection.active, seeds.mode, seeds.selected_label) == (seeds, "paint", 2)
    assert (widget.class_names.value, widget.name_of(1)) == ({2: "cells"}, "cells")


def test_segmentation_as_a_mask_means_its_foreground(bench, viewer, discs):
    viewer.add_image(255 - discs[0])
    widget = bench.open("K-means")
    first = bench.run(widget)
    foreground = widget.outcome.result.foreground
    widget.mask.value = first
    np.testing.assert_array_equal(bench.run(widget).data != 0, foreground)
    assert first.name in widget.status.value


def test_segmentation_without_a_background_is_no_mask(bench, viewer):
    viewer.add_image(np.random.default_rng(0).normal(np.arange(60) // 20, 0.05, (30, 60)))
    widget = bench.open("K-means", classes=3)
    widget.mask.value = bench.run(widget)
    bench.run(widget)
    assert "would mask nothing" in widget.status.value


def test_file_of_written_labels_as_a_mask_means_its_foreground(bench, viewer, discs, tmp_path):
    image = viewer.add_image(255 - discs[0])
    widget = bench.open("K-means")
    bench.run(widget)
    foreground = widget.outcome.result.foreground
    widget.write_labels(tmp_path / "labels.tif")
    bench.settle(widget)
    (widget.mask.value,) = viewer.open(tmp_path / "labels.tif", plugin="napari")
    assert widget.image.value is image
    np.testing.assert_array_equal(bench.run(widget).data != 0, foreground)


@pytest.mark.parametrize("slices", [(), (1,), (0, 2)])
def test_shapes_as_a_mask(bench, viewer, discs, slices):
    viewer.add_image(np.stack([discs[0]] * 3), scale=(1, 0.1, 0.1), translate=(0, 5, 0))
    box = np.array([[5.95, 0.95], [5.95, 6.95], [8.95, 6.95], [8.95, 0.95]])
    shapes = viewer.add_shapes([np.c_[[z] * 4, box] for z in slices] or [box], shape_type="rectangle")
    expected = np.zeros((3, 80, 80), bool)
    expected[list(slices) if len(slices) > 1 else ..., 10:40, 10:70] = True
    np.testing.assert_array_equal(bench.run(bench.open("K-means", mask=shapes)).data != 0, expected)


def test_copied_call_reads_shapes(bench, viewer, discs, qapp):
    viewer.add_image(discs[0])
    widget = bench.open("K-means", mask=viewer.add_shapes([[[30, 30], [25, 20]]], shape_type="ellipse"))
    layer = bench.run(widget)
    widget.copy_call.native.click()
    exec(qapp.clipboard().text(), namespace := {"viewer": viewer})
    np.testing.assert_array_equal(namespace["result"].labels, layer.data)
    assert (layer.data != 0).sum() == pytest.approx(np.pi * 25 * 20, rel=0.05)


def test_seeds_stay_with_their_image(bench, viewer, discs):
    other, first = viewer.add_image(discs[0].T), viewer.add_image(discs[0])
    widget = bench.open()
    widget.new_seeds.native.click()
    seeds = widget.seeds.value
    seeds.paint((20, 20), 1)
    widget.image.value = other
    assert widget.seeds.value is None
    np.testing.assert_array_equal(bench.run(widget).data, ne.evidential_em(other.data).labels)
    widget.image.value = first
    assert widget.seeds.value is seeds


def test_model_remembers_its_channel(bench, viewer, discs, tmp_path):
    stack = np.stack([np.random.default_rng(0).integers(0, 255, (80, 80), np.uint8), discs[0]])
    viewer.add_image(stack, axis_labels=tuple("cyx"))
    widget = bench.open(channels=[1])
    expected = bench.run(widget).data.copy()
    widget.save_model(tmp_path / "model.npz")
    bench.settle(widget)
    for data, axes in ((stack, "cyx"), (discs[0], "yx")):
        widget.image.value = image = viewer.add_image(data, axis_labels=tuple(axes))
        widget.apply_model(tmp_path / "model.npz")
        bench.settle(widget)
        np.testing.assert_array_equal(widget.outputs.layer(image, "segmentation").data, expected)


@pytest.mark.parametrize("ending", ["cancel", "napari closes"])
def test_napari_knows_of_a_run(bench, viewer, scene, slow_mixture, ending):
    viewer.add_image(scene[0])
    widget = bench.open("Gaussian mixture", **slow_mixture)
    tasks = viewer.window._task_status_manager
    widget.run.native.click()
    assert "segmenting" in tasks.get_status()[0]
    bench.until(lambda: progress._all_instances)
    widget.cancel.native.click() if ending == "cancel" else tasks.cancel_all()
    assert not (widget.busy or tasks.is_busy() or progress._all_instances)
    widget.max_iterations.value = 2
    bench.run(widget)
    assert not (tasks.is_busy() or progress._all_instances)


@pytest.mark.parametrize("name", ["Evidential EM", "Objects"])
def test_window_says_that_it_waits_for_the_compiler(bench, name):
    gate = threading.Event()

    class Held(numba.core.event.Listener):
        def on_start(self, _):
            gate.wait(60)

        def on_end(self, _):
            pass

    def job():
        with numba.core.event.install_listener("numba:compile", Held()):
            yield Value(numba.njit(lambda: 1)())

    widget = bench.open(name)
    widget.run_task(job(), lambda _: None)
    bench.until(lambda: "Waiting for code to compile" in widget.compiling.value)
    gate.set()
    bench.until(lambda: not widget.compiling.value)


def test_warming_up_waits_for_the_users_job(bench):
    gate = threading.Event()

    def job():
        yield Value(gate.wait(60))

    bench.open().run_task(job(), lambda _: None)
    with mock.patch.object(api, "evidential_em", wraps=api.evidential_em) as watched:
        warming = compiled.__wrapped__("evidential_em")
        bench.qtbot.wait(300)
        early = watched.call_count
        gate.set()
        warming.result(180)
    assert early == 0 < watched.call_count
