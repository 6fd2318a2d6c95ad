"""A simulated user, who sees the truth and paints short, straight strokes."""

import numpy as np
from scipy import ndimage

STROKES, HALF_LENGTH, HALF_WIDTH, DIRECTIONS = 4, 20, 1.2, 8


def first_strokes(truth):
    """At random places of each class, favouring its inside."""
    rng, seeds = np.random.default_rng(0), np.zeros(truth.shape, np.uint8)
    for class_id in np.unique(truth[truth > 0]):
        depth = ndimage.distance_transform_edt(truth == class_id).clip(0, 3)
        for place in rng.choice(truth.size, STROKES, p=depth.ravel() ** 2 / np.sum(depth**2)):
            _paint(seeds, depth >= min(depth.flat[place], 2), place, class_id)
    return seeds


def corrected(seeds, labels, truth):
    """With a stroke more on each of the most striking errors."""
    seeds, wrong = seeds.copy(), (labels != truth) & (truth > 0)
    striking = ndimage.uniform_filter(wrong.astype(float), 9) * wrong
    for _ in range(STROKES):
        if striking.flat[place := striking.argmax()] > 0:
            _paint(seeds, wrong & (truth == truth.flat[place]), place, truth.flat[place])
            where = np.unravel_index(place, truth.shape)
            striking[tuple(slice(max(at - 2 * HALF_LENGTH, 0), at + 2 * HALF_LENGTH) for at in where)] = 0
    return seeds


def _paint(seeds, allowed, place, class_id):
    """Through a pixel, in its slice, along the direction in which the stroke gets furthest."""
    *depth, row, column = np.unravel_index(place, seeds.shape)
    y, x = np.indices(seeds.shape[-2:]) - np.array([row, column])[:, None, None]
    box = tuple(slice(max(at - HALF_LENGTH, 0), at + HALF_LENGTH + 1) for at in (row, column))
    y, x, inside = y[box], x[box], allowed[(*depth, *box)]
    strokes = []
    for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        line = (abs(y * np.cos(angle) - x * np.sin(angle)) <= HALF_WIDTH) & (np.hypot(y, x) <= HALF_LENGTH)
        pieces = ndimage.label(line & inside, np.ones((3, 3)))[0]
        strokes.append(pieces == pieces[(y == 0) & (x == 0)])
    seeds[(*depth, *box)][max(strokes, key=np.sum)] = class_id
