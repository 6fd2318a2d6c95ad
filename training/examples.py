"""Scenes as the network sees them, in batches that depend on nothing but the step."""

from typing import NamedTuple

import numpy as np
import torch

from napari_evidence.evidence.guess.features import PLANES, components, features

from .chance import Chance, blur
from .scenes import scene

BATCHES = {64: 40, 128: 14, 192: 7, 256: 4, 384: 2}
"""For each side, the scenes in a batch."""
SIDES = 128, 192, 128, 64, 128, 256, 128, 192, 128, 64, 192, 256, 128, 192, 384
REUSE = 5
"""How often a scene is shown, on average, before newer ones displace it."""
MEMORY = 250
"""The rounds through the sides for which a scene is kept."""
LEVELS = 32
"""Features are kept in eight bits, with this many steps to a unit."""


class Example(NamedTuple):
    planes: np.ndarray
    """(y, x, planes) in 2x2 blocks: the features, the objects (the brighter part) and what is foreign."""
    chord: float


def example(seed: int, side: int, index: int) -> Example:
    rng = Chance(seed, side, index)
    made = scene(rng, side)
    values = np.ascontiguousarray(np.moveaxis(made.image, -1, 0))
    directions = components(values[:, made.valid][:, ::5]).astype(np.float32)
    planes = features(np.tensordot(directions, values, 1)[:, None], made.valid[None])[:, 0]
    planes = np.insert(planes, [-1] * (PLANES - len(planes)), 0, axis=0)
    around = blur(made.objects, max(made.chord / 2, 1)) * (1 - made.objects) * (1 - made.foreign) * made.valid
    if np.vdot(planes[0], made.objects) * around.sum() < np.vdot(planes[0], around) * made.objects.sum():
        planes[:2] *= -1
    planes = np.concatenate([planes, made.objects[None], made.foreign[None]])
    planes = np.rot90(planes[:, :: rng.sign()], rng.integers(4), (1, 2))
    blocks = (planes * LEVELS).round().clip(-127, 127).astype(np.int8).reshape(-1, side // 2, 2, side // 2, 2)
    return Example(blocks.transpose(1, 3, 0, 2, 4).reshape(side // 2, side // 2, -1), made.chord)


class Stream:
    """Draws each batch from a window that slides along an endless row of scenes."""

    def __init__(self, seed: int) -> None:
        self.seed, self.kept = seed, {side: {} for side in BATCHES}

    def batch(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        """(scenes, y, x, planes) and the chords."""
        side, rng = SIDES[step % len(SIDES)], Chance(self.seed, step)
        kept, fresh = self.kept[side], BATCHES[side] / REUSE * SIDES.count(side) / len(SIDES)
        first, window = int(step * fresh), int(MEMORY * BATCHES[side] / REUSE * SIDES.count(side))
        for index in [index for index in kept if index < first]:
            del kept[index]
        chosen = (first + rng.choice(window, BATCHES[side], replace=False)).tolist()
        kept |= {index: example(self.seed, side, index) for index in chosen if index not in kept}
        planes = torch.from_numpy(np.array([kept[index].planes for index in chosen]))
        return planes.bfloat16().div_(LEVELS), torch.tensor([kept[index].chord for index in chosen])
