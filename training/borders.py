"""Fits the rule by which `objects` merges fragments, on generated scenes alone.

    python training/borders.py CACHE

The rule learns from the borders that it meets itself: each round merges the scenes with the rule so far, asks the
truth about every border on the way, and fits again to all the answers. Scenes are kept in the folder CACHE.
"""

import argparse
import itertools
import pickle
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from skimage.segmentation import expand_labels
from touching import scene, varied

from napari_evidence.measure import splitting
from napari_evidence.measure.splitting import merging
from napari_evidence.measure.splitting.holes import Holes
from napari_evidence.measure.splitting.pieces import Pieces

WEIGHTS = Path(splitting.__file__).with_name("borders.npz")
HIDDEN = (64, 32)
SCRAP = 0.3
"""A region with less than this share of its object is a scrap."""
JITTER = 0.1
"""Noise on the cues, in their deviations, so that the rule leans on no quirk of the generated scenes."""
SCENES, EXAMPLES = 4000, 150
"""`EXAMPLES` is the most borders that one pass over a scene contributes."""
ROUNDS = ((False, 0, 0.08, 20), (True, 0, 0.06, 10), (True, 0.9, 0.25, 8), (True, 1, 1, 16))
"""Whether guides are used yet, the trust in the rule so far, the share of the scenes, and the epochs."""


def prepared(seed, cache, guided):
    """With the image and without: the graph, the basins, each object's pixels in each fragment, and the axes."""
    path = cache / f"{seed}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(scene(seed)))
    ids, image, steps, apart = varied(seed, *pickle.loads(path.read_bytes()))
    outside = np.pad(np.zeros(ids.shape, bool), 1, constant_values=1)
    ids, image = np.pad(ids, 1), np.pad(image, 1, "edge")
    if not (mask := ids > 0).any():
        return
    clumps = Pieces.of(mask)
    mask.ravel()[Holes.of(clumps, outside).within_objects] = True
    ids = ids if ids[mask].all() else expand_labels(ids, 8)
    for guide in [[image]] * guided + [[]] * (apart and seed % 3 > 0):
        labels, graph, basins = splitting.oversegment(mask, guide, clumps, steps)
        shares = sparse.coo_array((np.ones(mask.sum()), (labels[mask] - 1, ids[mask])))
        yield graph, basins, shares.tocsr().tocoo(), ids.ndim


def lessons(graph, basins, shares, ndim, rng, trust):
    """Cues and answers. The merging follows the rule as far as `trust`, and the truth for the rest."""
    met, sizes = [], shares.sum(axis=0)

    def judge(evidence, small, large, region_of):
        held = np.zeros((region_of.max() + 1, shares.shape[1]), np.float32)
        np.add.at(held, (region_of[shares.row], shares.col), shares.data)
        main, pixels = held.argmax(axis=1), held.sum(axis=1)
        share = pixels[small] / sizes[main[small]]
        answers = np.array([main[small] == main[large], share < SCRAP])
        # A slip costs more, the more of an object is at stake.
        met.append((evidence.T, answers.T, share.clip(0, 0.5) + 0.03))
        truth = np.where(answers, 3.0, -5) + rng.normal(0, 1, answers.shape).clip(-2.5, 2.5)
        return trust * merging.learnt_judge(evidence) + (1 - trust) * truth if trust else truth

    merging.merge(graph, basins, ndim, rng.normal(0, 0.5), judge)
    if not met:
        return []
    evidence, answers, stake = map(np.concatenate, zip(*met, strict=True))
    chosen = rng.random(len(stake)) < stake * min(EXAMPLES / stake.sum(), 2)
    return [(evidence[chosen], answers[chosen])]


def fit(evidence, answers, epochs):
    mean, deviation = evidence.mean(axis=0), evidence.std(axis=0) + 1e-3
    x, y = torch.tensor((evidence - mean) / deviation), torch.tensor(answers, dtype=torch.float32)
    widths = (x.shape[1], *HIDDEN, 2)
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    network = torch.nn.Sequential(*(part for layer in layers for part in (torch.nn.ReLU(), layer)))[1:]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=epochs * (len(x) // 1024 + 1))
    noise = torch.randn(2**14, x.shape[1])
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(1024):
            blurred = x[batch] + JITTER * noise[torch.randint(len(noise), batch.shape)]
            loss = torch.nn.functional.binary_cross_entropy_with_logits(network(blurred), y[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    stored = [np.c_[layer.bias.detach(), layer.weight.detach()] for layer in layers]
    stored[0][:, 1:] /= deviation
    stored[0][:, 0] -= stored[0][:, 1:] @ mean
    np.savez(WEIGHTS, *stored)
    merging._layers.cache_clear()
    print(f"{len(x)} borders, {((network(x) > 0) == y)[:, 0].float().mean():.1%} judged rightly", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--scenes", type=int, default=SCENES)
    options = parser.parse_args()
    options.cache.mkdir(exist_ok=True)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, examples = np.random.default_rng(0), []
    for guided, trust, share, epochs in ROUNDS:
        examples = examples if trust == 1 else []  # Merging by the truth leaves borders that the rule never meets.
        for seed in range(int(share * options.scenes)):
            examples += [
                lesson for case in prepared(seed, options.cache, guided) for lesson in lessons(*case, rng, trust)
            ]
        fit(*map(np.concatenate, zip(*examples, strict=True)), epochs)
