"""Add the missing cases to tests/core/golden: a stored model, with its inputs and the labels that it gives.

Those that are there stand for users' files, and are never remade. Those without a number are of format version 1.
"""

from pathlib import Path

import numpy as np
from scenes import dots, published, regions, render

import napari_evidence as ne
from napari_evidence.core.model.storage import VERSION
from napari_evidence.core.simulation import change_pair, noisy_image, shape_stack

FOLDER = Path(__file__).parent / "core" / "golden"


def examples():
    """By name: the method, its images, the options that `apply` takes too, and those of the fit alone."""
    horse, three, looks = noisy_image(0.2, 25)[0][::4, ::4], regions(classes=3), regions(classes=4, width=9)
    grey, colour = (render(three, 12, channels).clip(0).astype(np.uint8) for channels in (None, 3))
    painted = {"seeds": dots(2 - looks % 2, ids=(2, 7)), "channel_axis": -1}
    stars, _, prior = shape_stack(5)
    stars, dates = stars[:, ::4, ::4], [date[::4, ::4].clip(0, 255).astype(np.uint8) for date in change_pair()[:2]]
    return {
        "default": (ne.evidential_em, [horse], {"spacing": (0.5, 0.5)}, {"sensitivity": 0.2}),
        "three-classes": (ne.evidential_em, [colour], {"channel_axis": -1}, {"classes": 3}),
        "strokes": (ne.evidential_em, [render(looks, 5, 3).clip(0).astype(np.uint8)], painted, {}),
        "strokes-grey": (ne.evidential_em, [grey], {"seeds": dots(three)}, {}),
        "published": (published, [horse], {}, {"rule": "yager"}),
        "mixture": (ne.gaussian_mixture, [colour], {"channel_axis": -1}, {"classes": 3}),
        "kmeans-per-image": (ne.kmeans, [colour], {"batch_axis": -1}, {}),
        "shape": (ne.shape_em, [stars], {"channel_axis": -1}, {"prior": prior[::4, ::4]}),
        "shape-published": (ne.shape_em, [stars], {"channel_axis": -1}, {"variant": "published"}),
        "change": (ne.detect_change, dates, {}, {}),
        "change-per-pair": (
            ne.detect_change,
            [np.array(dates), np.array(dates[::-1])],
            {"batch_axis": 0},
            {"sensor": "optical"},
        ),
    }


def load_case(path):
    """The images, the options of `apply`, and the labels."""
    with np.load(path) as file:
        options = {key: array.item() if array.ndim == 0 else array for key, array in file.items()}
    return list(options.pop("images")), options, options.pop("labels")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for example, (method, images, shared, own) in examples().items():
        name = f"{example}-{VERSION}"
        if (FOLDER / f"{name}.model.npz").exists():
            continue
        result = method(*images, **shared, **own)
        result.model.save(FOLDER / f"{name}.model.npz")
        np.savez_compressed(FOLDER / f"{name}.case.npz", images=images, labels=result.labels, **shared)
        print(name, result.model.kind, np.bincount(result.labels.ravel()))
