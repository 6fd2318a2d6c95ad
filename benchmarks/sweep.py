"""Time and memory per pixel across sizes, classes, channels, layouts, and the work around a segmentation."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import napari_evidence as ne

from . import inputs
from .measure import Call, milliseconds

COLUMNS = ("Job", "Time", "ns per pixel", "Peak bytes per pixel")
SQUARE, LARGE = (1024, 1024), (2048, 2048)


def segmenting(shape, classes=2, channels=None, method=ne.evidential_em, **options):
    image, truth = inputs.blobs(shape, classes=classes, channels=channels)
    return Call(method, image, classes=classes, channel_axis=channels and -1, **options), truth.size


def every_other_pixel(image):
    return ne.evidential_em(image[::2, ::2])


def strided():
    return Call(every_other_pixel, inputs.blobs(LARGE)[0].repeat(2, 0).repeat(2, 1)), np.prod(LARGE)


def fortran():
    return Call(ne.evidential_em, np.asfortranarray(inputs.blobs(LARGE)[0])), np.prod(LARGE)


def scoring():
    image, truth = inputs.blobs(LARGE)
    return Call(ne.score, ne.evidential_em(image).labels, truth), truth.size


def numbering(side):
    return Call(ne.objects, inputs.discs(side)), side**2


def after_the_fit(image, name):
    result = ne.evidential_em(image)
    yield
    result.summary() if name == "summary" else getattr(result, name)
    yield


def writing_or_reading(image, suffix, read):
    import tifffile

    from napari_evidence.batch.formats.axes import Layout
    from napari_evidence.batch.formats.reading import read_image
    from napari_evidence.batch.pyramid import write_pyramid

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image" + suffix)
        write = (
            partial(tifffile.imwrite, path, image)
            if suffix == ".tif"
            else partial(write_pyramid, path, image, axes="yx")
        )
        if read:
            write()
        yield
        np.asarray(read_image(path, Layout()).data).max() if read else write()
        yield


def on_large_image(function, *arguments, labels=False):
    return Call(function, inputs.blobs(LARGE)[labels], *arguments), np.prod(LARGE)


def jobs(cases):
    # Each size has about ten times the pixels of the one before; 4096² is the 16 megapixels of the memory aim.
    calls = {f"{side}²": partial(segmenting, (side, side)) for side in (128, 400, 1280, 4096, 8192)}
    calls |= {f"{side}³": partial(segmenting, (side,) * 3) for side in (96, 208)}
    calls |= {f"1024², {classes} classes": partial(segmenting, SQUARE, classes) for classes in (2, 3, 4, 8)}
    calls |= {f"1024², {count} channels": partial(segmenting, SQUARE, 2, count) for count in (3, 8, 32)}
    calls["1024², published"] = partial(segmenting, SQUARE, variant="published")
    calls |= {
        "2048², contiguous": partial(segmenting, LARGE),
        "2048², strided": strided,
        "2048², Fortran order": fortran,
    }
    calls |= {
        f"2048², {name} alone": partial(on_large_image, after_the_fit, name) for name in ("uncertainty", "summary")
    }
    calls["2048², score"] = scoring
    calls |= {f"{side}², objects": partial(numbering, side) for side in (640, 2048)}
    calls["2048², read TIFF"] = partial(on_large_image, writing_or_reading, ".tif", True)
    calls["2048², read OME-Zarr"] = partial(on_large_image, writing_or_reading, ".ome.zarr", True)
    calls["2048², write OME-Zarr labels"] = partial(on_large_image, writing_or_reading, ".ome.zarr", False, labels=True)
    return {name: partial(_rows, prepare) for name, prepare in calls.items()}


def _rows(prepare):
    call, pixels = prepare()
    found = call.measure()
    yield milliseconds(found.seconds), f"{found.seconds / pixels * 1e9:.1f}", f"{found.peak_bytes / pixels:.1f}"
