"""Make the pictures of docs/walks.md by taking each walk. Without a screen, run it under `xvfb-run -a`.

Name some walks to make only theirs.
"""

import sys
from pathlib import Path

import napari
import numpy as np
from driving import open_widget, pause, screenshot, settle
from PIL import Image

FOLDER = Path(__file__).parents[1] / "docs" / "images"
FINE = [(1, (130, 30), (130, 220)), (1, (230, 210), (230, 330)), (1, (330, 80), (330, 170))]
COARSE = [(2, (70, 300), (150, 330)), (2, (180, 80), (215, 160))]


def save(viewer, widget, name):
    settle(widget)
    print(f"{name}: {widget.status.value}")
    screenshot(viewer, widget).quantize(192, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


def start(viewer, sample, name, **layers):
    viewer.open_sample("napari-evidence", sample)
    return open_widget(viewer, name, **{field: viewer.layers[layer] for field, layer in layers.items()})


def press(widget, button):
    widget[button].native.click()
    settle(widget)


def show_tab(widget, title):
    widget.tabs.setCurrentIndex([widget.tabs.tabText(index) for index in range(widget.tabs.count())].index(title))


def nuclei(viewer):
    widget = start(viewer, "nuclei", "Evidential EM", truth="truth")
    widget.pixel_size.value, widget.class_names.value = "0.5 um", {2: "nuclei"}
    press(widget, "run")
    print(widget.scores.value)
    show_tab(widget, "Classes")
    save(viewer, widget, "viewer")
    show_tab(widget, "Objects")
    press(widget, "find_objects")
    save(viewer, widget, "walk-objects")


def cells(viewer):
    layers = viewer.layers
    widget = start(viewer, "cells", "Evidential EM", image="dna")
    press(widget, "run")
    press(widget, "find_objects")
    widget.image.value = layers["actin"]
    press(widget, "run")
    viewer.window.remove_dock_widget("all")
    chosen = {"objects_layer": "dna objects", "grow_over": "actin segmentation", "grow_guide": "actin"}
    widget = open_widget(viewer, "Objects", **{field: layers[name] for field, name in chosen.items()})
    settle(widget)
    press(widget, "grow_objects")
    widget.column.value, widget.colour_by_column.value = "mean_marker", True
    for layer in layers:
        if isinstance(layer, napari.layers.Labels):
            layer.visible = layer is widget.objects_layer.value
    save(viewer, widget, "walk-cells")


def paint(widget, strokes):
    """Each stroke is a label and its two ends."""
    press(widget, "new_seeds")
    widget.live.value = True
    for label, *ends in strokes:
        for point in np.linspace(*ends, 80):
            widget.seeds.value.paint(point, label)
    settle(widget)


def texture(viewer):
    widget = start(viewer, "textures", "Evidential EM", truth="truth")
    paint(widget, FINE + COARSE)
    print(widget.scores.value)
    save(viewer, widget, "walk-texture")


def strokes(viewer):
    widget = start(viewer, "photograph", "Evidential EM")
    widget.scope.value = "painted"
    background = [(1, (20, 30), (380, 30)), (1, (380, 570), (20, 570)), (1, (390, 60), (390, 130))]
    cup = [(2, (40, 260), (250, 260)), (2, (230, 110), (350, 300)), (2, (180, 440), (310, 350))]
    paint(widget, background + cup)
    widget.show_uncertainty.value = True
    viewer.cursor.position = (150, 150)
    save(viewer, widget, "walk-strokes")


def shapes(viewer):
    widget = start(viewer, "shape_stack", "Shape model EM", prior="rough prior", truth="truth")
    press(widget, "run")
    print(widget.scores.value)
    widget.fit_table.row_clicked.emit(widget.fit_table.rows[0])
    save(viewer, widget, "walk-shapes")


def change(viewer):
    widget = start(viewer, "change_pair", "Change detection", truth="truth")
    press(widget, "run")
    save(viewer, widget, "walk-change")


def comparison(viewer):
    widget = start(viewer, "noisy_images", "Compare", image="noise 0.2", truth="truth")
    press(widget, "run")
    save(viewer, widget, "walk-compare")
    show_tab(widget, "Alpha sweep")
    press(widget, "sweep")
    save(viewer, widget, "walk-sweep")


if __name__ == "__main__":
    viewer = napari.Viewer()
    for walk in (nuclei, cells, texture, strokes, shapes, change, comparison):
        if walk.__name__ in sys.argv or len(sys.argv) == 1:
            walk(viewer)
            viewer.window.remove_dock_widget("all")
            viewer.layers.clear()
            pause(100)
    viewer.close()
