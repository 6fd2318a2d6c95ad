"""The default without strokes, beside classical pipelines that are told whether the objects are bright or dark."""

from functools import partial
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage import filters

import napari_evidence as ne
from napari_evidence.evidence.levels import two_classes
from napari_evidence.methods.evidential.robust import fit

from .cases import dice, given, grey, sets, with_means

COLUMNS = ("Set", "Ours", "Otsu", "Best of 20", "Bounds hold", "Their width")
ABLATIONS = {
    "The guess alone": patch.object(two_classes, "AMBIGUOUS", 1e6),
    "The guess only as a start": patch.object(two_classes, "GUESS_DISCOUNT", 0.01),
    "No neighbours": patch.object(fit, "MOST_ROUNDS", 0),
}
FILTERS = (
    lambda image: image,
    partial(ndimage.median_filter, size=5),
    partial(ndimage.gaussian_filter, sigma=3),
    lambda image: ndimage.white_tophat(ndimage.gaussian_filter(image, 1), 15),
    lambda image: ndimage.white_tophat(ndimage.gaussian_filter(image, 1), 51),
)
THRESHOLDS = (
    filters.threshold_otsu,
    lambda image: filters.threshold_li(image, tolerance=np.ptp(image) / 1000),
    filters.threshold_yen,
    filters.threshold_triangle,
)


def table(folder):
    def row(name, cases):
        results = [_ours(case) for case in cases]
        peers, (held, widths) = (
            np.mean([*map(_classical, cases)], axis=0),
            np.transpose([*map(_bounds, results, cases)]),
        )
        ours = np.mean([_dice(result.foreground, case) for result, case in zip(results, cases, strict=True)])
        return name, ours, peers[0], peers.max(), held.mean(), np.median(widths)

    return with_means(row(*each) for each in _sets(folder).items())


def mean(folder):
    return np.mean([np.mean([_dice(_ours(c).foreground, c) for c in cases]) for cases in _sets(folder).values()])


def _sets(folder):
    every = sets(folder, "nuclei", "wild")
    return {name: cases for name, cases in every.items() if max(case["truth"].max() for case in cases) == 2}


def _ours(case):
    return ne.evidential_em(case["image"], **given(case, "mask"))


def _is_swapped(found, case):
    return bool(case.get("either_way") and np.mean((found == (case["truth"] == 2))[case["truth"] > 0]) < 0.5)


def _dice(found, case):
    return dice(1 + (found ^ _is_swapped(found, case)), case)


def _classical(case):
    filtered = [(smooth(grey(case)), smooth(-grey(case))) for smooth in FILTERS]
    return [max(_dice(one > threshold(one), case) for one in both) for both in filtered for threshold in THRESHOLDS]


def _bounds(result, case):
    """Whether the foreground's size bounds hold the truth, and their width as a share of it."""
    row = next(row for row in result.summary() if row["class_id"] != result.background)
    wanted, unscored = np.sum(case["truth"] == 2 - _is_swapped(result.foreground, case)), np.sum(case["truth"] == 0)
    lower, upper = row["size_lower"], row["size_upper"]
    return lower <= wanted + unscored and wanted <= upper, (upper - lower) / wanted
