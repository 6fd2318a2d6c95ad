"""The network in PyTorch. `napari_evidence.evidence.guess.network` runs the same one in the package."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_evidence.evidence.guess.features import PLANES

WIDTHS = 16, 32, 48, 64, 64
CONTEXT = 96


class Network(nn.Module):
    """A U-Net that outlines the objects of an image in which they are the brighter part.

    Features pooled over the whole image steer the decoder, and give three scores: how plausible it is that the objects
    are the brighter part, whether there are any, and the log of their mean chord.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * PLANES, WIDTHS[0], 3, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(WIDTHS))
        self.encode = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in WIDTHS[1:])
        self.deepen = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in WIDTHS[2:])
        self.pool = nn.Linear(2 * sum(WIDTHS[1:]), CONTEXT)
        self.think = nn.Linear(CONTEXT, CONTEXT)
        self.scores = nn.Linear(CONTEXT, 3)
        self.steer = nn.ModuleList(nn.Linear(CONTEXT, 2 * width) for width in WIDTHS[:-1])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.decode = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in WIDTHS[:-1])
        self.maps = nn.Conv2d(WIDTHS[0], 8, 3, padding=1)
        for layer in self.steer:
            nn.init.zeros_(layer.weight)

    def encoded(self, features: Tensor) -> tuple[list[Tensor], Tensor]:
        """From features whose 2x2 blocks have become four planes each."""
        levels = [self.stem(features).relu_()]
        for depth, (down, encode) in enumerate(zip(self.down, self.encode, strict=True)):
            x = down(levels[-1]).relu_()
            x = x + encode(x).relu_()
            levels.append(x + self.deepen[depth - 1](x).relu_() if depth else x)
        pooled = [pool for x in levels[1:] for pool in (x.mean((2, 3)), 0.25 * _highest(x))]
        context = self.pool(torch.cat(pooled, 1)).relu()
        return levels, context + self.think(context).relu()

    def decoded(self, levels: list[Tensor], context: Tensor) -> Tensor:
        """For each 2x2 block, four log odds of an object and four of something that is not the specimen."""
        x = levels[-1]
        for depth in reversed(range(len(self.up))):
            gain, shift = self.steer[depth](context)[..., None, None].chunk(2, 1)
            x = functional.interpolate(torch.addcmul(shift, self.up[depth](x), 1 + gain), scale_factor=2)
            x = self.decode[depth](x.add_(levels[depth]).relu_()).relu_()
        return self.maps(x)


def _highest(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, x.shape[2:]).flatten(1)
