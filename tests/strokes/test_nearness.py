"""The geodesic sweeps against scikit-image's exact search."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.graph import MCP_Geometric

from napari_evidence.core.input.batches import read_batch
from napari_evidence.core.stats.windows import Window
from napari_evidence.core.tiling.sampling import measure_units
from napari_evidence.evidence.nearness import Graph, at_lattice


def graph_of(image, spacing=None):
    (scene,) = read_batch(image, spacing=spacing).scenes
    return Graph.of(scene, *at_lattice(scene), measure_units([scene]), Window.gaussian(0, scene.anisotropy()))


def starts(sources):
    return np.where(sources, 0, 1e9).astype(np.float32)


@pytest.mark.parametrize(("shape", "spacing"), [((40, 50), (1, 1)), ((40, 50), (1, 2.5)), ((10, 20, 24), (3, 1, 1))])
def test_paths_over_flat_ground_cost_their_tolls(shape, spacing):
    graph = graph_of(np.zeros(shape), spacing)
    tolls = ndimage.uniform_filter(np.random.default_rng(0).uniform(0.1, 1, shape), 3).astype(np.float32)
    sources = np.zeros(shape, bool)
    sources.flat[[7, 1234]] = True
    exact, _ = MCP_Geometric(tolls, sampling=spacing).find_costs(np.argwhere(sources))
    planes = (1, *graph.lattice.shape)
    found = graph.distances(starts(sources).reshape(planes), tolls.reshape(planes))
    np.testing.assert_allclose(found.reshape(shape), exact, rtol=0.01)  # a few sweeps, not a search


def test_an_edge_costs_its_height_in_standard_deviations():
    graph = graph_of(np.tile(np.arange(100) >= 50, (20, 1)))
    sources = np.zeros((1, 1, 20, 100), bool)
    sources[..., 0] = True
    found = graph.distances(starts(sources), np.zeros(sources.shape, np.float32))[0, 0]
    np.testing.assert_allclose(found[:, :45], 0, atol=1e-3)
    np.testing.assert_allclose(found[:, 55:], 2, rtol=0.02)
