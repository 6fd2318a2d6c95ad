"""Train the network and write its weights. Run it again with the same arguments to resume."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_evidence.evidence.guess.features import PLANES

from .examples import Stream
from .network import Network

WEIGHTS = Path(__file__).parents[1] / "src/napari_evidence/evidence/guess/weights.npz"
STEPS = 34_000
RATE = 4e-3
SAVE_EVERY = 1000


def losses(network: Network, planes: Tensor, chords: Tensor) -> Tensor:
    """Of the outlines, their overlap, what is foreign, the polarity, the emptiness and the size."""
    shown = planes[..., : 4 * PLANES].contiguous()
    valid, objects, foreign = (part.flatten(1).float() for part in planes[..., 4 * PLANES - 4 :].chunk(3, -1))
    half, filled = len(shown) // 2, (chords > 0).float()
    inverted = shown[:half] * torch.where(torch.arange(4 * PLANES) < 8, -1, 1).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        levels, context = network.encoded(shown.movedim(-1, 1))
        found, odd = (part.flatten(1).float() for part in network.decoded(levels, context).movedim(1, -1).chunk(2, -1))
        scores = network.scores(context).float()
        rivals = network.scores(network.encoded(inverted.movedim(-1, 1))[1]).float()
    surprise = functional.binary_cross_entropy_with_logits
    belief = found.sigmoid() * valid
    overlap = (2 * (belief * objects).sum(1) + 1) / (belief.sum(1) + objects.sum(1) + 1)
    size_error = functional.smooth_l1_loss(scores[:, 2], chords.clamp(min=0.5).log(), reduction="none", beta=0.3)
    return torch.stack(
        [
            2 * surprise(found, objects, valid),
            ((1 - overlap) * filled).mean(),
            surprise(odd, foreign, valid),
            0.4 * surprise(scores[:half, 0] - rivals[:, 0], 0.5 + 0.495 * filled[:half]),
            0.3 * surprise(torch.cat([scores, rivals])[:, 1], torch.cat([filled, filled[:half]])),
            0.15 * (size_error * filled).mean(),
        ]
    )


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised by Newton-Schulz steps (Jordan et al. 2024). PyTorch's own takes no convolutions."""

    def __init__(self, parameters: list[Tensor]) -> None:
        super().__init__(parameters, {"lr": RATE})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
            x = weight.grad.lerp(momentum, 0.95).flatten(1).bfloat16()
            x = x / (x.norm() + 1e-7)
            for _ in range(4):
                square = x @ x.T
                x = torch.addmm(x, torch.addmm(square, square, square, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            weight.mul_(1 - 0.03 * group["lr"]).sub_(x.view(weight.shape), alpha=group["lr"])


def train(steps: int, seed: int, checkpoint: Path, weights: Path) -> None:
    torch.manual_seed(seed)
    network, stream = Network().to(memory_format=torch.channels_last), Stream(seed)
    inner = {
        name: p for name, p in network.named_parameters() if p.ndim > 1 and not name.startswith(("scores", "maps"))
    }
    outer = [p for name, p in network.named_parameters() if name not in inner]
    parts = network, Muon(list(inner.values())), torch.optim.AdamW(outer, RATE, (0.9, 0.99), fused=True)
    first, recent = 0, []
    if checkpoint.exists():
        first, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(first, steps):
        loss = losses(network, *stream.batch(step))
        network.zero_grad()
        loss.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser, share in zip(parts[1:], (1, 0.3), strict=True):
            optimiser.param_groups[0]["lr"] = share * RATE * min((step + 1) / 100, (1 - step / steps) / 0.7, 1)
            optimiser.step()
        recent.append(loss.detach())
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            print(step + 1, torch.stack(recent).mean(0).numpy().round(3), flush=True)
            recent.clear()
            torch.save(
                [step + 1, *(part.state_dict() for part in parts)], partial := checkpoint.with_suffix(".partial")
            )
            partial.replace(checkpoint)
    np.savez_compressed(weights, **{name: p.half().contiguous().numpy() for name, p in network.state_dict().items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path, default=Path("training.pt"))
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    train(**vars(parser.parse_args()))
