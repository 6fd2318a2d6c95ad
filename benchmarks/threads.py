"""One thread against two."""

from functools import partial

import numpy as np

import napari_evidence as ne
from napari_evidence.core.simulation import shape_stack
from napari_evidence.core.stats.fusion import Fusion
from napari_evidence.core.stats.windows import Window
from napari_evidence.core.tiling.threads import parallel_map

from . import inputs
from .contests import hands
from .measure import Call, milliseconds

COLUMNS = ("Job", "One thread", "Two threads", "Times faster", "Same labels")


def plain_kernels(planes):
    """No serial part and no Python between kernels: the most that a second core gives on this machine just now."""
    fusion = Fusion(Window.gaussian(1.0, (np.inf, 1, 1)), 5.0, 50)
    return np.array(parallel_map(lambda _: fusion(planes, planes[0]).sum(), range(16)))


def jobs(cases):
    def shapes():
        images, _, prior = shape_stack(40)
        return Call(ne.shape_em, images, prior=prior, channel_axis=-1)

    calls = {
        "long kernels alone": lambda: Call(plain_kernels, np.ones((2, 1, 512, 512), np.float32)),
        "evidential_em, 4096²": lambda: Call(ne.evidential_em, inputs.blobs((4096, 4096))[0]),
        "evidential_em, 208³, 3 classes": lambda: Call(
            ne.evidential_em, inputs.blobs((208,) * 3, classes=3)[0], classes=3
        ),
        "gaussian_mixture, 2048² colour": lambda: Call(
            ne.gaussian_mixture, inputs.blobs((2048, 2048), channels=3)[0], channel_axis=-1
        ),
        "shape_em, 40 images of 128²": shapes,
        "detect_change, 4096²": lambda: Call(ne.detect_change, *inputs.radar_pair(4096)[:2]),
    }
    if cases:
        calls["shape_em, hands"] = lambda: hands(cases, published=False)[0]
    return {name: partial(_rows, prepare) for name, prepare in calls.items()}


def _rows(prepare):
    call = prepare()
    runs = [[call.measure(threads=threads) for threads in (1, 2)] for _ in range(3)]  # in turn, as the machine drifts
    one, two = (min(same, key=lambda run: run.seconds) for same in zip(*runs, strict=True))
    same = "yes" if np.array_equal(one.labels, two.labels) else "NO"
    yield milliseconds(one.seconds), milliseconds(two.seconds), f"{one.seconds / two.seconds:.2f}", same
