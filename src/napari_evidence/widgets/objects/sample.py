"""The sample for the manual's walks from images to a table."""

import numpy as np
from napari.types import FullLayerData
from skimage import draw, filters, morphology, segmentation


def cells() -> list[FullLayerData]:
    """Nuclei, the cytoplasm of touching cells, and a marker that is faint in the cells and forms foci in the nuclei."""
    rng = np.random.default_rng(2)
    nuclei, foci, centres = np.zeros((400, 400), np.uint8), np.zeros((400, 400), bool), np.empty((0, 2))
    for centre in rng.uniform(30, 370, (70, 2)):
        if (np.linalg.norm(centres - centre, axis=1) > 42).all():
            centres = np.vstack([centres, centre])
            (row, column), (height, width) = centre, rng.uniform(12, 16, 2)
            nuclei[draw.ellipse(row, column, height, width, rotation=rng.uniform(-np.pi, np.pi))] = len(centres)
            spots = 8 * np.exp(2j * np.pi * (rng.permutation(5)[: rng.integers(5)] / 5 + rng.random()))
            foci[(row + spots.imag).astype(int), (column + spots.real).astype(int)] = True
    whole = segmentation.expand_labels(nuclei, 15)
    seams = segmentation.find_boundaries(whole, mode="outer") & (whole > 0)
    actin, level = (np.r_[0, rng.uniform(*limits, len(centres))][whole] for limits in ((50, 80), (2, 20)))
    stains = {
        "dna": (90.0 * (nuclei > 0), "blue"),
        "actin": (actin * (1 - 0.6 * seams), "red"),
        "marker": (level + 200 * morphology.dilation(foci, morphology.disk(2)), "green"),
    }
    return [
        (
            rng.poisson(10 + filters.gaussian(light, 1)).astype(np.uint16),
            {"name": name, "colormap": colour, "blending": "additive"},
            "image",
        )
        for name, (light, colour) in stains.items()
    ]
