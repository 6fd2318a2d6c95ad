"""Both variants on awkward stacks, lazy stacks and saved models."""

import dask.array
import numpy as np
import pytest
import zarr
from shape.stacks import coloured, right, star
from skimage.transform import resize

from napari_evidence import load_model, shape_em
from napari_evidence.core.tiling import threads
from napari_evidence.methods.shape import robust, stack

MASKS = [star((48, 56))] * 6
IMAGES = coloured(MASKS, 5)
GREY = np.uint8(255) * star((48, 56), 0.3, arms=0)


@pytest.fixture(params=["robust", "published"])
def segment(request):
    return lambda images=IMAGES, **options: shape_em(images, variant=request.param, **{"channel_axis": -1} | options)


def test_every_form_of_one_prior_gives_the_same_result(segment):
    wanted = segment(prior=GREY / 255)
    assert right(wanted, MASKS).min() > 0.98  # although the prior is sure, and wrong, about the arms
    opaque = np.full_like(GREY, 255)
    for prior in (GREY, GREY > 0, GREY * np.uint16(257), np.dstack([GREY, opaque]), np.dstack([GREY] * 3 + [opaque])):
        np.testing.assert_array_equal(segment(prior=prior).labels, wanted.labels)
    assert right(segment(prior=resize(GREY, (131, 40))), MASKS).min() > 0.98


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": np.dstack([GREY, GREY, 255 - GREY])}, "colour picture"),
        ({"prior": np.array([GREY] * 6)}, "one grey picture"),
        ({"prior": GREY - 1.0}, "probabilities"),
        ({"prior": np.where(GREY, np.nan, 0)}, "probabilities"),
        ({"prior": 0 * GREY}, "shows no shape"),
        ({"seeds": GREY}, "background with 1"),
        ({"mask": 0 * GREY}, "No pixel is left"),
        ({"images": IMAGES[0]}, "is one image"),
        ({"images": IMAGES[0], "channel_axis": None}, "is one image"),
        ({"channel_axis": None}, "channel_axis"),
        ({"images": []}, "empty"),
    ],
)
def test_bad_input_names_its_cause(segment, options, message):
    with pytest.raises(ValueError, match=message):
        segment(**options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 7.5, np.nan])
def test_a_blank_image_has_no_object_and_harms_no_other(segment, value):
    images = IMAGES.copy()
    images[2] = value
    result = segment(images)
    assert (result.labels[2] == (0 if np.isnan(value) else 1)).all()
    assert np.delete(right(result, MASKS), 2).min() > 0.99
    assert result.fit[2] == 0 < np.delete(result.fit, 2).min()
    assert [note[:8] for note in result.notes] == ["Image 2:"]
    assert np.isfinite(result.probability).all()


def test_the_default_does_not_see_its_shape_in_pure_noise():
    images = IMAGES.copy()
    images[2] = np.random.default_rng(0).normal(size=images[2].shape)
    result = shape_em(images, channel_axis=-1)
    assert (result.labels[2] == 1).all()
    assert result.fit[2] == 0


@pytest.mark.filterwarnings("error")
def test_a_stack_of_blank_images(segment):
    result = segment(np.ones_like(IMAGES))
    assert (result.labels == 1).all()
    assert len(result.notes) == len(IMAGES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        lambda images: images * 1e-6,
        lambda images: (images.astype(float) + 1e9).astype(">f8"),
        lambda images: np.rint(images * 5 - 60).astype(np.int8),
        lambda images: np.asfortranarray(images),
        lambda images: np.concatenate([images, images[..., :1], np.ones_like(images[..., :1])], axis=-1),
        lambda images: np.array(MASKS)[..., None],
        lambda images: np.where(np.arange(images.size).reshape(images.shape) % 9001 == 0, 1e12, images),
    ],
    ids=["tiny", "offset", "int8", "Fortran", "copied and constant channels", "two values", "hot pixels"],
)
def test_types_and_units_do_not_matter(segment, change):
    assert right(segment(change(IMAGES)), MASKS).min() > 0.99


def test_left_out_pixels_do_not_touch_the_rest(segment):
    mask = np.ones(IMAGES.shape[:-1], bool)
    mask[1, 20:30], mask[:, :4] = False, False
    result = segment(np.where(mask[..., None], IMAGES, np.nan))
    np.testing.assert_array_equal(result.labels == 0, ~mask)
    assert np.mean((result.labels == 1 + np.array(MASKS))[mask]) > 0.99
    np.testing.assert_array_equal(segment(np.where(mask[..., None], IMAGES, 99), mask=mask).labels, result.labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 9, 9), (3, 1, 1), (3, 1, 20), (3, 20, 1), (2, 2, 2), (3, 1, 8, 8), (3, 2, 8, 8)])
def test_degenerate_sizes(segment, shape):
    result = segment(np.random.default_rng(0).normal(size=shape), channel_axis=None)
    assert result.labels.shape == shape
    assert result.prior.shape == shape[1:]
    assert np.isin(result.labels, (1, 2)).all()
    assert np.isfinite(result.probability).all()
    assert np.isfinite(result.transforms).all()


def test_steps_can_be_previewed_and_end_at_the_limit():
    for variant in ("robust", "published"):
        steps = list(shape_em.steps(IMAGES, variant=variant, channel_axis=-1, max_iterations=2, tolerance=0))
        result = shape_em(IMAGES, variant=variant, channel_axis=-1, max_iterations=1, tolerance=0)
        assert len(steps) == 2
        assert not result.converged
        np.testing.assert_array_equal(steps[0].preview().probability, result.probability)


def test_threads_do_not_change_the_result(segment, monkeypatch):
    wanted = segment().probability
    monkeypatch.setattr(threads, "_pool", lambda process: (None, 0))
    np.testing.assert_array_equal(segment().probability, wanted)


def test_a_saved_model_segments_new_images_of_another_kind(segment, tmp_path):
    segment().model.save(tmp_path / "shape.npz")
    model, masks = load_model(tmp_path / "shape.npz"), [star((70, 60))] * 2
    assert right(model.apply(coloured(masks, 2, channels=1, seed=5)[..., 0]), masks).min() > 0.97
    with pytest.raises(ValueError, match="learned on 2D"):
        model.apply(np.zeros((2, 8, 8, 8)))


def test_the_default_model_repeats_its_fit_and_follows_a_moved_object():
    result = shape_em(IMAGES, channel_axis=-1)
    np.testing.assert_array_equal(result.model.apply(IMAGES, channel_axis=-1).probability, result.probability)
    moved = [star((48, 56), 0.4, 0.3 - 0.35j)]
    assert right(result.model.apply(coloured(moved, seed=3), channel_axis=-1), moved)[0] > 0.98


@pytest.mark.parametrize("chunks", [(1, 48, 56, 3), (4, 20, 30, 1)])
def test_a_zarr_stack_gives_the_same_maps_lazily(segment, chunks):
    seeds = np.zeros(IMAGES.shape[:-1], np.uint8)
    seeds[0, 24, 24:32] = 2
    result, wanted = segment(zarr.array(IMAGES, chunks=chunks), seeds=seeds), segment(seeds=seeds)
    assert isinstance(result.labels, dask.array.Array)
    np.testing.assert_array_equal(result.labels, wanted.labels)
    np.testing.assert_allclose(result.probability, wanted.probability, atol=1e-4)
    np.testing.assert_array_equal(result.fit, wanted.fit)


def test_a_lazy_stack_is_never_read_all_at_once(segment, monkeypatch):
    read, load = [], stack.loaded
    monkeypatch.setattr(stack, "loaded", lambda scenes: read.append(len(scenes)) or load(scenes))
    monkeypatch.setattr(stack, "GROUP_VALUES", 1)
    monkeypatch.setattr(robust, "LEARNING_IMAGES", 5)
    masks = MASKS * 4
    result = segment(dask.array.from_array(coloured(masks, 5), chunks=(1, -1, -1, -1)), max_iterations=4)
    assert max(read) <= 10
    assert right(result, masks).min() > 0.98
