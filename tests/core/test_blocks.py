"""A model applied block by block equals the same model applied whole."""

import dask.array as da
import numpy as np
import pytest
import zarr
from scenes import agreement, dots, every_method, regions, render

from napari_evidence import evidential_em
from napari_evidence.core.input.batches import read_batch
from napari_evidence.core.stats.padding import without_padding


def shaded_scene(shape, classes, channels, extras):
    truth = regions(shape, classes)
    image = render(truth, noise=14, channels=channels) * np.linspace(0.8, 1.2, shape[-1])[:, None]
    image[(3,) * len(shape)] = np.nan
    given = {"seeds": dots(truth), "mask": regions(shape, 4, seed=1) < 4, "spacing": (2.5, 1, 1)[-len(shape) :]}
    return image.astype(np.float32), {"channel_axis": -1} | {name: given[name] for name in extras}


@every_method
@pytest.mark.parametrize(
    ("shape", "classes", "channels", "extras", "chunkings"),
    [
        ((90, 110), 2, 1, (), [(32, 41), (90, 7), ((1, 88, 1), (109, 1))]),
        ((90, 110), 3, 3, ("mask",), [(50, 33)]),
        ((90, 110), 2, 3, ("seeds", "mask"), [(37, 64)]),
        ((20, 36, 40), 2, 1, ("spacing",), [(1, 36, 40), (9, 20, 23)]),
        ((20, 36, 40), 3, 1, ("seeds",), [(9, 20, 23)]),
        ((700, 900), 2, 1, (), [(300, 512)]),
    ],
)
def test_any_chunking_gives_the_same_maps(method, shape, classes, channels, extras, chunkings):
    image, options = shaded_scene(shape, classes, channels, extras)
    whole = method(image, classes=classes, max_iterations=5, **options)
    for chunks in chunkings:
        lazy = {
            name: da.from_array(options[name], chunks[::-1] if len(extras) > 1 else 16)
            for name in options.keys() & {"seeds", "mask"}
        }
        blocks = whole.model.apply(da.from_array(image, (*chunks, 1)), **options | lazy)
        assert blocks.map_names == whole.map_names
        np.testing.assert_array_equal(blocks.labels.compute(), whole.labels)
        for name in {"probability", "uncertainty", "ignorance", "conflict", "shading"} & set(whole.map_names):
            np.testing.assert_allclose(getattr(blocks, name).compute(), getattr(whole, name), atol=1e-5, err_msg=name)
    for ours, theirs in zip(blocks.summary(), whole.summary(), strict=True):
        assert ours == {name: pytest.approx(value) for name, value in theirs.items()}


@every_method
def test_a_zarr_array_is_fitted_and_gives_lazy_maps(method):
    image = render(regions((200, 240)), noise=15).astype(np.int16)
    result = method(zarr.array(image, chunks=(64, 100)))
    assert isinstance(result.labels, da.Array)
    assert isinstance(result.foreground, da.Array)
    assert agreement(result.labels, method(image).labels) > 0.999


@every_method
@pytest.mark.parametrize("dead_share", [0, 0.02])
def test_a_large_lazy_image_is_read_sparingly(method, dead_share):
    truth = regions((512, 512))
    block, reads = render(truth).astype(np.uint8), []
    block[np.random.default_rng(0).random(block.shape) < dead_share] = 0  # black, like a blank border

    def read(block_id=None):
        reads.append(block_id)
        return block

    image = da.map_blocks(read, chunks=((512,) * 14,) * 2, meta=np.empty((0, 0), np.uint8))
    labels = method(image).labels
    assert agreement(labels[5120:5632, 1024:1536], truth) > 0.99 - dead_share
    # Every method fits on a sample. The default also surveys the whole image for its shading, once.
    assert len(reads) < image.npartitions * (method is evidential_em) + 150


def test_a_large_lazy_image_has_its_blank_border_found():
    image = render(regions((2400, 2400))).astype(np.uint8)
    image[np.add(*np.indices(image.shape)) < 1500] = 0
    lazy = read_batch(da.from_array(image, 600)).scenes[0]
    np.testing.assert_array_equal(without_padding(lazy, 2).mask[0].compute(), image != 0)


@every_method
def test_masked_pixels_of_a_lazy_array_are_left_out(method):
    image = np.ma.masked_greater(render(regions()), 105)
    np.testing.assert_array_equal(method(da.from_array(image, 40, asarray=False)).labels.compute() == 0, image.mask)
