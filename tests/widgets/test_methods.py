"""Each widget, opened from the manifest, gives what its function gives."""

import dask.array as da
import imageio.v3 as imageio
import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QSlider

import napari_evidence as ne
from napari_evidence.core import simulation

WIDGETS = ("Evidential EM", "Shape model EM", "K-means", "Gaussian mixture", "Change detection", "Compare")


def tag(layer):
    return layer.metadata["napari_evidence"]


@pytest.mark.parametrize("name", WIDGETS)
def test_opens_in_a_narrow_dock_and_asks_for_an_image(bench, name):
    widget = bench.open(name)
    widget.fold.expand(animate=False)
    assert widget.tabs.parentWidget().minimumSizeHint().width() <= 380
    assert [field.name for field in widget if getattr(widget, field.name) is not field] == []
    assert all(widget[field] is not None for field in ("seeds", "truth", "mask", "live", "cancel"))
    assert not [
        field.name for field in widget if field.widget_type not in ("Label", "ProgressBar") and not field.tooltip
    ]
    bench.run(widget)
    assert "There is no image" in widget.status.value


def test_scrolling_the_form_changes_no_option(bench, qapp):
    widget = bench.open()
    options = widget.chosen_options()
    unpressed = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False
    for control in (widget.max_iterations.native, widget.variant.native, widget.sensitivity.native.findChild(QSlider)):
        qapp.sendEvent(control, QWheelEvent(QPointF(5, 5), QPointF(5, 5), QPoint(), QPoint(0, -120), *unpressed))
    assert widget.chosen_options() == options


@pytest.mark.parametrize(
    "key", ["coins", "textures", "micrograph", "photograph", "nuclei", "noisy_images", "shape_stack", "change_pair"]
)
def test_samples_open(bench, viewer, key):
    assert viewer.open_sample("napari-evidence", key)[-1].visible


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("Evidential EM", ne.evidential_em, {}),
        ("Evidential EM", ne.evidential_em, {"alpha": 0.35, "sensitivity": 0.29, "classes": 3, "tolerance": 1e-5}),
        ("Evidential EM", ne.evidential_em, {"variant": "published", "rule": "yager", "neighbourhood": 5}),
        ("K-means", ne.kmeans, {}),
        ("Gaussian mixture", ne.gaussian_mixture, {"start": "border-centre"}),
    ],
)
def test_widget_and_function_agree(bench, viewer, scene, name, function, options):
    viewer.add_image(scene[0])
    widget = bench.open(name, **options)
    layer = bench.run(widget)
    expected = function(scene[0], **options)
    np.testing.assert_array_equal(layer.data, expected.labels)
    assert tag(layer)["complete"]
    assert tag(layer)["options"] == {name: default for name, (_, default) in function.options.items()} | options
    beliefs = bench.outputs("mass")
    assert list(viewer.layers)[1:] == [*beliefs, layer]
    assert [layer for layer in viewer.layers if layer.visible] == [viewer.layers[0], layer]
    if "mass" in expected.map_names:
        np.testing.assert_array_equal([mass.data for mass in beliefs], expected.mass)
    for role in {"ignorance", "conflict", "uncertainty"} & set(expected.map_names):
        widget[f"show_{role}"].value = True
        np.testing.assert_array_equal(bench.outputs(role)[0].data, getattr(expected, role))
        widget[f"show_{role}"].value = False
        assert not bench.outputs(role)


def test_scores_against_a_mask_opened_as_an_image(bench, viewer, scene):
    image, truth = viewer.add_image(scene[0]), viewer.add_image(scene[1] == 2)
    widget = bench.open(image=image, truth=truth)
    accuracy = (bench.run(widget).data == scene[1]).mean()
    assert f"Accuracy {accuracy:.2%}" in widget.scores.value
    assert "binary" in widget.scores.value


def test_border_and_centre_button(bench, viewer, scene):
    viewer.add_image(np.stack([scene[0], 255 - scene[0]]))
    widget = bench.open("K-means", axes="tyx")
    widget.border_and_centre.native.click()
    seeds = ne.border_and_centre_seeds(scene[0].shape)
    np.testing.assert_array_equal(widget.seeds.value.data, [seeds, seeds])
    expected = ne.kmeans(viewer.layers[0].data, seeds=seeds, batch_axis=0)
    np.testing.assert_array_equal(bench.run(widget).data, expected.labels)


def test_change_detection(bench, viewer):
    viewer.open_sample("napari-evidence", "change_pair")
    widget = bench.open("Change detection", show_direction=True)
    before, after, _ = simulation.change_pair()
    expected = ne.detect_change(before, after)
    np.testing.assert_array_equal(bench.run(widget).data, expected.labels)
    np.testing.assert_array_equal(bench.outputs("direction")[0].data, expected.direction)
    widget.after.value = viewer.add_image(after[1:])
    bench.run(widget)
    assert "Register the two" in widget.status.value


@pytest.mark.parametrize("variant", ["published", "robust"])
def test_shape_model_on_layers_as_napari_opens_files(bench, viewer, tmp_path, variant):
    images, truth, prior = simulation.shape_stack(6)
    grey = np.round(255 * prior).astype(np.uint8)
    widget = bench.open(
        "Shape model EM",
        image=viewer.add_image(da.from_array(images, (1, -1, -1, -1))),
        truth=viewer.add_image(da.from_array(truth == 2)),
        prior=viewer.add_image(np.dstack([grey, np.full_like(grey, 255)])),
        variant=variant,
    )
    expected = ne.shape_em(images, prior=grey, channel_axis=-1, variant=variant)
    np.testing.assert_array_equal(bench.run(widget).data, expected.labels)
    np.testing.assert_array_equal(bench.outputs("prior")[0].data, expected.prior)
    assert "Accuracy" in widget.scores.value

    view = widget.fit_table.view
    assert widget.fit_table.rows[0]["image"] == np.argmin(expected.fit)
    view.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    view.clicked.emit(view.model().index(0, 0))
    assert viewer.dims.point[0] == np.argmax(expected.fit)

    widget.save_prior(tmp_path / "prior.png")
    bench.settle(widget)
    np.testing.assert_allclose(imageio.imread(tmp_path / "prior.png") / 255, expected.prior, atol=0.002)
    widget.prior.value = viewer.open(tmp_path / "prior.png")[0]
    assert tag(bench.run(widget))["complete"]


def test_shape_model_asks_for_a_stack(bench, viewer, scene):
    viewer.add_image(scene[0])
    widget = bench.open("Shape model EM")
    assert bench.run(widget) is None
    assert "Open Files as Stack" in widget.status.value
