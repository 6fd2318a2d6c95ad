"""The equations in plain float64 NumPy, sharing no code with the package. Numbers are the paper's.

Images here have their channels last, even if there is only one.
"""

import itertools

import numpy as np
from scipy import signal, special, stats


def gaussians_of(image, weights, about=None):
    """Weighted means and covariances, the latter about the given means or else the new ones."""
    pixels, weights = image.reshape(-1, image.shape[-1]), weights.reshape(len(weights), -1)
    means = weights @ pixels / weights.sum(1)[:, None]
    offsets = pixels - (means if about is None else about)[:, None]
    return means, np.einsum("kn,kni,knj->kij", weights, offsets, offsets) / weights.sum(1)[:, None, None]


def threshold_training_sets(grey, inside):
    """The two classes' first pixels: those more than a fifth of the half-range below and above the middle."""
    low, high = grey[inside].min(), grey[inside].max()
    middle, gap = (low + high) / 2, 0.2 * (high - low) / 2
    return np.array([grey < middle - gap, grey > middle + gap]) & inside


def pixel_masses(image, inside, means, covariances, alpha):
    """Equation 12: the mass on each class, then on the frame. Pixels outside the mask are vacuous."""
    logs = [stats.multivariate_normal(*gaussian).logpdf(image) for gaussian in zip(means, covariances, strict=True)]
    mass = alpha * special.softmax(np.reshape(logs, (len(means), *inside.shape)), axis=0) * inside
    return np.concatenate([mass, [1 - alpha * inside]])


def fuse(masses, width, rule):
    """Equations 6, 7 and 16, one neighbour after another. Gives the fused masses and the conflict."""
    shape, reach = masses.shape[1:], width // 2
    padding = [(reach, reach)] * len(shape)
    classes, frame = np.pad(masses[:-1], [(0, 0), *padding]), np.pad(masses[-1], padding, constant_values=1)
    on_class, on_frame = np.zeros_like(masses[:-1]), np.ones(shape)
    for offset in itertools.product(range(width), repeat=len(shape)):
        at = (..., *(slice(start, start + length) for start, length in zip(offset, shape, strict=True)))
        on_class, on_frame = on_class * (classes[at] + frame[at]) + on_frame * classes[at], on_frame * frame[at]
    survivors = on_class.sum(0) + on_frame
    fused = np.concatenate([on_class, [on_frame + (1 - survivors) * (rule == "yager")]])
    return fused / survivors if rule == "dempster" else fused, 1 - survivors


def evidential_em(image, inside, training, priors, *, iterations, alpha=0.5, width=3, rule="dempster"):
    """Steps (i) to (vii), from the classes' training sets and priors. Gives the fused masses and the conflict."""

    def weights(masses):
        joint = np.einsum("k...,k->k...", masses, np.append(priors, 1 - priors.sum()))
        return joint[:-1] / joint.sum(0) * inside

    means, covariances = gaussians_of(image, training.astype(float))
    for _ in range(iterations):
        masses = pixel_masses(image, inside, means, covariances, alpha)
        priors = weights(masses).reshape(len(means), -1).sum(1) / inside.sum()  # 13
        means, covariances = gaussians_of(image, weights(fuse(masses, width, rule)[0]), about=means)  # 14, 15
    return fuse(pixel_masses(image, inside, means, covariances, alpha), width, rule)


def neighbour_weights(own, trust, edge_weight, window, strength, rounds):
    """The default's fusion: (K, y, x) weights of evidence after some rounds, given a 2D window that sums to 1.

    Each neighbour supports each class by its belief in it, times its trust and its share of the window.
    """
    neighbours = window.copy()
    neighbours[window.shape[0] // 2, window.shape[1] // 2] = 0
    neighbours *= strength / neighbours.sum()
    fused = own
    for _ in range(rounds):
        told = trust * special.softmax(fused, axis=0)
        fused = own + edge_weight * np.array([signal.convolve2d(plane, neighbours, "same") for plane in told])
    return fused
