"""Random numbers and random fields for the scenes."""

import math

import cv2
import numpy as np


class Chance(np.random.Generator):
    """The generator of one scene, which depends on nothing but its seed."""

    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def size(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return math.exp(self.uniform(math.log(low), math.log(max(high, low))))

    def sign(self) -> int:
        return 1 if self.happens(0.5) else -1

    def pick(self, weights: dict):
        shares = np.cumsum(list(weights.values()))
        return list(weights)[np.searchsorted(shares, self.random() * shares[-1])]

    def white(self, *shape: int) -> np.ndarray:
        return self.standard_normal(shape, np.float32)

    def field(self, side: int, width: float, stretch: float = 1.0) -> np.ndarray:
        """Gaussian noise of variance near 1 whose grains are about `width` wide, and `stretch` times as long."""
        if stretch == 1 and width < 3:
            grains = blur(self.white(side, side), width / 2.5)
            return grains / grains.std()
        cells = int(1.5 * side / width) + 6
        angle = self.uniform(0, np.pi) if self.happens(0.8) else self.integers(2) * np.pi / 2
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) / [
            [width],
            [width * stretch],
        ]
        matrix = np.column_stack([turn, cells / 2 - turn @ [side / 2, side / 2]])
        grains = 1.9 * blur(self.white(cells, cells), 0.55)
        way = cv2.INTER_CUBIC if width > 4 else cv2.INTER_LINEAR
        small = min(side, int(6 * side / width) + 8)
        matrix[:, :2] *= side / small
        coarse = cv2.warpAffine(grains, matrix, (small, small), flags=way | cv2.WARP_INVERSE_MAP)
        return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)

    def fractal(self, side: int, width: float, roughness: float, stretch: float = 1.0) -> np.ndarray:
        """A field with finer ones on it, each `roughness` times as strong as the last."""
        widths = [width / 2.5**octave for octave in range(4) if not octave or width / 2.5**octave > 1.2]
        total = sum(roughness**octave * self.field(side, each, stretch) for octave, each in enumerate(widths))
        return total / math.sqrt(sum(roughness ** (2 * octave) for octave in range(len(widths))))


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    if sigma < 0.25:
        return image
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = max(round(2 * len(image) / sigma), 2)
    coarse = cv2.GaussianBlur(cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), (0, 0), 1.9)
    return cv2.resize(coarse, image.shape[:2], interpolation=cv2.INTER_LINEAR)
