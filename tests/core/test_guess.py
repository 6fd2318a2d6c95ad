"""The network against a plain transcription, and the cells that it is shown."""

from importlib import resources

import numpy as np
import pytest
from scipy import ndimage
from skimage.transform import resize, resize_local_mean

from napari_evidence.core.tiling.cells import Cells
from napari_evidence.evidence.guess.features import PLANES, features
from napari_evidence.evidence.guess.network import Encoding, weights


def layer(name, x):
    """Any layer, on (images, channels, y, x) or on a vector, in float64."""
    taps, bias = (weights()[f"{name}.{part}"].astype(float) for part in ("weight", "bias"))
    if taps.ndim == 2:
        return taps @ x + bias
    size = taps.shape[-1]
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]) if size == 3 else x
    windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), (2, 3))
    windows = windows[:, :, ::2, ::2] if size == 2 else windows
    return np.einsum("ncyxij,ocij->noyx", windows, taps, optimize=True) + bias[:, None, None]


def relu(x):
    return np.maximum(x, 0)


def forward(x):
    n, c, h, w = x.shape
    levels = [
        relu(
            layer(
                "stem", x.reshape(n, c, h // 2, 2, w // 2, 2).transpose(0, 1, 3, 5, 2, 4).reshape(n, -1, h // 2, w // 2)
            )
        )
    ]
    for depth in range(4):
        x = relu(layer(f"down.{depth}", levels[-1]))
        x = x + relu(layer(f"encode.{depth}", x))
        levels.append(x + relu(layer(f"deepen.{depth - 1}", x)) if depth else x)
    pooled = np.concatenate([pool for x in levels[1:] for pool in (x.mean((0, 2, 3)), x.max((0, 2, 3)) / 4)])
    context = relu(layer("pool", pooled))
    context = context + relu(layer("think", context))
    x = levels[-1]
    for depth in (3, 2, 1, 0):
        gain, shift = layer(f"steer.{depth}", context).reshape(2, -1, 1, 1)
        x = (layer(f"up.{depth}", x) * (1 + gain) + shift).repeat(2, 2).repeat(2, 3)
        x = relu(layer(f"decode.{depth}", relu(x + levels[depth])))
    maps = layer("maps", x).reshape(n, 2, 2, 2, h // 2, w // 2).transpose(1, 0, 4, 2, 5, 3).reshape(2, n, h, w)
    return layer("scores", context), maps


@pytest.mark.parametrize("shape", [(1, 32, 32), (1, 96, 160), (3, 64, 32)])
def test_the_forward_pass_agrees_with_a_plain_transcription(shape):
    rng = np.random.default_rng(0)
    planes = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 0, 2, 2)).astype(np.float32)
    shown = features(planes, rng.random(shape) < 0.95)
    encoding, (scores, maps) = Encoding.of(shown), forward(shown.swapaxes(0, 1).astype(float))
    assert maps.std() > 0.5
    np.testing.assert_allclose(encoding.scores, scores, atol=2e-3)
    np.testing.assert_allclose(encoding.decoded(), maps, atol=2e-3)


def test_the_weights_ship_in_the_package_and_are_small():
    assert 0 < len(resources.files("napari_evidence.evidence.guess").joinpath("weights.npz").read_bytes()) < 10**6


def test_features_ignore_units_and_what_is_masked():
    rng = np.random.default_rng(1)
    planes, valid = rng.gamma(2, size=(3, 1, 40, 50)).astype(np.float32), rng.random((1, 40, 50)) < 0.8
    shown = features(planes, valid)
    assert shown.shape == (PLANES, 1, 40, 50)
    np.testing.assert_allclose(features(np.where(valid, 30 * planes - 7, 1e4).astype("f4"), valid), shown, atol=1e-4)


@pytest.mark.parametrize("shape", [(7, 30, 41), (3, 7, 40), (1, 13, 5)])
def test_cells_average_and_interpolate_as_scikit_image_does(shape):
    planes = np.random.default_rng(2).random((2, 7, 30, 41), np.float32)
    cells = Cells(planes.shape[1:], shape)
    means = cells.means(planes)
    np.testing.assert_allclose(means, resize_local_mean(planes, (2, *shape)), atol=1e-5)
    np.testing.assert_allclose(cells.interpolate(means), resize(means, planes.shape, 1, "edge"), atol=1e-5)
    for along, n, count in zip(cells.positions, cells.grid, shape, strict=True):
        assert (np.abs(along + 0.5 - (np.arange(count) + 0.5) * n / count) <= n / count / 2 + 0.5).all()
