"""The product beside its peers, on the same input."""

from functools import partial

import numpy as np

import napari_evidence as ne

from . import inputs, peers
from .measure import Call, mebibytes, milliseconds

SIDE = 2048
ITERATIONS = 10
COLUMNS = ("Job", "Ours", "Peer", "Its time", "Times faster", "Peak memory, ours / its", "Accuracy, ours / its")


def blobs(dtype):
    return grey_image(*inputs.blobs((SIDE, SIDE), dtype))


def noisy_nuclei(cases):
    case = inputs.public_case(cases, min((cases / "nuclei/bbbc039").iterdir()).relative_to(cases))
    image, truth = (inputs.tiled(case[key], (SIDE, SIDE)) for key in ("image", "truth"))
    return grey_image(np.random.default_rng(0).normal(image + 400.0, 100).clip(0).astype(np.uint16), truth)


def grey_image(image, truth):
    rivals = [
        ("PyMaxflow graph cut", Call(peers.graph_cut, image)),
        ("SciPy median 5x5 + Otsu", Call(peers.scipy_median_otsu, image)),
        ("OpenCV median 5x5 + Otsu", Call(peers.opencv_median_otsu, image)),
        ("one copy of the image", Call(peers.copy, image)),
    ]
    return Call(ne.evidential_em, image), rivals, truth


def brain(cases):
    case = inputs.public_case(cases, "tissue/brain/t1.npz")
    peer = Call(peers.nipy_mean_field, case["image"], case["mask"])
    ours = Call(ne.evidential_em, case["image"], mask=case["mask"], classes=3)
    return ours, [("nipy mean field, 10 iterations", peer)], case["truth"]


def photographs(cases):
    every = [inputs.public_case(path.parent, path.name) for path in sorted(cases.glob("scribble/grabcut/*.npz"))]
    pairs = [(case["image"], case["seeds"]) for case in every]
    peer = Call(_on_each, peers.grabcut_from_strokes, pairs)
    return Call(_on_each, _from_strokes, pairs), [("OpenCV GrabCut, 5 iterations", peer)], [c["truth"] for c in every]


def _on_each(function, pairs):
    return [function(*pair) for pair in pairs]


def _from_strokes(image, seeds):
    return ne.evidential_em(image, seeds=seeds, channel_axis=-1).labels


def hands(cases, published):
    case = inputs.public_case(cases, "stack/hands/stack.npz")
    images, prior = case["image"], case["prior"]
    if not published:
        rivals = [("GrabCut on each image", Call(peers.grabcut_on_each, images, prior))]
        return Call(ne.shape_em, images, prior=prior, channel_axis=-1), rivals, case["truth"]
    options = {"variant": "published", "channel_axis": -1, "max_iterations": ITERATIONS, "tolerance": 0}
    rivals = [("vectorised NumPy", Call(peers.numpy_shape_iterations, images, prior, ITERATIONS))]
    return Call(ne.shape_em.steps, images, prior=prior, **options), rivals, case["truth"]


def baseline(method, dtype, channels=None):
    """Both sides start from the same painted pixels, and get the same number of iterations."""
    image, truth = inputs.blobs((SIDE, SIDE), dtype, channels=channels, noise=0.35)
    seeds = truth * (np.random.default_rng(0).random(truth.shape) < 0.002)
    ours = Call(method, image, seeds=seeds, channel_axis=channels and -1, max_iterations=ITERATIONS, tolerance=0)
    if method is ne.gaussian_mixture:
        rivals = {"scikit-learn": peers.sklearn_mixture}
    else:
        rivals = {"scikit-learn": peers.sklearn_kmeans, "OpenCV": peers.opencv_kmeans}
    return ours, [(name, Call(peer, image, seeds, ITERATIONS)) for name, peer in rivals.items()], truth


def change():
    before, after, truth = inputs.radar_pair(SIDE)
    rivals = [("PCA + k-means on 5x5 patches", Call(peers.pca_kmeans_change, before, after))]
    return Call(ne.detect_change, before, after), rivals, truth


def jobs(cases):
    """The rows of each job, by name. The public images are used only if their folder is given."""
    types = {"8-bit": "uint8", "16-bit": "uint16", "float": "float32"}
    contests = {f"evidential_em, {SIDE}² {name}": partial(blobs, dtype) for name, dtype in types.items()}
    if cases:
        contests[f"evidential_em, {SIDE}² noisy nuclei"] = partial(noisy_nuclei, cases)
        contests["evidential_em, brain volume"] = partial(brain, cases)
        contests["evidential_em, strokes on all the photographs"] = partial(photographs, cases)
        contests["published shape_em, hands, per iteration"] = partial(hands, cases, published=True)
        contests["shape_em, hands"] = partial(hands, cases, published=False)
    for method in (ne.gaussian_mixture, ne.kmeans):
        contests |= {f"{method.__name__}, {SIDE}² {name}": partial(baseline, method, d) for name, d in types.items()}
        contests[f"{method.__name__}, {SIDE}² colour"] = partial(baseline, method, "uint8", 3)
    contests[f"detect_change, {SIDE}²"] = change
    return {name: partial(_rows, contest) for name, contest in contests.items()}


def _rows(contest):
    call, rivals, truth = contest()

    def accuracy(measured):
        return "-" if measured.labels is None else f"{ne.score(measured.labels, truth, ignore=0).accuracy:.4f}"

    ours = call.measure()
    for name, rival in rivals:
        theirs = rival.measure()
        ratio = theirs.seconds / ours.seconds
        yield (
            milliseconds(ours.seconds),
            name,
            milliseconds(theirs.seconds),
            f"{ratio:.3g}" if ratio < 100 else f"{ratio:,.0f}",
            f"{mebibytes(ours.peak_bytes)} / {mebibytes(theirs.peak_bytes)}",
            f"{accuracy(ours)} / {accuracy(theirs)}",
        )
