"""What holds for every call: ownership, repeatability, batches, steps and the summary."""

import os
import pickle
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from make_golden import FOLDER, examples, load_case
from scenes import METHODS, agreement, assert_sound, dots, every_method, regions, render

from napari_evidence import evidential_em, load_model
from napari_evidence.belief import RULES
from napari_evidence.methods import api
from napari_evidence.methods.warm_up import warm_up

TRUTH = regions()


@st.composite
def calls(draw):
    """Any small image with any options that suit it."""
    name = draw(st.sampled_from(list(METHODS)))
    shape = draw(arrays.array_shapes(min_dims=2, max_dims=3, max_side=14))
    dtype = np.dtype(draw(st.sampled_from(["?", "u1", "i1", ">u2", "i4", "u8", "f2", "f4", ">f8"])))
    full = (draw(st.integers(1, 4)), *shape)
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    wild = draw(st.booleans())
    image = draw(arrays.arrays(dtype, full)) if wild else rng.integers(0, draw(st.integers(1, 120)), full).astype(dtype)
    image[:, *(0,) * len(shape)] = 1
    options = {"channel_axis": 0, "classes": draw(st.integers(2, 5)), "max_iterations": draw(st.integers(1, 12))}
    inside = np.isfinite(image).all(0)
    if draw(st.booleans()):
        options["mask"] = rng.random(shape) < 0.7
        options["mask"].flat[0] = True
        inside &= options["mask"]
    if draw(st.booleans()) and inside.sum() >= 3:
        options["seeds"] = np.zeros(shape, np.int16)
        options["seeds"].flat[rng.choice(np.flatnonzero(inside), 3, replace=False)] = (2, 7, 300)
    if draw(st.booleans()):
        options["spacing"] = draw(st.tuples(*[st.floats(1e-3, 1e3)] * len(shape)))
    if name in ("default", "published"):
        options["alpha"] = draw(st.none() | st.floats(0.01, 1))
    if name == "published":
        options |= {"rule": draw(st.sampled_from(RULES)), "neighbourhood": draw(st.sampled_from([1, 3, 7]))}
    return name, image, options, inside


@pytest.mark.filterwarnings("error")
@given(calls())
def test_any_call_is_sound_repeatable_and_leaves_its_inputs_alone(call):
    name, image, options, inside = call
    inputs = [image, *(value for value in options.values() if isinstance(value, np.ndarray))]
    before = [array.tobytes() for array in inputs]
    result = METHODS[name](image, **options)
    assert_sound(result, options.get("rule"))
    np.testing.assert_array_equal(result.labels > 0, inside)
    assert [array.tobytes() for array in inputs] == before
    np.testing.assert_array_equal(METHODS[name](image, **options).probability, result.probability)
    shared = {key: options[key] for key in options.keys() & {"channel_axis", "mask", "seeds", "spacing"}}
    np.testing.assert_array_equal(result.model.apply(image, **shared).labels, result.labels)


@every_method
def test_a_result_owns_what_it_needs(method):
    image, seeds, mask = render(TRUTH, noise=20).astype(np.float32), dots(TRUTH).astype(np.uint8), TRUTH > 0
    expected = method(image.copy(), seeds=seeds.copy(), mask=mask.copy())
    result = method(image, seeds=seeds, mask=mask)
    image[:], seeds[:], mask[:] = 0, 1, False
    for name in result.map_names:
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name), err_msg=name)
    assert result.summary() == expected.summary()


@every_method
@pytest.mark.parametrize(("batch_axis", "channel_axis"), [(0, 3), (2, 0), (-1, 1)])
def test_items_of_a_batch_are_never_fused(method, batch_axis, channel_axis):
    images = [render(regions(seed=seed), 20, 2, seed) * (1 + seed) for seed in range(3)]
    stack = np.moveaxis(images, (0, 3), (batch_axis, channel_axis))
    result = method(stack, batch_axis=batch_axis, channel_axis=channel_axis)
    for labels, image in zip(np.moveaxis(result.labels, result.labels.shape.index(3), 0), images, strict=True):
        np.testing.assert_array_equal(labels, method(image, channel_axis=-1).labels)
    assert_sound(result)


@every_method
def test_one_model_for_images_of_different_sizes(method):
    truths = [TRUTH, regions((30, 90), seed=1), np.ones((20, 20), np.uint8)]
    images = [render(truth) for truth in truths]
    result = method(images, batch_axis=0, shared_model=True)
    for labels, truth, image in zip(result.labels, truths, images, strict=True):
        assert agreement(labels, truth) > 0.99
        np.testing.assert_array_equal(result.model.apply(image).labels, labels)


@every_method
def test_a_model_adapts_to_another_exposure(method):
    truth = regions(seed=2)
    assert agreement(method(render(TRUTH)).model.apply(render(truth) * 9 + 400, adapt=True).labels, truth) > 0.99


@every_method
def test_the_summary_measures_each_class(method):
    image = render(TRUTH, noise=20, channels=2)
    result = method(image, channel_axis=-1, spacing=(0.5, 0.25))
    for row, class_id in zip(result.summary(), result.class_ids, strict=True):
        values = image[result.labels == class_id]
        assert (row["class_id"], row["pixels"], row["size"]) == (class_id, len(values), len(values) / 8)
        assert row["size_lower"] <= row["size"] <= row["size_upper"]
        assert row["mean"] == pytest.approx(values.mean(0), rel=1e-4)
        assert row["spread"] == pytest.approx(values.std(0), rel=1e-4)


@pytest.mark.parametrize("variant", ["robust", "published"])
def test_the_steps_lead_to_the_result(variant):
    image = render(TRUTH, noise=30)
    steps, result = list(evidential_em.steps(image, variant=variant)), evidential_em(image, variant=variant)
    assert tuple(step.record for step in steps) == result.history
    np.testing.assert_array_equal(steps[-1].preview().labels, result.labels)
    assert result.converged
    assert not evidential_em(image, variant=variant, max_iterations=1, tolerance=0).converged


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_the_number_of_threads_changes_no_bit():
    code = """
import hashlib, numpy, napari_evidence as ne
from napari_evidence.core.simulation import noisy_image
image = numpy.tile(noisy_image(0.1, 30)[0], (2, 3)).astype("f4")
results = [ne.evidential_em(image, variant=v, max_iterations=4) for v in ("robust", "published")]
print([hashlib.sha1(r.probability.tobytes()).hexdigest() for r in [*results, ne.gaussian_mixture(image)]])
"""
    assert run_python(code, NUMBA_NUM_THREADS="1") == run_python(code, NUMBA_NUM_THREADS="3") != ""


def test_importing_loads_no_compiler_and_using_loads_no_gui():
    code = """
import sys, napari_evidence as ne
print(ne.evidential_em.options and "numba" in sys.modules)
[getattr(ne, name) for name in ne.__all__], ne.evidential_em([[0, 1], [2, 3]])
print(sorted({"napari", "magicgui", "qtpy", "PyQt6", "PySide6", "matplotlib"} & set(sys.modules)))
"""
    assert run_python(code).split() == ["False", "[]"]


def test_the_callers_blas_threads_are_left_as_they_were():
    import threadpoolctl

    import napari_evidence as ne

    def threads():
        return [library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"]

    image = np.random.default_rng(0).normal(5 * np.tri(40))
    ne.evidential_em(image)  # loads every library that the run will use
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = threads()
        between_steps = [threads() for _ in ne.evidential_em.steps(image)]
        assert before == threads() == between_steps[0]


def test_a_summary_taken_while_labelling_is_the_same(monkeypatch):
    import napari_evidence as ne
    from napari_evidence.core.model import maps, summary

    image, mask = np.random.default_rng(0).normal(5 * np.tri(600)), np.tri(600, k=300, dtype=bool)
    afterwards = ne.evidential_em(image, mask=mask).summary()
    monkeypatch.setattr(maps, "KEEP_SCORES_UP_TO", 0)
    with summary.measuring_on_the_way():
        result = ne.evidential_em(image, mask=mask)
    monkeypatch.delattr(maps.Segmented, "scores")  # a second pass would need it
    for ours, theirs in zip(result.summary(), afterwards, strict=True):
        for key in ours:
            assert ours[key] == pytest.approx(theirs[key])


@pytest.mark.parametrize("name", examples())
def test_a_result_can_be_sent_to_another_process(name):
    images, options, _ = load_case(FOLDER / f"{name}.case.npz")
    result = load_model(FOLDER / f"{name}.model.npz").apply(*images, **options)
    copy = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copy.labels, result.labels)
    assert np.array_equal(copy.uncertainty, result.uncertainty)


@pytest.mark.parametrize("method", ["evidential_em", "shape_em", "detect_change", "kmeans", "gaussian_mixture"])
def test_warming_up_runs_each_method(method):
    with mock.patch.object(api, method, wraps=getattr(api, method)) as watched:
        warm_up(method)
    assert {call.args[0].dtype.name for call in watched.call_args_list} == {"uint8", "uint16", "float32"}


def test_a_method_and_its_steps_cross_processes():
    for function in (evidential_em, evidential_em.steps):
        assert pickle.loads(pickle.dumps(function)) is function
