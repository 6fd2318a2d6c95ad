"""The K-means and Gaussian mixture widgets."""

from ..methods.api import gaussian_mixture, kmeans
from .fields import button
from .method import MethodWidget


class Baseline(MethodWidget):
    knobs = ("classes", "class_names", "start")

    def add_controls(self) -> None:
        super().add_controls()
        tooltip = "Add seeds with the background around the border and the object in the centre, for you to edit."
        self.main_section.add(button("border_and_centre", "Seeds from border and centre", tooltip, self._fill_seeds))

    def _fill_seeds(self) -> None:
        from .. import border_and_centre_seeds

        self.create_seeds(border_and_centre_seeds)


class KMeans(Baseline):
    method = staticmethod(kmeans)


class GaussianMixture(Baseline):
    method = staticmethod(gaussian_mixture)
