"""Make it safe to remove a layer while others are being redrawn."""

from contextlib import suppress
from functools import partial
from typing import Any


def guard_removal(viewer: Any) -> None:
    """napari 0.10 finishes its waiting OpenGL commands on removing a layer, in whichever context is current.

    After a run there are such commands, and if that context is not the canvas's, the next draw crashes the process.
    """
    with suppress(AttributeError):  # These names are private, and losing them must not cost the widgets.
        canvas = viewer.window._qt_viewer.canvas._scene_canvas
        canvas.context.finish = partial(_finish, canvas)


def _finish(canvas: Any) -> None:
    canvas.native.makeCurrent()
    type(canvas.context).finish(canvas.context)
