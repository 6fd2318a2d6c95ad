"""The public functions. Each imports its algorithm when called, so that forms and help never wait for numba."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ..core.input import options
from ..core.model.steps import Method, Steps


@Method
def evidential_em(
    image: ArrayLike,
    *,
    classes: options.Classes = 2,
    variant: options.Variant = "robust",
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
        A NumPy, Dask or Zarr array. Dask and Zarr arrays give lazy results.
    classes, variant, alpha, sensitivity, background, neighbourhood, rule, shared_model, max_iterations, tolerance
        See `evidential_em.options` for the meaning and range of each.
    class_prior
        Probabilities of shape (classes, *shape), such as an atlas: one more source for the robust variant.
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
        alpha=alpha,
        sensitivity=sensitivity,
        background=background,
        neighbourhood=neighbourhood,
        rule=rule,
        shared_model=shared_model,
        max_iterations=max_iterations,
        tolerance=tolerance,
    )


@Method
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

    Labels are 1 for background and 2 for foreground. The other arguments are those of `evidential_em`.

    Parameters
    ----------
    images
        An array whose axis 0 counts the images, or a list of images that may differ in size.
    prior
        An image of foreground probabilities to start from. Without it the start is the seeds, or border and centre.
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


@Method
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

    Seeds only start the clusters, and `spacing` only scales the summary. The arguments are those of `evidential_em`.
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


@Method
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

    Seeds only start the classes, and `spacing` only scales the summary. The arguments are those of `evidential_em`.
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


@Method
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

    Labels are 1 for unchanged and 2 for changed, and `result.direction` tells increase from decrease.
    The other arguments are those of `evidential_em`.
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
