"""The Change detection widget."""

from ..methods.api import detect_change
from .method import MethodWidget


class ChangeDetection(MethodWidget):
    method = staticmethod(detect_change)
    image_fields = ("before", "after")
    knobs = ("sensor", "class_names", "sensitivity")
