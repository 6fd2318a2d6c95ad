"""Which images a run finds, what it calls them, and what goes with each."""

import shutil
import uuid
import zipfile
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import napari_evidence as ne
from napari_evidence.batch.cli.monitor import Monitor
from napari_evidence.batch.cli.outputs.records import results_in
from napari_evidence.batch.cli.plan import Plan
from napari_evidence.batch.cli.running import run
from napari_evidence.batch.formats import read_image, read_labels, write_labels
from napari_evidence.batch.pyramid import write_pyramid

RELEASED = Path(__file__).with_name("released-run.zip")
"""The folders `in` and `out` after version 0.1.0 ran `segment in -o out --binary --objects`. Never remake it."""


def box(left):
    """A bright box, whose place tells the images apart."""
    image = np.random.default_rng(left).integers(20, 40, (30, 40), np.uint8)
    image[8:20, left : left + 10] += 150
    return image


def shows(name, left, ending=".tif"):
    return np.array_equal(read_labels(Path(f"out/{name}_labels{ending}")).data == 2, box(left) > 99)


def write_ome_set(images, companion=False):
    """Each image is a list of (file name, plane). Every file carries the XML of them all, or points to it."""
    Path("in").mkdir()
    ids = {name: uuid.uuid4().urn for image in images for name, _ in image}
    xml = ""
    for number, image in enumerate(images):
        planes = "".join(
            f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1"><UUID FileName="{name}">{ids[name]}</UUID></TiffData>'
            for z, (name, _) in enumerate(image)
        )
        sizes = f'SizeX="40" SizeY="30" SizeZ="{len(image)}" SizeC="1" SizeT="1" PhysicalSizeX="{number + 1}"'
        xml += (
            f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{planes}</Pixels></Image>'
        )
    root = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'
    if companion:
        Path("in/.set.companion.ome").write_text(root.format("urn:uuid:0", xml))
        xml = '<BinaryOnly MetadataFile=".set.companion.ome" UUID="urn:uuid:0"/>'
    for name, plane in (pair for image in images for pair in image):
        tifffile.imwrite(f"in/{name}", plane, description=root.format(ids[name], xml), metadata=None)


@pytest.mark.parametrize("companion", [False, True])
def test_each_file_of_an_ome_set_gives_its_own_position(command, table, companion):
    write_ome_set([[("p0.ome.tif", box(3))], [("p1.ome.tif", box(20))]], companion)
    command("segment in -o out --method kmeans")
    assert shows("p0", 3) and shows("p1", 20)
    assert [(float(row["size"]), row["notes"]) for row in table()[1::2]] == [(120, ""), (480, "")]


@pytest.mark.parametrize("lazy", [False, True])
def test_an_image_that_spans_files_is_done_once_and_again_when_one_changes(command, lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    write_ome_set([[("z0.ome.tif", box(3)), ("z1.ome.tif", box(20))]])
    assert "1 done, 0 skipped" in command("segment in -o out --method kmeans")
    np.testing.assert_array_equal(tifffile.imread("out/z0_labels.tif") == 2, [box(3) > 99, box(20) > 99])
    assert "1 skipped" in command("segment in -o out --method kmeans")
    tifffile.imwrite("in/z1.ome.tif", box(9), description=tifffile.tiffcomment("in/z1.ome.tif"), metadata=None)
    assert "another input" in command("segment in -o out --method kmeans", status=1)
    Path("in/z1.ome.tif").unlink()
    assert "z1.ome.tif, which is missing" in command("segment in -o again", status=1)


def write_plate(name, wells):
    plate = zarr.open_group(name, mode="w", zarr_format=2)
    plate.attrs.update({"bioformats2raw.layout": 3, "plate": {"wells": [{"path": well} for well in wells]}})
    for well, images in wells.items():
        plate.require_group(well).attrs["well"] = {"images": [{"path": str(n)} for n in range(len(images))]}
        for number, image in enumerate(images):
            write_pyramid(f"{name}/{well}/{number}", image, axes="yx", background=None)


def test_a_plate_is_an_input_and_its_images_keep_their_wells(command, table):
    write_plate("plate.zarr", {"A/1": [box(3), box(9)], "B/12": [box(20)]})
    command("segment plate.zarr/B/12/0 -o out --method kmeans")
    assert "2 done, 1 skipped" in command("segment plate.zarr -o out --method kmeans")
    assert "2 skipped" in command("segment plate.zarr/A -o out --method kmeans")
    found = [(row["name"], row["well"]) for row in table()[::2]]
    assert found == [("plate_A1_0", "A1"), ("plate_A1_1", "A1"), ("plate_B12_0", "B12")]
    assert shows("plate_A1_1", 9, ".ome.zarr") and shows("plate_B12_0", 20, ".ome.zarr")
    command("segment plate.zarr -o masked --method kmeans --mask out/{name}_labels.ome.zarr")
    write_plate("later.zarr", {"A/1": [box(4), box(10)], "B/12": [box(21)]})
    assert "3 done" in command("change plate.zarr later.zarr -o changed")


def test_a_damaged_plate_or_a_lost_well_does_not_stop_the_rest(command, table):
    write_plate("in/good.zarr", {"A/1": [box(3)], "A/2": [box(9)]})
    write_plate("in/bad.zarr", {"A/1": [box(3)]})
    shutil.rmtree("in/good.zarr/A/2")
    Path("in/bad.zarr/.zattrs").write_text('{"plate": {"we')
    command("segment in -o out --method kmeans", status=1)
    assert {row["name"]: row["status"] for row in table()} == {
        "good_A1_0": "done",
        "good_A2_0": "failed",
        "bad": "failed",
    }


def test_all_the_series_of_a_tiff_with_a_mask_for_each(command, table):
    with tifffile.TiffWriter("a.ome.tif") as file:
        for left in (3, 20):
            file.write(box(left), metadata={"Name": f"at {left}"})
    command("segment a.ome.tif -o out --method kmeans --series all")
    assert shows("a_s0", 3) and shows("a_s1", 20)
    assert [row["series"] for row in table()[::2]] == ["at 3", "at 20"]
    assert "1 skipped" in command("segment a.ome.tif -o out --method kmeans")
    command("segment a.ome.tif -o masked --method kmeans --series all --mask out/{name}_labels.tif")
    np.testing.assert_array_equal(tifffile.imread("masked/a_s1_labels.tif") > 0, box(20) > 99)


def save(files):
    for name, image in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(name)


def test_one_more_folder_does_not_rename_what_is_done(command, table):
    save({"monday/x.png": box(3), "tuesday/x.png": box(20)})
    command("segment monday -o out --method kmeans")
    assert "1 done, 1 skipped" in command("segment monday tuesday -o out --method kmeans")
    assert "1 skipped" in command("segment -o out --method kmeans", str(Path("tuesday").absolute()))
    assert [row["name"] for row in table()[::2]] == ["tuesday_x", "x"]
    assert shows("x", 3) and shows("tuesday_x", 20)


def test_subfolders_are_searched_when_asked(command, table):
    save({"in/a/day/x.png": box(3), "in/b/day/x.png": box(20), "in/y.png": box(9)})
    save({f"masks/{name}.bmp": np.indices((30, 40))[0] >= top for top, name in enumerate(("a/day/x", "b/day/x", "y"))})
    Path("in/a/loop").symlink_to(Path("in").absolute())
    assert "1 done" in command("segment in -o in/first --method kmeans")
    assert "3 done" in command("segment in -o out --method kmeans --recursive --mask masks")
    left_out = {row["name"]: (tifffile.imread(f"out/{row['name']}_labels.tif") == 0).sum() for row in table()}
    assert left_out == {"a_day_x_png": 0, "b_day_x_png": 40, "y": 80}


@pytest.mark.parametrize("lazy", [False, True])
def test_a_folder_of_slices_is_a_volume_in_the_order_of_their_numbers(command, table, lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    save({f"stack/z{z}.png": box(z) for z in (8, 9, 10)} | {f"truth/{z}.png": box(z) > 99 for z in (8, 9, 10)})
    line = "segment stack -o out --method kmeans --slices --spacing 3,1,1 --unit um --truth truth"
    assert "accuracy 100.00%" in command(line)
    np.testing.assert_array_equal(tifffile.imread("out/stack_labels.tif") == 2, [box(z) > 99 for z in (8, 9, 10)])
    assert (float(table()[1]["size"]), table()[1]["unit"]) == (3 * 360, "micrometer")
    save({"stack/z10.png": box(3)[:20]})
    assert "z10.png has shape" in command(f"{line} --overwrite", status=1)
    save({"stack/overview.png": box(3)})
    assert "differ only in their numbers" in command(f"{line} --overwrite", status=1)


def test_maps_may_be_asked_for_one_by_one(command, images):
    command("segment in/a.tif -o out --maps mass --maps uncertainty,conflict")
    assert {path.stem for path in Path("out").glob("a_*")} == {"a_labels", "a_mass", "a_uncertainty", "a_conflict"}


@pytest.mark.parametrize("name", ["a.tif", "a.zarr", "a.nii"])
@pytest.mark.parametrize("background", [1, 2])
def test_our_own_labels_as_a_mask_mean_their_foreground(command, name, background):
    (
        write_labels
        if name != "a.nii"
        else lambda path, image, **_: nibabel.save(nibabel.Nifti1Image(image, None), path)
    )(Path(name), box(3), axes="yx")
    command(f"segment {name} -o first --method kmeans --background {background}")
    (mask,) = Path("first").glob("a_labels*")
    if name != "a.nii":  # TIFF and Zarr say so themselves, wherever they are moved.
        mask = mask.rename(mask.name)
    command(f"segment {name} -o out --method kmeans --mask {mask}")
    np.testing.assert_array_equal(read_labels(Path("out", mask.name)).data > 0, (box(3) > 99) == (background == 1))


def test_a_model_remembers_its_channels_and_the_names_of_its_classes(command, table):
    tifffile.imwrite("two.tif", np.stack([box(20), box(3)]), imagej=True, metadata={"axes": "CYX"})
    tifffile.imwrite("one.tif", box(9))
    command("segment two.tif -o first --method kmeans --channel 1 --save-model model.npz")
    replace(ne.load_model("model.npz"), class_names=("glass", "=cells")).save("model.npz")
    command("segment two.tif one.tif -o out --model model.npz")
    assert shows("two", 3) and shows("one", 9)
    assert [row["class_name"] for row in table()[:2]] == ["glass", "'=cells"]
    command("segment two.tif -o out --model model.npz --channel 0 --overwrite")
    assert shows("two", 20)


def test_seeds_on_several_files_train_one_model_for_all(command):
    inside, outside = np.zeros((2, 30, 40), np.uint8)
    inside[12:15, 5:11], outside[24:27, 5:35] = 5, 1
    save(
        {
            "in/a.png": box(3),
            "in/a_seeds.png": inside,
            "in/b.png": box(9),
            "in/b_seeds.png": outside,
            "in/c.png": box(20),
        }
    )
    line = "segment in -o out --seeds {name}_seeds.png --scope all"
    assert "--save-model" in command(line.replace("out", "alone"), status=1)
    assert "3 done" in command(f"{line} --save-model model.npz")
    assert ne.load_model("model.npz").class_ids == (1, 5)
    assert ((tifffile.imread("out/c_labels.tif") == 5) == (box(20) > 99)).mean() > 0.97


def test_processes_give_the_files_that_threads_give(command, contents, monkeypatch):
    save({f"in/{left}.png": box(left) for left in range(4)})
    Path("in/bad.png").write_text("not an image")
    command("segment in -o threads --method kmeans", status=1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    monkeypatch.setattr("napari_evidence.batch.cli.workers.MANY_FILES", 2)
    monkeypatch.setattr("napari_evidence.batch.cli.jobs.load", None)  # Only another process can now read a file.
    assert "4 done, 0 skipped, 1 failed" in command("segment in -o processes --method kmeans", status=1)
    assert contents("processes") == contents("threads")


def test_a_run_can_be_followed_and_stopped(table):
    class StopEarly(Monitor):
        def advance(self, what, done, total):
            if (what, done) == ("Files", 2):
                self.stop.set()

    save({f"in/{left:02}.png": box(left) for left in range(25)})
    assert not run([Path("in")], Plan(Path("out"), "kmeans"), StopEarly())
    done = results_in(Path("out"))
    assert 2 <= len(done) == len(table()) // 2 < 25
    assert all(read_image(image).data.shape == read_labels(labels).data.shape for image, labels in done)
    assert run([Path("in")], Plan(Path("out"), "kmeans"), Monitor())


def test_a_folder_of_the_first_release_is_recognised_and_nothing_in_it_is_lost(command, table, contents):
    with zipfile.ZipFile(RELEASED) as archive:
        archive.extractall()
    before, rows = contents("out"), table()
    results = {path: data for path, data in before.items() if path.name.startswith(("a_", "b_", "input-"))}
    assert len(results) > 10
    assert command("segment in -o out --binary --objects", status=1).count("so it was kept") == 2
    assert contents("out") == before

    save({"more/a.png": box(3)})
    assert "1 done, 0 skipped, 2 failed" in command("segment in more out -o out --binary --objects", status=1)
    assert results.items() <= contents("out").items()
    assert all(any(row.items() <= now.items() for now in table()) for row in rows)

    command("segment in/a.tif -o masked --method kmeans --mask out/a_labels.tif")
    np.testing.assert_array_equal(tifffile.imread("masked/a_labels.tif") > 0, tifffile.imread("out/a_binary.tif") > 0)
    assert "3 done" in command("segment in more -o out --overwrite")
    assert sorted({row["name"] for row in table()}) == ["a", "b", "more_a"]
