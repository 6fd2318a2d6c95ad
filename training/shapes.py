"""Kinds of object. Each draws numbered objects, about `width` pixels thick, on a square of zeros."""

import string

import cv2
import numpy as np

from .chance import Chance, blur

SHIFT = 3
"""OpenCV takes coordinates in eighths of a pixel."""
MOST = 1500


def _fixed(points: np.ndarray) -> np.ndarray:
    """Complex positions as OpenCV's points."""
    return (np.stack([points.real, points.imag], axis=-1) * 2**SHIFT).astype(np.int32)


def _line(ids: np.ndarray, points: np.ndarray, number: int, width: float) -> None:
    cv2.polylines(ids, [points], False, int(number), max(round(width - 0.5), 1), shift=SHIFT)


def _places(rng: Chance, side: int, distance: float, cover: float) -> np.ndarray:
    """Complex positions of objects this wide: scattered, or apart on a shaken grid, and perhaps in clusters."""
    if cover < 1 and rng.happens(0.4):
        count = min(int(cover * (1 + cover / 2) * (side / distance) ** 2 * 3) + 3, 3 * MOST)
        places = side * (rng.random(count) + 1j * rng.random(count))
        kept = count // 3
    else:
        step = distance * rng.uniform(0.85, 1.15)
        across = np.arange(-int(0.8 * side / step) - 1, int(0.8 * side / step) + 2)
        places = (across[:, None] + across * np.exp(1j * np.pi / (3 if rng.happens(0.8) else 2))).ravel()
        places = places + rng.uniform(0.03, 0.25) * (rng.normal(size=len(places)) + 1j * rng.normal(size=len(places)))
        places = (places + rng.random()) * step * np.exp(1j * rng.uniform(0, 7)) + side * (0.5 + 0.5j)
        places = places[np.maximum(abs(places.real - side / 2), abs(places.imag - side / 2)) < side / 2 + step / 3]
        kept = int(min(cover * 1.15, 1) * len(places)) + 1
    appeal = rng.normal(size=len(places))
    if rng.happens(0.45):
        crowding = rng.field(32, 32 * rng.size(min(2.5 * distance / side, 0.5), 0.6))
        at = (np.array([places.imag, places.real]) * 32 / side).astype(int).clip(0, 31)
        appeal += rng.size(1, 8) * crowding[tuple(at)]
    return rng.permutation(places[np.argsort(-appeal)[: min(kept, 2 * MOST)]])


def _cover(rng: Chance) -> float:
    return (
        rng.uniform(0.4, 1) if rng.happens(0.3) else rng.size(0.004, 0.5) if rng.happens(0.4) else rng.size(0.06, 0.5)
    )


def _outlines(rng: Chance, count: int, corners: int, roughness: float, longest: float) -> np.ndarray:
    """(count, corners) complex outlines of radius about 1."""
    angles = np.arange(corners) * 2 * np.pi / corners
    orders = np.arange(2, 14)[:, None]
    falling = orders.T ** -rng.uniform(0.8, 2.0)
    waves = (rng.normal(size=(count, 12)) + 1j * rng.normal(size=(count, 12))) * falling / falling.max()
    outlines = np.exp(roughness * (waves @ np.exp(1j * orders * angles)).real + 1j * angles)
    stretch = rng.uniform(1, longest, (count, 1)) ** 0.5
    heading = rng.uniform(0, 7) + rng.normal(size=(count, 1)) * (0.3 if rng.happens(0.2) else 3)
    return (outlines.real * stretch + 1j * outlines.imag / stretch) * np.exp(1j * heading)


def _fill(ids: np.ndarray, outlines: np.ndarray) -> None:
    for number, outline in enumerate(_fixed(outlines), 1):
        cv2.fillPoly(ids, [outline], number, shift=SHIFT)


def blobs(rng: Chance, ids: np.ndarray, width: float, corners: int = 28, roughness: float = 0) -> None:
    """Nuclei, cells, drops and particles."""
    places = _places(rng, len(ids), width * 1.1, _cover(rng))
    spread = rng.uniform(0.3, 0.9) if rng.happens(0.35) else rng.uniform(0.03, 0.25)
    radii = np.sort(width / 2 * np.exp(spread * rng.normal(size=len(places)).clip(-2, 2) - spread**2))
    outlines = _outlines(rng, len(places), corners, roughness or rng.size(0.008, 0.16), 1 + rng.size(0.05, 2.5))
    _fill(ids, places[:, None] + radii[:, None] * outlines)


def grains(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Crystals, stones and roofs."""
    blobs(rng, ids, width, int(rng.choice([3, 4, 4, 4, 5, 6, 7])), rng.size(0.005, 0.2))


def spread_cells(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Bodies with arms: adherent cells, leaves, dendrites."""
    blobs(rng, ids, width * 1.3, 56, rng.uniform(0.15, 0.4))


def one_object(rng: Chance, ids: np.ndarray, width: float) -> None:
    """A specimen, an organ or a lesion, which may fill most of the field."""
    side, count = len(ids), int(rng.choice([1, 1, 1, 2, 3, 4]))
    places = side * (
        0.5 + 0.5j + (0.07 if count == 1 else 0.22) * (rng.normal(size=count) + 1j * rng.normal(size=count))
    )
    radii = side * rng.uniform(0.1, 0.5, count) / count**0.6
    if tight := rng.happens(0.2):  # cropped tightly
        places, radii, count = np.array([side * (0.5 + 0.5j)]), side * rng.uniform(0.4, 0.52, 1), 1
    if rng.happens(0.13):  # a layer or a fibre that crosses the field
        across = np.array([-1, 1, 1, -1]) * rng.uniform(0.1, 0.4) + rng.uniform(-0.5, 0.5) * rng.happens(0.6)
        turn = np.exp(1j * (rng.uniform(0, 7) if rng.happens(0.5) else rng.integers(2) * np.pi / 2))
        places, radii, outlines = places[:1], np.array([side]), (across + np.array([2j, 2j, -2j, -2j]))[None] * turn
    elif rng.happens(0.4 if tight else 0.15):
        box = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]) * np.exp(1j * rng.uniform(0, 2) * rng.happens(0.4))
        outlines = np.tile(0.9 * box, (count, 1))
    else:
        outlines = _outlines(rng, count, 96, rng.size(0.04 if tight else 0.01, 0.3), 1 + rng.size(0.05, 4))
    _fill(ids, places[:, None] + radii[:, None] * outlines)


def _walks(rng: Chance, starts: np.ndarray, steps: int, stride: float, bend: float, jitter: float = 0) -> np.ndarray:
    """(walks, steps) complex paths, each centred on its start."""
    shape = len(starts), steps
    heading = rng.uniform(0, 7) + rng.normal(size=(len(starts), 1)) * (0.3 if rng.happens(0.2) else 3)
    turning = rng.normal(size=shape) + rng.normal(size=(len(starts), 1)) * 0.5
    paths = np.cumsum(np.exp(1j * (heading + bend * np.cumsum(turning, 1) + jitter * rng.normal(size=shape))), 1)
    return starts[:, None] + stride * rng.uniform(0.6, 1.3, (len(starts), 1)) * (paths - paths[:, steps // 2, None])


def rods(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Bacteria, worms and tubules."""
    length = width * rng.size(2.5, 16)
    places = _places(rng, len(ids), (length * width) ** 0.5 * 1.2, _cover(rng) * 0.7)[:MOST]
    for number, path in enumerate(_fixed(_walks(rng, places, 10, length / 10, rng.size(0.02, 0.45))), 1):
        _line(ids, path, number, width * rng.uniform(0.8, 1.2))


def colonies(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Rods that lie side by side."""
    side, length, crowd = len(ids), width * rng.uniform(1.2, 4), rng.field(64, rng.uniform(10, 40))
    headings, edge = rng.field(64, 64 * min(rng.uniform(4, 9) * width / side, 1)), rng.uniform(-0.6, 1)
    places = side * (rng.random((MOST * 2, 2)) @ [1, 1j])[: int(12 * side**2 / (width * length))]
    at = tuple((np.array([places.imag, places.real]) * 64 / side).astype(int))
    chosen = crowd[at] > min(edge, crowd.max() - 0.5)
    ends = places[chosen, None] + np.exp(1.2j * headings[at][chosen, None]) * np.linspace(-length / 2, length / 2, 5)
    probes = np.array([ends.imag, ends.real]).astype(int).clip(0, side - 1)
    taken = np.zeros_like(ids)
    for number, path in enumerate(_fixed(ends[:, ::4]), 1):
        if not taken[probes[0, number - 1], probes[1, number - 1]].any():
            _line(ids, path, number, width)
            _line(taken, path, 1, 1.6 * width)


def fibres(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Filaments, roads and scratches."""
    side = len(ids)
    count = int(rng.size(0.01, 0.45) * side / width) + 1
    paths = _walks(
        rng, side * (rng.random((count, 2)) @ [1, 1j]), 30, side * rng.size(0.3, 2) / 30, rng.size(0.005, 0.3)
    )
    spread = rng.uniform(0, 0.4)
    if rng.happens(0.15):  # ridges, as of a finger or a grating
        across, spread = np.arange(-side, side, width * rng.size(2, 14))[:, None], 0
        turn = np.exp(1j * (rng.uniform(0, 7) if rng.happens(0.6) else rng.integers(4) * np.pi / 4))
        along = np.linspace(-side, side, 30)
        paths = side * (0.5 + 0.5j) + turn * (across + rng.normal() * rng.happens(0.5) * along**2 / side + 1j * along)
    for number, path in enumerate(_fixed(paths), 1):
        _line(ids, path, number, width * np.exp(spread * rng.normal()))


def trees(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Vessels, roots, rivers and cracks."""
    side, jagged = len(ids), rng.uniform(0.3, 0.9) * rng.happens(0.45)
    stems = [
        (side * (rng.uniform(0.15, 0.85, 2) @ [1, 1j]), 1.2 * side, width * 1.3) for _ in range(rng.integers(1, 4))
    ]
    trunks, bend = len(stems), rng.size(0.03, 0.2)
    for number in range(1, trunks + int(rng.size(1, 5 if jagged else 60))):
        start, length, thick = stems[number - 1]
        path = _walks(rng, np.array([start]), 48, length / 40, bend, jagged)[0]
        path = path if number <= trunks else path - path[0] + start
        swell = np.linspace(1.15, 0.7, 6) * np.exp(0.4 * jagged * rng.normal(size=6))
        for piece, factor in enumerate(swell):
            _line(ids, _fixed(path[8 * piece : 8 * piece + 9]), number, thick * factor)
        stems += [(path[rng.integers(48)], length * rng.uniform(0.3, 0.7), max(thick * 0.7, 2)) for _ in range(3)]


def writing(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Print and handwriting."""
    side, height, cursive = len(ids), width * rng.uniform(5, 10), rng.happens(0.4)
    letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + " " * 16)
    font, leading, number = int(rng.choice([0, 2, 3, 4, 6, 7])), height * rng.uniform(1.3, 3), 0
    bold = int(rng.choice([1, 1, 2]))
    for y in np.arange(rng.uniform(0.5, 1.5) * min(height, side / 2), side + height, leading):
        x = rng.uniform(-height, side / 4)
        while x < side:
            number, count = number + 1, int(rng.integers(2, 9))
            if cursive:
                t = np.linspace(0, count, 14 * count)
                pen = [np.interp(t, np.arange(2 * count + 1) / 2, rng.normal(size=2 * count + 1)) for _ in range(2)]
                loops = (0.2 + 0.12 * pen[0]) * np.cos(7 * t) + 1j * (0.3 + 0.25 * pen[1]) * np.sin(7 * t + pen[0])
                _line(ids, _fixed(x + 1j * y + height * (0.7 * t + loops)), number, width * rng.uniform(0.7, 1.1))
            else:
                word, ink = (
                    "".join(rng.choice(letters, count)),
                    np.zeros((int(2 * height) + 2, int(count * height)), "u1"),
                )
                cv2.putText(ink, word, (1, int(1.3 * height)), font, height / 24, 255, bold)
                rows, columns = np.nonzero(ink > 127)
                rows, columns = rows + int(y - height), columns + int(x)
                inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
                ids[rows[inside], columns[inside]] = number
            x += height * (0.75 * count + rng.uniform(0.3, 1.2))


def tiling(rng: Chance, side: int, width: float) -> np.ndarray:
    """Numbered cells that fill the plane."""
    places = _places(rng, side, width, 1.0)[:: rng.integers(1, 3)]
    far = np.ones((side, side), np.uint8)
    far[places.imag.astype(int).clip(0, side - 1), places.real.astype(int).clip(0, side - 1)] = 0
    norm = cv2.DIST_L2 if rng.happens(0.8) else cv2.DIST_C
    return cv2.distanceTransformWithLabels(far, norm, 5, labelType=cv2.DIST_LABEL_PIXEL)[1].astype(np.uint16)


def borders(ids: np.ndarray) -> np.ndarray:
    """Where two objects meet."""
    corner = np.ones((2, 2), np.uint8)
    return (cv2.dilate(ids, corner) != (least := cv2.erode(ids, corner))) & (least > 0)


def sheet(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Packed cells or grains, rounded at their corners."""
    cells = tiling(rng, len(ids), width)
    walls = blur(borders(cells).astype(np.float32), sigma := max(width * rng.uniform(0.04, 0.14), 0.8))
    ids[:] = cells * (walls * sigma < rng.uniform(0.22, 0.45))
    if rng.happens(0.4):
        ids *= (rng.random(cells.max() + 1) < rng.uniform(0.5, 1))[cells]


def web(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Networks of veins, cracks or struts, with meshes of uneven size."""
    side = len(ids)
    if rng.happens(0.5):
        field = rng.fractal(side, width * rng.size(4, 12), rng.uniform(0, 0.3))
        lines = borders((field > 0).astype(np.uint16) + 1)
    else:
        cells = tiling(rng, side, width * rng.size(4, 14))
        lines = borders(np.where(rng.random(cells.max() + 1) < 0.3, 1, np.arange(cells.max() + 1)).astype("u2")[cells])
    reach = width / 2 * np.exp(rng.uniform(0.05, 0.45) * rng.field(side, 6 * width))
    ids[:] = cv2.distanceTransform(1 - lines.view(np.uint8), cv2.DIST_L2, 3) < reach


def phases(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Pores, floods, slicks and the phases of an alloy: the rarer side of a random field."""
    stretch = rng.size(1.5, 6) if rng.happens(0.3) else 1.0
    field = rng.fractal(len(ids), width, rng.uniform(0, 0.7) * rng.happens(0.7), stretch)
    share = rng.uniform(0.2, 0.55) if rng.happens(0.65) else rng.size(0.02, 0.3)
    pieces = cv2.connectedComponents((field > np.quantile(field[::4, ::4], 1 - share)).view(np.uint8))[1]
    ids[:] = pieces


def parcels(rng: Chance, ids: np.ndarray, width: float) -> None:
    """Some of the fields of a landscape, or of the grains of a rock."""
    cells = tiling(rng, len(ids), width)
    ids[:] = cells * (rng.random(cells.max() + 1) < rng.uniform(0.08, 0.45))[cells]


PARTICLES = blobs, grains, spread_cells, rods
LINES = fibres, trees, writing, web
KINDS = {
    blobs: (30, 1.3, 0.33),
    grains: (5, 3.0, 0.3),
    spread_cells: (6, 4.0, 0.3),
    one_object: (11, 0.4, 0.4),
    rods: (7, 1.2, 0.09),
    colonies: (3, 2.0, 0.07),
    fibres: (5, 0.8, 0.05),
    trees: (9, 0.8, 0.04),
    writing: (7, 0.8, 0.035),
    sheet: (4, 6.0, 0.3),
    web: (3, 1.0, 0.04),
    phases: (13, 3.0, 0.45),
    parcels: (2, 5.0, 0.25),
}
"""How common each kind is, its least width in pixels, and its greatest as a share of the scene."""
