"""Synthetic scenes with a known truth, and the methods to try on them."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from napari_evidence import evidential_em, gaussian_mixture, kmeans

published = partial(evidential_em, variant="published")
METHODS = {"default": evidential_em, "published": published, "mixture": gaussian_mixture, "kmeans": kmeans}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def regions(shape=(64, 80), classes=2, width=6, seed=0):
    """Smooth regions of classes 1..K, with shares that fall a little from the first to the last."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    cuts = np.quantile(field, (np.arange(1, classes) / classes) ** 0.7)
    return (1 + np.searchsorted(cuts, field)).astype(np.uint8)


def render(truth, noise=6, channels=None, seed=0):
    """Floats from 30 for class 1 to 100 for the last, with any channels last."""
    grey = 30 + 70 * (truth - 1.0) / max(truth.max() - 1, 1)
    clean = grey if channels is None else grey[..., None] * np.linspace(1, 0.6, channels) + 5 * np.arange(channels)
    return np.random.default_rng(seed).normal(clean, noise)


def discs(shape, centres, radius):
    """A truth with discs or balls of class 2."""
    grid = np.stack(np.indices(shape), -1)
    return 1 + np.any([((grid - centre) ** 2).sum(-1) <= radius**2 for centre in centres], axis=0).astype(np.uint8)


def dots(truth, count=30, ids=None, seed=0):
    """Seeds on a few pixels of each class."""
    rng, seeds = np.random.default_rng(seed), np.zeros(truth.shape, np.int32)
    for index, class_id in enumerate(ids or range(1, truth.max() + 1), 1):
        seeds.flat[rng.choice(np.flatnonzero(truth == index), count, replace=False)] = class_id
    return seeds


def agreement(first, second):
    return np.mean(np.asarray(first) == np.asarray(second))


def assert_sound(result, rule="dempster"):
    """What holds for every result, whatever went in."""
    labels = np.asarray(result.labels)
    maps = {name: np.asarray(getattr(result, name)) for name in result.map_names}
    kept = labels > 0
    assert labels.dtype == np.min_scalar_type(max(result.class_ids))
    assert np.isin(labels, (0, *result.class_ids)).all()
    for name, values in maps.items():
        assert np.isfinite(values).all(), name
    for name in maps.keys() & {"probability", "uncertainty", "mass", "ignorance", "conflict", "plausibility"}:
        assert maps[name].dtype == np.float32, name
        assert 0 <= maps[name].min() <= maps[name].max() <= 1 + 1e-6, name
    assert maps["probability"].shape == (len(result.class_ids), *labels.shape)
    np.testing.assert_allclose(maps["probability"].sum(0)[kept], 1, atol=1e-4)
    deciding = maps.get("mass", maps["probability"])[:, kept]
    chosen = np.searchsorted(result.class_ids, labels[kept])
    np.testing.assert_allclose(deciding[chosen, np.arange(len(chosen))], deciding.max(0), atol=1e-5)
    if "mass" in maps:
        total = maps["mass"].sum(0) + maps["ignorance"] + maps["conflict"] * (rule == "unnormalised")
        np.testing.assert_allclose(total[kept], 1, atol=1e-4)
        np.testing.assert_array_equal(maps["belief"], maps["mass"])
        np.testing.assert_allclose(maps["plausibility"], maps["mass"] + maps["ignorance"], atol=1e-4)
        assert (maps["belief"] <= maps["plausibility"] + 1e-6).all()
