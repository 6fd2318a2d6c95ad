"""What a picture may hold beside the specimen: field stops, margins, missing tiles, data bars and burnt-in text."""

import string

import cv2
import numpy as np

from .chance import Chance, blur


def aperture(rng: Chance, side: int, square: bool = True) -> np.ndarray:
    """The distance from the middle of a round or square aperture, in its radii. The scene may be a crop of it."""
    power = 2 if rng.happens(0.75) or not square else rng.uniform(2.5, 6)
    radius, middle = rng.uniform(0.4, 0.62 if power == 2 else 0.5), rng.normal(0.5, 0.025, 2)
    if rng.happens(0.3):
        radius, heading = rng.uniform(0.6, 1.1), rng.uniform(0, 7)
        middle = 0.5 + (radius - rng.uniform(0.3, 0.55)) * np.array([np.sin(heading), np.cos(heading)])
    stretch = rng.size(0.85, 1.18) if rng.happens(0.3) else 1
    y, x = (np.abs(along / side - at) for along, at in zip(np.ogrid[:side, :side], middle, strict=True))
    return (((y * stretch) ** power + (x / stretch) ** power) ** (1 / power) / radius).astype(np.float32)


def stopped(rng: Chance, image: np.ndarray, square: bool) -> tuple[np.ndarray, np.ndarray]:
    """A (y, x, C) image of light as seen through a field stop or in a dish, and where it is hidden."""
    side, radius = len(image), aperture(rng, len(image), square)
    hidden = ((radius - 1) * side / (rng.size(1, 0.12 * side) if rng.happens(0.5) else 1) / 2 + 0.5).clip(0, 1)
    if rng.happens(0.15):  # a notch marks the way up
        y, x = np.argwhere(radius == radius[radius > min(0.97, radius.max() - 0.01)].min())[0]
        cv2.circle(hidden, (int(x), int(y)), int(side * rng.uniform(0.02, 0.04)), 0, -1)
    image = image * np.exp(-np.float32(rng.size(0.05, 1.5)) * radius**2)[..., None]
    if rng.happens(0.75):
        return image * (1 - hidden[..., None] * np.float32(1 - rng.size(0.005, 0.2))), hidden
    level, width = np.median(image), rng.size(0.01, 0.06)
    rim = np.exp(-(((radius - 1 - width) / width) ** 2)) * rng.uniform(-1, 1.2)
    rim *= np.exp(0.4 * rng.field(side, side / 4))
    table = rng.size(0.2, 2) * np.exp(0.1 * rng.white(image.shape[2]) + 0.1 * rng.field(side, side / 2)[..., None])
    return image + hidden[..., None] * (level * np.maximum(table + rim[..., None], 0.02) - image), hidden


def blank_region(rng: Chance, side: int) -> np.ndarray:
    """Margins, a missing tile, or the corners that a rotation leaves."""
    blank, kind = np.zeros((side, side), np.uint8), rng.pick({"margins": 4, "tile": 2, "turned": 2})
    if kind == "margins":
        widths = (
            side * rng.size(0.02, 0.28) * (np.ones(4) if rng.happens(0.4) else rng.random(4) * (rng.random(4) < 0.6))
        )
        top, bottom, left, right = widths.astype(int)
        blank[:] = 1
        blank[top : side - bottom, left : side - right] = 0
    elif kind == "tile":
        top, left = (side * rng.uniform(-0.2, 0.7, 2)).astype(int)
        cv2.rectangle(blank, (left, top, *(side * rng.uniform(0.22, 0.5, 2)).astype(int)), 1, -1)
    else:
        corners = cv2.boxPoints(((side / 2, side / 2), tuple(side * rng.uniform(0.65, 1.1, 2)), rng.uniform(0, 90)))
        blank = 1 - cv2.fillConvexPoly(blank, corners.astype(np.int32), 1)
    return blank.astype(np.float32)


def annotations(rng: Chance, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The ink of captions and scale bars, and the bar or box that they are printed on."""
    big = 3 * side
    ink, paper = np.zeros((2, big, big), np.uint8)
    height = big * rng.size(0.02, 0.08)
    barred = rng.happens(0.35)
    if barred:
        paper[-int(height * rng.uniform(2, 3.5)) :] = 255
    for _ in range(rng.integers(1, 4)):
        text = "".join(rng.choice(list(string.ascii_letters + string.digits * 3 + "   "), rng.integers(2, 14)))
        x = int(big * rng.uniform(0.01, 0.08) if rng.happens(0.5) else big * rng.uniform(0.55, 0.8))
        y = int(big - height * rng.uniform(0.5, 1.2) if barred or rng.happens(0.5) else height * rng.uniform(1.3, 2))
        if not barred and rng.happens(0.2):
            cv2.rectangle(
                paper, (x - 6, int(y - 1.4 * height), int(0.8 * height * len(text)), int(2 * height)), 255, -1
            )
        if rng.happens(0.4):
            cv2.rectangle(
                ink, (x, y, int(big * rng.uniform(0.08, 0.25)), int(height * rng.uniform(0.15, 0.5))), 255, -1
            )
            text, y = text[:5], y - int(0.3 * height)
        cv2.putText(ink, text, (x, y), int(rng.choice([0, 2, 3])), height / 24, 255, int(rng.integers(1, 3)))
    return tuple(cv2.resize(m, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255) for m in (ink, paper))


def overprinted(rng: Chance, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A (y, x, C) image with some of these on it, and where they are."""
    side, low, high = len(image), image.min(), image.max()
    beyond = (high - low) * rng.size(0.05, 6) * rng.happens(0.6)
    dark, bright = low - beyond, high + beyond
    dark, bright = (dark, bright) if rng.happens(0.5) else (bright, dark)
    foreign = np.zeros((side, side), np.float32)
    if rng.happens(0.1):
        foreign = blank_region(rng, side) if rng.happens(0.8) else (aperture(rng, side) > 1).astype(np.float32)
        foreign = blur(foreign, rng.uniform(0, 0.45))
        fill = dark + (high - low) * 0.01 * rng.happens(0.15) * rng.white(side, side, 1)
        image = image + foreign[..., None] * (fill - image)
    if rng.happens(0.1):
        ink, paper = annotations(rng, side)
        image = image + paper[..., None] * (dark - image)
        image = image + ink[..., None] * (bright - image)
        foreign = np.maximum(foreign, np.maximum(paper, cv2.dilate(ink, np.ones((3, 3))) > 0.1))
    return image, foreign


def masked(rng: Chance, side: int) -> np.ndarray:
    """Where a user's mask, missing data or the end of a narrow image leaves pixels."""
    valid = np.ones((side, side), bool)
    if rng.happens(0.25):
        valid[int(side * rng.uniform(0.5, 1)) :] = False
        valid[:, int(side * rng.uniform(0.8, 1)) :] = False
    if rng.happens(0.08):
        kept = rng.field(side, side * rng.size(0.05, 0.5)) > -0.7 if rng.happens(0.5) else aperture(rng, side) < 1
        valid &= kept if kept.mean() > 0.4 else True
    return valid
