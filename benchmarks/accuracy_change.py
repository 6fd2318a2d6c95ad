"""The accuracy table of change detection, with each mechanism switched off in turn.

    python -m benchmarks.accuracy_change CASES

CASES is a folder of public images, as `change/set/pair.npz` with `image`, `after`, `truth` and `sensor`.
"""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage

from napari_evidence import detect_change, score
from napari_evidence.methods.change import blanks, comparison, levels, model, radar

from .accuracy_strokes import print_table, switched
from .inputs import public_case

SWITCHES = {
    "Default": nullcontext(),
    "No smoothing": patch.object(comparison, "SMOOTHING", 0),
    "No fusion": patch.object(model, "ROUNDS", 0),
    "No least distance": patch.object(levels, "APART", 0),
    "No floor in the ratio": patch.object(radar, "DARK", 30),
    "Zeros are always gaps": patch.object(blanks, "FADED", 0),
}


def table(folder):
    pairs = {path.name: public_case(path, "pair.npz") for path in sorted(folder.glob("change/*/"))}
    rng = np.random.default_rng(0)
    ground = ndimage.gaussian_filter(pairs["ottawa"]["image"].astype(float), 1.5) + 2
    speckle = ground * np.sqrt(rng.exponential(size=(2, *ground.shape)))
    quiet = {"Speckle": (speckle, "radar"), "Photon noise": (rng.poisson(ground, speckle.shape), "optical")}

    def kappa(case):
        options = {name: case[name] for name in case.keys() & {"sensor", "channel_axis"}}
        labels = detect_change(case["image"], case["after"], **options).labels
        return score(labels, case["truth"], truth_is="classes").kappa

    def measure():
        kappas = list(map(kappa, pairs.values()))
        alarms = (detect_change(one, 1.5 * two, sensor=kind).foreground.mean() for (one, two), kind in quiet.values())
        return [*kappas, np.mean(kappas), *(f"{share:.2%}" for share in alarms)]

    print_table([*pairs, "Mean", *quiet], switched(SWITCHES, measure))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    table(parser.parse_args().cases)
