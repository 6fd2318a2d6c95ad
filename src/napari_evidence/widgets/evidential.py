"""The Evidential EM widget."""

from ..methods.api import evidential_em
from .method import MethodWidget


class EvidentialEM(MethodWidget):
    method = staticmethod(evidential_em)
    knobs = ("scope", "classes", "class_names", "sensitivity")
