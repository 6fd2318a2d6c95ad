"""Input as people really have it gives the right result, or a message that names the cause."""

import numpy as np
import pytest
from scenes import agreement, assert_sound, discs, dots, every_method, published, regions, render

from napari_evidence import evidential_em, gaussian_mixture, kmeans
from napari_evidence.core.input.arrays import owned_pixels

TRUTH = regions()
IMAGE = render(TRUTH).clip(0, 127)
IMAGE.flags.writeable = False
pytestmark = pytest.mark.filterwarnings("error")


def assert_right(result, truth=TRUTH, where=...):
    assert_sound(result)
    assert agreement(result.labels[where], truth[where]) > 0.99


def with_values(where, value, dtype=float):
    image = IMAGE.astype(dtype)
    image[where] = value
    return image


FORMS = {
    **{code: IMAGE.astype(code) for code in ("u1", "i1", "u2", ">u2", "i2", ">i2", "u4", ">i4", "i8", "u8")},
    **{code: IMAGE.astype(code) for code in ("f2", "f4", ">f4", ">f8", "longdouble")},
    "boolean": TRUTH == 2,
    "two values": TRUTH * 100,
    "tiny": (IMAGE * 1e-7).astype("f4"),
    "huge": (IMAGE * 1e7).astype("f4"),
    "near the float32 limit": ((IMAGE - 64) * 5e36).astype("f4"),
    "beyond float32": IMAGE * 1e200,
    "below float32": IMAGE * 1e-200,
    "float32 on an offset": (IMAGE + 1e7).astype("f4"),
    "float64 on an offset": IMAGE + 1e12,
    "int64 on an offset": IMAGE.astype("i8") + 2**40,
    "negative": IMAGE - 1000,
    "all of int16": ((IMAGE - 64) * 500).astype("i2"),
    "read-only": IMAGE,
    "strided": np.repeat(IMAGE[::-1], 2, axis=1)[::-1, ::2],
    "fortran": np.asfortranarray(IMAGE),
    "nested lists": IMAGE.tolist(),
    "hot pixel": with_values((5, 5), 65535, "u2"),
    "hot and dead pixels": with_values(([5, 40], [5, 9]), [1e30, -1e30], "f4"),
    "saturated object": with_values(TRUTH == 2, 255, "u1"),
    "background clipped to zero": (IMAGE - 45).clip(0).astype("u1"),
}


@every_method
@pytest.mark.parametrize("form", FORMS)
def test_types_scales_and_layouts(method, form):
    assert_right(method(FORMS[form]))


@every_method
def test_memory_mapped(method, tmp_path):
    np.save(tmp_path / "image.npy", IMAGE)
    assert_right(method(np.load(tmp_path / "image.npy", mmap_mode="r")))


@every_method
@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, "masked array", "mask"])
def test_missing_pixels_are_left_out_and_harmless(method, missing):
    holes = np.random.default_rng(0).random(TRUTH.shape) < 0.05
    holes[20:40, 30:50] = True
    image = with_values(holes, 1e6 if isinstance(missing, str) else missing)
    result = method(
        np.ma.array(image, mask=holes) if missing == "masked array" else image,
        mask=~holes if missing == "mask" else None,
    )
    np.testing.assert_array_equal(result.labels == 0, holes)
    assert not result.foreground[holes].any()
    assert_right(result, where=~holes)
    np.testing.assert_allclose([row["mean"][0] for row in result.summary()], [30, 100], atol=1.5)


@every_method
@pytest.mark.parametrize("width", [4, 30])
def test_a_zero_border_keeps_a_label_but_takes_no_class(method, width):
    image = (IMAGE + 1000).astype("u2")
    result = method(np.pad(image, width))
    assert result.labels.all()
    assert_sound(result)
    assert agreement(result.labels[width:-width, width:-width], method(image).labels) > 0.995


@every_method
@pytest.mark.parametrize("value", [-9999, np.finfo("f4").min])
def test_a_strip_of_nodata_takes_no_class(method, value):
    image = with_values(np.s_[:, 60:], value, "f4")
    assert_right(method(image), where=image != value)


@every_method
@pytest.mark.parametrize("value", [0, 7, 1e9])
def test_a_constant_image_has_no_foreground_and_says_so(method, value):
    result = method(np.full((30, 40), value))
    assert_sound(result)
    assert result.labels.all()
    assert not result.foreground.any()
    assert result.notes


@every_method
def test_fewer_values_than_classes(method):
    result = method(TRUTH * 50, classes=4)
    assert_sound(result)
    assert agreement(result.labels == np.median(result.labels[TRUTH == 2]), TRUTH == 2) > 0.99
    assert result.notes


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 1), (2, 2), (1, 1, 1), (2, 2, 2)])
def test_a_few_pixels(method, shape):
    result = method(np.arange(np.prod(shape)).reshape(shape))
    assert result.labels.shape == shape
    assert result.labels.all()
    assert_sound(result)


@every_method
@pytest.mark.parametrize("shape", [(1, 200), (200, 1), (1, 200, 1)])
def test_one_row(method, shape):
    truth = np.repeat(np.uint8([1, 2, 1, 2]), [70, 40, 50, 40]).reshape(shape)
    assert_right(method(render(truth)), truth)


@every_method
@pytest.mark.parametrize("axes", [0, 1, 2, (0, 1)])
def test_axes_of_length_one_change_nothing(method, axes):
    np.testing.assert_array_equal(
        method(np.expand_dims(IMAGE, axes)).labels, np.expand_dims(method(IMAGE).labels, axes)
    )


@every_method
@pytest.mark.parametrize(
    "channels",
    [[IMAGE], [IMAGE] * 3, [IMAGE, 0 * IMAGE], [0 * IMAGE + 9, IMAGE, 2 * IMAGE], [IMAGE] * 3 + [0 * IMAGE + 255]],
    ids=["one", "grey as RGB", "empty channel", "constant and scaled", "RGBA"],
)
@pytest.mark.parametrize("axis", [0, -1])
def test_redundant_channels(method, channels, axis):
    assert_right(method(np.stack(channels, axis).astype("u1"), channel_axis=axis))


@every_method
def test_a_channel_of_pure_noise(method):
    noise = np.random.default_rng(1).normal(10, 2, IMAGE.shape)
    assert_right(method(np.stack([noise, IMAGE]), channel_axis=0))


@every_method
@pytest.mark.parametrize("ids", [(2, 7), (7, 2), (1, 300), (70_000, 3)])
def test_painted_ids_are_the_classes(method, ids):
    result = method(IMAGE, seeds=dots(TRUTH, ids=ids))
    assert result.class_ids == tuple(sorted(ids))
    assert_right(result, np.array(ids)[TRUTH - 1])


@every_method
@pytest.mark.parametrize("channels", [1, 3])
def test_one_painted_pixel_per_class(method, channels):
    assert_right(method(render(TRUTH, channels=channels), seeds=dots(TRUTH, 1), channel_axis=-1))


@every_method
def test_an_unpainted_seeds_layer_is_no_seeds(method):
    np.testing.assert_array_equal(method(IMAGE, seeds=np.zeros_like(TRUTH)).labels, method(IMAGE).labels)


@every_method
def test_strokes_on_one_slice_of_a_volume(method):
    truth = discs((24, 40, 40), [(6, 12, 12), (17, 28, 28)], 7)
    seeds = np.zeros_like(truth)
    seeds[6] = dots(truth[6])
    result = method(render(truth), seeds=seeds)
    assert_right(result, truth)
    assert result.labels[17, 28, 28] == 2


@every_method
def test_a_few_contradicting_strokes_are_outvoted(method):
    seeds = dots(TRUTH, 60)
    assert_right(method(IMAGE, seeds=np.where(seeds, seeds, dots(TRUTH, 5, ids=(2, 1), seed=1))))


@every_method
def test_wholly_contradicting_strokes_give_sound_maps(method):
    assert_sound(method(IMAGE, seeds=dots(np.random.default_rng(0).integers(1, 3, TRUTH.shape))))


@pytest.mark.parametrize("full", [True, 1.0, np.uint8(255)])
def test_a_prior_of_exact_zeros_and_ones(full):
    prior = np.array([TRUTH == 1, TRUTH == 2]) * full
    prior[:, :4, :4] = 0
    assert_right(evidential_em(IMAGE, class_prior=prior))


@every_method
@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("shared_model", [False, True])
def test_a_stack_with_one_blank_image(method, blank, shared_model):
    result = method(np.array([IMAGE, np.full_like(IMAGE, blank), IMAGE]), batch_axis=0, shared_model=shared_model)
    assert_right(result, np.array([TRUTH] * 3), np.s_[::2])
    assert not result.foreground[1].any()


def test_full_trust_in_the_neighbours():
    assert_sound(evidential_em(IMAGE, alpha=1))


@every_method
@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE, {"mask": TRUTH == 0}, "mask is empty"),
        (IMAGE * np.nan, {}, "NaN"),
        (np.zeros((0, 5)), {}, "no pixels"),
        (np.zeros((20, 20, 3)), {}, "channel_axis"),
        (np.zeros((20, 20, 4)), {}, "channel_axis"),
        (np.zeros((5, 5, 5, 5)), {}, "batch_axis"),
        (IMAGE, {"channel_axis": 2}, "channel_axis"),
        (np.zeros((5, 5, 5)), {"channel_axis": 0, "batch_axis": 0}, "both"),
        (IMAGE, {"seeds": dots(TRUTH).T}, "shape"),
        (IMAGE, {"seeds": -dots(TRUTH)}, "whole numbers"),
        (IMAGE, {"seeds": dots(TRUTH) / 3}, "whole numbers"),
        (IMAGE, {"seeds": np.arange(IMAGE.size).reshape(IMAGE.shape)}, "limit"),
        (IMAGE, {"mask": TRUTH[1:]}, "shape"),
        (IMAGE, {"spacing": (1, 1, 1)}, "spacing"),
        (IMAGE, {"spacing": (1, 0)}, "spacing"),
        (IMAGE, {"classes": 1}, "classes"),
        (IMAGE, {"classes": 2.5}, "classes"),
        (IMAGE, {"classes": 10**6}, "classes"),
        (IMAGE, {"background": 3}, "background"),
        (IMAGE, {"max_iterations": 0}, "max_iterations"),
        (IMAGE, {"tolerance": np.nan}, "tolerance"),
        (np.zeros((5000, 2, 2)), {"channel_axis": 0}, "limit"),
        (np.broadcast_to(np.uint8(0), (10**6, 10**6)), {}, "Dask"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(method, image, options, message):
    with pytest.raises(ValueError, match=message):
        method(image, **options)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        (evidential_em, {"alpha": 0}, "alpha"),
        (evidential_em, {"alpha": 1.5}, "alpha"),
        (evidential_em, {"sensitivity": 9}, "sensitivity"),
        (evidential_em, {"variant": "best"}, "variant"),
        (evidential_em, {"class_prior": np.ones((2, 9, 9))}, "class_prior"),
        (evidential_em, {"class_prior": np.ones((3, *IMAGE.shape)), "seeds": dots(TRUTH)}, "class_prior"),
        (evidential_em, {"class_prior": -np.ones((2, *IMAGE.shape))}, "class_prior"),
        (evidential_em, {"rule": "yager"}, "published"),
        (published, {"seeds": dots(TRUTH) == 1}, "second"),
        (kmeans, {"seeds": dots(TRUTH) == 1}, "second"),
        (published, {"neighbourhood": 4}, "odd"),
        (published, {"rule": "mean"}, "rule"),
        (published, {"sensitivity": 0.5}, "robust"),
        (published, {"class_prior": np.ones((2, *IMAGE.shape))}, "robust"),
        (kmeans, {"start": "random"}, "start"),
        (gaussian_mixture, {"start": "border-centre", "classes": 3}, "2 classes"),
    ],
)
def test_options_that_cannot_apply_are_refused(method, options, message):
    with pytest.raises(ValueError, match=message):
        method(IMAGE, **options)


@every_method
@pytest.mark.parametrize("image", [IMAGE * 1j, "cells.tif", None])
def test_what_is_no_image_is_a_type_error(method, image):
    with pytest.raises(TypeError, match="real numbers"):
        method(image)


@pytest.mark.parametrize("shape", [(1, 301, 290, 7), (5, 83, 90, 7), (1, 1, 300_000, 2)])
def test_interleaved_channels_are_copied_whole(shape):
    dates = np.moveaxis(np.random.default_rng(0).integers(1, 2**16, (2, *shape), np.uint16), -1, 1)
    np.testing.assert_array_equal(owned_pixels(*dates), np.concatenate(dates))
