"""Object F1 at IoU 0.5 of `objects` on the default foreground, pooled over the images.

    python benchmarks/accuracy_objects.py FOLDER

The folder holds NAME.tif, and NAME_objects.png with one id for each true object.
"""

import argparse
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.metrics import contingency_table

import napari_evidence as ne


def counts(labels, truth):
    """How many objects match, how many were found and how many there are."""
    both = contingency_table(truth, labels).toarray()
    either = both.sum(0) + both.sum(1)[:, None] - both
    return (both > either / 2)[1:, 1:].sum(), labels.max(), both[1:].any(1).sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    total = np.zeros(3, int)
    for path in sorted(parser.parse_args().folder.glob("*.tif")):
        image = iio.imread(path)
        labels = ne.objects(ne.evidential_em(image).foreground, guide=image).labels
        total += counts(labels, iio.imread(path.with_name(f"{path.stem}_objects.png")).astype(int))
    matched, found, true = total
    print(f"F1 {2 * matched / (found + true):.3f}: {matched} matched, {found} found, {true} true")
