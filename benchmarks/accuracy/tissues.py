"""The default with three or more classes, beside multi-Otsu and scikit-learn's mixture."""

import numpy as np
from skimage.filters import threshold_multiotsu
from sklearn.mixture import GaussianMixture

import napari_evidence as ne

from .cases import dice, given, sets, with_means

COLUMNS = ("Set", "Ours", "Multi-Otsu", "Gaussian mixture")
ABLATIONS = {}


def table(folder):
    return with_means(
        (name, *np.mean([*map(_scores, cases)], axis=0)) for name, cases in sets(folder, "tissue").items()
    )


def _scores(case):
    image, classes = case["image"].astype(float), int(case["truth"].max())
    values = image[case["truth"] > 0]
    mixture = GaussianMixture(classes, random_state=0).fit(values[::10, None])
    found = (
        ne.evidential_em(case["image"], classes=classes, **given(case, "mask")).labels,
        1 + np.digitize(image, threshold_multiotsu(values, classes, nbins=128)),
        1 + mixture.means_[:, 0].argsort().argsort()[mixture.predict(image.reshape(-1, 1))].reshape(image.shape),
    )
    return [dice(labels, case) for labels in found]
