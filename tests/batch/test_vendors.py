"""The formats of microscopes and scanners, against their own libraries."""

import re
import struct
import subprocess
import sys
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from batch import vendors
from pylibCZIrw import czi

from napari_evidence.batch.formats import Layout, describe_image, read_image
from napari_evidence.batch.formats.raster import in_order

FIELDS = vendors.two_fields()
VOLUME = FIELDS[0, 0]
MICROSCOPES = {
    "a.nd2": vendors.write_nd2,
    "a.lif": vendors.write_lif,
    "a.czi": vendors.write_czi,
    "a.h5": vendors.write_hdf5,
}


def grid(image):
    return pytest.approx((*image.GetSize(), *image.GetSpacing(), *image.GetOrigin(), *image.GetDirection()), abs=1e-4)


@pytest.mark.parametrize("read", [read_image, describe_image])
@pytest.mark.parametrize("name", MICROSCOPES)
def test_a_microscopes_file_has_its_series_axes_sizes_and_names(name, read, all_is_large, monkeypatch):
    monkeypatch.setattr("napari_evidence.batch.formats.blocks.LAZY_FROM", 2**27)
    MICROSCOPES[name](name, FIELDS)
    assert "first of 2 series" in read(Path(name)).notes[0]
    for series, field in enumerate(FIELDS):
        raster = read(Path(name), Layout(series=series))
        np.testing.assert_array_equal(in_order(raster.data, raster.axes, "czyx")[0], field)
        assert raster.spacing_along("zyx") == pytest.approx(vendors.SPACING)
        assert (raster.unit, raster.channel_names) == ((None, ()) if name == "a.h5" else ("micrometer", vendors.NAMES))


@pytest.mark.parametrize("name", MICROSCOPES)
def test_all_the_series_of_a_file_are_segmented(command, table, name):
    MICROSCOPES[name](name, FIELDS)
    command(f"segment {name} -o out --series all --method kmeans")
    for series, field in enumerate(FIELDS):
        np.testing.assert_array_equal(tifffile.imread(f"out/a_s{series}_labels.tif") == 2, field[0] > 500)
    assert [row["series"][-1] for row in table()] == list("0011")
    assert float(table()[1]["size"]) == pytest.approx((VOLUME > 500).sum() * np.prod(vendors.SPACING))


def test_a_vertical_scan_is_a_plane():
    vendors.write_lif("a.lif", FIELDS, dimensions=(4, 3, 1))
    raster = read_image(Path("a.lif"))
    assert (raster.axes, raster.spacing_along("yx")) == ("tcyx", pytest.approx((0.5, 0.5)))
    np.testing.assert_array_equal(raster.data[:, 0], VOLUME)


def test_a_colour_czi_is_red_green_blue():
    rgb = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    with czi.create_czi("a.czi") as file:
        file.write(rgb[..., ::-1])
    assert read_image(Path("a.czi")).colour
    np.testing.assert_array_equal(read_image(Path("a.czi")).data, rgb)


@pytest.mark.parametrize("read", [read_image, describe_image])
def test_what_a_czi_mosaic_does_not_cover_is_missing(read):
    with czi.create_czi("a.czi") as file:
        file.write(VOLUME[0], (-6, 0))
        file.write(VOLUME[1], (30, 30))
    gap = np.full(VOLUME[0].shape, np.nan)
    np.testing.assert_array_equal(read(Path("a.czi")).data, np.block([[VOLUME[0], gap], [gap, VOLUME[1]]]))


def test_hdf5_from_fiji_has_a_voxel_size():
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("t0/channel0", data=VOLUME.astype(">u2")).attrs["element_size_um"] = vendors.SPACING
    raster = read_image(Path("a.h5"))
    assert (raster.axes, raster.spacing_along("zyx"), raster.unit) == ("zyx", vendors.SPACING, "micrometer")
    np.testing.assert_array_equal(raster.data, VOLUME)


@pytest.mark.parametrize(
    ("name", "result"), [("a.nrrd", "nrrd"), ("a.nhdr", "nrrd"), ("a.mha", "mha"), ("a.mhd", "mha")]
)
@pytest.mark.parametrize("volume", [VOLUME, np.moveaxis(FIELDS[0], 0, -1)])
def test_results_overlay_an_itk_image(command, name, result, volume):
    Path("in").mkdir()
    vendors.write_itk(f"in/{name}", volume, packed=volume.ndim > 3)
    assert "Passed over" not in command("segment in -o out --method mixture --maps probability")
    labels, probability = (sitk.ReadImage(f"out/a_{kind}.{result}") for kind in ("labels", "probability"))
    assert grid(labels) == grid(probability).expected == grid(vendors.oblique(VOLUME))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(labels) == 2, VOLUME > 500)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(probability)[..., 1] > 0.5, VOLUME > 500)


@pytest.mark.parametrize(("flag", "axes"), [("--batch-axis 0", "zyx"), ("--channel-axis 0", "yx")])
@pytest.mark.parametrize("name", ["a.nrrd", "a.mrc", "scan"])
def test_the_slices_of_a_volume_can_be_named_otherwise(command, name, flag, axes):
    {"a.nrrd": vendors.write_itk, "a.mrc": vendors.write_mrc, "scan": vendors.write_dicom}[name](name, VOLUME)
    command(f"segment {name} -o out --method mixture --maps probability {flag}")
    labels = read_image(next(Path("out").glob("*_labels.*")))
    expected = VOLUME > 500 if "z" in axes else VOLUME[0] > 500
    np.testing.assert_array_equal(in_order(labels.data, labels.axes, "tzyx")[0] == 2, expected)


@pytest.mark.parametrize("name", ["a.mrc", "scan"])
def test_volumes_that_are_read_in_blocks_keep_their_format(command, all_is_large, name):
    (vendors.write_dicom if name == "scan" else vendors.write_mrc)(name, VOLUME)
    command(f"segment {name} -o out --method kmeans")
    labels = read_image(next(Path("out").glob("*_labels.*")))
    np.testing.assert_array_equal(in_order(labels.data, labels.axes, "zyx")[0] == 2, VOLUME > 500)


def test_nrrd_names_its_units():
    lines = ["NRRD0004", "type: uint16", "dimension: 3", "sizes: 36 30 5", "endian: little", "encoding: raw"]
    lines += ["space dimension: 3", "space directions: (500,0,0) (0,500,0) (0,0,2)", 'space units: "nm" "nm" "microns"']
    Path("a.nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + VOLUME.tobytes())
    raster = read_image(Path("a.nrrd"))
    assert (raster.spacing_along("zyx"), raster.unit) == (pytest.approx((2000, 500, 500)), "nanometer")


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2)])
def test_results_overlay_an_mrc_map(command, table, order):
    vendors.write_mrc("a.mrc", VOLUME)
    with mrcfile.open("a.mrc", "r+") as file:
        file.header.mapc, file.header.mapr, file.header.maps = order
    assert read_image(Path("a.mrc")).axes == "".join(" xyz"[axis] for axis in order[::-1])
    command("segment a.mrc -o out --method mixture --maps probability")
    assert table()[0]["unit"] == "angstrom"
    for kind in ("probability", "labels"):
        assert mrcfile.validate(f"out/a_{kind}.mrc")
        with mrcfile.open(f"out/a_{kind}.mrc") as file:
            assert (file.voxel_size.item(), file.header.origin.item()) == (vendors.SPACING[::-1], (10, 20, 30))
            assert file.header.mapc == order[0]
    np.testing.assert_array_equal(mrcfile.read("out/a_labels.mrc") == 2, VOLUME > 500)


def test_imods_bytes_are_unsigned():
    vendors.write_mrc("a.rec", np.full((3, 8, 9), 200, np.uint8).view(np.int8))
    assert read_image(Path("a.rec")).data.max() == -56
    data = Path("a.rec").read_bytes()
    Path("a.rec").write_bytes(data[:152] + struct.pack("<i", 1146047817) + data[156:])
    assert read_image(Path("a.rec")).data.max() == 200


@pytest.mark.parametrize("ending", [".dcm", ""])
def test_results_overlay_a_dicom_series(command, table, ending):
    vendors.write_dicom("scan", VOLUME, ending=ending, RescaleIntercept=-1024)
    source = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames("scan"))
    np.testing.assert_array_equal(read_image(Path("scan")).data, sitk.GetArrayFromImage(source))
    sitk.WriteImage(source > -500, "mask.nrrd")
    command("segment scan -o out --method kmeans")
    labels = sitk.ReadImage("out/scan_labels.nii.gz")
    assert grid(labels).expected == grid(source)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(labels) == 2, VOLUME > 500)
    assert (table()[0]["unit"], round(float(table()[0]["mean"]), -1)) == ("millimeter", -900)
    command("segment scan -o masked --method kmeans --mask out/scan_labels.nii.gz --truth mask.nrrd")


def test_a_folder_of_dicom_files_is_sorted_into_series(command, table):
    vendors.write_dicom("in", VOLUME, SeriesDescription="plain")
    vendors.write_dicom("in", FIELDS[1, 0, :4], uid="1.2.4", SeriesDescription="contrast")
    vendors.dicom_slice(VOLUME[0], "1.2.5").save_as("in/chest.dcm", enforce_file_format=True)
    command("segment in -o out --method kmeans")
    pixels = {(row["name"], row["series"]): int(row["pixels"]) for row in table()}
    assert pixels == {("in_s0", "plain"): 700, ("in_s1", "contrast"): 560, ("chest", ""): 140}
    Path("in/1.2.3.97.dcm").unlink()
    assert "not evenly spaced" in command("segment in -o again --method kmeans", status=1)


def test_the_frames_of_one_dicom_file_are_a_volume_or_a_film():
    sitk.WriteImage(vendors.oblique(VOLUME), "volume.dcm")
    raster = read_image(Path("volume.dcm"))
    assert (raster.axes, raster.spacing_along("zyx")) == ("zyx", pytest.approx(vendors.SPACING))
    np.testing.assert_array_equal(raster.data, VOLUME)
    vendors.dicom_slice(VOLUME, FrameTime=40).save_as("film.dcm", enforce_file_format=True)
    assert (read_image(Path("film.dcm")).axes, read_image(Path("film.dcm")).timing.step) == ("tyx", 40)


def test_the_labels_of_a_dicom_film_keep_its_time_step(command):
    vendors.dicom_slice(VOLUME, FrameTime=40).save_as("film.dcm", enforce_file_format=True)
    command("segment film.dcm -o out --method kmeans")
    assert read_image(Path("out/film_labels.nii.gz")).timing[:2] == (40, "millisecond")


def test_compressed_dicom_and_its_padding():
    writer = sitk.ImageFileWriter()
    writer.SetCompressor("JPEG")
    writer.Execute(sitk.GetImageFromArray(VOLUME[0]), "a.dcm", True, -1)
    assert pydicom.dcmread("a.dcm").file_meta.TransferSyntaxUID.is_compressed
    np.testing.assert_array_equal(read_image(Path("a.dcm")).data, VOLUME[0])
    padded = vendors.dicom_slice(np.where(VOLUME[0] > 500, -2000, 5).astype(np.int16))
    padded.add_new("PixelPaddingValue", "SS", -2000)
    padded.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    padded.save_as("a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(np.isnan(read_image(Path("a.dcm")).data), VOLUME[0] > 500)


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.nd2", "nd2", "nd2"), ("a.mha", "SimpleITK", "itk"), ("a.dcm", "pydicom", "dicom")],
)
def test_a_missing_library_is_named(command, images, monkeypatch, name, library, extra):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"napari_evidence.batch.formats.{extra}", raising=False)
    Path("in", name).write_text("pixels")
    printed = command("segment in -o out --method kmeans", status=1)
    assert f'pip install "napari-evidence[{extra}]"' in printed
    assert "3 done" in printed


def write_all(folder):
    Path(folder).mkdir()
    for name, write in MICROSCOPES.items():
        write(f"{folder}/{name}", FIELDS[:1])
    for name in ("raw.nrrd", "raw.mha", "packed.nrrd", "packed.mha"):
        vendors.write_itk(f"{folder}/{name}", VOLUME, packed="packed" in name)
    vendors.write_mrc(f"{folder}/a.mrc", VOLUME)
    vendors.dicom_slice(VOLUME[0]).save_as(f"{folder}/a.dcm", enforce_file_format=True)
    return sorted(Path(folder).iterdir())


def lie(path, rows):
    """Claim this many rows where there are 30."""
    data = path.read_bytes()
    if path.suffix in (".nd2", ".lif"):
        MICROSCOPES[path.name](path, FIELDS[:1], height=rows)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("a", (5, rows, 36), "u2", chunks=(5, 30, 36))[:, :30] = VOLUME
    elif path.suffix == ".dcm":
        header = pydicom.dcmread(path)
        header.NumberOfFrames = rows // 30
        header.save_as(path)
    else:
        old, new = {
            ".czi": (rb"Y\0\0\0\x07\0\0\0\x1e\0\0\0(....)\x1e\0\0\0", struct.pack("<4siifi", b"Y", 7, rows, 0, rows)),
            ".mrc": (rb"^\$\0\0\0\x1e\0\0\0", struct.pack("<ii", 36, rows)),
        }.get(path.suffix, (b"36 30 5", b"36 %d 5" % rows))
        path.write_bytes(re.sub(old, lambda _: new, data, flags=re.DOTALL))


IN_LITTLE_MEMORY = """
import resource, sys
from pathlib import Path
from napari_evidence.batch.formats import read_image

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in map(Path, sys.argv[1:]):
    try:
        read_image(path)
    except ValueError as error:
        print("refused" if "export it again" in str(error) else error, path)
    else:
        print("read", path)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_cut_and_lying_files_are_refused_in_little_memory():
    expected = dict.fromkeys(write_all("whole"), "read")
    for kept in (0.02, 0.5, 0.9):
        for path in write_all(f"cut-{kept}"):
            path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
            expected[path] = "refused"
    for rows in (60, 600_000, 60_000_000):
        for path in write_all(f"lying-{rows}"):
            lie(path, rows)
            expected[path] = "refused"
    done = subprocess.run([sys.executable, "-c", IN_LITTLE_MEMORY, *expected], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [f"{verdict} {path}" for path, verdict in expected.items()]
