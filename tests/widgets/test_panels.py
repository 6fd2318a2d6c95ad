"""The tabs, and the Compare widget."""

import csv
import threading
from dataclasses import replace
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest
from skimage.filters import threshold_otsu

import napari_evidence as ne
from napari_evidence.core import simulation
from napari_evidence.widgets.messages import Value
from napari_evidence.widgets.running import comparing


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def finished(bench, viewer, scene):
    viewer.add_image(scene[0], scale=(2, 2), translate=(10, 0))
    widget = bench.open()
    bench.run(widget)
    return widget


def test_hovering_reads_the_evidence(finished, viewer):
    result = finished.outcome.result
    row, column = np.unravel_index(result.ignorance.argmax(), result.labels.shape)
    viewer.cursor.position = (10 + 2 * row, 2 * column)
    belief, plausibility = result.belief[1, row, column], result.plausibility[1, row, column]
    assert f"foreground: belief {belief:.2f}, plausibility {plausibility:.2f}" in finished.evidence.value
    viewer.cursor.position = (0, 0)
    assert "Hover" in finished.evidence.value


def test_button_and_key_step_through_the_doubt(bench, viewer):
    image = np.random.default_rng(0).normal(0, 4, (3, 90, 90)) + np.where(np.arange(90) < 45, 0, 100)
    image[2, 60:80, 10:30], image[0, 10:22, 60:72] = 50, 50
    viewer.add_image(image)
    widget = bench.open("Gaussian mixture", axes="tyx", shared_model=True)
    bench.run(widget)
    widget.outcome.maps["uncertainty"] = (image == 50).astype(np.float32)
    widget.next_doubt.native.click()
    bench.settle(widget)
    assert bench.outputs("uncertainty")[0].visible
    for item in (2, 0, 2):
        assert viewer.dims.point[0] == item
        assert image[(item, *map(round, viewer.scene.camera.center[1:]))] == 50
        (action,) = [action for key, action in viewer.keymap.items() if str(key) == "U"]
        action(viewer)


def test_plots_follow_the_theme_and_save(bench, on_screen, finished, viewer, tmp_path):
    plot = finished.plotting.plot
    finished.tabs.setCurrentWidget(plot.parentWidget().parentWidget())
    bench.until(lambda: not plot.pixmap().isNull())
    theme = viewer.theme
    try:
        for viewer.theme, light in (("light", True), ("dark", False)):
            bench.until(lambda light=light: (plot.pixmap().toImage().pixelColor(0, 0).lightness() > 128) == light)
    finally:
        viewer.theme = theme
    plot.save(tmp_path / "plot.png")
    bench.settle(finished)
    assert imageio.imread(tmp_path / "plot.png")[..., 0].std() > 5
    plot.save(tmp_path / "plot.svg")
    bench.settle(finished)
    drawing = (tmp_path / "plot.svg").read_text("utf-8")
    assert "sampled pixels" in drawing
    assert "mathdefault" not in drawing


def test_summary_table(bench, finished, tmp_path):
    finished.class_table.summary.save(tmp_path / "summary.csv")
    bench.settle(finished)
    sizes = [float(row["size"]) for row in read_csv(tmp_path / "summary.csv")]
    assert sizes == (4 * np.bincount(finished.outcome.result.labels.ravel())[1:]).tolist()


def test_objects_of_a_corrected_time_series(bench, viewer):
    y, x = np.mgrid[:80, :80]
    discs = np.hypot(y % 40 - 20, x % 40 - 20) < 9
    viewer.add_image(np.random.default_rng(0).normal(100 * discs, 5, (2, 80, 80)))
    widget = bench.open(axes="tyx")
    segmentation = bench.run(widget)
    segmentation.data[1, :40, :40] = 1
    widget.find_objects.native.click()
    bench.settle(widget)
    (objects,) = bench.outputs("objects")
    rows = widget.measuring.objects.rows
    assert [(row["item"], row["label"]) for row in rows] == [(label > 4, label) for label in range(1, 8)]
    assert [row["size"] for row in rows] == np.bincount(objects.data.ravel())[1:].tolist()
    widget.measuring.objects.row_clicked.emit(rows[-1])
    assert objects.get_value((viewer.dims.point[0], *viewer.scene.camera.center[1:]), world=True) == 7


def test_saved_model_applies_to_another_layer(bench, finished, viewer, scene, qapp, tmp_path):
    finished.sensitivity.value = 0.4
    bench.settle(finished)
    finished.save_model(tmp_path / "model.npz")
    bench.settle(finished)
    finished.sensitivity.value = 0
    finished.image.value = other = viewer.add_image(scene[0].T)
    finished.apply_model(tmp_path / "model.npz")
    bench.settle(finished)
    layer = finished.outputs.layer(other, "segmentation")
    np.testing.assert_array_equal(layer.data, ne.load_model(tmp_path / "model.npz").apply(scene[0].T).labels)
    assert finished.sensitivity.value == 0.4

    finished.copy_call.native.click()
    namespace = {"viewer": viewer}
    exec(qapp.clipboard().text(), namespace)
    np.testing.assert_array_equal(namespace["result"].labels, layer.data)

    finished.image.value = viewer.add_image(np.dstack([scene[0]] * 3))
    finished.apply_model(tmp_path / "model.npz")
    bench.settle(finished)
    assert "channel" in finished.status.value
    (tmp_path / "model.npz").write_bytes(b"not a model")
    finished.apply_model(tmp_path / "model.npz")
    bench.settle(finished)
    assert "model.npz" in finished.status.value


def test_model_of_another_method_is_refused(bench, finished, viewer, tmp_path):
    finished.save_model(tmp_path / "model.npz")
    bench.settle(finished)
    viewer.add_image(np.eye(9))
    change = bench.open("Change detection")
    change.apply_model(tmp_path / "model.npz")
    bench.settle(change)
    assert "Evidential EM" in change.status.value


def test_compare_with_truth(bench, viewer, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(comparing, "SWEPT_ALPHAS", (0.5, 0.9))
    image, truth = scene
    viewer.add_image(image)
    widget = bench.open("Compare", truth=viewer.add_labels(truth))
    bench.run(widget)
    expected = {
        "Evidential": ne.evidential_em(image).labels,
        "Published": ne.evidential_em(image, variant="published").labels,
        "Mixture": ne.gaussian_mixture(image).labels,
        "K-means": ne.kmeans(image).labels,
        "Otsu": 1 + (image > threshold_otsu(image)),
    }
    widget.table.save(tmp_path / "scores.csv")
    bench.settle(widget)
    shown = zip(bench.outputs("segmentation"), bench.outputs("errors"), read_csv(tmp_path / "scores.csv"), strict=True)
    for (name, labels), (layer, errors, row) in zip(expected.items(), shown, strict=True):
        np.testing.assert_array_equal(layer.data, labels)
        np.testing.assert_array_equal(errors.data, labels != truth)
        assert (row["method"], float(row["accuracy"])) == (name, pytest.approx((labels == truth).mean()))
    assert viewer.canvas.grid.enabled

    widget.sweep.native.click()
    bench.settle(widget)
    (half,) = [row for row in widget.swept if row["variant"] == "published" and row["alpha"] == 0.5]
    assert half["accuracy"] == pytest.approx((expected["Published"] == truth).mean())


def test_compare_a_stack_without_truth(bench, viewer):
    viewer.add_image(simulation.shape_stack(4)[0])
    widget = bench.open("Compare", methods=["K-means", "Shape model"])
    bench.run(widget)
    first, second = (layer.data for layer in bench.outputs("segmentation"))
    differing = bench.outputs("disagreement")[0].data > 0
    assert np.array_equal(differing, first != second) or np.array_equal(differing, first == second)
    assert 0 < differing.mean() <= 0.5
    widget.sweep.native.click()
    bench.settle(widget)
    assert "needs a truth" in widget.status.value


def test_saving_one_file_does_not_cancel_another(bench, finished, tmp_path):
    names = [f"{index}.tif" for index in range(5)]
    for name in names:
        finished.write_labels(tmp_path / name)
    bench.settle(finished)
    assert sorted(path.name for path in tmp_path.iterdir()) == names


def test_model_with_a_sensitivity_settles_under_a_variant_that_has_none(bench, finished, tmp_path):
    replace(finished.outcome.result.model, sensitivity=0.4).save(tmp_path / "model.npz")
    finished.variant.value, outcomes = "published", []
    finished.finished.connect(outcomes.append)
    finished.apply_model(tmp_path / "model.npz")
    bench.until(lambda: not finished.busy or len(outcomes) > 1)
    assert len(outcomes) == 1


def test_late_doubt_of_an_older_result_is_dropped(bench, finished, monkeypatch):
    gate = threading.Event()

    def slow(*_):
        gate.wait(60)
        yield Value([np.array([5, 5])])

    monkeypatch.setattr("napari_evidence.widgets.panels.checking.doubtful_regions", slow)
    finished.next_doubt.native.click()
    finished.sensitivity.value = 0.5
    bench.until(lambda: not finished.segmenting)
    gate.set()
    bench.settle(finished)
    assert "Doubtful" not in finished.status.value


def test_suggested_name_keeps_the_dots_of_the_images(bench, viewer, scene, tmp_path, monkeypatch):
    imageio.imwrite(tmp_path / "dose 0.5 well 2.png", scene[0])
    viewer.open(tmp_path / "dose 0.5 well 2.png", plugin="napari")
    monkeypatch.setattr("napari_evidence.widgets.panels.keeping.ask_where_to_save", lambda _, name, __: Path(name))
    widget = bench.open()
    widget.save_work_as.native.click()
    bench.settle(widget)
    assert (tmp_path / "dose 0.5 well 2_work.evidence").exists()
