"""The kernel behind every projection and network layer, against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest

from napari_evidence.core.stats.linear import linear


@pytest.mark.parametrize("size", [1, 15, 64, 65, 1000, 700_001])
@pytest.mark.parametrize("outputs", [1, 4, 7])
def test_it_is_a_matrix_product(size, outputs):
    rng = np.random.default_rng(0)
    planes, weights = rng.standard_normal((5, size), np.float32), rng.normal(size=(outputs, 5))
    wanted = weights @ planes + (bias := rng.normal(size=outputs))[:, None]
    np.testing.assert_allclose(linear(planes, weights, bias), wanted, atol=1e-5)
    np.testing.assert_allclose(linear(planes, weights, bias, floor=0), wanted.clip(0), atol=1e-5)


@pytest.mark.parametrize("size", [9, 70, 500])
def test_with_steps_it_is_a_correlation(size):
    rng = np.random.default_rng(1)
    line, taps = rng.standard_normal((1, size), np.float32), rng.normal(size=(1, 5))
    found = linear(line, taps, steps=range(-2, 3))[0, 2:-2]
    np.testing.assert_allclose(found, np.correlate(line[0], taps[0]), atol=1e-5)


def test_the_short_strips_of_other_processors_agree(tmp_path):
    code = (
        "import numpy as np; from napari_evidence.core.stats.linear import STRIP, linear\n"
        "x = np.random.default_rng(0).random((3, 37), np.float32)\n"
        "assert STRIP == 16 and np.allclose(linear(x, x[:2, :3]), x[:2, :3] @ x)"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
