"""The filter bank against SciPy's filters, and tile against tile."""

import numpy as np
import pytest
from scipy import ndimage

from napari_evidence.core.input.batches import read_batch
from napari_evidence.core.input.units import Units
from napari_evidence.core.tiling.tiles import read_tile
from napari_evidence.evidence.filter_bank import FAINT, FilterBank, features_at

AS_GIVEN = Units(np.zeros(1), np.ones(1))


def features(image, octaves, region=None, **options):
    """By level, as (features, *shape)."""
    scene = read_batch(image, **options).scenes[0]
    bank, region = FilterBank(octaves, scene.anisotropy()), region or tuple(slice(0, n) for n in scene.grid)
    where = np.mgrid[region]
    found = features_at(bank(read_tile(scene, AS_GIVEN, region, bank.halo)), where.reshape(3, -1)).T
    return np.split(found.T.reshape(-1, *where.shape[-image.ndim :]), np.cumsum(bank.counts(1))[:-1])


def waves(shape, width):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), width)
    return 0.2 * field / field.std()


@pytest.mark.parametrize(("shape", "spacing"), [((150, 150), (1, 1)), ((48, 48, 48), (1, 1, 1)), ((90, 150), (2, 1))])
@pytest.mark.parametrize("octave", [1, 2])
def test_the_features_are_gaussian_derivatives(shape, spacing, octave):
    widths, axes = 2**octave / np.array(spacing), np.eye(len(shape), dtype=int)
    image = waves(shape, 7 / np.array(spacing))
    smooth, *_, gradient, high, low = features(image, 3, spacing=spacing)[1 + octave]

    def derivative(order):
        return ndimage.gaussian_filter(image, widths, order) * np.prod(widths**order)

    eigenvalues = np.linalg.eigvalsh(np.moveaxis([[derivative(a + b) for a in axes] for b in axes], (0, 1), (-2, -1)))
    wanted = np.linalg.norm([derivative(a) for a in axes], axis=0), eigenvalues[..., -1], eigenvalues[..., 0]
    inner = (slice(14, -14),) * len(shape)
    assert np.abs(smooth - derivative(0 * axes[0]))[inner].mean() < 0.01
    for compressed, exact in zip((gradient, high, low), wanted, strict=True):
        found = np.sign(compressed) * np.expm1(np.abs(compressed)) * FAINT
        assert np.abs(found - exact)[inner].mean() < 0.2 * np.abs(exact)[inner].mean()


@pytest.mark.parametrize(
    ("shape", "spacing", "region"),
    [((300, 260), (1, 1), np.s_[0:1, 131:170, 0:77]), ((30, 70, 60), (3, 1, 1), np.s_[13:17, 41:70, 27:31])],
)
def test_a_tile_gets_the_features_of_the_whole_image(shape, spacing, region):
    image, octaves = waves(shape, 1), 9 - 2 * len(shape)
    options = {"spacing": spacing, "mask": waves(shape, 5) > -0.1}
    for part, whole in zip(
        features(image, octaves, region, **options), features(image, octaves, **options), strict=True
    ):
        np.testing.assert_array_equal(part, whole[(..., *region[-len(shape) :])])


def test_neither_a_hole_nor_the_border_is_an_edge():
    image = np.full((60, 70), 0.3)
    image[20:33, 25:50] = np.nan
    for smooth, *others in features(image, 5)[1:]:
        np.testing.assert_allclose(smooth[np.isfinite(image)], 0.3, atol=1e-5)
        np.testing.assert_allclose(np.array(others)[:, np.isfinite(image)], 0, atol=1e-3)
