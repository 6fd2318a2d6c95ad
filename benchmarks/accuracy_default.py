"""The default without strokes beside classical pipelines: `python -m benchmarks.accuracy_default CASES [SET ...]`.

CASES holds `task/set/*.npz`, each with `image`, `truth` (classes from 1; 0 is not scored) and any of `channel_axis`,
`mask` and `either_way`, which marks an image whose two phases are equally the foreground.
"""

import argparse
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage import filters
from sklearn.mixture import GaussianMixture

import napari_evidence as ne
from napari_evidence.evidence.levels import two_classes
from napari_evidence.methods.evidential.robust import fit

from .inputs import public_case

FILTERS = {
    "": lambda grey: grey,
    "median + ": partial(ndimage.median_filter, size=5),
    "Gaussian + ": partial(ndimage.gaussian_filter, sigma=3),
    "small top-hat + ": lambda grey: ndimage.white_tophat(ndimage.gaussian_filter(grey, 1), 15),
    "large top-hat + ": lambda grey: ndimage.white_tophat(ndimage.gaussian_filter(grey, 1), 51),
}
THRESHOLDS = {
    "Otsu": filters.threshold_otsu,
    "Li": lambda grey: filters.threshold_li(grey, tolerance=np.ptp(grey) / 1000),
    "Yen": filters.threshold_yen,
    "triangle": filters.threshold_triangle,
}
ABLATIONS = {
    "The guess alone, without the image's own levels": lambda: patch.object(two_classes, "AMBIGUOUS", 1e6),
    "The guess only as a start": lambda: patch.object(two_classes, "GUESS_DISCOUNT", 0.01),
    "No fusion with the neighbours": lambda: patch.object(fit, "MOST_ROUNDS", 0),
}


def dice(found, case, class_id=2):
    scored = case["truth"] > 0
    found, wanted = found[scored], case["truth"][scored] == class_id
    if case.get("either_way") and np.mean(found == wanted) < 0.5:
        found = ~found
    return 2 * np.sum(found & wanted) / (found.sum() + wanted.sum())


def ours(case, **options):
    return ne.evidential_em(
        case["image"], **{key: case[key] for key in ("channel_axis", "mask") if key in case}, **options
    )


def classical(case):
    """Dice of each pipeline on the mean of the channels, for bright objects and for dark ones."""
    grey = case["image"].astype(float)
    grey = grey.mean(axis=case["channel_axis"]) if "channel_axis" in case else grey
    return {
        before + after: [dice(image > threshold(image), case) for image in images]
        for before, filtered in FILTERS.items()
        for images in [(filtered(grey), filtered(-grey))]
        for after, threshold in THRESHOLDS.items()
    }


def bounds(result, case):
    """Whether the foreground's size bounds hold the truth, and their width as a share of it."""
    row = next(row for row in result.summary() if row["class_id"] != result.background)
    wanted, unscored = np.sum(case["truth"] == 2), np.sum(case["truth"] == 0)
    if case.get("either_way") and np.mean(result.foreground == (case["truth"] == 2)) < 0.5:
        wanted = np.sum(case["truth"] == 1)
    return row["size_lower"] <= wanted + unscored and wanted <= row["size_upper"], (
        row["size_upper"] - row["size_lower"]
    ) / wanted


def two_class_row(cases):
    results, peers = [ours(case) for case in cases], [classical(case) for case in cases]
    means = {name: np.mean([max(one[name]) for one in peers]) for name in peers[0]}
    best, (held, widths) = max(means, key=means.get), np.transpose([*map(bounds, results, cases)])
    score = np.mean([dice(result.foreground, case) for result, case in zip(results, cases, strict=True)])
    return [score, means["Otsu"], means[best], held.mean(), np.median(widths)], best


def many_class_row(cases):
    scores = []
    for case in cases:
        classes, inside = int(case["truth"].max()), case["truth"] > 0
        values = case["image"][inside].astype(float)
        mixture = GaussianMixture(classes, random_state=0).fit(values[::10, None])
        rivals = [
            np.digitize(values, filters.threshold_multiotsu(values, classes, nbins=128)),
            np.argsort(np.argsort(mixture.means_[:, 0]))[mixture.predict(values[:, None])],
        ]
        labels = [ours(case, classes=classes).labels[inside], *(index + 1 for index in rivals)]
        scores.append([np.mean([*ne.score(own, case["truth"][inside]).dice.values()]) for own in labels])
    return np.mean(scores, axis=0)


def show(name, figures, *more):
    print("|", " | ".join([name, *(f"{figure:.2f}" for figure in figures), *more]), "|", flush=True)


def read(folder):
    return [public_case(folder, path.name) for path in sorted(folder.glob("*.npz"))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("sets", nargs="*", help="all by default")
    arguments = parser.parse_args()

    def sets(*tasks):
        folders = [folder for task in tasks for folder in sorted(arguments.cases.glob(f"{task}/*"))]
        return {folder.name: read(folder) for folder in folders if folder.name in (arguments.sets or [folder.name])}

    chosen = {
        name: cases for name, cases in sets("nuclei", "wild").items() if max(c["truth"].max() for c in cases) == 2
    }
    print(
        "| Set | Ours | Otsu | Best of 20 | Bounds hold | Their width | Which is best |\n|---" + "|---:" * 5 + "|---|"
    )
    rows = []
    for name, cases in chosen.items():
        figures, best = two_class_row(cases)
        rows.append(figures)
        show(name, figures, best)
    show("Mean", np.mean(rows, axis=0), "")
    print("\n| Change | Mean Dice |\n|---|---:|")
    for name, changed in ABLATIONS.items():
        with changed():
            show(name, [np.mean([np.mean([dice(ours(c).foreground, c) for c in cases]) for cases in chosen.values()])])
    print("\n| Set | Ours | Multi-Otsu | Gaussian mixture |\n|---|---:|---:|---:|")
    for name, cases in sets("tissue").items():
        show(name, many_class_row(cases))


if __name__ == "__main__":
    main()
