"""The entries under File > Open Sample. All are generated here or bundled with scikit-image."""

from typing import Any

import numpy as np
from napari.types import FullLayerData
from skimage import data, draw, filters

from ..core import simulation


def _image(pixels: np.ndarray, name: str, **settings: Any) -> FullLayerData:
    return pixels, {"name": name, **settings}, "image"


def _truth(pixels: np.ndarray) -> FullLayerData:
    return pixels, {"name": "truth", "visible": False}, "labels"


def nuclei() -> list[FullLayerData]:
    """Simulated fluorescent nuclei of unequal brightness, some touching, with shading, shot noise and dead pixels."""
    rng = np.random.default_rng(1)
    ids, centres = np.zeros((400, 400), np.uint8), np.empty((0, 2))
    for centre in rng.uniform(14, 386, (110, 2)):
        if (np.linalg.norm(centres - centre, axis=1) > 25).all():
            centres = np.vstack([centres, centre])
            (row, column), (height, width) = centre, rng.uniform(10, 15, 2)
            ids[draw.ellipse(row, column, height, width, ids.shape, rng.uniform(-np.pi, np.pi))] = len(centres)
    brightness = np.r_[0, rng.uniform(35, 70, len(centres))]
    light = (20 + filters.gaussian(brightness[ids], 1)) * np.linspace(0.8, 1.2, ids.shape[1])
    image = np.where(rng.random(ids.shape) < 0.05, rng.choice([0, 255], ids.shape), rng.poisson(light))
    return [_truth(ids), _image(image.astype(np.uint8), "nuclei", contrast_limits=(0, 140))]


def noisy_images() -> list[FullLayerData]:
    """The four images of the evidential paper. The noisiest is on top."""
    made = {impulse: simulation.noisy_image(impulse) for impulse in simulation.PAPER_NOISE}
    return [_truth(made[0][1]), *(_image(image, f"noise {impulse:g}") for impulse, (image, _) in made.items())]


def shape_stack() -> list[FullLayerData]:
    images, truth, prior = simulation.shape_stack()
    return [_image(prior, "rough prior", visible=False), _truth(truth), _image(images, "stars", rgb=True)]


def change_pair() -> list[FullLayerData]:
    before, after, truth = simulation.change_pair()
    limits = (0, float(np.quantile(after, 0.99)))
    return [
        _truth(truth),
        *(_image(date, name, contrast_limits=limits) for name, date in [("before", before), ("after", after)]),
    ]


def textures() -> list[FullLayerData]:
    """Two materials of one brightness and contrast, which only their texture tells apart."""
    image, truth = simulation.textures()
    return [_truth(truth), _image(image, "textures")]


def micrograph() -> list[FullLayerData]:
    """Colonic glands, stained brown for FHL2 and blue with haematoxylin."""
    return [_image(data.immunohistochemistry(), "stained tissue")]


def coins() -> list[FullLayerData]:
    """A photograph with uneven lighting."""
    return [_image(data.coins(), "coins")]


def photograph() -> list[FullLayerData]:
    return [_image(data.coffee(), "coffee")]
