"""Small stacks with a known truth."""

import numpy as np


def star(shape=(64, 64), size=0.5, centre=0j, turn=0.0, arms=5):
    y, x = np.ix_(*(np.linspace(-1, 1, n) for n in shape))
    position = (x + 1j * y - centre) * np.exp(1j * turn)
    return np.abs(position) < size * (1 + 0.3 * np.cos(arms * np.angle(position)))


def coloured(masks, contrast=2.5, channels=3, seed=0):
    """Each mask in colours of its own, `contrast` noise deviations apart."""
    rng, images = np.random.default_rng(seed), []
    for mask in masks:
        direction = rng.normal(size=channels)
        step = contrast * direction / np.linalg.norm(direction)
        images.append(rng.normal(rng.uniform(5, 15, channels) + mask[..., None] * step).astype(np.float32))
    return np.array(images) if len({mask.shape for mask in masks}) == 1 else images


def right(result, masks):
    """The share of right pixels in each image."""
    return np.array([np.mean(np.asarray(found) == 1 + mask) for found, mask in zip(result.labels, masks, strict=True)])
