"""The accuracy tables of strokes, with each source switched off in turn.

    python -m benchmarks.accuracy_strokes CASES

CASES is a folder of public images, as `task/set/*.npz` with `image`, `truth` and the call's other arguments.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from napari_evidence import evidential_em, score
from napari_evidence.evidence import nearness
from napari_evidence.methods.evidential.strokes import learning
from napari_evidence.methods.evidential.strokes import model as strokes

from .inputs import public_case
from .peers import grabcut_from_strokes

SWITCHES = {
    "Default": nullcontext(),
    "No colours": patch.object(strokes, "COLOUR_CAP", 0),
    "No nearness": patch.object(nearness, "SHARPNESS", 0),
    "No unpainted pixels": patch.object(learning, "ANCHORS", 1e-6),
    "No local corrections": patch.object(strokes, "corrections", lambda *_: 0),
    "No neighbours": patch.object(strokes, "ROUNDS", 0),
}


def cases(folder, pattern):
    return [public_case(folder, path.relative_to(folder)) for path in sorted(folder.glob(f"{pattern}/*.npz"))]


def three_strokes(truth, slip):
    """Lines 3 pixels wide across two of the larger nuclei, which overshoot by `slip`, and one on the background."""
    rng, seeds, nuclei = np.random.default_rng(0), np.zeros(truth.shape, np.uint8), truth == 2
    (y, x), (objects, _) = np.indices(truth.shape), ndimage.label(nuclei)
    sizes, depth = np.bincount(objects.ravel())[1:], ndimage.distance_transform_edt(nuclei)

    def line(at, half_length):
        return (abs(y - y.flat[at]) <= 1) & (abs(x - x.flat[at]) <= half_length)

    for chosen in rng.permutation(np.flatnonzero(sizes >= np.median(sizes)))[:2]:
        inside = objects == chosen + 1
        allowed = ndimage.binary_dilation(inside, iterations=slip) if slip else inside & (depth >= 2)
        seeds[line(np.argmax(depth * inside), 25) & allowed] = 2
    clear = ndimage.distance_transform_edt(~nuclei) > 3
    seeds[line(rng.choice(np.flatnonzero(clear)), 50) & clear] = 1
    return seeds


def painted_out(case):
    """The case with a fourth stroke, which makes the largest unpainted nucleus background."""
    objects, _ = ndimage.label(case["truth"] == 2)
    sizes = np.bincount(objects.ravel())
    sizes[[0, *objects[case["seeds"] == 2]]] = 0
    inside = (objects == sizes.argmax()) & sizes.any()
    depth = ndimage.distance_transform_edt(inside)
    rows = abs(np.arange(len(depth)) - depth.max(axis=1).argmax()) <= 1
    stroke = rows[:, None] & (depth >= 2)
    return case | {"seeds": np.where(stroke, 1, case["seeds"]), "truth": np.where(inside, 1, case["truth"])}


def tinted(image, rng):
    return rng.normal(image[..., None] * [0.3, 0.5, 1], 10)


def scored(labels, case):
    return score(labels, case["truth"], truth_is="classes")


def grabcut(case):
    colour = np.broadcast_to(case["image"], (*case["seeds"].shape, 3))
    return 1 + grabcut_from_strokes(np.ascontiguousarray(colour), case["seeds"])


def print_table(columns, rows):
    print("| |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name, cells in rows:
        print(f"| {name} |", " | ".join(cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells), "|")
    print()


def switched(switches, measure):
    for name, switch in switches.items():
        with switch:
            yield name, measure()


def stroke_tables(folder):
    def mean(group, measure, seeded=True):
        results = (
            evidential_em(case["image"], seeds=case["seeds"] if seeded else None, channel_axis=case.get("channel_axis"))
            for case in group
        )
        return np.mean([getattr(scored(r.labels, case), measure)[2] for r, case in zip(results, group, strict=True)])

    photographs = cases(folder, "scribble/*")
    rng = np.random.default_rng(0)
    noisy = [case | {"image": rng.normal(case["image"], 25).clip(0, 255).astype(np.uint8)} for case in photographs]
    grey = [case | {"image": case["image"].mean(-1, keepdims=True).astype(np.uint8)} for case in photographs]
    groups = photographs[::2], photographs[1::2], noisy[1::2], grey[1::2]
    sets = {
        path.name: group
        for path in sorted(folder.glob("nuclei/*/"))
        if (group := cases(folder, f"nuclei/{path.name}"))[0]["truth"].ndim == 2
    }
    painted = {
        name: [[case | {"seeds": three_strokes(case["truth"], slip)} for case in group] for slip in (0, 3)]
        for name, group in sets.items()
    }
    nuclei = [[case for both in painted.values() for case in both[slipped][::3]] for slipped in (0, 1)]
    nuclei.append([painted_out(case) for case in nuclei[0]])
    nuclei.append(
        [case | {"image": tinted(case["image"], rng), "channel_axis": -1} for case in painted["bbbc039"][1][::3]]
    )
    rows = list(switched(SWITCHES, lambda: [mean(h, "iou") for h in groups] + [mean(n, "dice") for n in nuclei]))
    peer = [[scored(grabcut(case), case).iou[2] for case in group] for group in groups]
    columns = ["Development", "Confirmation", "Noisy", "Grey", "Nuclei", "Slipping", "Corrected", "Tinted"]
    print_table(columns, [*rows, ("OpenCV GrabCut", [*map(np.mean, peer), *[""] * len(nuclei)])])
    print_table(
        ["No strokes", "Three strokes", "Slipping strokes"],
        ((name, [mean(sets[name], "dice", False), *(mean(g, "dice") for g in both)]) for name, both in painted.items()),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    stroke_tables(parser.parse_args().cases)
