"""Generated inputs of any size, each with its truth."""

import numpy as np
from scipy import ndimage

from napari_evidence.core.simulation import change_pair


def tiled(array, shape):
    """The array, mirrored out or cut to the shape."""
    array = array[tuple(map(slice, shape))]
    return np.pad(array, [(0, wanted - has) for wanted, has in zip(shape, array.shape, strict=True)], "symmetric")


def blobs(shape, dtype="uint8", classes=2, channels=None, noise=0.2):
    """Smooth regions of equal shares from grey 80 to 180, with noise of the given share of a step between classes."""
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=np.minimum(shape, 512 if len(shape) == 2 else 96)), 4 * classes)
    index = np.searchsorted(np.quantile(field, np.arange(1, classes) / classes), field).astype(np.uint8)
    index, step = tiled(index, shape), np.float32(100 / (classes - 1))
    grey = 80 + step * index
    if channels:
        grey = grey[..., None] * np.linspace(1, 0.7, channels, dtype=np.float32)
    image = (grey + noise * step * rng.standard_normal(grey.shape, np.float32)).clip(0, 255)
    return (image * {"uint8": 1, "uint16": 257, "float32": 1 / 255}[dtype]).astype(dtype), index + 1


def discs(side):
    """A mask of touching and separate discs."""
    away_from_centre = np.random.default_rng(0).random((512, 512)) > 4e-4
    return tiled(ndimage.distance_transform_edt(away_from_centre) < 12, (side, side))


def radar_pair(side):
    return tuple(tiled(array, (side, side)) for array in change_pair())


def public_case(folder, name):
    with np.load(folder / name) as arrays:
        return {key: array.item() if array.ndim == 0 else array for key, array in arrays.items()}
