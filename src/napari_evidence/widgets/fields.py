"""The controls: one for each declared option, and drop-downs of layers."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, FloatSlider, FloatSpinBox, Label, PushButton, Select, SpinBox
from magicgui.widgets.bases import ValuedContainerWidget
from napari.layers import Layer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QAbstractItemView, QComboBox, QListView, QSizePolicy, QSlider

from ..core.input.options import Option

_STARTING_VALUES = {"alpha": 0.5, "tolerance": 1e-4}
"""What an automatic option shows when Auto is first unticked."""
_WORDS = {
    ("scope", "auto"): "automatic",
    ("scope", "all"): "all that looks like the strokes",
    ("scope", "painted"): "only what is painted",
}
_CHIPS = """
QListWidget::item { height: 20px; margin: 1px; padding: 0 4px; border: 1px solid grey; border-radius: 3px }
QListWidget::item:selected { background: #4661c4; color: white }
"""


class Automatic(ValuedContainerWidget[Any]):
    """A number, or None while the box beside it is ticked."""

    def __init__(self, number: Any, unset: str = "Auto", **kwargs: Any) -> None:
        self._number, self._auto = number, CheckBox(text=unset, value=True)
        super().__init__(widgets=[self._auto, number], layout="horizontal", labels=False, nullable=True, **kwargs)
        self.margins = (0, 0, 0, 0)
        number.enabled = False
        for part in (self._auto, number):
            part.changed.connect(self._announce)

    def get_value(self) -> Any:
        return None if self._auto.value else self._number.value

    def set_value(self, value: Any) -> None:
        if value is not None:
            self._number.value = value
        self._auto.value = value is None

    def _announce(self) -> None:
        self._number.enabled = not self._auto.value
        self.changed.emit(self.value)


class Slider(FloatSlider):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        track = self.native.findChild(QSlider)  # A click beside the handle would move it by a hundred-thousandth.
        track.setPageStep((track.maximum() - track.minimum()) // 20)

    def get_value(self) -> float:
        return round(super().get_value(), 4)  # magicgui turns 0.29 into 0.289999.


class Choice(ComboBox):
    """A drop-down that long entries do not widen."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.native.setMinimumContentsLength(8)

    def offer(self, choices: list[tuple[str, Any]], value: Any) -> None:
        """Replace the entries, and announce a change only if the value is a new one."""
        before = self.value
        with self.changed.blocked():
            self.native.clear()
            self.choices = choices
            if value is not None:
                self.value = value
        if self.value != before:
            self.changed.emit(self.value)

    def reset_choices(self, *_: Any) -> None:
        """The entries change only through `offer`."""


class LayerChoice(Choice):
    """A drop-down of layers that keeps its layer when that is renamed, which magicgui's own does not."""

    def __init__(self, layers: Callable[[], list[Layer]], *, optional: bool, **kwargs: Any) -> None:
        self._layers = layers
        self._listed: list[tuple[str, Layer]] | None = None
        super().__init__(nullable=optional, **kwargs)
        self.null_string = "none"
        self.refresh()

    def refresh(self) -> None:
        layers = self._layers()
        listed = [(layer.name, layer) for layer in layers]
        if listed != self._listed:
            self._listed = listed
            self.offer(listed, self.value if self.value in layers else None)


class Several(Select):
    """A row in which each click adds or drops an entry."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._offered: list[tuple[str, Any]] = []
        self.native.setSelectionMode(QAbstractItemView.SelectionMode.MultiSelection)
        self.native.setFlow(QListView.Flow.LeftToRight)
        self.native.setWrapping(True)
        self.native.setResizeMode(QListView.ResizeMode.Adjust)
        self.native.setStyleSheet(_CHIPS)

    def offer(self, choices: list[tuple[str, Any]], value: list[Any]) -> None:
        """Replace the entries, without announcing a change."""
        with self.changed.blocked():
            if choices != self._offered:
                self._offered = choices
                self.native.clear()
                self.choices = choices
                widths = sum(self.native.fontMetrics().horizontalAdvance(name) + 22 for name, _ in choices)
                self.native.setFixedHeight(4 + 24 * min(1 + widths // 240, 3))
            self.value = value

    def reset_choices(self, *_: Any) -> None:
        """The entries change only through `offer`."""


class Channels(Several):
    """While all count, a click picks one alone."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.native.itemClicked.connect(self._on_click)

    def _on_click(self, item: Any) -> None:
        if not item.isSelected() and len(self.value) == len(self.choices) - 1:
            self.value = [self.choices[self.native.row(item)]]


def option_field(name: str, option: Option, default: Any) -> Any:
    """The control for an option, showing its default."""
    common: dict[str, Any] = {"name": name, "label": name.replace("_", " ").capitalize(), "tooltip": option.help}
    if option.choices:
        field = Choice(**common)
        field.offer([(_WORDS.get((name, choice), choice), choice) for choice in option.choices], default)
        return field
    if option.kind is bool:
        return CheckBox(value=default, **common)
    limits: dict[str, Any] = {"min": option.low, "max": option.high}
    if not option.automatic:
        kind = SpinBox if option.kind is int else Slider
        return kind(value=default, step=1 if option.kind is int else 0.01, **limits, **common)
    if option.kind is int:
        return Automatic(SpinBox(value=limits["min"], **limits), **common)
    start = _STARTING_VALUES[name]
    number = FloatSpinBox(step=start / 10, **limits)
    number.native.setDecimals(3 if option.low else 10)
    number.value = start
    return Automatic(number, **common)


def button(name: str, text: str, tooltip: str, action: Callable[[], Any]) -> PushButton:
    field = PushButton(name=name, text=text, tooltip=tooltip)
    field.changed.connect(action, max_args=0)
    return field


def text(name: str, value: str = "") -> Label:
    """Wrapped text. It may quote a layer's name, so it is never read as markup."""
    field = Label(name=name, value=value)
    field.native.setTextFormat(Qt.TextFormat.PlainText)
    field.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    field.native.setWordWrap(True)
    field.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return field
