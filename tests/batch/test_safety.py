"""Nothing is lost, whatever goes wrong."""

import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_evidence.batch.tables import write_csv
from napari_evidence.core.atomic import whole_or_nothing


def test_bad_files_are_named_and_the_rest_are_done(command, images, table):
    Path("in/empty.tif").touch()
    Path("in/text.png").write_text("not an image")
    Path("in/notes.txt").write_text("not an input")
    printed = command("segment in gone.tif -o out", status=1)
    assert all(words in printed for words in ("empty.tif: the file is empty", "text.png", "gone.tif: there is no"))
    status = {row["name"]: row["status"] for row in table()}
    assert status == dict.fromkeys("abc", "done") | dict.fromkeys(("empty", "text", "gone"), "failed")


def test_a_second_run_skips_only_what_matches(command, images, contents):
    command("segment in -o out")
    first = contents("out")
    assert "0 done, 3 skipped" in command("segment in -o out --classes 2")
    assert "other options" in command("segment in -o out --classes 3", status=1)
    assert contents("out") == first

    tifffile.imwrite("in/a.tif", images["b"])
    Path("out/c_labels.tif").unlink()
    assert "1 done, 1 skipped, 1 failed" in command("segment in -o out", status=1)
    assert "1 done, 2 skipped" in command("segment in -o out --overwrite")
    assert Path("out/a_labels.tif").read_bytes() == Path("out/b_labels.tif").read_bytes()


def test_a_changed_model_or_mask_does_not_match(command, images):
    for source in "ab":
        command(f"segment in/{source}.tif -o fit --save-model model.npz --overwrite")
        assert "1 done" in command("segment in/c.tif -o out --model model.npz --overwrite")
    for level in (50, 100):
        tifffile.imwrite("mask.tif", images["a"] > level)
        assert "1 done" in command("segment in/c.tif -o out --mask mask.tif --overwrite")


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize(("name", "status"), [("a_labels.tif", 1), ("summary.csv", 2), ("sheet.png", 2)])
def test_the_users_files_are_not_overwritten(command, images, name, status, earlier_run):
    Path("out").mkdir()
    if earlier_run:
        command("segment in -o out")
    Path("out", name).write_text("mine")
    assert "--overwrite" in command("segment in -o out", status=status)
    assert Path("out", name).read_text() == "mine"
    command("segment in -o out --overwrite")
    assert Path("out", name).read_bytes() != b"mine"


def test_outputs_of_old_options_do_not_linger(command, images):
    command("segment in/a.tif -o out --maps uncertainty")
    command("segment in/a.tif -o out --classes 3 --overwrite")
    assert not Path("out/a_uncertainty.tif").exists()


def test_the_summary_keeps_earlier_runs_and_outputs_are_not_inputs(command, images, table):
    command("segment in/a.tif -o in")
    command("segment in/b.tif -o in")
    assert {row["name"] for row in table("in/summary.csv")} == {"a", "b"}
    assert "1 done, 2 skipped, 0 failed" in command("segment in -o in")


def test_inputs_with_one_name_get_outputs_of_their_own(command, images, table):
    Path("more/in").mkdir(parents=True)
    shutil.copy("in/b.tif", "more/A.tif")
    shutil.copy("in/c.tif", "more/in/a.tif")
    Image.fromarray(images["b"]).save("in/a.png")
    command("segment in/a.tif in/a.png more/A.tif more/in/a.tif ./in/a.tif -o out")
    assert len({path.name.lower() for path in Path("out").glob("*_labels.tif")}) == 4
    assert len({row["file"] for row in table()}) == 4


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-2;=3", "[red]é 核"])
def test_names_stay_text(command, images, table, name):
    Path("in/a.tif").rename(f"in/{name}.tif")
    command("segment in -o out")
    assert Path(f"out/{name}_labels.tif").exists()
    assert (name if name[0] == "[" else f"'{name}") in {row["name"] for row in table()}


def test_table_cells(table):
    write_csv("a.csv", [{"name": " =1", "mean": (-1.5, np.nan)}, {"extra": "a,\nb"}])
    assert table("a.csv") == [
        {"name": "' =1", "mean_0": "-1.5", "mean_1": "", "extra": ""},
        {"name": "", "mean_0": "", "mean_1": "", "extra": "a,\nb"},
    ]


DIE_AT_RENAME = """
import os, pathlib, sys
from napari_evidence.batch.cli import app

fatal, replace = sys.argv.pop(1), pathlib.Path.replace
pathlib.Path.replace = lambda self, target: os._exit(9) if target.name == fatal else replace(self, target)
app()
"""


@pytest.mark.parametrize("fatal", ["b_mass.tif", "sheet.png"])
def test_a_killed_run_resumes_to_the_same_files(command, images, contents, fatal):
    line = "segment in --maps mass -o"
    command(f"{line} unbroken")
    assert subprocess.run([sys.executable, "-c", DIE_AT_RENAME, fatal, *line.split(), "out"]).returncode == 9
    assert Path("out/b_labels.tif").exists()
    assert not Path("out", fatal).exists()
    command(f"{line} out")
    assert contents("out") == contents("unbroken")


@pytest.mark.parametrize("flags", ["--truth out/a_labels.tif", "--mask out/a_binary.tif", "--save-model in/a.tif"])
def test_overwriting_spares_what_the_run_reads(command, images, contents, flags):
    command("segment in/a.tif -o out --binary")
    before = contents(".")
    assert "is read by this run" in command(f"segment in/a.tif -o out --overwrite {flags}", status=2)
    assert contents(".") == before


def test_one_complex_image_does_not_stop_a_shared_model(command, images):
    tifffile.imwrite("in/d.tif", images["a"].astype(np.complex64))
    printed = command("segment in -o out --save-model model.npz", status=1)
    assert "d.tif: its values are of type complex64" in printed
    assert "3 done" in printed


def test_a_full_disk_leaves_no_part_of_a_nifti(command, horse, monkeypatch):
    def write_a_part(image, path):
        path.write_bytes(b"part")
        raise OSError("No space left on device")

    nibabel.Nifti1Image(horse()[0], np.eye(4)).to_filename("a.nii")
    monkeypatch.setattr(nibabel.Nifti1Image, "to_filename", write_a_part)
    assert "No space" in command("segment a.nii -o out", status=1)
    assert not list(Path("out").glob("*.nii.gz"))


def test_a_folder_that_cannot_be_replaced_is_kept(monkeypatch, contents):
    def locked(path, target):
        raise PermissionError

    Path("kept").mkdir()
    Path("kept/old").write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(PermissionError, match="close any program"), whole_or_nothing("kept") as partial:
        partial.mkdir()
    assert contents(".") == {Path("kept/old"): b"old"}


def test_results_in_another_format_do_not_clear_the_old_ones_unasked(command, images, contents):
    command("segment in/a.tif -o out --objects")
    before = contents("out")
    assert "--overwrite" in command("segment in/a.tif -o out --zarr", status=1)
    assert contents("out") == before
    command("segment in/a.tif -o out --zarr --overwrite")
    assert [path.name for path in Path("out").glob("a_*")] == ["a_labels.ome.zarr"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("shape in --max-iterations 2", "shape in --max-iterations 2 --prior out/shape_prior.tif"),
        ("measure mask.tif --objects", "measure mask.tif --parents out/mask_objects.tif"),
    ],
)
def test_overwriting_spares_the_prior_and_the_parents_that_it_reads(command, images, contents, first, second):
    tifffile.imwrite("mask.tif", np.uint8(images["a"] > 128))
    command(f"{first} -o out")
    before = contents("out")
    assert "is read by this run" in command(f"{second} -o out --overwrite", status=2)
    assert contents("out") == before


def test_overwriting_spares_an_image_that_is_named_like_a_report(command, images, contents):
    Image.fromarray(images["a"]).save("in/sheet.png")
    before = contents("in")
    assert "is read by this run" in command("segment in -o in --method kmeans --overwrite", status=2)
    assert contents("in") == before
