"""The accuracy tables of the shape model: beside its peers, and with each mechanism switched off in turn.

    python -m benchmarks.accuracy_shape CASES [peers] [uses] [mechanisms]

CASES is a folder of public images, as `stack/set/stack.npz` with `image`, `truth` and perhaps `prior`.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from napari_evidence import gaussian_mixture, kmeans, shape_em
from napari_evidence.methods.shape import appearance, frames, members, priors, views

from .accuracy_strokes import print_table, switched
from .inputs import public_case


def without_hint(member, pose, prior, hint, guides, tried=members.Member._tried):
    return tried(member, pose, prior, np.ones_like(hint), guides)


SETS = ("hands", "blood-cells", "horses", "lungs")
SWITCHES = {
    "Default": nullcontext(),
    "No fusion across neighbours": patch.object(views.Fusion, "__call__", lambda self, own, trust: own.copy()),
    "No edges in the fusion": patch.object(views, "EDGE", 1e9),
    "One Gaussian per class": patch.object(appearance, "COMPONENTS", 1),
    "No alignment": patch.object(members.Member, "_align", lambda *_: None),
    "Colours alike everywhere": patch.object(views, "POSITION", 0),
    "No enclosure in the start": patch.object(members.Member, "_tried", without_hint),
    "No other starts": patch.object(members, "CLEAR", 0),
    "No frames": patch.object(frames, "ABRUPT", 1),
    "A given prior only starts": patch.object(priors, "surroundings", np.ones_like),
    "Every image taken as cluttered": patch.object(views.View, "whiteness", lambda *_: 0.0),
    "Every image taken as noisy": patch.object(views.View, "whiteness", lambda *_: 1.0),
    "Votes from beliefs alone": patch.object(views.View, "overruled", lambda *_: np.float32(0)),
}


def right(labels, case):
    return f"{100 * np.mean(labels == case['truth']):.2f}"


def with_channels(case):
    return case if "channel_axis" in case else case | {"image": case["image"][..., None]}


def segmented(case, **options):
    return shape_em(case["image"], prior=case.get("prior"), channel_axis=-1, **options)


def part(case, chosen):
    return case | {name: case[name][chosen] for name in ("image", "truth")}


def shifted(case, reach=20):
    """Each image moved at random. The gap is filled with its own background pixels."""
    rng, moved = np.random.default_rng(1), {"image": [], "truth": []}
    for image, truth in zip(case["image"], case["truth"], strict=True):
        shift = rng.integers(-reach, reach + 1, 2)
        known = ndimage.shift(truth, shift, order=0)
        filler = rng.choice(image[truth == 1], truth.shape)
        moved["image"].append(np.where(known[..., None], np.roll(image, shift, (0, 1)), filler))
        moved["truth"].append(known.clip(1))
    return case | {name: np.array(items) for name, items in moved.items()}


def stars(contrast, size, spread, count=16):
    """Stars `contrast` noise deviations from their ground, with poses that vary by `spread`."""
    rng, (y, x) = np.random.default_rng(7), np.mgrid[-1:1:128j, -1:1:128j]
    shift, warp = rng.uniform(-spread, spread, (2, count, 1, 1, 2)) @ [1, 1j]
    position = (x + 1j * y - shift) * np.exp(warp)
    truth = np.abs(position) < size * (1 + 0.3 * np.cos(6 * np.angle(position)))
    colours = rng.normal(size=(count, 1, 1, 3))
    colours *= contrast / np.linalg.norm(colours, axis=-1, keepdims=True)
    return {"image": rng.normal(truth[..., None] * colours), "truth": 1 + truth}


def grabcut(case):
    """Five iterations from a box with a margin of a twentieth."""
    import cv2

    def one(image):
        height, width = image.shape[:2]
        box = (width // 20, height // 20, width - width // 10, height - height // 10)
        return (
            cv2.grabCut(image.repeat(3 // image.shape[-1], -1), None, box, None, None, 5, cv2.GC_INIT_WITH_RECT)[0] % 2
        )

    return 1 + np.array([one(image) for image in case["image"]])


def peer_table(cases):
    alone = {"start": "border-centre", "channel_axis": -1, "batch_axis": 0}
    methods = {
        "Default": lambda case: segmented(case).labels,
        "Published": lambda case: segmented(case, variant="published").labels,
        "Gaussian mixture": lambda case: gaussian_mixture(case["image"], **alone).labels,
        "K-means": lambda case: kmeans(case["image"], **alone).labels,
        "OpenCV GrabCut": grabcut,
    }
    print_table(cases, ((name, [right(run(case), case) for case in cases.values()]) for name, run in methods.items()))


def in_threes(case):
    starts = range(0, len(case["truth"]) - 2, 3)
    labels = np.concatenate([segmented(part(case, slice(first, first + 3))).labels for first in starts])
    return right(labels, part(case, slice(len(labels))))


def transferred(case):
    split = len(case["truth"]) * 4 // 5
    model, unseen = segmented(part(case, slice(split))).model, part(case, slice(split, None))
    return right(model.apply(unseen["image"], channel_axis=-1).labels, unseen)


def beside_strokes(case, painted):
    """Of the first 15 images, the last 12. The first `painted` have lines of their truth every 20 pixels."""
    case = part(case, slice(15))
    seeds = np.zeros_like(case["truth"])
    seeds[:painted, ::20], seeds[:painted, :, ::20] = case["truth"][:painted, ::20], case["truth"][:painted, :, ::20]
    return right(segmented(case, seeds=seeds).labels[3:], part(case, slice(3, None)))


def use_table(cases):
    uses = {
        "Shifted by up to 20 pixels": lambda case: right(segmented(moved := shifted(case)).labels, moved),
        "Learned on four fifths, applied to the rest": transferred,
        "In stacks of three": in_threes,
        "In grey": lambda case: right(segmented(case | {"image": case["image"].mean(-1, keepdims=True)}).labels, case),
        "12 images beside 3 unpainted ones": lambda case: beside_strokes(case, 0),
        "12 images beside 3 painted ones": lambda case: beside_strokes(case, 3),
    }
    print_table(cases, ((name, [use(case) for case in cases.values()]) for name, use in uses.items()))


def mechanism_table(cases):
    cases = cases | {"faint": stars(0.8, 0.55, 0), "scattered": stars(2, 0.22, 0.35), "large": stars(2, 0.85, 0.05)}
    print_table(cases, switched(SWITCHES, lambda: [right(segmented(case).labels, case) for case in cases.values()]))


if __name__ == "__main__":
    tables = {"peers": peer_table, "uses": use_table, "mechanisms": mechanism_table}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables), help="any of " + ", ".join(tables))
    arguments = parser.parse_args()
    for table in arguments.tables:
        tables[table]({name: with_channels(public_case(arguments.cases, f"stack/{name}/stack.npz")) for name in SETS})
