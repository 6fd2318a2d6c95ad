"""Generated scenes of objects that touch: their ids, an imperfect mask of them, and an image."""

import numpy as np
from scipy import ndimage, spatial
from skimage.segmentation import expand_labels

from napari_evidence.measure.filters import depth_in, smoothed

KINDS = {
    "round": 0.27,
    "angular": 0.08,
    "spread": 0.2,
    "rod": 0.11,
    "colony": 0.08,
    "worm": 0.08,
    "tailed": 0.06,
    "sheet": 0.12,
}


def between(rng, low, high):
    """Even on a logarithmic scale."""
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def sometimes(rng, chance, low, high):
    return between(rng, low, high) * (rng.random() < chance)


def field(rng, shape, scale):
    """Smooth noise with a deviation of 1."""
    margin = min(int(2 * scale) + 1, 16)
    noise = rng.standard_normal(np.add(shape, 2 * margin), np.float32)
    noise = smoothed(noise, scale, np.ones(len(shape)))[(slice(margin, -margin),) * len(shape)]
    return (noise - noise.mean()) / noise.std()


def lines_in(ids):
    return ndimage.grey_dilation(ids, size=2) != ndimage.grey_erosion(ids, size=2)


def tube(rng, points, start, direction, length, radii, bend):
    """Positive within a bent tube, whose radius runs through `radii`."""
    count = int(np.clip(1.5 * length / min(radii), 6, 60))
    turns = np.cumsum(ndimage.gaussian_filter1d(rng.normal(size=(count, len(start))), count / 8, axis=0), axis=0)
    heading = direction + bend * (turns - turns.mean(axis=0)) / np.sqrt(count)
    path = start + np.cumsum(heading / np.linalg.norm(heading, axis=1, keepdims=True), axis=0) * length / count
    along = np.linspace(0, 1, 3 * count)
    path = np.array([np.interp(along, np.linspace(0, 1, count), axis) for axis in path.T]).T
    distance, nearest = spatial.KDTree(path).query(points, distance_upper_bound=max(radii) + 2)
    return np.interp(nearest / len(path), np.linspace(0, 1, len(radii)), radii) - np.minimum(distance, 1e3)


def body(rng, kind, radius, style, turn):
    """One object, as a function that is positive inside it. `turn` holds its axes."""
    ndim, aspect = len(turn), 1 + (style["aspect"] - 1) * rng.uniform(0.3, 1.4)
    extent = {"rod": aspect + 1, "worm": aspect + 1, "tailed": 2.5 * aspect + 1.5, "spread": 3.2}.get(
        kind, 1.5 * aspect**0.5
    )
    half = int(min(radius * extent + 2, 130 if ndim == 2 else 24))
    shape = (2 * half + 1,) * ndim
    points = np.indices(shape, np.float32).reshape(ndim, -1).T - half
    stretched = points @ turn.T * np.r_[aspect**-0.5, [aspect**0.5] * (ndim - 1)]
    if kind in ("rod", "worm"):
        ends, length = rng.uniform(0.2, 0.8) if kind == "worm" else 1, 2 * radius * (aspect - 0.9)
        radii = radius * np.r_[ends, 1 + style["wobble"] * rng.normal(size=7).clip(-2, 2), ends]
        inside = tube(rng, points, -turn[0] * length / 2, turn[0], length, radii, style["bend"])
    elif kind == "angular":
        normals = np.r_[np.eye(ndim), -np.eye(ndim), rng.normal(size=(rng.integers(5), ndim))]
        normals += rng.normal(0, 2 * style["wobble"], normals.shape)
        inside = 0.9 * radius - (stretched @ (normals.T / np.linalg.norm(normals, axis=1))).max(axis=1)
    else:
        inside = radius - np.linalg.norm(stretched, axis=1)
    if kind not in ("rod", "worm", "angular"):
        wobble = style["wobble"] * between(rng, 0.5, 1.6) * radius
        inside = inside + wobble * field(rng, shape, radius * style["grain"]).ravel()
    for _ in range({"tailed": rng.integers(1, 3), "spread": rng.poisson(style["arms"])}.get(kind, 0)):
        direction = turn[0] * rng.choice([-1, 1]) + rng.normal(0, 0.1 if kind == "tailed" else 0.8, ndim)
        direction /= np.linalg.norm(direction)
        thin = radius * between(rng, 0.08, 0.35) * rng.uniform(0.7, 1.3, 5)
        radii = np.maximum(np.r_[radius * rng.uniform(0.3, 0.9), thin[0] + radius * rng.uniform(0, 0.4), thin], 1.2)
        length = radius * rng.uniform(0.5, 1) * (extent - 0.6)
        inside = np.maximum(inside, tube(rng, points, 0 * direction, direction, length, radii, 0.6))
    pieces, _ = ndimage.label(inside.reshape(shape) > 0)
    largest = pieces == np.bincount(pieces.ravel(), minlength=2)[1:].argmax() + 1
    return np.argwhere(largest) - half, inside[largest.ravel()] / radius


def scattered(rng, kind, shape, radius):
    """Objects, some of which are pushed against an earlier one until they touch."""
    ndim, long = len(shape), {"rod": (2, 7), "worm": (6, 18), "tailed": (1.2, 3.5), "spread": (1.2, 3)}
    style = {
        "aspect": between(rng, *long.get(kind, (1.02, 2.6))),
        "wobble": between(rng, *{"spread": (0.08, 0.3), "rod": (0.01, 0.06)}.get(kind, (0.01, 0.15))),
        "grain": between(rng, 0.25, 0.8),
        "bend": between(rng, 0.05, 0.8) if kind == "rod" else between(rng, 0.5, 4),
        "arms": rng.uniform(0, 3.5),
    }
    variety = between(rng, 0.04, 0.15) if kind in ("rod", "worm") else between(rng, 0.08, 0.5)
    sticky, overlap, hides = rng.choice([0, 0.1, 0.2, 0.35, 0.6, 0.95]), between(rng, 0.01, 0.3), rng.random() < 0.3
    overlap, sticky = (overlap / 3, sticky / 2) if kind == "worm" else (overlap, sticky)
    ids, firmness, placed = np.zeros(shape, np.int32), np.zeros(shape), []
    cover = (between(rng, 0.06, 0.3) + 0.35 * sticky) * {"worm": 0.4, "tailed": 0.6}.get(kind, 1)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.08 else 90):
        turn, centre, heading = (
            np.linalg.qr(rng.normal(size=(ndim, ndim)))[0],
            rng.random(ndim) * shape,
            rng.normal(size=ndim),
        )
        if pushed := bool(placed) and rng.random() < sticky:
            centre, beside = placed[rng.integers(len(placed))]
            turn = (
                np.linalg.qr(beside.T + rng.normal(0, 0.12, turn.shape))[0].T
                if kind == "rod" and rng.random() < 0.8
                else turn
            )
        size = max(radius * np.exp(rng.normal(0, variety)), 2)
        offsets, inside = body(rng, "round" if kind == "spread" and rng.random() < 0.15 else kind, size, style, turn)
        allowed = overlap * rng.uniform(0.2, 1.5) * pushed
        for _ in range(60):
            where = offsets + np.round(centre).astype(int)
            seen = ((where >= 0) & (where < shape)).all(axis=1)
            where = tuple(where[seen].T)
            if not seen.any() or (ids[where] > 0).mean() <= allowed:
                break
            centre = (
                centre + heading / np.linalg.norm(heading) * max(size / 5, 1) if pushed else rng.random(ndim) * shape
            )
        else:
            continue
        wins = hides | (inside[seen] > firmness[where])
        where = tuple(axis[wins] for axis in where)
        placed.append((centre, turn))
        ids[where], firmness[where] = len(placed), inside[seen][wins]
        if np.count_nonzero(ids) > cover * ids.size:
            break
    if rng.random() < 0.15 + 0.4 * sticky:  # Packed: they fill the gaps between them.
        gap, steps = radius * rng.uniform(0.1, 0.6), np.ones(ndim)
        ids = expand_labels(ids, gap) * ((depth_in(depth_in(ids == 0, steps) <= gap, steps) > gap) | (ids > 0))
    return ids


def sheet(rng, shape, radius):
    """A warped Voronoi tessellation, which may have an outline and missing cells."""
    ndim = len(shape)
    seeds = rng.random((int(3 * np.prod(shape) / (2 * radius) ** ndim) + 4, ndim)) * shape
    crowded = spatial.KDTree(seeds).query_pairs(radius * rng.uniform(0.7, 1.5), output_type="ndarray")
    kept = np.ones(len(seeds), bool)
    for first, second in crowded[np.argsort(crowded[:, 0])]:
        kept[second] &= ~kept[first]
    seeds, warp = seeds[kept], between(rng, 0.02, 0.3) * radius
    points = np.stack([axis + warp * field(rng, shape, radius) for axis in np.indices(shape)], -1)
    stretch = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0] * np.r_[between(rng, 0.5, 1), [1] * (ndim - 1)]
    ids = spatial.KDTree(seeds @ stretch).query(points @ stretch)[1] + 1
    present = field(rng, shape, radius * rng.uniform(0.5, 4))[tuple(seeds.astype(int).T)] > rng.choice([-9, -1.3, -0.3])
    if rng.random() < 0.4:
        present &= (np.minimum(seeds, shape - seeds) > radius).all(axis=1)
    return ids * np.r_[False, present][ids]


def colony(rng, shape, radius):
    """Rods in bent rows, like bricks, with some of them missing."""
    turn = np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
    warp = [between(rng, 0.3, 1.5) * radius * field(rng, shape, 7 * radius) for _ in shape]
    along, *across = np.tensordot(turn, np.indices(shape) + warp, 1) / (2 * radius) + 1000
    row = sum(side.astype(int) * step for side, step in zip(across, (1, 37), strict=False)) % 499
    aspect = between(rng, 2, 6)
    position = along / (aspect * rng.uniform(0.75, 1.3, 499)[row]) + rng.random(499)[row]
    position += 0.15 * np.sin(2.3 * position + row)
    past_the_shaft = ((abs(position % 1 - 0.5) - 0.5) * aspect + 0.5).clip(0)
    inside = np.sqrt(past_the_shaft**2 + sum((side % 1 - 0.5) ** 2 for side in across)) < rng.uniform(0.5, 0.66)
    _, first, ids = np.unique(row * 10**4 + position.astype(int), return_index=True, return_inverse=True)
    present = field(rng, shape, radius * rng.uniform(2, 8)).ravel()[first] > rng.uniform(-1.2, 0.7)
    return (ids + 1) * inside * (present & (rng.random(len(first)) > rng.uniform(0, 0.2)))[ids]


def picture(rng, ids, kind, radius):
    """Bright objects, which is no loss since the splitting is blind to polarity."""
    shape, steps, inside, count = ids.shape, np.ones(ids.ndim), ids > 0, ids.max() + 1
    seam = inside & (ndimage.grey_dilation(ids, size=2) != ndimage.grey_erosion(np.where(inside, ids, count), size=2))
    to_seam, to_outline = depth_in(~seam, steps), depth_in(inside, steps)
    depth = np.minimum(to_seam + 0.5, to_outline)
    deepest = np.r_[1, ndimage.maximum(depth, ids, np.arange(1, count))].clip(1)[ids]
    each = lambda spread: np.exp(rng.normal(0, spread, count))[ids]  # noqa: E731
    dome, packed = sometimes(rng, 0.5, 0.15, 0.95), kind == "colony" or seam.sum() > (to_outline == 1).sum()
    image = 1 - dome + dome * (depth / deepest) ** between(rng, 0.4, 1.5)
    organelle = depth / deepest + rng.uniform(0.1, 0.35) * field(rng, shape, radius / 2) > rng.uniform(0.4, 0.8)
    image += (
        sometimes(rng, 0.4, 0.1, 0.9) * rng.choice([-1, 1]) * each(0.3) * smoothed(organelle, 1 + radius / 20, steps)
    )
    strength = 0.18 if kind in ("rod", "colony") else 0.3 if packed else 0.55
    for scale in (between(rng, 0.7, 2.5), radius * between(rng, 0.12, 0.6)):
        image *= np.exp(sometimes(rng, 0.8, 0.02, strength) * each(0.4) * field(rng, shape, scale))
    spots = field(rng, shape, between(rng, 1, 1 + radius / 5)) > rng.uniform(1.1, 2.6)
    image += sometimes(rng, 0.4, 0.2, 3 * strength) * rng.choice([-1, 1]) * each(0.4) * spots
    folds = np.exp(-((field(rng, shape, radius * between(rng, 0.3, 1)) / between(rng, 0.1, 0.4)) ** 2))
    image *= 1 - sometimes(rng, 0.2, 0.1, 1.5 * strength) * folds * (field(rng, shape, radius / 2) > 0)
    image *= each(between(rng, 0.02, 0.5)) * inside
    width, uneven = between(rng, 0.7, 1 + radius / 6), np.exp(between(rng, 0.1, 0.6) * field(rng, shape, radius / 1.5))
    if rng.random() < (0.75 if kind == "sheet" else 0.25):  # Walls, on a body that may be all but invisible.
        wall = np.exp(-((np.minimum(to_seam, np.where(inside, to_outline - 1, depth_in(~inside, steps))) / width) ** 2))
        image = image * between(rng, 0.15, 1.5) + rng.choice([-1, 1]) * wall * uneven
    else:  # Nobody could outline packed objects that have no seams.
        dimming = between(rng, 0.25, 0.9) if packed or kind == "rod" else sometimes(rng, 0.65, 0.1, 0.9)
        image *= 1 - (dimming * uneven).clip(0, 1) * np.exp(-((to_seam / width) ** 2))
    image -= sometimes(rng, 0.35, 0.4, 1) * smoothed(image, between(rng, 2, 2 + 1.5 * radius), steps)  # Phase halo.
    image += sometimes(rng, 0.1, 0.5, 4) * np.gradient(
        smoothed(image, 1, steps), axis=rng.integers(ids.ndim)
    )  # Relief.
    image += sometimes(rng, 0.4, 0.03, 0.3) * field(rng, shape, 4 * radius)
    image += sometimes(rng, 0.3, 0.03, 0.3) * field(rng, shape, between(rng, 1, radius)) * ~inside
    image = smoothed(image, between(rng, 0.4, 1 + radius / 12), steps)
    return image + between(rng, 0.004, 0.25) * field(rng, shape, between(rng, 0.2, 0.9))


def imperfect(rng, ids, radius):
    """The ids as a segmentation or a hurried pen would outline them."""
    steps, inside = np.ones(ids.ndim), ids > 0
    signed = smoothed(depth_in(inside, steps) - depth_in(~inside, steps), between(rng, 0.3, 1.2), steps).clip(-6, 6)
    rough = sometimes(rng, 0.6, 0.15, 0.4 + min(radius / 15, 1)) * field(rng, ids.shape, between(rng, 0.7, 3))
    mask = signed + rough + rng.uniform(-0.4, 1.8) * (rng.random() < 0.5) > 0
    mask = mask | ndimage.binary_closing(mask) if rng.random() < 0.4 else mask
    if rng.random() < 0.2:  # Lines between the objects, most of which have closed.
        mask &= ~(lines_in(ids) & (field(rng, ids.shape, between(rng, 0.5, 4)) > rng.uniform(0.3, 2.2)))
    if rng.random() < 0.07:  # Hollow objects.
        depth = depth_in(inside & (ndimage.grey_dilation(ids, size=3) == ndimage.grey_erosion(ids, size=3)), steps)
        shell = max(radius * rng.uniform(0.15, 0.6), 2) + rough
        mask &= (depth < shell) | (rng.random(ids.max() + 1) > rng.uniform(0.3, 1.3))[ids]
    if rng.random() < 0.1:
        mask &= field(rng, ids.shape, between(rng, 0.7, 1 + radius / 8)) < rng.uniform(2, 3)
    return expand_labels(ids, 4) * mask


def scene(seed):
    """The kind, the ids, the image and the pixel size."""
    rng = np.random.default_rng(seed)
    kind, ndim = rng.choice(list(KINDS), p=list(KINDS.values())), 3 if rng.random() < 0.08 else 2
    thin = {
        "rod": (2.5, 10 if rng.random() < 0.85 else 35),
        "colony": (2.5, 9),
        "worm": (2.5, 7),
        "spread": (7, 32),
        "tailed": (5, 18),
        "sheet": (5, 30),
    }
    radius = between(rng, *thin.get(kind, (3.5, 24 if rng.random() < 0.85 else 70)))
    radius = radius if ndim == 2 else np.clip(radius / 2, 3, 9)
    side = radius * {"rod": 24, "colony": 26, "worm": 50, "tailed": 18}.get(kind, 13) * rng.uniform(0.8, 1.2)
    shape = (int(np.clip(side, 96, 288)),) * 2 if ndim == 2 else (44, 52, 52)
    packing = {"sheet": sheet, "colony": colony}.get(kind)
    ids = packing(rng, shape, radius) if packing else scattered(rng, kind, shape, radius)
    image, ids = picture(rng, ids, kind, radius), imperfect(rng, ids, radius)
    steps = np.r_[rng.integers(1, 4) if ndim == 3 else 1, [1] * (ndim - 1)].astype(float)
    return kind, ids[:: int(steps[0])], image[:: int(steps[0])], steps


def varied(seed, kind, ids, image, steps):
    """Further variations of a scene. Also tells whether the outline could do without the image."""
    rng, apart = np.random.default_rng([seed, 1]), kind not in ("sheet", "colony")
    if ids.ndim == 2 and rng.random() < 0.05:  # One object: a ring, or a disc that may fill the field.
        shape = tuple(rng.integers(40, 300, 2))
        away = np.linalg.norm(np.indices(shape).T - rng.uniform(0.3, 0.7, 2) * shape, axis=-1).T / min(shape)
        ring = abs(away - rng.uniform(0.2, 0.35)) < rng.uniform(0.03, 0.12)
        ids, apart, kind = 1 * (ring if rng.random() < 0.4 else away < between(rng, 0.3, 2)), True, "round"
        image = smoothed(ids, 1, steps) + between(rng, 0.02, 0.3) * field(rng, shape, between(rng, 0.2, 1.5))
    elif ids.ndim == 2 and rng.random() < 0.15:
        zoom, corner = between(rng, 2, 6), [rng.integers(length // 3) for length in ids.shape]
        box = tuple(slice(start, start + int(400 / zoom)) for start in corner)
        mask = ndimage.zoom(smoothed(ids[box] > 0, 0.8, steps), zoom, order=2) > 0.5
        ids, image = (
            ndimage.zoom(expand_labels(ids[box], 2), zoom, order=0) * mask,
            ndimage.zoom(image[box], zoom, order=1),
        )
        image = image + between(rng, 0.003, 0.1) * field(rng, ids.shape, 0.5)
    if apart and rng.random() < 0.15:
        image = smoothed(ids > 0, between(rng, 0.2, 2), steps) * (rng.random() < 0.9)
        image = image + sometimes(rng, 0.9, 0.01, 0.8) * field(rng, ids.shape, between(rng, 0.2, 1.5))
    elif kind == "sheet" and ids.any() and rng.random() < 0.45:  # Even walls, and often no outline at all.
        ids = expand_labels(ids, 999 if rng.random() < 0.6 else 1)
        walls = smoothed(lines_in(ids), between(rng, 0.5, 2), steps)
        image = walls / (walls.max() + 1e-6) + between(rng, 0.01, 0.4) * field(rng, ids.shape, between(rng, 0.2, 1.2))
        image = image + sometimes(rng, 0.6, 0.02, 0.2) * field(rng, ids.shape, between(rng, 1, 12))
    elif apart and kind != "rod" and ids.any() and rng.random() < 0.4:  # Chromatin and organelles.
        radius, contrast = 2 * depth_in(ids > 0, steps)[ids > 0].mean().clip(1, 20), 2 * image.std()
        grain = field(rng, ids.shape, between(rng, 0.8, 1 + radius / 3))
        patches = np.tanh(3 * field(rng, ids.shape, radius * between(rng, 0.3, 1)) - rng.uniform(0, 3))
        creases = np.exp(-((4 * field(rng, ids.shape, radius * between(rng, 0.4, 1))) ** 2)) * rng.choice([-2, 2])
        clutter = sum(sometimes(rng, 0.6, 0.1, 0.5) * part for part in (grain, patches, creases))
        image = image + contrast * clutter * np.exp(rng.normal(-0.2, 0.6, ids.max() + 1))[ids] * (ids > 0)
    if ids.ndim == 3 and rng.random() < 0.4:  # A slab that cuts through its objects.
        slab = slice(len(ids) // 3, len(ids) // 3 + rng.integers(2, 9))
        ids, image = ids[slab], image[slab]
    elif ids.ndim == 2 and ids.size < 200**2 and rng.random() < 0.07:  # Objects far thicker than the slab.
        ids, steps = np.stack([ids] * rng.integers(2, 7)), np.r_[between(rng, 1, 5), steps]
        image = image + between(rng, 0.01, 0.2) * image.std() * field(rng, ids.shape, 0.3)
    return ids, image, steps, apart
