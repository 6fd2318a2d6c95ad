"""The public functions. Each imports its algorithm when called, so that forms and help never wait for numba."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ..core.input import options
from ..core.model.steps import Steps, method


@method
def evidential_em(
    image: ArrayLike,
    *,
    classes: options.Classes = 2,
    variant: options.Variant = "robust",
    scope: options.Scope = "auto",
    alpha: options.Alpha = None,
    sensitivity: options.Sensitivity = 0.0,
    background: options.Background = None,
    neighbourhood: options.Neighbourhood = 3,
    rule: options.Rule = "dempster",
    class_prior: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    batch_axis: int | None = None,
    shared_model: options.SharedModel = False,
    max_iterations: options.MaxIterations = 100,
    tolerance: options.Tolerance = None,
) -> Steps:
    """Segment a 2D or 3D image by EM, fusing the evidence of neighbouring pixels with Dempster's rule.

    Parameters
    ----------
    image
        A NumPy, Dask or Zarr array with 1 to 3 spatial axes. Dask and Zarr arrays give lazy results.
    classes
        How many kinds of region to find. Painted seeds override it.
    variant
        "robust" is our best method, and "published" is the paper's.
    scope
        With seeds: "all" finds everything that looks like them, "painted" only what they touch, and "auto" decides.
    alpha
        From 0.01 to 1: how far a pixel trusts its neighbours. Higher is smoother; None chooses it from the image.
    sensitivity
        From -1 to 1: a leaner or a fuller foreground.
    background
        The class id that counts as background; guessed unless set.
    neighbourhood
        Published variant: the odd width of the box of fused pixels.
    rule
        Published variant: what becomes of conflicting evidence.
    class_prior
        Robust variant: probabilities of shape (classes, *shape), such as an atlas, as one more source.
    seeds
        Integers, 0 where unpainted. The painted ids are the classes.
    mask
        True where to segment. Pixels outside it, and NaN or infinite ones, get label 0.
    channel_axis
        The axis of colours or bands.
    spacing
        The pixel size along each spatial axis.
    batch_axis
        An axis of separate images, which are never fused.
    shared_model
        Fit one model to all the separate images, not one to each.
    max_iterations
        Stop after this many iterations at the latest.
    tolerance
        Stop once an iteration changes the fit by less than this.

    Returns
    -------
    Result
        `labels`, maps such as `probability`, `uncertainty` and `belief`, and the `model`.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> image[20:40, 20:40] += 100
    >>> result = evidential_em(image)
    >>> int(result.labels[30, 30]), int(result.labels[5, 5]), result.background
    (2, 1, 1)
    """
    from ..core.input.batches import read_batch
    from .evidential import segment

    batch = read_batch(
        image,
        seeds=seeds,
        mask=mask,
        class_prior=class_prior,
        channel_axis=channel_axis,
        spacing=spacing,
        batch_axis=batch_axis,
    )
    return segment(
        batch,
        classes=classes,
        variant=variant,
        scope=scope,
        alpha=alpha,
        sensitivity=sensitivity,
        background=background,
        neighbourhood=neighbourhood,
        rule=rule,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )


@method
def shape_em(
    images: Any,
    *,
    variant: options.Variant = "robust",
    prior: ArrayLike | None = None,
    seeds: Any = None,
    mask: Any = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    max_iterations: options.MaxIterations = 100,
    tolerance: options.Tolerance = None,
) -> Steps:
    """Segment a stack of images that show one shape, and learn that shape.

    Parameters
    ----------
    images
        An array whose axis 0 counts the images, or a list of images that may differ in size.
    variant
        "robust" is our best method, and "published" is the paper's.
    prior
        An image of foreground probabilities that says where the object usually is.
    seeds
        1 on background and 2 on the object, in any of the images; 0 where unpainted.
    mask, channel_axis, spacing, max_iterations, tolerance
        As in `evidential_em`.

    Returns
    -------
    Result
        `labels` are 1 for background and 2 for foreground. It also has `prior`, `transforms` and `fit`.

    Examples
    --------
    >>> import numpy as np
    >>> images = np.random.default_rng(0).normal(100, 5, (4, 64, 64))
    >>> images[:, 20:40, 20:40] += 100
    >>> shape_em(images).foreground.sum(axis=(1, 2)).tolist()
    [400, 400, 400, 400]
    """
    from .shape import segment

    return segment(
        images,
        variant=variant,
        prior=prior,
        seeds=seeds,
        mask=mask,
        channel_axis=channel_axis,
        spacing=spacing,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )


@method
def kmeans(
    image: ArrayLike,
    *,
    classes: options.Classes = 2,
    start: options.Start = "thresholds",
    background: options.Background = None,
    seeds: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    batch_axis: int | None = None,
    shared_model: options.SharedModel = False,
    max_iterations: options.MaxIterations = 100,
    tolerance: options.Tolerance = None,
) -> Steps:
    """Cluster the pixel values by k-means, with no regard to where they lie.

    Parameters
    ----------
    image
        A NumPy, Dask or Zarr array with 1 to 3 spatial axes. Dask and Zarr arrays give lazy results.
    classes
        How many kinds of region to find. Painted seeds override it.
    start
        Where the classes start when nothing is painted.
    background
        The class id that counts as background; guessed unless set.
    seeds
        Integers, 0 where unpainted. The painted ids are the classes, and only start the fit.
    mask, channel_axis, spacing, batch_axis, shared_model, max_iterations, tolerance
        As in `evidential_em`.

    Returns
    -------
    Result
        `labels`, `probability`, `uncertainty` and the `model`.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> image[20:40, 20:40] += 100
    >>> int(kmeans(image).foreground.sum())
    400
    """
    from ..core.input.batches import read_batch
    from .baselines import KMeansModel, segment

    return segment(
        read_batch(image, seeds=seeds, mask=mask, channel_axis=channel_axis, spacing=spacing, batch_axis=batch_axis),
        KMeansModel,
        classes=classes,
        start=start,
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )


@method
def gaussian_mixture(
    image: ArrayLike,
    *,
    classes: options.Classes = 2,
    start: options.Start = "thresholds",
    background: options.Background = None,
    seeds: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    batch_axis: int | None = None,
    shared_model: options.SharedModel = False,
    max_iterations: options.MaxIterations = 100,
    tolerance: options.Tolerance = None,
) -> Steps:
    """Fit one full-covariance Gaussian per class to the pixel values: standard EM.

    Parameters
    ----------
    image
        A NumPy, Dask or Zarr array with 1 to 3 spatial axes. Dask and Zarr arrays give lazy results.
    classes
        How many kinds of region to find. Painted seeds override it.
    start
        Where the classes start when nothing is painted.
    background
        The class id that counts as background; guessed unless set.
    seeds
        Integers, 0 where unpainted. The painted ids are the classes, and only start the fit.
    mask, channel_axis, spacing, batch_axis, shared_model, max_iterations, tolerance
        As in `evidential_em`.

    Returns
    -------
    Result
        `labels`, `probability`, `uncertainty` and the `model`.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> image[20:40, 20:40] += 100
    >>> int(gaussian_mixture(image).foreground.sum())
    400
    """
    from ..core.input.batches import read_batch
    from .baselines import MixtureModel, segment

    return segment(
        read_batch(image, seeds=seeds, mask=mask, channel_axis=channel_axis, spacing=spacing, batch_axis=batch_axis),
        MixtureModel,
        classes=classes,
        start=start,
        background=background,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )


@method
def detect_change(
    before: ArrayLike,
    after: ArrayLike,
    *,
    sensor: options.Sensor = "radar",
    alpha: options.Alpha = None,
    sensitivity: options.Sensitivity = 0.0,
    seeds: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    batch_axis: int | None = None,
    shared_model: options.SharedModel = False,
    max_iterations: options.MaxIterations = 100,
    tolerance: options.Tolerance = None,
) -> Steps:
    """Find what changed between two registered images of one place.

    Parameters
    ----------
    before, after
        NumPy, Dask or Zarr arrays of one shape.
    sensor
        "radar" for speckled images, "optical" for one or more bands of any other kind.
    alpha
        From 0.01 to 1: how far a pixel trusts its neighbours. Higher is smoother; None chooses it from the image.
    sensitivity
        From -1 to 1: less or more change.
    seeds
        1 on unchanged ground and 2 on change; 0 where unpainted.
    mask, channel_axis, spacing, batch_axis, shared_model, max_iterations, tolerance
        As in `evidential_em`.

    Returns
    -------
    Result
        `labels` are 1 for unchanged and 2 for changed, and `direction` tells increase from decrease.

    Examples
    --------
    >>> import numpy as np
    >>> before, after = np.random.default_rng(0).gamma(16, 5, (2, 64, 64))
    >>> after[20:40, 20:40] /= 4
    >>> result = detect_change(before, after)
    >>> int(result.labels[30, 30]), int(result.direction[30, 30]), int(result.labels[5, 5])
    (2, -1, 1)
    """
    from .change import segment

    return segment(
        before,
        after,
        sensor=sensor,
        alpha=alpha,
        sensitivity=sensitivity,
        seeds=seeds,
        mask=mask,
        channel_axis=channel_axis,
        spacing=spacing,
        batch_axis=batch_axis,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )
