"""Strokes beside ilastik's recipe, from a simulated user; and people's strokes on photographs beside GrabCut."""

from unittest.mock import patch

import numpy as np

import napari_evidence as ne
from napari_evidence.evidence import nearness
from napari_evidence.methods.evidential.strokes import learning, model

from .. import peers
from . import user
from .cases import channels, dice, given, scored, sets

COLUMNS = ("Measure", "Ours", "Peer")
ABLATIONS = {
    "No colours": patch.object(model, "COLOUR_CAP", 0),
    "No nearness": patch.object(nearness, "SHARPNESS", 0),
    "No unpainted pixels": patch.object(learning, "ANCHORS", 1e-6),
    "No local corrections": patch.object(model, "corrections", lambda *_: 0),
    "No neighbours": patch.object(model, "ROUNDS", 0),
}
IMAGES, ROUNDS, HARM = 3, 3, 0.03
MEASURES = ("First strokes", "After the corrections", f"Rounds that lost over {HARM}", "The next image")


def table(folder):
    yield from zip(MEASURES, _painted(folder, _ours), _painted(folder, _forest), strict=True)
    photographs = [case for cases in sets(folder, "scribble").values() for case in cases]
    found = [(_iou(_ours(case)(case["seeds"])[0], case), _iou(_grabcut(case), case)) for case in photographs]
    if found:
        yield "Photographs", *np.mean(found, axis=0)


def mean(folder):
    return _painted(folder, _ours)[1]


def _painted(folder, method):
    """The `MEASURES`, as means over the sets."""
    every = sets(folder, "nuclei", "tissue", "wild", "scribble").values()
    return np.mean([np.mean([_session(cases, n, method) for n in range(len(cases))[:IMAGES]], 0) for cases in every], 0)


def _session(cases, index, method):
    case, following = cases[index], cases[(index + 1) % len(cases)]
    fit, seeds, scores = method(case), user.first_strokes(case["truth"]), []
    for _ in range(ROUNDS + 1):
        labels, apply = fit(seeds)
        scores.append(dice(labels, case))
        seeds = user.corrected(seeds, labels, case["truth"])
    return scores[0], scores[-1], np.mean(np.diff(scores) < -HARM), dice(apply(following), following)


def _ours(case):
    def fit(seeds):
        result = ne.evidential_em(case["image"], seeds=seeds, **given(case, "mask"))
        return result.labels, lambda other: result.model.apply(other["image"], **given(other, "mask")).labels

    return fit


def _forest(case):
    features = peers.forest_features(channels(case))

    def fit(seeds):
        trees = peers.forest(features, seeds)

        def apply(other):
            return trees.predict(peers.forest_features(channels(other))).reshape(other["truth"].shape)

        return trees.predict(features).reshape(seeds.shape), apply

    return fit


def _iou(labels, case):
    return scored(labels, case).iou[2]


def _grabcut(case):
    return 1 + peers.grabcut_from_strokes(case["image"], case["seeds"])
