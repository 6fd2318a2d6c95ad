"""What a picture may hold beside the specimen: field stops, margins, missing tiles, data bars and burnt-in text."""

import string

import cv2
import numpy as np

from .chance import Chance, blur


def field_stop(rng: Chance, side: int, square: bool = True) -> np.ndarray:
    """The share of the light that a round or square aperture lets through."""
    y, x = (np.abs(along / side - rng.normal(0.5, 0.03)) * rng.size(0.85, 1.18) for along in np.ogrid[:side, :side])
    power = 2 if rng.happens(0.65) or not square else rng.uniform(2.5, 6)
    radius = ((y**power + x**power) ** (1 / power) / rng.uniform(0.38, 0.62 if power == 2 else 0.5)).astype(np.float32)
    return ((1 - radius) * side / rng.size(1, 0.12 * side) / 2 + 0.5).clip(0, 1)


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
        foreign = blank_region(rng, side) if rng.happens(0.8) else 1 - field_stop(rng, side).round()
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
        kept = rng.field(side, side * rng.size(0.05, 0.5)) > -0.7 if rng.happens(0.5) else field_stop(rng, side) > 0.5
        valid &= kept if kept.mean() > 0.4 else True
    return valid
