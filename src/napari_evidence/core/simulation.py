"""Generated images with a known truth, in which 1 is background or unchanged and 2 is foreground or changed."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import data

PAPER_NOISE = (0.0, 0.1, 0.2, 0.4)
"""The shares of salt and pepper in the four images of Chen, Hu and Cremers."""

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]


def noisy_image(impulse: float, sigma: float = 10, seed: int = 0) -> tuple[Bytes, Bytes]:
    """A horse of grey 180 on 80, with Gaussian noise and a share `impulse` of salt and pepper, and its truth."""
    rng = np.random.default_rng(seed)
    horse = ~data.horse()
    grey = rng.normal(np.where(horse, 180, 80), sigma)
    hit = rng.random(horse.shape) < impulse
    grey[hit] = rng.choice([0, 255], hit.sum())
    return _to_bytes(grey), _to_truth(horse)


def textures(seed: int = 0) -> tuple[Bytes, Bytes]:
    """Patches of coarse grain on fine grain, and their truth. Both have the same greys, so no threshold parts them."""
    rng = np.random.default_rng(seed)

    def grain(width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(384, 384)), width, mode="wrap")
        return (field - field.mean()) / field.std()

    patches = grain(22) > 0.4
    return _to_bytes(128 + 35 * np.where(patches, grain(1.8), grain(0.7))), _to_truth(patches)


def shape_stack(count: int = 20, seed: int = 0) -> tuple[Bytes, Bytes, Floats]:
    """RGB images of one five-armed star in changing colours and poses, their truth, and a rough prior.

    The colours of star and ground overlap, so that colour alone cannot separate them. The prior is a blurred disc.
    """
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:128j, -1:1:128j]
    images, stars = np.empty((count, *y.shape, 3)), np.empty((count, *y.shape), bool)
    for image, star in zip(images, stars, strict=True):
        position = (x + rng.normal(0, 0.015) + 1j * (y + rng.normal(0, 0.015))) * rng.normal(1, 0.02)
        star[:] = np.abs(position) < 0.58 + 0.2 * np.cos(5 * (np.angle(position) + rng.normal(0, 0.03)))
        ground, contrast = rng.uniform(90, 165, 3), rng.normal(size=3)
        contrast *= 50 / np.linalg.norm(contrast)
        image[:] = rng.normal(ground + star[..., None] * contrast, 18)
    prior = 0.1 + 0.8 / (1 + np.exp((np.hypot(y, x) - 0.58) / 0.1))
    return _to_bytes(images), _to_truth(stars), prior.astype(np.float32)


def change_pair(seed: int = 0) -> tuple[Floats, Floats, Bytes]:
    """Four-look radar amplitudes of farmland before and after a flood and some building, and the truth of change."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:320, :320]
    away_from_farm = rng.random(y.shape) > 6e-4
    nearest_farm = ndimage.distance_transform_edt(away_from_farm, return_distances=False, return_indices=True)
    land = rng.uniform(70, 130, y.shape)[tuple(nearest_farm)]
    from_river = np.abs(y - 200 - 35 * np.sin(x / 45))
    river, flood = from_river < 6, from_river < 6 + 30 * np.exp(-(((x - 130) / 70) ** 2))
    built = (abs(y - 70) < 14) & (abs(x - 230) < 30) | (abs(y - 50) < 9) & (abs(x - 80) < 9)

    def speckled(amplitude: np.ndarray, looks: int = 4) -> Floats:
        return (amplitude * np.sqrt(rng.gamma(looks, 1 / looks, y.shape))).astype(np.float32)

    before, after = np.where(river, 25, land), np.where(flood, 25, np.where(built, 3 * land, land))
    return speckled(before), speckled(after), _to_truth(before != after)


def _to_bytes(values: np.ndarray) -> Bytes:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _to_truth(foreground: np.ndarray) -> Bytes:
    return foreground.astype(np.uint8) + np.uint8(1)
