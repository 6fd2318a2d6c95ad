"""Strokes beside ilastik's random forest: from scratch, and from a stroke to the redrawn layer in live mode.

Needs a screen, or `xvfb-run -a python -m benchmarks.painting`.
"""

import time
import timeit

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from skimage import data, transform

from napari_evidence import evidential_em
from napari_evidence.widgets.base import Workbench
from napari_evidence.widgets.compiling import compiled
from napari_evidence.widgets.running.runner import Runner

from .inputs import blobs
from .peers import forest, forest_features

SIDE, BRUSH = 1024, 16
FIRST = [(1, (60, 60), (60, 960)), (1, (960, 60), (500, 30)), (2, (300, 420), (300, 600)), (2, (700, 300), (820, 500))]
TIMED = [
    line
    for down in range(0, 400, 100)
    for line in [(1, (200 + down, 970), (260 + down, 990)), (2, (400 + down, 450), (400 + down, 560))]
]
"""Each is a label, and the two ends of a straight stroke."""


def wait_until(condition):
    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start(5)
    loop.exec()


def stroke(seeds, label, start, end):
    with seeds.block_history():
        for point in np.linspace(start, end, 30):
            seeds.paint(point, label)


def time_calls(owner, name):
    """Record how long each call of a method takes."""
    original, seconds = getattr(owner, name), []

    def timed(*args, **kwargs):
        started = time.perf_counter()
        original(*args, **kwargs)
        seconds.append(time.perf_counter() - started)

    setattr(owner, name, timed)
    return seconds


def seconds_of(call):
    return min(timeit.repeat(call, number=1, repeat=3))


def photograph(side):
    """In grey, with the cup and saucer as its rough truth."""
    image = transform.resize(data.coffee(), (side, side), preserve_range=True).mean(axis=-1).astype(np.uint8)
    return image, np.where(np.hypot(*np.indices(image.shape) - side / 2) < 0.42 * side, 2, 1).astype(np.uint8)


def from_scratch(name, image, truth):
    shape = image.shape
    seeds, middle = np.zeros_like(truth), tuple(n // 2 for n in shape[:-2])
    for row in range(10, shape[-2], shape[-2] // 4):
        lines = (*middle, slice(row, row + 3), slice(100))
        seeds[lines] = truth[lines]
    ours = seconds_of(lambda: evidential_em(image, seeds=seeds))
    theirs = seconds_of(lambda: forest(features := forest_features([image]), seeds).predict(features))
    print(f"from scratch, {name:18} {1000 * ours:8.0f} ms  {theirs / ours:6.1f} times faster")


def live():
    image = transform.resize(data.coffee(), (SIDE, SIDE), preserve_range=True).astype(np.uint8)
    # Our code enters the event loop in two places: to start a run, and to draw what has come back.
    held = [time_calls(Runner, "_deliver"), time_calls(Workbench, "launch")]
    viewer = napari.Viewer()
    source = viewer.add_image(image)
    _, widget = viewer.window.add_plugin_dock_widget("napari-evidence", "Evidential EM")
    widget.new_seeds.native.click()
    seeds = widget.seeds.value
    seeds.brush_size = BRUSH
    for line in FIRST:
        stroke(seeds, *line)
    wait_until(compiled("evidential_em").done)
    widget.live.value = True
    wait_until(lambda: not widget.busy)
    adding = max(map(max, held))

    drawn, redraw, settle = [], [], []
    widget.outputs.layer(source, "segmentation").events.set_data.connect(lambda _: drawn.append(time.perf_counter()))
    for line in TIMED:
        if len(redraw) == 1:  # The first of these strokes may still compile a kernel.
            for seconds in held:
                seconds.clear()
        stroke(seeds, *line)
        drawn.clear()
        started = time.perf_counter()
        wait_until(lambda: not widget.busy)
        redraw.append(drawn[0] - started)
        settle.append(time.perf_counter() - started)
    redraw, settle = np.median(redraw[1:]), np.median(settle[1:])
    painted = seeds.data.copy()
    viewer.close()
    features = forest_features(np.moveaxis(image, -1, 0))
    refit = seconds_of(lambda: forest(features, painted).predict(features))

    print(f"the forest, with features ready  {1000 * refit:8.0f} ms")
    print(f"stroke to redrawn layer, median  {1000 * redraw:8.0f} ms  {refit / redraw:6.1f} times faster")
    print(f"stroke to settled layers, median {1000 * settle:8.0f} ms  {refit / settle:6.1f} times faster")
    print(f"longest hold of the event loop   {1000 * max(map(max, held)):8.0f} ms")
    print(f"the same while first adding layers {1000 * adding:6.0f} ms")


if __name__ == "__main__":
    from_scratch("blobs", *blobs((SIDE, SIDE)))
    from_scratch("photograph", *photograph(SIDE))
    from_scratch("blobs in 3D", *blobs((64, 192, 192)))
    live()
