"""K-means and the Gaussian mixture against scikit-learn from the same start."""

import numpy as np
import oracles
import pytest
from scenes import agreement, discs, dots, regions, render
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from napari_evidence import border_and_centre_seeds, gaussian_mixture, kmeans
from napari_evidence.core.simulation import noisy_image

ITERATIONS = 6
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(params=[(2, 1, "u1"), (3, 1, "i2"), (2, 1, "f4"), (3, 3, "u1"), (4, 6, "f8")], ids=str)
def seeded(request):
    classes, channels, dtype = request.param
    truth = regions(classes=classes)
    image, seeds = render(truth, noise=14, channels=channels).clip(0).astype(dtype), dots(truth, 60)
    training = np.array([seeds == class_id for class_id in range(1, classes + 1)], float)
    return image, seeds, *oracles.gaussians_of(image.astype(float), training)


def test_kmeans_agrees_with_scikit_learn(seeded):
    image, seeds, means, _ = seeded
    peer = KMeans(len(means), init=means, max_iter=ITERATIONS, tol=0).fit(image.reshape(seeds.size, -1).astype(float))
    result = kmeans(image, seeds=seeds, channel_axis=-1, max_iterations=ITERATIONS, tolerance=0)
    np.testing.assert_allclose(
        result.model.units.restore(result.model.gaussians.means), peer.cluster_centers_, atol=0.02
    )
    assert agreement(result.labels.ravel(), peer.labels_ + 1) > 0.9995


def test_mixture_agrees_with_scikit_learn(seeded):
    image, seeds, means, covariances = seeded
    pixels, classes = image.reshape(seeds.size, -1).astype(float), len(means)
    start = {
        "weights_init": [1 / classes] * classes,
        "means_init": means,
        "precisions_init": np.linalg.inv(covariances),
    }
    peer = GaussianMixture(classes, max_iter=ITERATIONS, tol=0, init_params="random_from_data", **start).fit(pixels)
    result = gaussian_mixture(image, seeds=seeds, channel_axis=-1, max_iterations=ITERATIONS, tolerance=0)
    np.testing.assert_allclose(result.probability.reshape(classes, -1).T, peer.predict_proba(pixels), atol=1e-3)
    assert [record.log_likelihood for record in result.history] == pytest.approx(peer.lower_bounds_, abs=1e-4)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (noisy_image(0.2)[0], {}),
        (render(regions(classes=3), noise=20), {"classes": 3}),
        (render(regions(), noise=30, channels=3), {"channel_axis": -1, "start": "border-centre"}),
    ],
)
def test_the_likelihood_never_falls(image, options):
    history = gaussian_mixture(image, max_iterations=40, tolerance=0, **options).history
    gains = np.diff([record.log_likelihood for record in history])
    assert gains.min() > -1e-6
    assert gains.sum() > 1e-4


@pytest.mark.parametrize("method", [kmeans, gaussian_mixture])
def test_border_and_centre_name_the_classes(method):
    truth = discs((60, 70), [(30, 35)], 18)
    dark_object = -render(truth)
    result = method(dark_object, start="border-centre")
    assert agreement(result.labels, truth) > 0.999
    assert result.background == 1
    painted = method(dark_object, seeds=border_and_centre_seeds(truth.shape))
    np.testing.assert_allclose(result.probability, painted.probability, atol=1e-4)
