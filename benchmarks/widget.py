"""From pressing Run to the segmentation and to all the layers, beside the function, on a large grey image.

Needs a screen, or `xvfb-run -a python -m benchmarks.widget`. An argument sets the side of the image, from 2048.
"""

import sys
import time
from unittest import mock

import napari
import numpy as np

import napari_evidence as ne
from napari_evidence.widgets.compiling import compiled

from .inputs import blobs
from .painting import wait_until

SIDE, ROUNDS = 8192, 5
STAGES = ("segmentation in its layer", "segmentation drawn", "all layers settled")


def rest(seconds=1.5):
    """Let the viewer finish drawing, so that none of it counts towards the next measurement."""
    end = time.perf_counter() + seconds
    wait_until(lambda: time.perf_counter() > end)


def time_function(image):
    """Seconds until the labels, and until the rest of what the widget shows of a large image; and the labels."""
    started = time.perf_counter()
    result = ne.evidential_em(image)
    labelled = time.perf_counter()
    _ = result.uncertainty, result.summary()
    return (labelled - started, time.perf_counter() - started), result.labels


def time_widget(widget, expected):
    """Seconds until each of the `STAGES`."""
    source, show = widget.image.value, widget.outputs.show
    canvas = widget.viewer.window._qt_viewer.canvas.native
    filled, frames = [], []

    def timed_show(picture, *arguments):
        show(picture, *arguments)
        if picture.role == "segmentation" and picture.complete:  # Only a large image's is complete at once.
            filled.append(time.perf_counter())

    connection = canvas.frameSwapped.connect(lambda: frames.append(time.perf_counter()))
    with mock.patch.object(widget.outputs, "show", timed_show):
        started = time.perf_counter()
        widget.run.native.click()
        wait_until(lambda: not widget.busy)
        settled = time.perf_counter()
    rest()
    canvas.frameSwapped.disconnect(connection)
    np.testing.assert_array_equal(widget.outputs.layer(source, "segmentation").data, expected)
    return np.array([filled[0], next(frame for frame in frames if frame > filled[0]), settled]) - started


def main(side):
    image, _ = blobs((side, side))
    viewer = napari.Viewer()
    viewer.add_image(image)
    _, widget = viewer.window.add_plugin_dock_widget("napari-evidence", "Evidential EM")
    wait_until(compiled("evidential_em").done)
    function, first, later = [], [], []
    for _ in range(ROUNDS):
        del viewer.layers[1:]
        rest()
        seconds, labels = time_function(image)
        function.append(seconds)
        for times in (first, later):
            times.append(time_widget(widget, labels))
    viewer.close()

    baselines = np.median(function, axis=0)
    print(f"{side}x{side}, medians of {ROUNDS}. The target for the segmentation is 1.3 times the function.")
    print(f"{'the function':<44}{1000 * baselines[0]:8.0f} ms")
    print(f"{'the same with uncertainty and summary':<44}{1000 * baselines[1]:8.0f} ms")
    for run, times in (("adding layers", first), ("updating layers", later)):
        for stage, seconds in zip(STAGES, np.median(times, axis=0), strict=True):
            ratios = "{:5.2f} times the first, {:.2f} the second".format(*(seconds / baselines))
            print(f"{f'{run}: {stage}':<44}{1000 * seconds:8.0f} ms {ratios}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SIDE)
