"""The list of classes: for each, its colour, which is also its brush, and a name to type."""

from functools import partial
from typing import Any

from magicgui.widgets.bases import ValuedContainerWidget
from psygnal import Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QGridLayout, QLineEdit, QToolButton

from .layers.colours import ClassColours

_COLUMNS = 2


class ClassNames(ValuedContainerWidget[dict[int, str]]):
    """The value holds the names that the user has given, by class id."""

    brush_chosen = Signal(int)

    def __init__(self, **kwargs: Any) -> None:
        self._names: dict[int, str] = {}
        self._listed: tuple[ClassColours, int | None] = {}, None
        self.rows: dict[int, tuple[QToolButton, QLineEdit]] = {}
        super().__init__(**kwargs)
        self.margins = (0, 0, 0, 0)
        self._grid = QGridLayout()
        self._grid.setSpacing(4)
        self.native.layout().addLayout(self._grid)

    def get_value(self) -> dict[int, str]:
        return dict(self._names)

    def set_value(self, value: dict[int, str]) -> None:
        self._names = dict(value)
        for class_id, (_, edit) in self.rows.items():
            edit.setText(self._names.get(class_id, ""))
        self.changed.emit(self.value)

    @property
    def background(self) -> int | None:
        return self._listed[1]

    def listed_id(self, class_id: int, background: int | None) -> int:
        """The id in the list of a class from a result with this background. Two classes may have changed places."""
        colours, listed = self._listed
        if len(colours) == 2 and background in colours and listed in colours:
            return {background: listed, listed: background}.get(class_id, class_id)
        return class_id

    def typed_name(self, class_id: int, background: int | None = None) -> str:
        return self._names.get(self.listed_id(class_id, background), "")

    def name_of(self, class_id: int, background: int | None = None) -> str:
        return self.typed_name(class_id, background) or self._usual_name(self.listed_id(class_id, background))

    def offer(self, colours: ClassColours, background: int | None, *, renumbered: bool) -> None:
        """List these classes. If they were `renumbered`, the names of two go along with background and foreground."""
        if (colours, background) == self._listed:
            return
        before, self._listed = self.background, (colours, background)
        if renumbered:
            self._names = {self.listed_id(class_id, before): name for class_id, name in self._names.items()}
        if list(colours) != list(self.rows):
            for part in (part for row in self.rows.values() for part in row):
                part.hide()
                part.deleteLater()
            self.rows = {class_id: self._add_row(position, class_id) for position, class_id in enumerate(colours)}
        for class_id, (brush, edit) in self.rows.items():
            colour = QColor.fromRgbF(*colours[class_id][:3])
            ink = "black" if colour.lightnessF() > 0.45 else "white"
            brush.setStyleSheet(f"QToolButton {{ background: {colour.name()}; color: {ink}; min-width: 18px }}")
            edit.setText(self._names.get(class_id, ""))
            edit.setPlaceholderText(self._usual_name(class_id))

    def _usual_name(self, class_id: int) -> str:
        colours, background = self._listed
        if class_id == background:
            return "background"
        return "foreground" if background and len(colours) == 2 and class_id in colours else f"class {class_id}"

    def _add_row(self, position: int, class_id: int) -> tuple[QToolButton, QLineEdit]:
        brush, edit = QToolButton(), QLineEdit()
        brush.setText(str(class_id))
        brush.setToolTip("Paint with this class.")
        brush.clicked.connect(partial(self._on_brush, class_id))
        edit.textEdited.connect(partial(self._on_typed, class_id))
        row, column = divmod(position, _COLUMNS)
        self._grid.addWidget(brush, row, 2 * column)
        self._grid.addWidget(edit, row, 2 * column + 1)
        return brush, edit

    def _on_brush(self, class_id: int, *_: Any) -> None:
        self.brush_chosen.emit(class_id)

    def _on_typed(self, class_id: int, text: str) -> None:
        self._names = {key: name for key, name in (self._names | {class_id: text.strip()}).items() if name}
        self.changed.emit(self.value)
