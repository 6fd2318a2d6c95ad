"""Change detection, beside a threshold on the smoothed difference and PCA with k-means."""

from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

import napari_evidence as ne
from napari_evidence.methods.change import blanks, comparison, levels, model, radar

from .. import peers
from .cases import channels, given, scored, sets, with_means

COLUMNS = ("Pair", "Ours", "Smoothed difference, Otsu", "PCA and k-means")
ABLATIONS = {
    "No smoothing": patch.object(comparison, "SMOOTHING", 0),
    "No neighbours": patch.object(model, "ROUNDS", 0),
    "No least distance": patch.object(levels, "APART", 0),
    "No floor in the ratio": patch.object(radar, "DARK", 30),
    "Zeros are always gaps": patch.object(blanks, "FADED", 0),
}


def table(folder):
    def row(name, case):
        difference = _difference(case)
        smooth = np.linalg.norm([ndimage.gaussian_filter(band, 1) for band in difference], axis=0)
        found = smooth > threshold_otsu(smooth), peers.pca_kmeans(np.linalg.norm(difference, axis=0))
        return name, _kappa(case), *(scored(1 + changed, case).kappa for changed in found)

    return with_means(row(name, case) for name, (case,) in sets(folder, "change").items())


def mean(folder):
    return np.mean([_kappa(case) for (case,) in sets(folder, "change").values()])


def _kappa(case):
    return scored(ne.detect_change(case["image"], case["after"], **given(case, "sensor")).labels, case).kappa


def _difference(case):
    """Of the logs for radar, and of the standardised bands otherwise."""
    dates = np.array([channels(case), channels(case, "after")], float)
    if case.get("sensor", "radar") == "radar":
        return np.log1p(dates[1]) - np.log1p(dates[0])
    dates = (dates - dates.mean(axis=(2, 3), keepdims=True)) / dates.std(axis=(2, 3), keepdims=True)
    return dates[1] - dates[0]
