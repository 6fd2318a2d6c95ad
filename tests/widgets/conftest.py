"""One real viewer serves all the tests, since opening one takes longer than most of them."""

import gc
import threading
import time

import napari
import numpy as np
import pytest
from qtpy.QtCore import QEvent
from qtpy.QtWidgets import QApplication

from napari_evidence.core.simulation import noisy_image
from napari_evidence.methods.baselines import MixtureModel
from napari_evidence.widgets.compiling import compiled

PATIENCE = 180_000
"""Milliseconds; the first run may have to compile."""


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "napari-evidence"]


class Bench:
    """Drives widgets as a script would."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot

    def open(self, name="Evidential EM", **fields):
        _, widget = self.viewer.window.add_plugin_dock_widget("napari-evidence", name)
        for field, value in fields.items():
            widget[field].value = value
        return widget

    def close(self, widget):
        self.viewer.window.remove_dock_widget(widget.native.parent())

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def settle(self, *widgets):
        self.until(lambda: not any(widget.busy for widget in widgets) and not workers())

    def run(self, widget):
        """Press Run, wait, and give the newest segmentation layer."""
        widget.run.native.click()
        self.settle(widget)
        return next(reversed(self.outputs("segmentation")), None)

    def outputs(self, role):
        return [layer for layer in self.viewer.layers if layer.metadata.get("napari_evidence", {}).get("role") == role]


@pytest.fixture(scope="package")
def viewer(qapp):
    viewer = napari.Viewer(show=False)
    compiled("evidential_em").result()
    gc.freeze()  # napari collects garbage whenever a layer is removed; this spares it everything loaded so far.
    yield viewer
    gc.unfreeze()
    viewer.close()


@pytest.fixture
def on_screen(viewer):
    """Drawing without a graphics card is slow, so the viewer is shown only for the tests that need it."""
    viewer.show()
    yield
    viewer.window._qt_window.hide()


@pytest.fixture
def bench(viewer, qtbot):
    bench = Bench(viewer, qtbot)
    yield bench
    viewer.window.remove_dock_widget("all")
    viewer.layers.clear()
    viewer.canvas.grid.enabled = False
    bench.until(lambda: not workers())


@pytest.fixture
def slow_mixture(monkeypatch):
    """Options for a run of minutes. At its own speed the mixture would be done with them before a test can look."""
    iterate = MixtureModel.iterate

    def slowly(*arguments):
        for update in iterate(*arguments):
            time.sleep(0.02)
            yield update

    monkeypatch.setattr(MixtureModel, "iterate", staticmethod(slowly))
    return {"tolerance": 0.0, "max_iterations": 10_000}


@pytest.fixture
def collect():
    def collect():
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        gc.collect()

    return collect


@pytest.fixture(scope="package")
def discs():
    """Four bright discs of radius 9 with soft rims, centred at 20 and 60 on each axis, and their mask."""
    y, x = np.mgrid[:80, :80]
    distance = np.hypot(y % 40 - 20, x % 40 - 20)
    image = np.random.default_rng(0).normal(60 + 100 * np.clip((12 - distance) / 6, 0, 1), 6)
    return image.astype(np.uint8), distance < 9


@pytest.fixture(scope="package")
def scene():
    """A small noisy image and its truth. Pixel (10, 10) is background and (70, 100) foreground."""
    image, truth = noisy_image(0.1)
    return image[::2, ::2], truth[::2, ::2]
