"""The published variant against the equations of the course text."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from shape.stacks import coloured, right, star

from napari_evidence import border_and_centre_seeds, gaussian_mixture, shape_em

MASKS = [star((45, 52), size) for size in np.linspace(0.47, 0.53, 7)]
ROUGH = 0.2 + 0.6 * star((45, 52), 0.4, arms=0)


def textbook(images, prior, training, iterations, inside):
    """Equations 2, 5 and 6, and the weighted Gaussians. Gives the prior, the posteriors and each log-likelihood."""

    def log_joint(weights):
        return np.array(
            [
                [
                    np.log(share) + multivariate_normal.logpdf(image, *gaussian(image, own * taking_part))
                    for own, share in zip(both, (1 - prior, prior), strict=True)
                ]
                for image, both, taking_part in zip(images.astype(float), weights, inside, strict=True)
            ]
        )

    def gaussian(image, weights):
        pixels, weights = image.reshape(weights.size, -1), weights.ravel()
        return np.average(pixels, 0, weights), np.cov(pixels.T, aweights=weights, bias=True)

    alpha, history = [training] * len(images), []
    for iteration in range(iterations + 1):
        joint = log_joint(alpha)
        evidence = logsumexp(joint, axis=1)
        alpha = np.exp(joint - evidence[:, None])
        if iteration < iterations:
            history.append(evidence[inside].mean())
            prior = np.average(alpha[:, 1], 0, inside).clip(1e-9, 1 - 1e-9)
    return prior, alpha[:, 1], history


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("start", ["prior", "seeds", "border and centre"])
def test_agrees_with_the_equations(channels, start):
    images = coloured(MASKS, 2, channels)
    inside = np.ones(images.shape[:-1], bool)
    inside[0, :9], inside[1, :, 20:23] = False, False
    seeds = border_and_centre_seeds(ROUGH.shape)
    if start == "seeds":
        seeds = np.where(np.indices(ROUGH.shape)[0] % 8 == 0, 1 + MASKS[0], 0)
    options = {"prior": {"prior": ROUGH}, "seeds": {"seeds": seeds}}.get(start, {})
    first = (ROUGH, [1 - ROUGH, ROUGH]) if start == "prior" else (0.5 + 0 * ROUGH, [seeds == 1, seeds == 2])
    prior, posterior, history = textbook(images, *first, 6, inside)

    result = shape_em(
        images, variant="published", mask=inside, channel_axis=-1, max_iterations=6, tolerance=0, **options
    )

    np.testing.assert_allclose(result.prior, prior, atol=1e-3)
    np.testing.assert_allclose(result.probability[1][inside], posterior[inside], atol=2e-3)
    np.testing.assert_allclose([record.log_likelihood for record in result.history], history, atol=1e-4)
    clear = np.abs(posterior - 0.5) > 0.01
    np.testing.assert_array_equal(result.labels[clear], ((1 + (posterior >= 0.5)) * inside)[clear])
    assert not result.converged


@pytest.mark.parametrize("seed", range(4))
def test_the_log_likelihood_never_falls(seed):
    images = coloured(MASKS, 0.5 + seed, seed=seed)
    result = shape_em(images, variant="published", channel_axis=-1, max_iterations=60, tolerance=0)
    values = [record.log_likelihood for record in result.history]
    assert np.diff(values).min() > -1e-6
    assert values[-1] > values[0] + 0.01


def test_sharing_a_shape_beats_colour_alone():
    masks = [star()] * 20
    images = coloured(masks, 1.5)
    alone = gaussian_mixture(images, start="border-centre", channel_axis=-1, batch_axis=0)
    together = shape_em(images, variant="published", channel_axis=-1)
    assert right(alone, masks).mean() < 0.85 < 0.95 < right(together, masks).mean()


def test_the_model_repeats_a_converged_fit():
    images = coloured(MASKS, 4)
    result = shape_em(images, variant="published", channel_axis=-1)
    assert result.converged
    assert np.mean(result.model.apply(images, channel_axis=-1).labels == result.labels) > 0.9995


def test_images_of_different_sizes_are_sent_to_the_default():
    with pytest.raises(ValueError, match="variant='robust'"):
        shape_em(coloured([star(), star((50, 60))]), variant="published", channel_axis=-1)
