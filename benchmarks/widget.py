"""From pressing Run to the segmentation on screen, beside the function, on a large grey image.

Needs a screen, or `xvfb-run -a python -m benchmarks.widget`. An argument sets the side of the image.
"""

import sys
import time

import napari
import numpy as np

import napari_evidence as ne
from napari_evidence.widgets.compiling import compiled

from .inputs import blobs
from .painting import wait_until

SIDE, ROUNDS = 8192, 5


def rest(seconds=1.5):
    """Let the viewer finish drawing, so that none of it counts towards the next measurement."""
    end = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > end)


def time_function(image):
    started = time.perf_counter()
    labels = ne.evidential_em(image).labels
    return time.perf_counter() - started, labels


def time_widget(widget, expected):
    """Seconds until the layer holds the whole segmentation, and until the widget is idle."""
    shown = []

    def on_delivery(_):
        layer = widget.outputs.layer(widget.image.value, "segmentation")
        if not shown and layer is not None and layer.metadata["napari_evidence"]["complete"]:
            shown.append(time.perf_counter())

    show = widget.outputs.show
    widget.outputs.show = lambda *arguments: on_delivery(show(*arguments))
    started = time.perf_counter()
    widget.run.native.click()
    wait_until(lambda: not widget.busy)
    settled = time.perf_counter()
    del widget.outputs.show
    np.testing.assert_array_equal(widget.outputs.layer(widget.image.value, "segmentation").data, expected)
    return shown[0] - started, settled - started


def main(side):
    image, _ = blobs((side, side))
    viewer = napari.Viewer()
    viewer.add_image(image)
    _, widget = viewer.window.add_plugin_dock_widget("napari-evidence", "Evidential EM")
    wait_until(compiled().done)
    function, first, later = [], [], []
    for _ in range(ROUNDS):
        del viewer.layers[1:]
        rest()
        seconds, labels = time_function(image)
        function.append(seconds)
        for times in (first, later):
            times.append(time_widget(widget, labels))
            rest()
    viewer.close()

    baseline = np.median(function)
    print(f"{side}x{side}, medians of {ROUNDS}. The target for the segmentation is 1.3 times the function.")
    print(f"{'the function':<42}{1000 * baseline:8.0f} ms")
    for run, times in (("adding layers", first), ("updating layers", later)):
        for stage, seconds in zip(("the segmentation", "everything"), np.median(times, axis=0), strict=True):
            print(f"{f'Run to {stage}, {run}':<42}{1000 * seconds:8.0f} ms {seconds / baseline:6.2f} times")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SIDE)
