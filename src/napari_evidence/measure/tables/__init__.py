"""The table of measurements of a label image."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.input.arrays import is_lazy
from ...core.tiling.threads import parallel_map
from ..grid import Box, beside, blocks, widened
from ..inputs import alike, as_ids, as_mask, channels_of, in_memory, no_data, one_image, steps_of
from .hulls import hull_pixels
from .outlines import RIM
from .tally import Tally, overlaps, parentage

Table = dict[str, np.ndarray]
BLOCK_PIXELS = 2**18
"""Small enough for the processor's cache."""
STORED_BLOCK_PIXELS = 2**22
"""Large enough that few chunks are read twice."""


def measure(
    labels: Any,
    *,
    image: Any = None,
    channel_axis: int | None = None,
    channel_names: Sequence[Any] | None = None,
    spacing: Sequence[float] | None = None,
    uncertainty: Any = None,
    parents: Any = None,
    children: Any = None,
    region: Any = None,
) -> Table:
    """Measure the size, shape and intensity of each object of a label image.

    Parameters
    ----------
    labels
        2D or 3D, with an id for each object and 0 as background. Dask and Zarr arrays are read block by block.
    image
        What to measure in each object: an array, or a dict of arrays by name. Missing values are left out.
    channel_axis, channel_names
        The image's axis of channels, and what to call them in place of 0, 1, ...
    spacing
        The pixel size along each axis. Lengths, sizes and centroids are in its units.
    uncertainty
        A map to average over each object.
    parents
        Another label image. The column `parent` has the id in it that each object overlaps most, or 0.
    children
        Another label image. The column `children` counts the objects in it whose parent each object is.
    region
        True where the image was segmented. Its edge counts as a border, as does that of missing data.

    Returns
    -------
    dict
        Columns with one row for each id, ready for `pandas.DataFrame`.

    Examples
    --------
    >>> table = measure([[1, 1, 0, 7]], image={"dna": [[2, 4, 0, 9]]})
    >>> table["label"], table["pixels"], table["mean_dna"]
    (array([1, 7]), array([2, 1]), array([3., 9.]))
    """
    labels = one_image(labels, "labels")
    shape, steps = labels.shape, steps_of(spacing, labels.ndim)
    channels = channels_of(image, "image", shape, channel_axis, channel_names)
    uncertainty, region = alike(uncertainty, "uncertainty", shape), alike(region, "region", shape)
    parents, children = alike(parents, "parents", shape), alike(children, "children", shape)

    def count(box: Box) -> tuple[Tally, Any, Any]:
        wide, core = widened(box, RIM, shape)
        ids = as_ids(labels[wide], "labels")
        planes = [in_memory(channel[wide], np.nan) for channel in channels.values()]
        outside = np.zeros(ids.shape, bool) if region is None else ~as_mask(region[wide])
        if (missing := no_data(planes)) is not None:
            outside |= missing & (ids == 0)
        values = [plane[core] for plane in planes]
        values += [] if uncertainty is None else [in_memory(uncertainty[box], np.nan)]
        padded = np.pad(
            ids, [(RIM - c.start, RIM - length + c.stop) for c, length in zip(core, ids.shape, strict=True)]
        )
        return (
            Tally.of(padded, beside(outside)[core], values, np.array([side.start for side in box]), steps),
            None if parents is None else overlaps(ids[core], as_ids(parents[box], "parents")),
            None if children is None else overlaps(as_ids(children[box], "children"), ids[core]),
        )

    stored = any(map(is_lazy, (labels, uncertainty, region, parents, children, *channels.values())))
    counted = parallel_map(count, blocks(shape, STORED_BLOCK_PIXELS if stored else BLOCK_PIXELS))
    tallies, in_parents, in_children = zip(*counted, strict=True)
    tally = Tally.joined(tallies)
    table = {
        "label": tally.ids.astype(np.int64),
        **dict(_geometry(tally, steps)),
        **dict(_intensities(tally, channels)),
    }
    if uncertainty is not None:
        table["uncertainty"] = np.where(tally.values[-1].count, tally.values[-1].mean[0], np.nan)
    if parents is not None:
        child, parent = parentage(in_parents)
        table["parent"] = np.zeros_like(table["label"])
        table["parent"][np.searchsorted(table["label"], child)] = parent
    if children is not None:
        rows = np.searchsorted(table["label"], parentage(in_children)[1])
        table["children"] = np.bincount(rows, minlength=len(tally.ids))
    return table


def _geometry(tally: Tally, steps: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    ndim, pixels = len(steps), tally.positions.count
    size = pixels * steps.prod()
    yield from {"pixels": pixels.astype(np.int64), "size": size}.items()
    yield from ((f"centroid_{axis}", along * steps[axis]) for axis, along in enumerate(tally.positions.mean))
    yield "on_border", tally.on_border
    yield "perimeter" if ndim == 2 else "surface_area", tally.outline
    variances = np.linalg.eigvalsh((tally.positions.scatter / pixels).T * np.outer(steps, steps)).T.clip(0)[::-1]
    for name, variance in zip(
        ("major", "minor") if ndim == 2 else ("major", "middle", "minor"), variances, strict=True
    ):
        yield f"axis_{name}_length", 2 * np.sqrt((ndim + 2) * variance)
    yield "equivalent_diameter", (2 * ndim * size / math.pi) ** (1 / ndim)
    yield "eccentricity", np.sqrt((variances[0] - variances[-1]) / np.where(variances[0], variances[0], 1))
    yield "solidity", pixels / hull_pixels(tally.corners, len(pixels))


def _intensities(tally: Tally, channels: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    for name, values, (negated_least, greatest) in zip(channels, tally.values, tally.extremes, strict=False):
        spread = np.sqrt(values.scatter[0, 0] / np.maximum(values.count, 1))
        columns = {
            "mean": values.mean[0],
            "sum": values.total[0],
            "std": spread,
            "min": -negated_least,
            "max": greatest,
        }
        for statistic, column in columns.items():
            yield f"{statistic}_{name}" if name else statistic, np.where(values.count, column, np.nan)
