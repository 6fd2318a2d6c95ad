"""The options for numbering the objects of a mask."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import CheckBox, FloatSpinBox

from ..fields import Automatic, Slider, button
from ..form import Section

_SWITCHES = {
    "split": ("Split touching", True, "Separate objects that touch, by their outlines and the image."),
    "fill_holes": ("Fill holes", True, "Count holes inside an object as part of it."),
    "drop_border": ("Drop at border", False, "Leave out objects that the edge of the image or of the mask cuts."),
}


class NumberingControls:
    def __init__(self, section: Section, find: Callable[[], None]) -> None:
        tooltip = "Lower it if objects are cut in pieces, and raise it if they stay joined."
        eagerness = Slider(name="eagerness", label="Eagerness", value=0.5, min=0, max=1, step=0.01, tooltip=tooltip)
        tooltip = "Leave out objects with a smaller area or volume than this, in the units of the pixel size."
        smallest = Automatic(FloatSpinBox(value=10, min=0, max=1e9), name="min_size", label="Smallest", tooltip=tooltip)
        switches = [
            CheckBox(name=name, text=text, value=on, tooltip=tip) for name, (text, on, tip) in _SWITCHES.items()
        ]
        self._fields = [section.add(eagerness), section.add(smallest), *switches]
        section.add(*switches)
        switches[0].changed.connect(lambda on: setattr(eagerness, "enabled", on))
        tooltip = "Number and measure the objects, with any corrections that you have painted."
        section.add(button("find_objects", "Find objects", tooltip, find))

    @property
    def options(self) -> dict[str, Any]:
        return {field.name: field.value for field in self._fields}
