"""Data that is read in blocks, on threads and on a cluster."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from dask.callbacks import Callback
from distributed import Client, LocalCluster, WorkerPlugin

import napari_evidence as ne
from napari_evidence.batch.formats import write_labels
from napari_evidence.batch.pyramid import read_pyramid, write_pyramid
from napari_evidence.core.tiling import tile_map


def test_a_pyramid_has_halved_levels_in_the_standard_order():
    labels = np.random.default_rng(0).integers(0, 300, (1100, 2, 600), np.uint16)
    write_pyramid("a.ome.zarr", da.from_array(labels, chunks=(700, 1, 333)), axes="xzy", spacing=(0.5, 3, 0.25))
    levels = read_pyramid("a.ome.zarr")
    assert len(levels) == 3
    for depth, level in enumerate(levels):
        np.testing.assert_array_equal(level, labels.transpose(1, 2, 0)[:, :: 2**depth, :: 2**depth])
    last = zarr.open_group("a.ome.zarr").attrs["multiscales"][0]["datasets"][-1]
    assert last["coordinateTransformations"] == [{"type": "scale", "scale": [3, 1, 2]}]


def test_napari_opens_a_pyramid():
    from napari.layers import Labels
    from napari_builtins.io import napari_get_reader

    write_pyramid("a.ome.zarr", np.ones((1100, 600), np.uint8), axes="yx")
    layer = Labels(napari_get_reader("a.ome.zarr")("a.ome.zarr")[0][0])
    assert layer.level_shapes.tolist() == [[1100, 600], [550, 300], [275, 150]]


def test_an_interrupted_pyramid_leaves_the_old_one(contents):
    def fail(block, block_id=None):
        if block_id == (1, 1):
            raise OSError("the disk is full")
        return block

    write_pyramid("a.ome.zarr", np.ones((20, 20), np.uint8), axes="yx")
    before = contents(".")
    with pytest.raises(OSError, match="disk is full"):
        write_pyramid("a.ome.zarr", da.zeros((20, 20), chunks=10).map_blocks(fail, dtype=float), axes="yx")
    assert contents(".") == before


def test_a_pyramid_never_replaces_a_folder_of_other_files(images):
    with pytest.raises(ValueError, match="other files"):
        write_pyramid("in", images["a"], axes="yx")


@pytest.mark.parametrize("source", ["a.zarr", "a.tif"])
def test_blocks_give_what_the_whole_image_gives(command, horse, table, all_is_large, source):
    image, truth = horse()
    zarr.create_array("a.zarr", data=image, chunks=(40, 50))
    tifffile.imwrite("a.tif", image, tile=(32, 32), compression="zlib")
    tifffile.imwrite("truth.tif", truth)
    command(f"segment {source} -o out --zarr --maps mass --binary --truth truth.tif --save-model model.npz")
    expected = ne.load_model("model.npz").apply(image)
    np.testing.assert_array_equal(read_pyramid("out/a_labels.ome.zarr")[0], expected.labels)
    np.testing.assert_array_equal(read_pyramid("out/a_binary.ome.zarr")[0], 255 * expected.foreground)
    np.testing.assert_allclose(read_pyramid("out/a_mass.ome.zarr")[0], expected.mass, atol=1e-6)
    assert float(table()[0]["accuracy"]) == pytest.approx((expected.labels == truth).mean())
    assert [path.name for path in Path("out").glob(".*")] == [".napari-evidence"]


def test_labels_maps_and_summary_share_one_pass(command, horse, all_is_large, monkeypatch):
    image = np.tile(horse()[0], (1, 9))
    zarr.create_array("a.zarr", data=image, chunks=(128, 256))
    read = []
    monkeypatch.setattr(tile_map, "read_tile", lambda *given, real=tile_map.read_tile: read.append(1) or real(*given))
    command("segment a.zarr -o out --method mixture")
    for_labels = len(read)
    command("segment a.zarr -o out --method mixture --maps probability,uncertainty --binary --overwrite")
    assert len(read) == 2 * for_labels == 2 * 5


def test_only_a_few_rows_of_blocks_are_held_at_once(command, horse, all_is_large):
    image = np.tile(horse()[0], (24, 2))[:, :256]
    zarr.create_array("a.zarr", data=image, chunks=(64, 64))
    ne.evidential_em(horse()[0], variant="published").model.save("model.npz")
    held = []

    def count(key, result, graph, state, worker):
        held.append(sum(value.nbytes for value in state["cache"].values() if isinstance(value, np.ndarray)))

    with dask.config.set(scheduler="synchronous"), Callback(posttask=count):
        command("segment a.zarr -o out --model model.npz")
    assert max(held) < 2 * image.nbytes  # The scores of all blocks would be twelve times the image.


def test_a_lazy_tiff_is_written_tile_by_tile(monkeypatch):
    monkeypatch.setattr("napari_evidence.batch.formats.tiff.writing.STRETCH", 1024)
    planes = np.random.default_rng(0).integers(0, 9, (2, 600, 1700), np.uint8)
    write_labels(Path("a.tif"), da.from_array(planes, chunks=400), axes="zyx")
    np.testing.assert_array_equal(tifffile.imread("a.tif"), planes)


def test_a_cluster_does_a_folder_and_outlives_a_killed_worker(command, images, tmp_path):
    class DieOnce(WorkerPlugin):
        """The first worker to have stored a block ends at once, with all the others that it holds."""

        def transition(self, key, start, finish, **_):
            if finish == "executing" and "dask.array" not in sys.modules:
                (tmp_path / "late").touch()
            if finish == "memory" and "store" in str(key):
                with suppress(FileExistsError):
                    (tmp_path / "died").touch(exist_ok=False)
                    (tmp_path / "died").write_text(" ".join(path.name for path in tmp_path.glob("out/*big*")))
                    os._exit(9)

    big = np.tile(images["a"], (38, 31))
    zarr.create_array("big.zarr", data=big, chunks=(1024, 1024))
    model = ne.evidential_em(images["a"], variant="published").model
    model.save("model.npz")

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster, set_as_default=False) as client:
        client.register_plugin(DieOnce())
        command(f"segment in big.zarr -o out --model model.npz --scheduler {cluster.scheduler_address}")
        assert "segment_item" in cluster.scheduler.task_prefixes
        client.wait_for_workers(2)  # A cluster closes badly while it is still replacing a worker.

    assert not Path("late").exists()  # A task's import of dask.array races with the worker's, which may then hang.
    assert Path("died").read_text() == ".blocks-big"
    np.testing.assert_array_equal(read_pyramid("out/big_labels.ome.zarr")[0], model.apply(big).labels)
    for name, image in images.items():
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}_labels.tif"), model.apply(image).labels)
