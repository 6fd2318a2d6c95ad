"""How often each label meets each value of a truth, for arrays in memory, lazy arrays and lists of them."""

from collections import Counter
from typing import Any

import numpy as np

_CHUNK = 2**18

Pairs = Counter[tuple[Any, Any]]
"""How many pixels have each (label, truth) pair of values."""


def count_pairs(labels: Any, truth: Any) -> Pairs:
    if any(isinstance(images, list | tuple) and images and np.ndim(images[0]) for images in (labels, truth)):
        if len(labels) != len(truth):
            raise ValueError(f"There are {len(labels)} label images and {len(truth)} of truth. Give one for each.")
        return sum(map(count_pairs, labels, truth), Counter())
    if np.shape(labels) != np.shape(truth):
        raise ValueError(
            f"The truth has shape {np.shape(truth)} and the labels {np.shape(labels)}. "
            "Give a truth with one value for each labelled pixel, and no colour axis."
        )
    if not any(hasattr(array, "chunks") for array in (labels, truth)):
        return _count_block(labels, truth)
    import dask
    import dask.array as da

    chunks = da.asarray(labels if hasattr(labels, "chunks") else truth).chunks
    blocks = (da.asarray(array).rechunk(chunks).to_delayed().ravel() for array in (labels, truth))
    return sum(dask.compute(*map(dask.delayed(_count_block), *blocks)), Counter())


def plain_arrays(labels: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """Boolean labels become 1 and 2. Masked labels become 0, and masked truth NaN."""
    labels = np.asanyarray(labels)
    labels = np.ma.filled(labels.astype(np.uint8) + 1 if labels.dtype == bool else labels, 0)
    truth = truth.astype(float).filled(np.nan) if np.ma.is_masked(truth) else np.asarray(truth)
    if labels.dtype.kind not in "iuf" or truth.dtype.kind not in "biuf":
        raise TypeError(f"labels and truth must be arrays of numbers; got {labels.dtype} and {truth.dtype}.")
    return labels, truth


def _count_block(labels: Any, truth: Any) -> Pairs:
    """Count runs of equal pairs, which in a segmentation are far fewer than the pixels. A NaN truth becomes None."""
    labels, truth = (array.ravel() for array in plain_arrays(labels, truth))
    pairs: Pairs = Counter()
    for start in range(0, labels.size, _CHUNK):
        found, wanted = labels[start : start + _CHUNK], truth[start : start + _CHUNK]
        edges = np.flatnonzero(np.r_[True, (found[1:] != found[:-1]) | (wanted[1:] != wanted[:-1]), True])
        (ids, id_index), (values, value_index) = _index(found[edges[:-1]]), _index(wanted[edges[:-1]])
        if ids[0] < 0 or not np.all(ids == np.floor(ids)) or np.isinf(ids[-1]):
            raise ValueError(f"labels must be class ids, which are whole numbers from 0; got {ids[0]} to {ids[-1]}.")
        codes, code_index = _index(id_index * len(values) + value_index)
        counts = np.bincount(code_index, np.diff(edges))
        rows, columns = np.divmod(codes[counts > 0], len(values))
        for label, value, count in zip(ids[rows].tolist(), values[columns].tolist(), counts[counts > 0], strict=True):
            pairs[label, None if value != value else value] += int(count)
    return pairs


def _index(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted candidates, and where each value is among them. Small whole numbers need no sort."""
    if values.dtype.kind in "biu" and values.min() >= 0 and (top := int(values.max())) < 2**16:
        return np.arange(top + 1).astype(values.dtype), values.astype(np.intp)
    return np.unique(values, return_inverse=True)
