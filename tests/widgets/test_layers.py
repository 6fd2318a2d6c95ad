"""Layers as users have them: any axes, any transform, lazy or multiscale."""

import threading
from concurrent.futures import CancelledError
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest

import napari_evidence as ne
from napari_evidence.batch.pyramid import read_pyramid
from napari_evidence.widgets.layers.axes import named_axes, readings
from napari_evidence.widgets.running import previews, request, saving, segmenting


def noise(*shape):
    rng = np.random.default_rng(0)
    return rng.normal(100, 5, shape) + 60 * (rng.random(shape) < 0.3)


def strokes(shape):
    seeds = np.zeros(shape, np.uint8)
    seeds[..., 4:16, 4:16], seeds[..., 64:76, 90:110] = 1, 2
    return seeds


@pytest.mark.parametrize(
    ("shape", "rgb", "names", "letters"),
    [
        ((40, 50), False, "", "yx"),
        ((40, 50, 3), True, "", "yxc"),
        ((9, 40, 50), False, "", "zyx"),
        ((9, 40, 50), False, ("Time", "y", "x"), "tyx"),
        ((9, 40, 50), False, "cyx", "cyx"),
        ((352, 349, 6), False, "", "yxc"),
        ((50, 289, 250, 3), True, "", "tyxc"),
        ((2, 3, 2, 169, 169), False, "", "tzcyx"),
        ((1, 1, 6, 263, 263), False, "", "tczyx"),
    ],
)
def test_first_reading(shape, rgb, names, letters):
    assert readings(shape, rgb, named_axes(names, rgb))[0].letters == letters


@pytest.mark.parametrize(
    ("shape", "fields", "expected"),
    [
        ((5, 20, 24), {}, lambda x: ne.kmeans(x).labels),
        ((5, 20, 24), {"axes": "tyx"}, lambda x: ne.kmeans(x, batch_axis=0).labels),
        (
            (5, 20, 24),
            {"axes": "tyx", "shared_model": True},
            lambda x: ne.kmeans(x, batch_axis=0, shared_model=True).labels,
        ),
        ((3, 20, 24), {"axes": "cyx", "channels": [1]}, lambda x: ne.kmeans(x[1]).labels),
        ((2, 3, 20, 24), {"axes": "tcyx"}, lambda x: ne.kmeans(x, batch_axis=0, channel_axis=1).labels[:, None]),
        ((2, 3, 20, 24), {"axes": "ctyx"}, lambda x: ne.kmeans(x, batch_axis=1, channel_axis=0).labels),
        ((2, 3, 20, 24), {"axes": "ttyx"}, lambda x: [[ne.kmeans(plane).labels for plane in time] for time in x]),
        ((20, 24, 3), {"axes": "zyx"}, lambda x: ne.kmeans(x[None], channel_axis=0).labels),
    ],
)
def test_axes_and_the_copied_call(bench, viewer, qapp, shape, fields, expected):
    data = noise(*shape)
    viewer.add_image(data, rgb=False, name="it's a \\ name")
    widget = bench.open("K-means", **fields)
    layer = bench.run(widget)
    np.testing.assert_array_equal(layer.data, expected(data))
    widget.copy_call.native.click()
    namespace = {"viewer": viewer}
    exec(qapp.clipboard().text(), namespace)
    np.testing.assert_array_equal(namespace["result"].labels.ravel(), layer.data.ravel())


def test_output_shows_on_every_channel(bench, viewer):
    viewer.add_image(noise(2, 4, 20, 24), axis_labels=tuple("tcyx"))
    layer = bench.run(bench.open("K-means"))
    for channel in range(4):
        viewer.dims.point = (1, channel, 0, 0)
        assert layer.get_value((1, channel, 5, 5), world=True) == layer.data[1, 0, 5, 5]


def test_layers_as_channels_and_a_mask(bench, viewer):
    first, second = noise(2, 20, 24)
    mask = np.tri(20, 24, dtype=bool)
    layers = [viewer.add_image(data) for data in (first, second, mask)]
    widget = bench.open("Gaussian mixture", image=layers[0], more_channels=[layers[1]], mask=layers[2])
    expected = ne.gaussian_mixture(np.dstack([first, second]), channel_axis=-1, mask=mask)
    np.testing.assert_array_equal(bench.run(widget).data, expected.labels)


def test_alpha_is_no_evidence(bench, viewer):
    rgba = noise(40, 50, 4).astype(np.uint8)
    viewer.add_image(rgba)
    np.testing.assert_array_equal(
        bench.run(bench.open("K-means")).data, ne.kmeans(rgba[..., :3], channel_axis=-1).labels
    )


@pytest.mark.parametrize("channels", [(), (2,)])
def test_outputs_sit_on_their_source(bench, viewer, channels):
    lead = len(channels)
    source = viewer.add_image(
        noise(*channels, 20, 24),
        scale=(1,) * lead + (2, 0.5),
        translate=(0,) * lead + (7, -3),
        rotate=30,
        shear=[0] * 2 * lead + [0.2],
        affine=[[1, 0, 5], [0, -1, 9], [0, 0, 1]],
        units=("um",) * (2 + lead),
        axis_labels=tuple("cyx"[1 - lead :]),
    )
    widget = bench.open()
    widget.new_seeds.native.click()
    bench.run(widget)
    assert widget.outcome.inputs.spacing == (2, 0.5)
    assert len(viewer.layers) > 4
    for layer in viewer.layers[1:]:
        for pixel in [(0, 0), (19, 0), (3, 23)]:
            np.testing.assert_allclose(layer.data_to_world(pixel), source.data_to_world((0,) * lead + pixel)[lead:])
        assert (layer.units, layer.axis_labels) == (source.units[lead:], ("y", "x"))


@pytest.mark.parametrize("kind", ["coarser", "shifted", "on a channel", "on every slice"])
def test_seeds_count_where_they_are_seen(bench, viewer, scene, kind):
    image, seeds = scene[0], strokes(scene[0].shape)
    stack = np.stack([image, image[::-1]])
    source, painted, placed, expected = {
        "coarser": (image, seeds[::2, ::2], {"scale": (2, 2), "translate": (0.5, 0.5)}, seeds),
        "shifted": (image, seeds[2:90, 3:120], {"translate": (2, 3)}, seeds),
        "on a channel": (stack, np.stack([seeds * (seeds == 1), seeds * (seeds == 2)]), {}, seeds),
        "on every slice": (stack, seeds, {}, [seeds, seeds]),
    }[kind]
    viewer.add_image(source, axis_labels=tuple("cyx") if kind == "on a channel" else None)
    widget = bench.open("K-means", seeds=viewer.add_labels(painted, **placed))
    bench.run(widget)
    np.testing.assert_array_equal(widget.outcome.inputs.overlays["seeds"], expected)


def test_layers_that_do_not_line_up_are_named(bench, viewer, scene):
    image, truth = scene
    source = viewer.add_image(image)
    widget = bench.open("K-means", truth=viewer.add_labels(truth[::2, ::2], name="small"))
    assert bench.run(widget) is not None
    assert "'small', of shape (82, 100), does not cover" in widget.scores.value
    widget.seeds.value = viewer.add_labels(strokes(image.shape), name="strokes")
    source.scale = (3, 3)
    bench.run(widget)
    assert "'strokes' has the shape" in widget.status.value


def test_multiscale_is_segmented_at_full_resolution(bench, viewer, scene):
    viewer.add_image([da.from_array(scene[0]), da.from_array(scene[0][::2, ::2])])
    np.testing.assert_array_equal(bench.run(bench.open("K-means")).data, ne.kmeans(scene[0]).labels)


def test_huge_image_is_shown_where_the_user_looks_and_written_whole(bench, viewer, scene, monkeypatch, tmp_path):
    monkeypatch.setattr(request, "LOADED_PIXELS", 1000)
    monkeypatch.setattr(segmenting, "WHOLE_PIXELS", 1000)
    image = da.from_array(np.tile(scene[0], (3, 3)), 256)
    viewer.add_image([image, image[::2, ::2]], scale=(2, 2))
    expected = np.asarray(ne.evidential_em(image, spacing=(2, 2)).labels)
    widget = bench.open()

    def look_at(centre):
        viewer.scene.camera.center, viewer.scene.camera.zoom = centre, 8

    look_at((200, 200))
    layer = bench.run(widget)
    for centre in [(200, 200), (800, 900)]:
        look_at(centre)
        bench.until(lambda centre=centre: layer.get_value(centre, world=True) and not widget.busy)
        top, left = (layer.translate / 2).astype(int)
        assert layer.data.size < expected.size
        np.testing.assert_array_equal(layer.data, expected[top:, left:][: layer.data.shape[0], : layer.data.shape[1]])
        assert not layer.metadata["napari_evidence"]["complete"]

    layer.data_setitem(tuple(np.array([[1, 2], [3, 3]])), 7)
    expected[top + 1 : top + 3, left + 3] = 7
    look_at((200, 200))
    bench.until(lambda: layer.get_value((200, 200), world=True) and not widget.busy)
    widget.write_labels(tmp_path / "labels.zarr")
    bench.settle(widget)
    np.testing.assert_array_equal(read_pyramid(tmp_path / "labels.zarr")[0], expected)


def test_coarse_seeds_on_a_lazy_image_and_a_cancelled_write(bench, viewer, scene, monkeypatch, tmp_path):
    monkeypatch.setattr(request, "LOADED_PIXELS", 1000)
    monkeypatch.setattr("napari_evidence.widgets.layers.seeds._MOST_PIXELS", scene[0].size // 4)
    image, seeds = da.from_array(scene[0], 64), strokes(scene[0].shape)
    viewer.add_image(image)
    widget = bench.open("K-means")
    widget.new_seeds.native.click()
    widget.seeds.value.data[...] = seeds[::2, ::2]
    np.testing.assert_array_equal(bench.run(widget).data, ne.kmeans(image, seeds=seeds).labels)
    assert isinstance(widget.outcome.inputs.overlays["seeds"], da.Array)
    np.testing.assert_array_equal(widget.outcome.inputs.overlays["seeds"], seeds)

    outcome = replace(widget.outcome, window=widget.outcome.request.view)
    (cancelled := threading.Event()).set()
    with pytest.raises(CancelledError):
        list(saving.write_labels(outcome, seeds, widget.corrections(), tmp_path / "labels.zarr", cancelled))
    assert not list(tmp_path.iterdir())


def test_visible_slice_comes_first(bench, viewer, monkeypatch):
    monkeypatch.setattr(segmenting, "LARGE_PIXELS", 1000)
    data = noise(10, 20, 24)
    viewer.add_image(data)
    viewer.dims.set_point(0, 7)
    widget = bench.open("K-means", axes="tyx")
    job = widget.job(widget.inputs.request(widget.chosen_options()), live=True)
    first, *_, last = [message for message in job if getattr(message, "role", "") == "segmentation"]
    assert (first.corner[0], len(first.data), first.complete, last.complete) == (7, 1, False, True)
    np.testing.assert_array_equal(last.data, ne.kmeans(data, batch_axis=0).labels)


def test_large_image_in_full_view_is_segmented_once(bench, viewer, scene, monkeypatch):
    monkeypatch.setattr(segmenting, "LARGE_PIXELS", 1000)
    monkeypatch.setattr(request, "VIEW_PIXELS", 100)
    monkeypatch.setattr(previews, "_PREVIEW_SECONDS", 0)
    monkeypatch.setattr(previews, "_PIXELS_PER_SECOND", 1)
    viewer.add_image(scene[0])
    widget = bench.open()
    viewer.reset_view()
    job = widget.job(widget.inputs.request(widget.chosen_options()), live=False)
    assert [message.complete for message in job if getattr(message, "role", "") == "segmentation"] == [True]
