"""The shape model, beside its published form and methods that see one image at a time."""

from unittest.mock import patch

import numpy as np

import napari_evidence as ne
from napari_evidence.methods.shape import appearance, members, priors, views

from .. import peers
from .cases import given, sets, with_means

COLUMNS = ("Stack", "Default", "Published", "Gaussian mixture", "K-means", "GrabCut")
ABLATIONS = {
    "No neighbours": patch.object(views.Fusion, "__call__", lambda self, own, trust: own.copy()),
    "One Gaussian per class": patch.object(appearance, "COMPONENTS", 1),
    "No alignment": patch.object(members.Member, "_align", lambda *_: None),
    "Colours alike everywhere": patch.object(views, "POSITION", 0),
    "No other starts": patch.object(members, "CLEAR", 0),
    "A given prior only starts": patch.object(priors, "surroundings", np.ones_like),
}


def table(folder):
    def row(name, case):
        alone = {"start": "border-centre", "batch_axis": 0, **given(case)}
        found = (
            _ours(case),
            _ours(case, variant="published"),
            ne.gaussian_mixture(case["image"], **alone).labels,
            ne.kmeans(case["image"], **alone).labels,
            1 + np.array([peers.grabcut_from_box(image) for image in case["image"]]),
        )
        return name, *(np.mean(labels == case["truth"]) for labels in found)

    return with_means(row(name, case) for name, (case,) in sets(folder, "stack").items())


def mean(folder):
    return np.mean([np.mean(_ours(case) == case["truth"]) for (case,) in sets(folder, "stack").values()])


def _ours(case, **options):
    return ne.shape_em(case["image"], **given(case, "prior"), **options).labels
