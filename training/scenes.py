"""A generated scene: objects, how they look, what lies around them, and what optics and a sensor make of it."""

from dataclasses import dataclass

import cv2
import numpy as np

from . import frames, shapes
from .chance import Chance, blur

FINER = 2
"""Shapes are drawn this many times finer than the scene, so that their edges are shaded."""
EMPTY = 0.075


@dataclass
class Scene:
    image: np.ndarray
    """(y, x, C)"""
    objects: np.ndarray
    """The share of each pixel that the objects cover."""
    foreign: np.ndarray
    """1 where the picture does not show the specimen."""
    valid: np.ndarray
    chord: float
    """The mean length of a line through an object, in pixels; 0 if there is none."""


class Population:
    """Objects of one kind."""

    def __init__(self, rng: Chance, side: int, kind=None, width: float | None = None) -> None:
        self.rng, self.side = rng, side
        self.kind = kind or rng.pick({kind: common for kind, (common, _, _) in shapes.KINDS.items()})
        _, least, share = shapes.KINDS[self.kind]
        least = share * side if self.kind is shapes.one_object else least
        sizes = sorted(rng.size(least, share * side) for _ in range(3))
        self.width = max(width, least) if width else sizes[1] if rng.happens(0.5) else rng.size(least, share * side)
        self.finer = FINER if self.width < 12 else 1
        self.ids = np.zeros((side * self.finer,) * 2, np.uint16)
        while not 0 < np.mean(self.ids > 0) < (0.97 if self.kind is shapes.sheet else 0.87):
            self.ids[:] = 0
            self.kind(rng, self.ids, self.width * self.finer)
        if self.kind in (shapes.blobs, shapes.one_object) and rng.happens(0.07):  # with lines that belong to them
            lines = np.zeros_like(self.ids)
            rng.pick({shapes.fibres: 1, shapes.trees: 1})(
                rng, lines, max(self.width * rng.size(0.02, 0.25), 1) * self.finer
            )
            self.ids = (
                np.where(self.ids, self.ids, np.minimum(lines, 1)) if lines.astype(bool).mean() < 0.2 else self.ids
            )
        if self.kind is not shapes.phases and rng.happens(0.35):
            self._warp()
        inside = self.ids > 0
        crossings = np.count_nonzero(inside[1:] != inside[:-1]) + np.count_nonzero(inside[:, 1:] != inside[:, :-1])
        self.chord = float(np.clip(4 * inside.sum() / max(crossings, 1) / self.finer, 0.5, 1.5 * self.width))
        self.cover = self.shrunk(inside)

    def _warp(self) -> None:
        side, reach = len(self.ids), self.width * self.finer * self.rng.size(0.3, 3)
        along = np.arange(side, dtype=np.float32)
        moves = [
            self.rng.field(side, max(reach, 4)) * np.float32(min(0.12 * reach, 0.15 * self.width * 2)) for _ in "xy"
        ]
        self.ids = cv2.remap(self.ids, moves[0] + along, moves[1] + along[:, None], cv2.INTER_NEAREST)

    def shrunk(self, fine: np.ndarray) -> np.ndarray:
        return cv2.resize(fine.astype(np.float32), (self.side,) * 2, interpolation=cv2.INTER_AREA)

    def each(self, values: np.ndarray) -> np.ndarray:
        """One value per id, as a picture."""
        values[0] = 0
        return self.shrunk(values.astype(np.float32)[self.ids])

    def look(self) -> tuple[np.ndarray, float]:
        """The objects' contrast at each pixel, about 1, and that of the fainter ones."""
        rng, side, count = self.rng, self.side, int(self.ids.max()) + 1
        spread = rng.uniform(0.15, 0.6) if rng.happens(0.45) else rng.uniform(0, 0.15)
        spread *= 0.3 if self.kind in (shapes.phases, shapes.parcels, shapes.writing) else 1
        levels, faint = np.exp(spread * rng.normal(size=count).clip(-2, 2.5)), np.exp(-spread)
        if count > 8 and self.kind in shapes.PARTICLES and rng.happens(0.18):
            levels *= np.where(rng.random(count) < rng.uniform(0.03, 0.4), rng.size(2.5, 12), 1)
        light = self.each(levels)
        seams = shapes.borders(self.ids)
        depth = cv2.distanceTransform(((self.ids > 0) & ~seams).view(np.uint8), cv2.DIST_L2, 3)
        depth = self.shrunk(np.minimum(depth, len(depth))) / (self.finer * max(self.chord, 1) / 2)
        profile = rng.pick(
            {
                "flat": 12,
                "domed": 5,
                "fading": 3 * (self.chord > 5) * (self.kind in shapes.PARTICLES),
                "rimmed": 2.5 * (self.chord > 5),
            }
        )
        if profile == "domed":
            foot = rng.uniform(0.35, 0.85)
            light *= foot + (1 - foot) * np.minimum(depth * rng.size(0.8, 2.5), 1.5) ** rng.uniform(0.5, 1)
            faint *= (1 + foot) / 2
        elif profile == "fading":
            foot = rng.size(0.015, 0.1)
            lumps = np.exp(rng.uniform(0, 0.7) * rng.field(side, max(self.chord * 0.7, 2)))
            light *= foot + blur(np.minimum(depth, 2), self.chord / 12) ** rng.uniform(1, 2.2) * lumps
            faint *= 0.6 * foot
        elif profile == "rimmed":
            middle = rng.uniform(-0.15, 0.7)
            light *= middle + (1 - middle) * np.exp(-((depth / rng.size(0.08, 0.6)) ** 2))
            faint *= 0.4 + 0.6 * middle
        if rng.happens(0.4):
            light *= 1 - rng.uniform(0.2, 0.9) * blur(self.shrunk(seams) * self.finer, 0.6).clip(0, 1)
        if rng.happens(0.6):
            grain = rng.fractal(side, rng.size(1.2, max(self.chord, 4)), rng.uniform(0.3, 1))
            light *= np.exp(rng.size(0.04, 0.45 if self.chord > 4 else 0.3) * grain)
        if self.chord > 8 and rng.happens(0.25):
            spots = (rng.field(side, self.chord * rng.uniform(0.07, 0.25)) - rng.uniform(0.6, 1.6)).clip(0, 0.5) * 2
            light *= 1 + spots * (depth > 0.15) * rng.uniform(-0.9, 1.5)
        if rng.happens(0.25):
            light *= np.exp(rng.uniform(0.1, 0.35) * rng.field(side, rng.size(self.chord, side)))
            faint *= 0.8
        return light, float(faint)


def _fringes(rng: Chance, objects: Population, light: np.ndarray, faint: float) -> np.ndarray:
    """What objects do to their surroundings: glow, the halo of phase contrast, shadow and relief."""
    chord, kind = max(objects.chord, 1.5), rng.pick({"none": 11, "glow": 4, "halo": 3, "shadow": 1, "relief": 1})
    if kind == "glow":
        return light + rng.size(0.1, 0.9) * faint**0.5 * blur(light, chord * rng.size(0.2, 3))
    if kind == "halo":
        wide = blur(light, max(chord * rng.size(0.15, 1.5), 1))
        return light - wide * (rng.uniform(0.2, 0.85) + rng.uniform(0, 1) * (1 - objects.cover))
    if kind == "none":
        return light
    down, along = (rng.normal(size=2) * max(chord * rng.size(0.03, 0.2), 1)).round().astype(int)
    moved = blur(np.roll(objects.cover, (down, along), (0, 1)), 0.4 * np.hypot(down, along))
    if kind == "shadow":
        return light + rng.uniform(-0.9, 0.35) * faint * moved * (1 - objects.cover)
    return light * rng.uniform(0.2, 1) + rng.uniform(0.3, 1) * (objects.cover - moved)


def _clutter(rng: Chance, side: int, objects: Population, faint: float) -> list[np.ndarray]:
    """Layers that are not the objects. The more one resembles them, the weaker it is."""
    chord, layers, outside = max(objects.chord, 1.5), [], 1 - objects.cover
    tissue = objects.kind is shapes.blobs and objects.cover.mean() < 0.45 and rng.happens(0.3)
    land = objects.kind in (shapes.phases, shapes.parcels, shapes.trees, shapes.one_object) and rng.happens(0.15)
    if tissue:  # fibres, and the bright clefts between them
        strands = rng.fractal(side, chord * rng.size(0.3, 1.5), 0.6, rng.size(1, 6))
        layers.append(faint * rng.size(0.1, 0.45) * (np.minimum(np.abs(strands) * 2, 1) - 1) * outside)
        layers.append(-faint * rng.uniform(0, 0.3) * np.maximum(strands - 0.5, 0) * outside)
    if tissue and rng.happens(0.4):  # vacuoles
        holes = Population(rng, side, shapes.blobs, objects.width * rng.size(0.3, 1.5)).cover
        layers.append(-faint * rng.size(0.2, 0.8) * blur(holes, 0.6) * outside * (holes.mean() < 0.35))
    for _ in range(rng.pick({0: 3, 1: 4, 2: 3})):
        width = rng.size(1.2, side / 2)
        unlike = max(width / (3 * chord), chord / (3 * width), 1) ** 0.6
        stretch = rng.size(2, 15) if rng.happens(0.25) else 1.0
        strength = min(rng.size(0.04, 0.27) * unlike, 0.8)
        texture = rng.fractal(side, width, rng.uniform(0.2, 0.8), stretch)
        if rng.happens(0.25):  # gravel and grit: rare grains stand far out
            texture = np.sinh(0.8 * texture + rng.uniform(-0.6, 0.6)) * np.float32(0.7)
        layers.append(faint * strength * texture)
    if objects.kind in shapes.LINES and rng.happens(0.25):  # specks and blots, which no line is
        blots = (rng.fractal(side, chord * rng.size(0.8, 3), 0.4) - rng.uniform(1.3, 2.5)) * rng.size(1, 4)
        layers.append(faint * rng.uniform(0.3, 1.1) * blots.clip(0, 1) * outside)
    if rng.happens(
        0.45 if objects.kind is shapes.writing else 0.1
    ):  # fainter or unfocused look-alikes, such as the back of a page
        others = Population(rng, side, objects.kind if rng.happens(0.6) else None, objects.width * rng.size(0.7, 1.4))
        strength = (
            rng.uniform(0.2, 0.65) * faint**0.3 if objects.kind is shapes.writing else rng.uniform(0.15, 0.5) * faint
        )
        layers.append(strength * blur(others.cover, chord * rng.size(0.08, 0.5)) * outside)
    if chord < side / 8 and (tissue or rng.happens(0.1)):  # tissue, cytoplasm and stains, in which the objects lie
        if rng.happens(0.4):
            around = blur(objects.cover, chord * rng.uniform(0.4, 1.2)) * np.exp(0.5 * rng.field(side, 2 * chord))
            body = (around / max(around.mean(), 1e-3) * rng.uniform(2, 5) - 1.5).clip(0, 1)
        else:
            body = ((rng.fractal(side, chord * rng.size(2, 12), 0.55) + rng.uniform(-1, 1.3)) * rng.size(1, 6)).clip(
                0, 1
            )
        grain = 1 + rng.uniform(0, 0.3) * rng.fractal(side, chord * rng.size(0.4, 2), 0.7, rng.size(1, 4))
        layers.append(faint * rng.size(0.15, 0.9) * body * grain)
    if chord < side / 6 and rng.happens(
        0.8 if tissue else 0.1
    ):  # gaps, glints and vacuoles, on the other side of the background
        gaps = (rng.fractal(side, chord * rng.size(0.5, 6), 0.5, rng.size(1, 3)) - rng.uniform(0.3, 1.6)) * 3
        layers.append(-faint * rng.size(0.2, 1.1) * gaps.clip(0, 1) * outside)
    if land or rng.happens(0.03):  # a patchwork of ground
        cells = shapes.tiling(rng, side, rng.size(5, side / 3))
        for strength in rng.size(0.1, 0.45), rng.size(0.1, 0.3):
            patches = np.exp(0.5 * rng.white(cells.max() + 1))[cells] - 1 + 0.2 * rng.field(side, rng.size(1.5, 5))
            layers.append(-faint * 2 * strength * patches * outside)
    if chord > 14 and rng.happens(0.12):  # hairs and scratches
        lines = Population(rng, side, shapes.fibres, rng.size(0.8, chord / 12))
        layers.append(
            lines.cover * rng.sign() * faint * rng.size(0.2, 1.5) * min(0.04 / (lines.cover.mean() + 1e-3), 1)
        )
    if chord > 5 and rng.happens(0.15):  # dust
        specks = blur(
            (rng.random((side, side), np.float32) < rng.size(1e-4, 4e-3)).astype(np.float32), rng.uniform(0.5, 1.1)
        )
        layers.append(specks / max(specks.max(), 1e-6) * rng.sign() * faint * rng.size(0.4, 3))
    for _ in range(rng.integers(1, 3) * rng.happens(0.2 if objects.kind in shapes.LINES else 0.05)):  # flares and blots
        y, x = np.ogrid[:side, :side]
        distance = np.hypot(y - rng.uniform(0, side), x - rng.uniform(0, side)).astype(np.float32)
        height = faint * rng.size(0.5, 5) * (rng.sign() if objects.kind in shapes.LINES else 1)
        layers.append(height / (1 + (distance / rng.size(2.5 * chord, side / 3)) ** 2) ** 2)
    return layers


def _tint(rng: Chance, channels: int, colourful: float) -> np.ndarray:
    tint = 1 + colourful * rng.white(channels)
    return tint / np.sqrt(np.mean(tint**2)) * (1 if tint.sum() > 0 else -1)


def _specimen(rng: Chance, side: int, channels: int) -> tuple[np.ndarray, Population, float]:
    """The objects and their surroundings, about 0, and the contrast that noise must not drown."""
    objects, colourful = Population(rng, side), rng.size(0.08, 1.3) * (channels > 1)
    light, faint = objects.look()
    if objects.chord > 6 and rng.happens(0.1):  # transparent ones, which only their outline and texture show
        grain = rng.fractal(side, rng.size(1.2, objects.chord / 4), 0.6)
        rim = objects.cover - blur(objects.cover, rng.size(0.8, objects.chord / 5))
        rim *= rng.size(0.3, 4) * np.exp(0.5 * rng.field(side, objects.chord))
        light, faint = rim + objects.cover * (rng.uniform(0.15, 0.7) * grain + rng.uniform(0, 0.4)), 0.25
    elif objects.kind in (shapes.phases, shapes.blobs, shapes.one_object) and rng.happens(0.16):
        # Soft ones, which end where a threshold would end them.
        light = blur(light.clip(0, 1.5), objects.chord * rng.size(0.08, 0.35))
        light += rng.size(0.04, 0.25) * rng.fractal(
            side, max(objects.chord * rng.size(0.3, 1.5), 2), 0.5, rng.size(1, 2)
        )
        level = np.quantile(light[::2, ::2], 1 - objects.cover.mean())
        objects.cover, faint = blur((light > max(level, 0.4 * np.quantile(light, 0.995))).astype(np.float32), 0.5), 0.2
    if channels > 1 and rng.happens(0.15):  # hardly brighter than the ground, but of another hue
        colourful = rng.size(1.5, 5)
    tint = _tint(rng, channels, colourful)
    image = _fringes(rng, objects, light, faint)[..., None] * tint
    if channels > 1 and rng.happens(0.3):
        hues = objects.each(rng.normal(size=int(objects.ids.max()) + 1) * rng.uniform(0.3, 1))
        image += hues[..., None] * rng.white(channels) * np.float32(faint * min(colourful, 1) * 0.4)
    layers = _clutter(rng, side, objects, faint) if rng.happens(0.88) else []
    hidden = 1 - objects.cover * (rng.uniform(0.5, 1) * rng.happens(0.5))
    for layer in layers:
        own = tint if rng.happens(0.3) else _tint(rng, channels, min(colourful, 1.3) * rng.random())
        image += (layer * hidden)[..., None] * own
    if channels > 1 and rng.happens(
        0.7 if colourful > 1.3 else 0.25
    ):  # light and shade, which only colour sees through
        chroma = np.float32(np.std(tint) * faint * rng.size(0.3, 1.5))
        image += (chroma * rng.fractal(side, rng.size(2, side / 3), rng.uniform(0.4, 0.9)))[..., None]
    return image, objects, faint


def _noisy(rng: Chance, image: np.ndarray, deviation: float, empty: bool) -> np.ndarray:
    """With noise of this deviation where the light is typical."""
    side, kind = len(image), rng.pick({"white": 5, "photons": 3, "speckle": 1.5, "shared": 3 + 2 * empty})
    noise = rng.white(side, side, image.shape[2] if rng.happens(0.6) else 1)
    relative = np.maximum(image, 0) / max(float(np.mean(image)), 1e-3)
    if kind == "shared":
        sigma = rng.size(0.5, 2.2)
        if rng.happens(0.15):  # enlarged without interpolation
            repeats = max(round(1.7 * sigma), 2)
            noise = (
                noise[: side // repeats + 1, : side // repeats + 1].repeat(repeats, 0).repeat(repeats, 1)[:side, :side]
            )
        else:
            noise = blur(noise, sigma).reshape(noise.shape)
        noise = noise / (noise.std() * np.float32(max(1.5 * sigma, 1)))
    elif kind == "photons" and image.mean() > 0 and (deviation > 0.3 * image.mean() or empty):
        photon = image.mean() * rng.size(0.1, 30) if empty else deviation**2 / image.mean()
        return (rng.poisson(np.maximum(image, 0) / photon) * photon).astype(np.float32)
    elif kind == "photons":
        noise = noise * np.sqrt(relative + 0.05)
    elif kind == "speckle" and image.mean() > 0:
        looks = max((image.mean() / deviation) ** 2, 1) if not empty else rng.size(1, 10)
        return (
            image
            * blur(rng.standard_gamma(looks, (side, side), np.float32) / np.float32(looks), rng.uniform(0, 0.6))[
                ..., None
            ]
        )
    if rng.happens(0.08):
        noise = noise + rng.white(side, 1, 1) * np.float32(rng.size(0.1, 0.6))
    return image + np.float32(deviation) * noise


def _recorded(rng: Chance, image: np.ndarray, empty: bool) -> np.ndarray:
    """Gamma, clipping, hot pixels, rounding and compression."""
    side, (low, high) = len(image), np.quantile(image[::3, ::3], (0.001, 0.999))
    image = (image - np.float32(low)) / np.float32(max(high - low, 1e-6))
    if rng.happens(0.2):
        image = np.maximum(image + 0.03, 0) ** np.float32(rng.size(0.55, 1.7))
    if rng.happens(0.15):
        image = image.clip(rng.uniform(0, 0.15), rng.uniform(0.7, 1))
    if rng.happens(0.08):
        hit = rng.random((side, side), np.float32) < rng.size(1e-4, 0.02)
        image[hit] = rng.choice([0, 1, rng.size(1, 4)], (hit.sum(), 1))
    if rng.happens(0.1 + 0.2 * empty):
        levels = rng.size(4 if empty else 14, 100)
        image = (image * levels).round() / levels
    if rng.happens(0.08):
        packed = cv2.imencode(".jpg", (image * 200 + 20).clip(0, 255).astype("u1"), [1, int(rng.uniform(40, 90))])[1]
        image = cv2.imdecode(packed, cv2.IMREAD_UNCHANGED).reshape(image.shape) / 200
    return image.astype(np.float32)


def scene(rng: Chance, side: int) -> Scene:
    channels, clean = 3 if rng.happens(0.4) else 1, rng.happens(0.03)
    if rng.happens(EMPTY):
        deviation, cover, chord = rng.size(0.005, 0.2), np.zeros((side, side), np.float32), 0.0
        haze = rng.fractal(side, side * rng.size(0.08, 1), rng.uniform(0.2, 0.7)) * rng.size(0.1, 4)
        if rng.happens(0.3):  # the glow of something outside the field
            y, x = np.ogrid[:side, :side]
            away = side * (0.5 + 0.5j + rng.uniform(0.7, 1) * np.exp(1j * rng.uniform(0, 7)))
            glow = np.exp(-np.abs(x + 1j * y - away) / (side * rng.size(0.1, 0.5))).astype(np.float32)
            haze += glow / glow.max() * rng.size(1, 12)
        image = np.repeat(np.float32(deviation) * haze[..., None], channels, axis=2)
    else:
        image, objects, faint = _specimen(rng, side, channels)
        cover, chord = objects.cover, objects.chord
        most = faint * min(0.15 + 0.09 * chord, 1.6)
        deviation = most * (rng.uniform(0.2, 1) if rng.happens(0.35) else rng.size(0.015, 0.5))
        if clean or rng.happens(0.15 if objects.kind is shapes.one_object else 0.04):  # as drawn for a lesson
            image = np.repeat(cover.round()[..., None] if chord > 3 else cover[..., None], channels, axis=2)
            image = blur(image, rng.size(0.3, max(chord / 20, 0.7)) * rng.happens(0.5)).reshape(image.shape)
            deviation = most * rng.size(0.005, 1) / faint
        else:
            image = blur(image, rng.size(0.25, max(0.7, chord / (4 if rng.happens(0.3) else 12)))).reshape(image.shape)

    # The objects emit light, or absorb it.
    if rng.happens(0.5):
        image = image - min(np.quantile(image[::4, ::4], 0.02), 0) + np.float32(rng.size(0.03, 3))
    else:
        density = np.float32(rng.size(0.1, 2.5) / max(np.quantile(image[::4, ::4], 0.99), 1))
        image = np.exp(-density * image.clip(-3)) / density
        deviation *= float(np.exp(-density / 3))
    if rng.happens(0.55):
        image = image * np.exp(rng.size(0.02, 0.4) * rng.field(side, side * rng.size(0.4, 1.5)))[..., None]
    if channels > 1 and rng.happens(0.7):  # the colour of the ground or the lamp
        colour = np.exp(rng.size(0.05, 0.7) * rng.white(channels))
        image = (
            image * colour / colour.mean() if rng.happens(0.6) else image + image.mean() * (colour / colour.min() - 1)
        )
    foreign = np.zeros((side, side), np.float32)
    if rng.happens(0.13):
        image = image + image.mean() * np.float32(
            rng.size(0.3, 5) * rng.happens(0.35)
        )  # faint objects, in a stark frame
        image, foreign = frames.stopped(rng, image, square=bool(chord))
    elif rng.happens(0.06):
        y, x = (np.arange(side, dtype=np.float32) / side - rng.normal(0.5, 0.07) for _ in "yx")
        image = image * np.exp(-np.float32(rng.size(0.3, 6)) * (y[:, None] ** 2 + x**2))[..., None]
    image = _recorded(rng, image if clean else _noisy(rng, image.astype(np.float32), deviation, not chord), not chord)
    image, printed = frames.overprinted(rng, image)
    foreign, valid = np.maximum(foreign > 0.4, printed), frames.masked(rng, side)
    cover = cover * (1 - foreign) * valid
    return Scene(image.astype(np.float32), cover, foreign, valid, chord if cover.sum() > 2 else 0.0)
