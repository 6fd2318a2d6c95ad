"""From a stroke to the redrawn layer on a 1024x1024 photograph, beside running OpenCV's GrabCut again.

Needs a screen, or `xvfb-run -a python benchmarks/painting.py`.
"""

import time

import cv2
import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from skimage import data, transform

from napari_evidence.widgets.base import Workbench
from napari_evidence.widgets.compiling import compiled
from napari_evidence.widgets.running.runner import Runner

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


def grabcut_seconds(image, seeds):
    mask = np.choose(seeds, [cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD]).astype(np.uint8)
    started = time.perf_counter()
    cv2.grabCut(image, mask, None, np.zeros((1, 65)), np.zeros((1, 65)), 5, cv2.GC_INIT_WITH_MASK)
    return time.perf_counter() - started


def main():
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
        if len(redraw) == 1:  # The first of these strokes may still compile the warm start.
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
    grabcut = min(grabcut_seconds(image, painted) for _ in range(2))

    print(f"OpenCV GrabCut, 5 iterations     {1000 * grabcut:8.0f} ms")
    print(f"stroke to redrawn layer, median  {1000 * redraw:8.0f} ms  {grabcut / redraw:6.1f} times faster (target 20)")
    print(f"stroke to settled layers, median {1000 * settle:8.0f} ms  {grabcut / settle:6.1f} times faster")
    print(f"longest hold of the event loop   {1000 * max(map(max, held)):8.0f} ms  (target 50)")
    print(f"the same while first adding layers {1000 * adding:6.0f} ms")


if __name__ == "__main__":
    main()
