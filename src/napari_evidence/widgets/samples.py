"""The entries under File > Open Sample. All are generated here or bundled with scikit-image."""

from typing import Any

import numpy as np
from skimage import data

from ..core import simulation

LayerData = tuple[np.ndarray, dict[str, Any], str]


def _image(pixels: np.ndarray, name: str, **settings: Any) -> LayerData:
    return pixels, {"name": name, **settings}, "image"


def _truth(pixels: np.ndarray) -> LayerData:
    return pixels, {"name": "truth", "visible": False}, "labels"


def noisy_images() -> list[LayerData]:
    """The four images of the evidential paper. The noisiest is on top."""
    made = {impulse: simulation.noisy_image(impulse) for impulse in simulation.PAPER_NOISE}
    return [_truth(made[0][1]), *(_image(image, f"noise {impulse:g}") for impulse, (image, _) in made.items())]


def shape_stack() -> list[LayerData]:
    images, truth, prior = simulation.shape_stack()
    return [_image(prior, "rough prior", visible=False), _truth(truth), _image(images, "stars", rgb=True)]


def change_pair() -> list[LayerData]:
    before, after, truth = simulation.change_pair()
    limits = (0, float(np.quantile(after, 0.99)))
    return [
        _truth(truth),
        *(_image(date, name, contrast_limits=limits) for name, date in [("before", before), ("after", after)]),
    ]


def micrograph() -> list[LayerData]:
    """Colonic glands, stained brown for FHL2 and blue with haematoxylin."""
    return [_image(data.immunohistochemistry(), "stained tissue")]


def coins() -> list[LayerData]:
    """A photograph with uneven lighting."""
    return [_image(data.coins(), "coins")]


def photograph() -> list[LayerData]:
    return [_image(data.coffee(), "coffee")]
