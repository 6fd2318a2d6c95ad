"""Make it safe to remove a layer while others are being redrawn."""

import weakref
from typing import Any

_guarded: "weakref.WeakSet[Any]" = weakref.WeakSet()


def guard_removal(viewer: Any) -> None:
    """napari 0.10 flushes its waiting OpenGL commands on removing a layer, into whichever context is current.

    In mid-run there are such commands, and if that context is not the canvas's, the next draw can crash the process.
    """
    if viewer in _guarded:
        return
    _guarded.add(viewer)
    canvas, removing = viewer.window._qt_viewer.canvas.native, viewer.layers.events.removing

    def make_current() -> None:
        canvas.makeCurrent()

    removing.connect(make_current)
    canvas.destroyed.connect(lambda *_: removing.disconnect(make_current))
