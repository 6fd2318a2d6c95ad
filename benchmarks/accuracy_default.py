"""The accuracy of the unseeded default, with each mechanism switched off in turn, and what its layers are worth.

    python -m benchmarks.accuracy_default CASES

CASES is a folder of public images, as `task/set/*.npz` with `image`, `truth` and the call's other arguments.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from napari_evidence import evidential_em
from napari_evidence.core.simulation import PAPER_NOISE, noisy_image
from napari_evidence.methods.evidential.robust import (
    first_cut,
    fit,
    impulses,
    many_classes,
    measuring,
    model,
    shading,
    signal,
    survey,
    two_classes,
)

from .accuracy_strokes import cases, print_table, scored, switched
from .inputs import blobs

SWITCHES = {
    "Default": nullcontext(),
    "No fusion": patch.object(fit, "MOST_ROUNDS", 0),
    "One round, whatever the noise": patch.object(fit, "MOST_ROUNDS", 1),
    "Impulses taken at face value": patch.object(impulses, "RATES", (1, 1)),
    "Hot pixels taken at face value": patch.object(signal, "SPIKE", 1e9),
    "No smoothing for the fit": patch.object(measuring, "CLEAR", 0),
    "Thin structures smoothed too": patch.object(measuring, "THIN", 1e9),
    "Noise taken as white": patch.object(measuring, "shared_noise", lambda *_: 0),
    "Long tails of noise dropped": patch.object(measuring, "whole_noise", lambda *_: 0),
    "Fusion blind to edges": patch.object(model, "EDGE", 1e9),
    "No local means": patch.object(two_classes, "SHRINKAGE", 1e9),
    "Border always half-way": patch.object(two_classes, "UNEVEN", 1e9),
    "No trend from slopes": patch.object(survey, "slope_trend", shading.dominant_trend),
    "Bright tail not compressed": patch.object(first_cut, "KNEE", 1e6),
    "No pooled start": patch.object(model, "APART", 0),
    "No shading for many classes": patch.object(many_classes, "RIDGE", 1e9),
    "Clipped pixels in the levels": patch.object(many_classes, "CLIPPED", 1),
}


def case(image, objects):
    return {"image": image, "truth": objects.astype(np.uint8) + 1}


def generated():
    """Kinds of image that the public sets lack."""
    rng, (y, x) = np.random.default_rng(7), np.indices((300, 320))
    lines = (y % 40 == 7) | ((x + y) % 70 == 3) | (abs(x - 160 - 60 * np.sin(y / 30)) < 1)
    body, hairs = np.hypot(y - 150, x - 160) < 100, (x + y == 120) | ((y == 285) & (x % 12 < 3))
    hairy = case(rng.normal(100 * body + 70 * hairs, 12), hairs)
    hairy["truth"][body] = 0  # only the hairs are scored
    discs = np.hypot(y % 44 - 22, x % 46 - 23) <= 10
    light = discs * np.where((y // 44 + x // 46) % 3, 1500.0, 300.0)
    horse, truth = noisy_image(0)
    hot = np.where(rng.random(horse.shape) < 0.02, rng.uniform(300, 3000, horse.shape), horse)
    fine = ndimage.gaussian_filter(np.random.default_rng(8).normal(size=discs.shape), 4) > 0.01
    shared = ndimage.gaussian_filter(rng.normal(0, 140, discs.shape), 1)

    return {
        "horse, impulses 0.4": [case(noisy_image(0.4)[0], truth == 2)],
        "hot pixels": [case(hot, truth == 2)],
        "thin lines": [case(rng.normal(100 * lines, 15), lines)],
        "hairs by a disc": [hairy],
        "dim and bright": [case(rng.poisson(50 + ndimage.gaussian_filter(light, 1)), discs)],
        "large and shaded": [case(rng.normal(100 * (x > 170) + 0.6 * y, 20), x > 170)],
        "shared noise": [case(100 * discs + shared, discs)],
        "few photons": [case(rng.poisson(0.05 + 0.45 * discs), discs)],
        "speckle": [case(rng.exponential(50 + 150 * fine), fine)],
        "three noisy classes": [dict(zip(("image", "truth"), blobs((300, 320), "float32", 3, noise=1), strict=True))],
    }


def segmented(case):
    return evidential_em(case["image"], classes=int(case["truth"].max()), mask=case.get("mask"))


def dice(case):
    """Of the objects if there are two classes, else the mean over the classes."""
    by_class = scored(segmented(case).labels, case).dice
    return by_class[2] if len(by_class) == 2 else np.mean(list(by_class.values()))


def bounded(group):
    """How many of the true class sizes lie within the summary's bounds."""
    within = [
        row["size_lower"] <= np.count_nonzero(case["truth"] == row["class_id"]) <= row["size_upper"]
        for case in group
        for row in segmented(case).summary()
    ]
    return f"{sum(within)} of {len(within)}"


def layers(impulse):
    image, truth = noisy_image(impulse)
    result, corrupted = evidential_em(image), np.isin(image, (0, 255)).ravel()
    border = ndimage.morphological_gradient(truth, 3).ravel() > 0
    return [
        roc_auc_score(corrupted, result.ignorance.ravel()) if corrupted.any() else "",
        roc_auc_score(border, result.conflict.ravel()),
        bounded([{"image": image, "truth": truth}]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    folder = parser.parse_args().cases
    paths = sorted([*folder.glob("nuclei/*/"), *folder.glob("tissue/*/")])
    public = {path.name: cases(folder, f"{path.parent.name}/{path.name}") for path in paths}
    sets = public | generated()
    print_table(sets, switched(SWITCHES, lambda: [np.mean([dice(case) for case in group]) for group in sets.values()]))
    columns = ["Ignorance finds impulses", "Conflict finds borders", "True sizes within the bounds"]
    print_table(columns, ((f"Impulses {impulse}", layers(impulse)) for impulse in PAPER_NOISE))
    print_table(public, [("True sizes within the bounds", list(map(bounded, public.values())))])
