"""Where the controls sit. Every field is a direct child of the container, so a script finds it by name."""

from typing import Any, TypeVar

from magicgui.widgets import Container, Widget
from magicgui.widgets.bases import ButtonWidget
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QSlider,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

Control = TypeVar("Control", bound=Widget)


class _WheelGuard(QObject):
    """The wheel scrolls the form. It changes a value only in a control that the user has clicked."""

    def guard(self, row: QWidget) -> None:
        for kind in (QAbstractSpinBox, QComboBox, QSlider):
            for control in row.findChildren(kind):
                control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                control.installEventFilter(self)

    def eventFilter(self, control: QWidget, event: QEvent) -> bool:
        passing_by = event.type() == QEvent.Type.Wheel and not control.hasFocus()
        if passing_by:
            event.ignore()  # Qt then offers it to the parents.
        return passing_by


class Section(QWidget):
    """Rows of labelled controls."""

    def __init__(self, owner: Container) -> None:
        super().__init__()
        self._enlist = owner.insert
        self._wheel = _WheelGuard(self)
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(0, 0, 0, 0)
        self.rows.setVerticalSpacing(4)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add(self, field: Control, *beside: Widget, labelled: bool = True, label: str = "") -> Control:
        """Add a row with the field, and any others to its right. Buttons and boxes get a label only if given one."""
        row = QWidget()
        line = QHBoxLayout(row)
        line.setContentsMargins(0, 0, 0, 0)
        line.setSpacing(4)
        parts: list[Widget] = [field, *beside]
        for part in parts:
            self._enlist(0, part)  # At 0, since each field leaves the owner's own layout again on the next line.
            line.addWidget(part.native, stretch=int(part is field or isinstance(field, ButtonWidget)))
        self._wheel.guard(row)
        if label or (labelled and not isinstance(field, ButtonWidget)):
            self.rows.addRow(label or field.label, row)
            self.rows.labelForField(row).setToolTip(field.tooltip)
        else:
            self.rows.addRow(row)
        return field

    def show_row(self, field: Widget, visible: bool) -> None:
        row = field.native.parentWidget()
        for part in (row, self.rows.labelForField(row)):
            if part is not None:
                part.setVisible(visible)


class Form(Container):
    """From the top: the main settings, a fold with the rest, the Run row and tabs. It scrolls in a short dock."""

    def __init__(self) -> None:
        super().__init__(labels=False)
        self.main_section, self.folded_section, self.run_section = Section(self), Section(self), Section(self)
        self.fold: Any = QCollapsible("More options")
        self.fold.layout().setContentsMargins(0, 0, 0, 0)
        self.fold.addWidget(self.folded_section)
        self.tabs = QTabWidget()
        self.tabs.setStyleSheet("QTabBar::tab { padding: 3px 2px }")  # Seven tabs have to fit the dock.

        page = QWidget()
        column = QVBoxLayout(page)
        column.setContentsMargins(4, 4, 4, 4)
        column.setSpacing(4)
        for part in (self.main_section, self.fold, self.run_section):
            column.addWidget(part)
        column.addWidget(self.tabs, stretch=1)
        scroll = QScrollArea()
        scroll.setWidget(page)
        scroll.setWidgetResizable(True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setMinimumWidth(380)
        self.margins = (0, 0, 0, 0)
        self.native.layout().addWidget(scroll)
        self.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

    def add_tab(self, title: str, position: int = -1) -> Section:
        section, page = Section(self), QWidget()
        column = QVBoxLayout(page)
        column.setContentsMargins(6, 6, 6, 6)
        column.addWidget(section)
        column.addStretch()
        self.tabs.insertTab(position, page, title)
        self.tabs.setCurrentIndex(0)
        return section
