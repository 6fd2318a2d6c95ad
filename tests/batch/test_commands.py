"""The commands give what the functions give."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_evidence as ne
from napari_evidence.batch.cli.plan import METHODS
from napari_evidence.batch.cli.reproduce import OUTPUTS
from napari_evidence.core.simulation import change_pair, shape_stack


def labels(name, kind="labels"):
    return tifffile.imread(f"out/{name}_{kind}.tif")


@pytest.mark.parametrize(
    ("flags", "method", "options"),
    [
        ("", "evidential", {}),
        ("--alpha 0.7 --sensitivity -0.4", "evidential", {"alpha": 0.7, "sensitivity": -0.4}),
        ("--variant published --rule yager", "evidential", {"variant": "published", "rule": "yager"}),
        ("--method mixture --max-iterations 3", "mixture", {"max_iterations": 3}),
        ("--method kmeans --classes 3", "kmeans", {"classes": 3}),
    ],
)
def test_segment_equals_the_function(command, images, flags, method, options):
    command(f"segment in -o out {flags}")
    for name, image in images.items():
        np.testing.assert_array_equal(labels(name), METHODS[method](image, **options).labels)
    assert options.items() <= json.loads(Path("out/run.json").read_text())["options"].items()


def test_seeds_mask_and_truth_by_pattern(command, horse, table):
    image, truth = horse()
    seeds, mask = np.zeros_like(truth), np.indices(truth.shape)[0] > 9
    seeds[::9, ::9] = np.uint8([0, 2, 7])[truth[::9, ::9]]
    Path("in").mkdir()
    for name, array in {"a": image, "a_seeds": seeds, "a_truth": truth == 2, "mask": mask}.items():
        Image.fromarray(array).save(f"in/{name}.png")
    printed = command("segment in -o out --seeds in/{name}_seeds.png --mask in/mask.png --truth {name}_truth.png")
    expected = ne.evidential_em(image, seeds=seeds, mask=mask)
    np.testing.assert_array_equal(labels("a"), expected.labels)
    accuracy = ((expected.labels == 7) == (truth == 2))[mask].mean()
    assert f"{accuracy:.2%}" in printed
    assert [(row["name"], row["class_id"]) for row in table()] == [("a", "2"), ("a", "7")]
    assert float(table()[0]["accuracy"]) == pytest.approx(accuracy)


def test_an_ambiguous_truth_names_the_flag_that_settles_it(command, images):
    tifffile.imwrite("truth.tif", images["a"] // 64)
    assert "--truth-is objects" in command("segment in/a.tif -o out --truth truth.tif", status=1)
    assert not Path("out/a_labels.tif").exists()
    assert "Mean accuracy" in command("segment in/a.tif -o out --truth truth.tif --truth-is objects")


def test_class_prior(command, horse):
    image, truth = horse()
    prior = np.where([truth == 1, truth == 2], np.float32(0.8), np.float32(0.2))
    tifffile.imwrite("a.tif", image)
    tifffile.imwrite("atlas.tif", prior)
    command("segment a.tif -o out --class-prior atlas.tif")
    np.testing.assert_array_equal(labels("a"), ne.evidential_em(image, class_prior=prior).labels)


def test_maps_binary_and_objects(command, images, table):
    command("segment in/a.tif -o out --maps uncertainty,mass --binary --objects")
    expected = ne.evidential_em(images["a"])
    np.testing.assert_array_equal(labels("a", "mass"), expected.mass)
    np.testing.assert_array_equal(labels("a", "uncertainty"), expected.uncertainty)
    np.testing.assert_array_equal(labels("a", "binary"), 255 * expected.foreground)
    np.testing.assert_array_equal(labels("a", "objects"), ne.objects(expected.foreground, guide=images["a"]).labels)
    assert len(table("out/a_objects.csv")) == labels("a", "objects").max() > 0


def test_a_pooled_model_is_saved_frozen_and_adapted(command, images):
    command("segment in -o out --save-model model.npz")
    pooled = ne.evidential_em(list(images.values()), batch_axis=0, shared_model=True)
    np.testing.assert_array_equal([labels(name) for name in images], pooled.labels)
    assert "3 skipped" in command("segment in -o out --save-model model.npz")
    assert "--overwrite" in command("segment in/a.tif -o other --save-model model.npz", status=2)

    dim = images["a"] * np.float32(0.7)
    tifffile.imwrite("dim.tif", dim)
    for flags, options in {"": {}, "--adapt": {"adapt": True}, "--sensitivity 0.5": {"sensitivity": 0.5}}.items():
        command(f"segment dim.tif -o out --overwrite --model model.npz {flags}")
        np.testing.assert_array_equal(labels("dim"), pooled.model.apply(dim, **options).labels)


def test_a_pool_too_large_for_memory_is_thinned(command, images, monkeypatch):
    monkeypatch.setattr("napari_evidence.batch.cli.pooling.POOL_BYTES", images["a"].nbytes)
    printed = command("segment in -o out --save-model model.npz")
    assert "2 of the 3 inputs" in printed
    assert "3 done" in printed


def test_doubtful_images_come_first_on_the_sheet(command, images, table):
    tifffile.imwrite("in/z.tif", np.full((40, 50), 7, np.uint8))
    command("segment in -o out")
    assert [bool(row["notes"]) for row in table()[::2]] == [False, False, False, True]
    sheet = np.asarray(Image.open("out/sheet.png"))
    assert sheet[50:200, 20:220].max() < 9 < sheet[50:200, 250:450].std()


@pytest.fixture
def hands():
    images, truth, prior = shape_stack(6)
    images, truth, prior = images[:, ::2, ::2], truth[:, ::2, ::2], (255 * prior[::2, ::2]).astype(np.uint8)
    Path("hands").mkdir()
    for number, (image, wanted) in enumerate(zip(images, truth, strict=True)):
        Image.fromarray(image).save(f"hands/hand_{number:02}.png")
        Image.fromarray(wanted == 2).save(f"hands/hand_{number:02}_seg.png")
    Image.fromarray(prior).convert("LA").save("hands/model_init.png")
    return images, truth, prior


@pytest.mark.parametrize("held", [2**30, 0])
def test_shape_equals_the_function(command, hands, held, monkeypatch):
    monkeypatch.setattr("napari_evidence.batch.cli.stacks.POOL_BYTES", held)
    images, truth, prior = hands
    line = "shape hands -o out --prior hands/model_init.png --truth hands/{name}_seg.png --maps probability"
    printed = command(line)
    expected = ne.shape_em(images, prior=prior, channel_axis=-1)
    np.testing.assert_array_equal([labels(f"hand_{number:02}") for number in range(6)], expected.labels)
    np.testing.assert_array_equal(labels("hand_03", "probability"), expected.probability[:, 3])
    np.testing.assert_array_equal(tifffile.imread("out/shape_prior.tif"), expected.prior)
    assert f"{(expected.labels == truth).mean():.2%}" in printed
    assert "6 skipped" in command(line)
    Path("hands/hand_05.png").write_bytes(Path("hands/hand_04.png").read_bytes())
    assert "0 skipped" in command(f"{line} --overwrite")


def test_shape_from_one_stack_and_from_its_saved_model(command, hands):
    tifffile.imwrite("stack.tif", hands[0])
    command("shape stack.tif -o out --save-model shape.npz")
    expected = ne.shape_em(hands[0], channel_axis=-1)
    np.testing.assert_array_equal(labels("stack"), expected.labels)
    command("shape hands/hand_02.png -o out --model shape.npz")
    np.testing.assert_array_equal(labels("hand_02"), expected.model.apply(hands[0][2:3], channel_axis=-1).labels[0])
    assert "napari-evidence shape" in command("segment stack.tif -o other --model shape.npz", status=2)


def test_shape_takes_files_of_other_sizes_and_reports_odd_ones(command, hands, table):
    Path("in").mkdir()
    for name, image, dots in zip("abc", (hands[0][0], hands[0][1][4:], hands[0][2]), (1, 2, 4), strict=True):
        tifffile.imwrite(f"in/{name}.tif", image, resolution=(dots, dots), resolutionunit="centimeter")
    tifffile.imwrite("in/grey.tif", hands[0][3][..., 0])
    assert "grey.tif: its axes or channels differ" in command("shape in -o out --maps probability", status=1)
    assert labels("b", "probability").shape == (2, 60, 64)
    assert [int(row["pixels"]) / float(row["size"]) for row in table()[:6:2]] == [1, 4, 16]


def test_change_equals_the_function(command):
    before, after, _ = (array[::2, ::2] for array in change_pair())
    tifffile.imwrite("before.tif", before)
    tifffile.imwrite("after.tif", after)
    expected = ne.detect_change(before, after, sensor="radar")
    for flags in ("--sensor radar", "--save-model change.npz", "--model change.npz"):
        command(f"change before.tif after.tif -o out --maps direction --overwrite {flags}")
        np.testing.assert_array_equal(labels("before"), expected.labels)
        np.testing.assert_array_equal(labels("before", "direction"), expected.direction)


def test_reproduce(command, hands, table):
    printed = command("reproduce -o out --hands hands")
    assert all(Path("out", name).stat().st_size for name in OUTPUTS)
    wrong = {
        row["method"]: float(row["wrong"]) for row in table("out/standard_vs_evidential.csv") if row["noise"] == "0.2"
    }
    assert wrong["Evidential EM, published"] < wrong["Standard EM"] / 2
    published = ne.shape_em(hands[0], variant="published", prior=hands[2], channel_axis=-1)
    assert f"{(published.labels == hands[1]).mean():.2%}" in printed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method kmeans --alpha 0.5", "--alpha is not an option"),
        ("--alpha 2", "--alpha"),
        ("--adapt", "needs --model"),
        ("--model in/a.tif --classes 3", "--model replaces"),
        ("--model in/a.tif", "not a napari-evidence model"),
        ("--min-size 5", "needs --objects"),
        ("--ignore 0", "needs --truth"),
        ("--spacing 0,1", "--spacing takes"),
        ("--axes yy", "--axes takes"),
        ("--channel red", "--channel takes"),
    ],
)
def test_flags_that_make_no_sense_stop_the_run_at_once(command, images, flags, message):
    assert message in command(f"segment in -o out {flags}", status=2)
    assert not Path("out").exists()


def test_help_loads_nothing_heavy():
    script = """
import sys
from napari_evidence.batch.cli import app
app(["segment", "--help"], standalone_mode=False)
sys.exit(sorted({"numba", "qtpy", "napari", "dask", "scipy"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"alpha" in done.stdout


def test_a_folder_stands_for_its_files_of_the_same_names(command, images):
    Path("masks").mkdir()
    rows = np.indices(images["a"].shape)[0]
    for first, name in enumerate(("a.tif", "b.tiff", "c.tif")):
        tifffile.imwrite(f"masks/{name}", rows > first)
    command("segment in -o out --mask masks")
    for first, name in enumerate("abc"):
        np.testing.assert_array_equal(labels(name) > 0, rows > first)


def test_the_clusters_of_a_pooled_fit_are_paired_with_the_classes_of_a_truth(command):
    bands = np.indices((30, 60))[1] // 20
    tifffile.imwrite("a.tif", np.random.default_rng(0).normal(100 * bands, 5).astype(np.float32))
    tifffile.imwrite("truth.tif", np.uint8([3, 1, 2])[bands])
    line = "segment a.tif -o out --method kmeans --classes 3 --truth truth.tif --save-model model.npz"
    assert "accuracy 100.00%" in command(line)
