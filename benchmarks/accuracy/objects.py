"""Splitting the union of the true objects, beside watersheds of the distance and of the image."""

import numpy as np
from scipy import ndimage
from skimage.metrics import contingency_table
from skimage.morphology import h_maxima
from skimage.segmentation import watershed

import napari_evidence as ne

from .cases import given, grey, sets, with_means

COLUMNS = ("Set", "Ours", "Without a guide", "Best of 12 watersheds")
ABLATIONS = {}
WIDTHS, PROMINENCE = (0.5, 1, 2, 4), 0.2


def table(folder):
    def row(name, cases):
        guided, unguided, *watersheds = np.mean([*map(_scores, cases)], axis=0)
        return name, guided, unguided, max(watersheds)

    return with_means(row(name, cases) for name, cases in sets(folder, "wild").items() if "objects" in cases[0])


def _scores(case):
    """People draw a line between touching objects, or leave it unscored. The mask has neither."""
    drawn, scored = case["objects"] > 0, case["truth"] > 0
    mask = drawn | ndimage.binary_closing(drawn) | (~scored & (ndimage.distance_transform_cdt(~drawn, "taxicab") <= 2))
    found = ne.objects(mask, guide=case["image"], **given(case)).labels, ne.objects(mask).labels
    landscapes = ndimage.distance_transform_edt(mask), grey(case), -grey(case)
    watersheds = [_watershed(mask, landscape, width) for landscape in landscapes for width in WIDTHS]
    return [_f1(labels * scored, case["objects"]) for labels in (*found, *watersheds)]


def _watershed(mask, landscape, width):
    """From the smoothed landscape's peaks, but for the faintest. A piece of the mask without one stays whole."""
    smooth = ndimage.gaussian_filter(landscape, width)
    smooth = np.where(mask, smooth, smooth.min())
    peaks = h_maxima(smooth, PROMINENCE * smooth[mask].std()) * mask
    labels = watershed(-smooth, ndimage.label(peaks, np.ones((3, 3)))[0], mask=mask)
    return np.where(mask & (labels == 0), labels.max() + ndimage.label(mask & (labels == 0))[0], labels)


def _f1(labels, truth):
    both = contingency_table(truth, labels).toarray()
    either = both.sum(0) + both.sum(1)[:, None] - both
    return 2 * (both > either / 2)[1:, 1:].sum() / (both[1:].any(1).sum() + both[:, 1:].any(0).sum())
