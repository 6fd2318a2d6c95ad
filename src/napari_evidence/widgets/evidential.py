"""The Evidential EM widget."""

from ..methods.api import evidential_em
from .method import MethodWidget


class EvidentialEM(MethodWidget):
    method = evidential_em
    knobs = ("alpha", "sensitivity")
