"""Object tables by command: all channels, growing and relating, pooling, blocks, and existing label files."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_evidence.batch.formats import describe_image, read_labels, write_labels
from napari_evidence.measure import numbering

Y, X = np.indices((90, 150))
CELL = X // 50 + 1
NUCLEI = CELL * (np.hypot(Y - 45, X % 50 - 25) < 10)
CELLS = CELL * (np.hypot((Y - 45) / 30, (X - 75) / 70) < 1)
FOCI = np.any([np.hypot(Y - y, X - x) < 2.5 for y, x in [(41, 22), (49, 28), (45, 125), (10, 10)]], axis=0)


def stain(values, seed=0):
    return (100 + values + np.random.default_rng(seed).normal(0, 5, values.shape)).astype(np.float32)


def column(rows, name):
    return [float(row[name]) for row in rows]


@pytest.fixture
def stains():
    return {"dna": stain(200 * (NUCLEI > 0)), "actin": stain(200 * (CELLS > 0), 1), "marker": 10 * CELL.astype("f4")}


def test_cells_from_the_channels_of_a_file(command, table, stains):
    metadata = {"axes": "CYX", "Channel": {"Name": list(stains)}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite("a.ome.tif", np.stack(list(stains.values())), metadata=metadata, photometric="minisblack")
    command("segment a.ome.tif -o nuclei --method kmeans --channel 0 --objects")
    command("segment a.ome.tif -o out --method kmeans --channel 1 --objects --grow-from nuclei/{name}_objects.tif")
    rows = table("out/objects.csv")
    assert column(rows, "mean_marker") == pytest.approx([10, 20, 30], abs=1)
    assert sum(column(rows, "size")) == pytest.approx((CELLS > 0).sum() / 4, rel=0.01)
    assert column(table("nuclei/objects.csv"), "x") == pytest.approx([12.5, 37.5, 62.5])
    assert {(row["name"], row["unit"]) for row in rows} == {("a", "micrometer")}


def test_cells_from_a_file_for_each_stain(command, table, stains):
    for field in ("a", "=é"):
        for name, image in stains.items():
            tifffile.imwrite(f"{field}_{name}.tif", image)
    command("segment a_dna.tif =é_dna.tif -o nuclei --method kmeans --objects")
    grown = "--grow-from nuclei/{name:actin=dna}_objects.tif --image marker={name:actin=marker}.tif"
    command(f"segment a_actin.tif =é_actin.tif -o out --method kmeans --objects {grown}")
    rows = table("out/objects.csv")
    assert [row["name"] for row in rows] == ["'=é_actin"] * 3 + ["a_actin"] * 3
    assert column(rows, "mean_marker") == pytest.approx([10, 20, 30] * 2, abs=1)
    assert [{name: row[name] for name in table("out/a_actin_objects.csv")[0]} for row in rows[3:]] == table(
        "out/a_actin_objects.csv"
    )
    assert {row["objects"] for row in table()} == {"3"}


def test_foci_are_counted_in_their_nuclei(command, table):
    tifffile.imwrite("foci.tif", stain(200 * FOCI))
    tifffile.imwrite("dna.tif", stain(200 * (NUCLEI > 0)))
    command("segment foci.tif -o foci --method kmeans --objects")
    command("segment dna.tif -o out --method kmeans --objects --children foci/foci_objects.tif")
    assert column(table("out/objects.csv"), "children") == [2, 0, 1]
    command("measure foci -o measured --parents out/dna_objects.tif")
    assert sorted(column(table("measured/objects.csv"), "parent")) == [0, 1, 1, 3]


def test_a_channel_keeps_its_index_and_ids_run_through_a_series(command, table, stains):
    frames = np.stack([np.stack([stains["marker"], stains["marker"], stains["dna"]])] * 2)
    tifffile.imwrite("a.tif", frames, imagej=True, metadata={"axes": "TCYX"})
    command("segment a.tif -o out --method kmeans --channel 2 --objects")
    rows = table("out/a_objects.csv")
    assert [(row["item"], row["label"]) for row in rows] == [(str(n // 3), str(n + 1)) for n in range(6)]
    assert column(rows, "mean_2") == pytest.approx([300] * 6, abs=2)
    assert column(rows, "max_0") == [10, 20, 30] * 2


def test_the_edge_of_the_mask_is_a_border(command, table, stains):
    tifffile.imwrite("a.tif", stains["dna"])
    tifffile.imwrite("mask.tif", (X < 125).astype(np.uint8))
    command("segment a.tif -o out --method kmeans --mask mask.tif --objects --drop-border")
    assert column(table("out/objects.csv"), "x") == [25, 75]


@pytest.mark.parametrize("flags", ["", "--no-split --drop-border"])
def test_blocks_give_the_objects_of_the_whole(command, table, flags, request, monkeypatch):
    centres = np.ones((200, 260), bool)
    centres[*(np.mgrid[12:190:22, 12:250:22].reshape(2, -1) + np.random.default_rng(0).integers(-3, 4, (2, 99)))] = (
        False
    )
    mask = ndimage.distance_transform_edt(centres) < 9.5
    mask[100:104, 5:255] |= bool(flags)
    tifffile.imwrite("a.tif", stain(200 * mask), tile=(32, 32))
    command(f"segment a.tif -o whole --method kmeans --background 1 --objects {flags}")
    request.getfixturevalue("all_is_large")
    monkeypatch.setitem(numbering.BLOCK_PIXELS, 2, 2**12)
    monkeypatch.setitem(numbering.HALO, 2, 32)
    command(f"segment a.tif -o out --method kmeans --background 1 --objects {flags}")
    whole, blocks = (np.asarray(read_labels(Path(folder, "a_objects.tif")).data) for folder in ("whole", "out"))
    np.testing.assert_array_equal(blocks > 0, whole > 0)
    assert blocks.max() == whole.max() == len(table("out/objects.csv")) > 30
    partner = ndimage.median(blocks, whole, np.arange(whole.max() + 1))
    assert (partner[whole] == blocks).mean() > 0.995
    assert column(table("out/objects.csv"), "pixels") == np.bincount(blocks.ravel())[1:].tolist()


def test_label_files_are_measured_where_they_lie(command, table, stains):
    Path("in").mkdir()
    write_labels(Path("in/a_labels.ome.zarr"), NUCLEI.astype(np.uint8) * 7, axes="yx", spacing=(2, 2), origin=(100, 0))
    tifffile.imwrite("in/b.tif", 0 * NUCLEI.astype(np.uint8))
    for name in "ab":
        tifffile.imwrite(f"{name}.tif", stains["marker"])
    assert "2 done" in command("measure in -o out --image {name}.tif")
    rows = table("out/objects.csv")
    assert [column(rows, name) for name in ("label", "mean", "y")] == [[7, 14, 21], [10, 20, 30], [190] * 3]
    assert column(table(), "objects") == [3, 0]
    assert "2 skipped" in command("measure in -o out --image {name}.tif")
    assert "--overwrite" in command("measure in -o out", status=1)
    command("measure in -o grown --grow-distance 4")
    assert column(table("grown/objects.csv"), "equivalent_diameter") == pytest.approx([2 * 23.3] * 3, abs=1)


def test_masks_and_classes_must_be_numbered_first(command, table, stains, contents):
    tifffile.imwrite("mask.tif", np.uint8(255) * (NUCLEI > 0))
    tifffile.imwrite("a.tif", stains["dna"])
    command("segment a.tif -o classes --method kmeans")
    before = contents("classes")
    assert "another folder" in command("measure mask.tif -o classes --overwrite", status=2)
    assert contents("classes") == before
    assert command("measure mask.tif classes/a_labels.tif -o out", status=1).count("--objects") == 2
    command("measure mask.tif classes -o out --objects")
    assert column(table(), "objects") == [3, 3]
    np.testing.assert_array_equal(tifffile.imread("out/mask_objects.tif"), NUCLEI)


@pytest.mark.parametrize(
    ("line", "message", "status"),
    [
        ("segment a.tif --parents a.tif", "needs --objects", 2),
        ("segment a.tif --objects --grow-from a.tif --eagerness 0.2", "--grow-from replaces", 2),
        ("measure a.tif --min-size 3", "needs --objects", 2),
        ("measure a.tif --image a.tif --image a.tif", "different name", 2),
        ("measure a.tif --image small.tif", "must be the same", 1),
    ],
)
def test_mistakes_are_named(command, line, message, status):
    tifffile.imwrite("a.tif", NUCLEI.astype(np.uint8))
    tifffile.imwrite("small.tif", NUCLEI[:50].astype(np.uint8))
    assert message in " ".join(command(f"{line} -o out", status=status).split())


def write_series(name, *images):
    with tifffile.TiffWriter(name) as file:
        for image in images:
            file.write(image)


def test_each_series_goes_with_the_same_series_of_another_file(command, table, stains):
    write_series("dna.ome.tif", stains["dna"], stains["dna"])
    write_series("marker.ome.tif", stains["marker"], 2 * stains["marker"])
    write_series("mask.ome.tif", np.uint8(X < 100), np.uint8(X >= 50))
    tifffile.imwrite("cells.tif", CELL.astype(np.uint8))
    beside = "--image marker=marker.ome.tif --mask mask.ome.tif --parents cells.tif"
    command(f"segment dna.ome.tif -o out --method kmeans --series all --objects {beside}")
    rows = table("out/objects.csv")
    assert column(rows, "parent") == [1, 2, 2, 3]
    assert column(rows, "mean_marker") == [10, 20, 40, 60]


def test_the_pooled_table_of_label_files_names_their_series(command, table):
    write_series("a.ome.tif", np.uint8(NUCLEI == 1), np.uint8(NUCLEI))
    command("measure a.ome.tif -o out --series all")
    assert [row["series"] for row in table()] == ["Image0", "Image1"]
    assert [row["series"] for row in table("out/objects.csv")] == ["Image0"] + ["Image1"] * 3


def test_a_name_without_the_text_to_replace_is_not_paired_with_itself(command, stains):
    tifffile.imwrite("a_Actin.tif", stains["actin"])
    line = "segment a_Actin.tif -o out --method kmeans --objects --image marker={name:actin=marker}.tif"
    assert "{name:actin=marker}.tif does not exist" in command(line, status=1)


def test_results_in_subfolders_are_measured(command, table, stains):
    tifffile.imwrite("a.tif", stains["dna"])
    command("segment a.tif -o results/monday --method kmeans --objects")
    assert "1 done" in command("measure results -o out --recursive")
    assert column(table(), "objects") == [3]


def test_a_mask_of_zeros_and_ones_is_not_measured_as_one_object(command, table):
    tifffile.imwrite("mask.tif", (NUCLEI > 0).astype(np.uint8))
    tifffile.imwrite("single.tif", (NUCLEI == 1).astype(np.uint8))
    assert "--objects" in command("measure mask.tif single.tif -o out", status=1)
    assert [row["label"] for row in table("out/objects.csv")] == ["1"]


def test_labels_in_another_format_take_the_images_pixel_size(command, table):
    import SimpleITK

    SimpleITK.WriteImage(SimpleITK.GetImageFromArray((NUCLEI > 0).astype(np.uint8)), "mask.nrrd")
    write_labels(Path("image.tif"), stain(NUCLEI), axes="yx", spacing=(2, 2), unit="um", background=None)
    command("measure mask.nrrd -o out --objects --image image.tif")
    assert [float(row["size"]) for row in table("out/objects.csv")] == [4 * np.sum(NUCLEI == 1)] * 3


def test_the_origin_follows_a_new_unit(command):
    write_labels(Path("a.ome.zarr"), NUCLEI, axes="yx", spacing=(1, 1), unit="um", origin=(100, 200))
    command("measure a.ome.zarr -o out --objects --spacing 1000,1000 --unit nm")
    written = describe_image(Path("out/a_objects.ome.zarr"))
    assert (written.unit, written.origin) == ("nanometer", pytest.approx({"y": 100_000, "x": 200_000}))
