"""Reading the cases, and what the tasks' scores share."""

import numpy as np

import napari_evidence as ne

from ..inputs import public_case


def sets(folder, *tasks):
    """The cases of each set, by its name."""
    return {
        path.name: [public_case(path, file.name) for file in sorted(path.glob("*.npz"))]
        for task in tasks
        for path in sorted(folder.glob(f"{task}/*/"))
    }


def given(case, *names):
    return {name: case[name] for name in ("channel_axis", "spacing", *names) if name in case}


def channels(case, name="image"):
    return np.moveaxis(case[name], case["channel_axis"], 0) if "channel_axis" in case else case[name][None]


def grey(case):
    return channels(case).mean(axis=0, dtype=float)


def scored(labels, case):
    inside = case["truth"] > 0
    return ne.score(np.asarray(labels)[inside].clip(1), case["truth"][inside], truth_is="classes")


def dice(labels, case):
    """Of the foreground or, with more classes, the mean over all of them."""
    each = scored(labels, case).dice
    return each.get(2, 0.0) if case["truth"].max() == 2 else np.mean(list(each.values()))


def with_means(rows):
    """Rows of a name and figures, and then one of their means."""
    figures = []
    for row in rows:
        figures.append(row[1:])
        yield row
    if figures:
        yield "Mean", *np.mean(figures, axis=0)
