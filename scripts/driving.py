"""Drive a widget from a script, as the demo and the manual's pictures do."""

from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer

from napari_evidence.widgets.panels.plot import Plot


def pause(milliseconds):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def open_widget(viewer, name, **fields):
    viewer.window.resize(1280, 760)
    _, widget = viewer.window.add_plugin_dock_widget("napari-evidence", name)
    for field, value in fields.items():
        widget[field].value = value
    pause(200)
    viewer.reset_view()
    return widget


def settle(widget):
    while widget.busy or (hasattr(widget, "compiling") and widget.compiling.value):
        pause(20)


def screenshot(viewer, widget):
    pause(300)
    while any(plot.runner.busy for plot in widget.native.findChildren(Plot)):
        pause(50)
    return Image.fromarray(viewer.window.screenshot(flash=False)).convert("RGB")
