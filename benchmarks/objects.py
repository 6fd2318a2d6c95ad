"""Splitting and measuring 4 megapixels of discs, against scikit-image's watershed and `regionprops_table`.

python -m benchmarks.objects
"""

import numpy as np
from scipy import ndimage
from skimage import feature, measure, morphology, segmentation

import napari_evidence as ne

from . import inputs
from .measure import Call, mebibytes, milliseconds

BASIC = ("label", "area", "centroid", "intensity_mean")
FULL = (
    *BASIC,
    *("intensity_std", "intensity_min", "intensity_max", "perimeter", "axis_major_length", "axis_minor_length"),
    *("equivalent_diameter_area", "eccentricity", "solidity"),
)


def watershed(mask, image, properties, prominence=None):
    """From every peak of the distance, as in scikit-image's gallery, or from those that stand out by `prominence`."""
    distance = ndimage.distance_transform_edt(mask)
    if prominence:
        markers = morphology.h_maxima(distance, prominence)
    else:
        markers = np.zeros(mask.shape, bool)
        markers[*feature.peak_local_max(distance, footprint=np.ones((3, 3)), labels=mask).T] = True
    labels = segmentation.watershed(-distance, ndimage.label(markers)[0], mask=mask)
    measure.regionprops_table(labels, image, properties)
    return labels


def contests():
    mask = inputs.discs(2048)
    image = ndimage.gaussian_filter(100.0 * mask, 1) + np.random.default_rng(0).normal(20, 5, mask.shape)
    return {
        "objects": Call(ne.objects, mask, image=image),
        "objects with a guide": Call(ne.objects, mask, image=image, guide=image),
        "scikit-image, all peaks, basic table": Call(watershed, mask, image, BASIC),
        "scikit-image, prominent peaks, basic table": Call(watershed, mask, image, BASIC, 1),
        "scikit-image, prominent peaks, the same columns": Call(watershed, mask, image, FULL, 1),
    }


if __name__ == "__main__":
    print("| | Time | Memory | Objects |\n|---|---|---|---|")
    for name, call in contests().items():
        found = call.measure()
        print(f"| {name} | {milliseconds(found.seconds)} | {mebibytes(found.peak_bytes)} | {found.labels.max()} |")
