"""Values, sizes, places and times mean what each format says, on the way in and on the way out."""

import re
import struct
from pathlib import Path

import ngff_zarr
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image, ImageOps

from napari_evidence.batch.formats import Layout, read_image, read_labels, write_labels
from napari_evidence.batch.formats.reading import read_ids

VOLUME = np.random.default_rng(0).integers(20, 40, (5, 30, 36), np.uint8)
VOLUME[:, 5:15, 8:22] += 150
PLANE = VOLUME[0]


def read(name, **layout):
    return read_image(Path(name), Layout(**layout))


def write_zarr(name, data=VOLUME, dims="zyx", **how):
    image = ngff_zarr.to_ngff_image(data, list(dims), **how)
    ngff_zarr.to_ngff_zarr(name, ngff_zarr.to_multiscales(image, []), version="0.5")


def from_zarr(name):
    return ngff_zarr.from_ngff_zarr(name).images[0]


def test_units_may_differ_by_axis():
    units = {"z": "micrometer", "y": "nanometer", "x": "nanometer"}
    write_zarr("a.zarr", scale={"z": 2, "y": 400, "x": 500}, translation={"z": 1, "y": 2, "x": 3}, axes_units=units)
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 4000, "PhysicalSizeYUnit": "Å"}
    tifffile.imwrite("a.ome.tif", VOLUME, metadata={"axes": "ZYX", "PhysicalSizeZ": 2, **sizes})
    described = {"axes": "ZYX", "spacing": 2, "unit": "nm", "yunit": "\\u00C5", "zunit": "microns"}
    tifffile.imwrite("a.tif", VOLUME, imagej=True, resolution=(1 / 500, 1 / 4000), metadata=described)
    for name in ("a.zarr", "a.ome.tif", "a.tif"):
        assert (read(name).spacing_along("zyx"), read(name).unit) == (pytest.approx((2000, 400, 500)), "nanometer")
    assert read("a.zarr").origin == pytest.approx({"z": 1000, "y": 2, "x": 3})


def test_imagejs_calibration_gives_the_measured_values():
    hounsfield = PLANE.astype(int) - 1000
    stored = (hounsfield + 32768).astype(np.uint16)
    tifffile.imwrite("a.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "HU"})
    np.testing.assert_array_equal(read("a.tif").data, hounsfield)
    tifffile.imwrite("a.tif", PLANE, imagej=True, metadata={"cf": 1, "c0": 1.0, "c1": 2.0, "c2": 0.5})
    np.testing.assert_allclose(read("a.tif").data, np.polyval([0.5, 2, 1], PLANE))
    np.testing.assert_array_equal(read_ids(Path("a.tif"), read("a.tif")), PLANE)


@pytest.mark.parametrize(("magic", "greatest"), [("P5", 4095), ("P5", 200), ("P2", 4095), ("P6", 4095)])
def test_netpbm_values_are_not_stretched(magic, greatest):
    values = np.random.default_rng(0).integers(0, greatest + 1, (6, 7, 3)[: 2 + (magic == "P6")])
    body = values.astype(">u2" if greatest > 255 else "u1").tobytes()
    body = " ".join(map(str, values.ravel())).encode() if magic == "P2" else body
    Path("a.pgm").write_bytes(f"{magic}\n# A comment\n7 6\n{greatest}\n".encode() + body)
    np.testing.assert_array_equal(read("a.pgm").data, values)


@pytest.mark.parametrize(("dots", "size"), [(0.01, None), (28.35, None), (37.79, None), (100, (0.01, 0.01))])
def test_a_default_resolution_is_no_pixel_size(command, dots, size):
    tifffile.imwrite("a.tif", PLANE, resolution=(dots, dots), resolutionunit="centimeter")
    command("segment a.tif -o out --method kmeans")
    assert read("a.tif").spacing_along("yx") == read("out/a_labels.tif").spacing_along("yx") == size


def test_slide_scanners_state_their_pixel_size():
    rgb, plain = np.dstack([PLANE] * 3), {"metadata": None, "tile": (16, 16)}
    with tifffile.TiffWriter("a.svs") as file:
        file.write(rgb, description="Aperio Image Library v12|AppMag = 20|MPP = 0.25", **plain)
        file.write(rgb[::4, ::4], metadata=None)
    with tifffile.TiffWriter("a.qptiff") as file:
        for name in ("DAPI", "Cy5"):
            root = "PerkinElmer-QPI-ImageDescription"
            xml = f'<?xml version="1.0" encoding="utf-16"?><{root}><Name>{name}</Name></{root}>'
            how = {"software": "PerkinElmer-QPI", "resolution": (4e4, 4e4), "resolutionunit": "centimeter"}
            file.write(PLANE, description=xml, **how, **plain)
        file.write(rgb[::4, ::4], metadata=None)
    for name in ("a.svs", "a.qptiff"):
        raster = read(name, channel=(0,))
        assert (raster.spacing_along("yx"), raster.unit, raster.notes) == ((0.25, 0.25), "micrometer", ())
        np.testing.assert_array_equal(raster.data, PLANE)
    assert read("a.qptiff").channel_names == ("DAPI", "Cy5")


@pytest.mark.parametrize("lazy", [False, True])
def test_ndpi_is_one_jpeg_that_is_read_between_its_restart_markers(lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    rgb = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    Image.fromarray(rgb).save("a.jpg", subsampling=0, restart_marker_blocks=4)
    jpeg = Path("a.jpg").read_bytes()
    starts = [jpeg.index(b"\xff\xda") + 14, *(found.end() for found in re.finditer(rb"\xff[\xd0-\xd7]", jpeg))]
    values = struct.pack(f"<II10s{len(starts)}I", 40_000, 1, b"Hamamatsu", *starts)
    numbers = {256: 96, 257: 64, 258: 8, 259: 7, 262: 6, 273: 12 + len(values), 277: 3, 278: 64, 279: len(jpeg)}
    tags = {code: (4, 1, value) for code, value in (numbers | {296: 3, 65420: 1}).items()}
    tags |= {271: (2, 10, 20), 282: (5, 1, 12), 283: (5, 1, 12), 65426: (4, len(starts), 30)}
    directory = struct.pack("<H", len(tags)) + b"".join(
        struct.pack("<HHII", code, *tags[code]) for code in sorted(tags)
    )
    # Its offsets have 64 bits, and their upper halves follow the tags.
    start = struct.pack("<2sHQ", b"II", 42, 12 + len(values) + len(jpeg))
    Path("a.ndpi").write_bytes(start + values + jpeg + directory + bytes(8 + 4 * len(tags)))
    raster = read("a.ndpi")
    assert (raster.spacing_along("yx"), raster.unit, raster.is_lazy) == ((0.25, 0.25), "micrometer", lazy)
    np.testing.assert_allclose(np.asarray(raster.data), read("a.jpg").data.astype(int), atol=2)


def test_lsm_states_its_voxel_size():
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    stated = {"MagicNumber": 67127628, "StructureSize": info.nbytes, "VoxelSizeX": 5e-7, "VoxelSizeY": 5e-7}
    stated |= {"VoxelSizeZ": 2e-6, "DimensionX": 36, "DimensionY": 30, "DimensionZ": 5}
    for name, value in (stated | {"DimensionChannels": 1, "DimensionTime": 1}).items():
        info[name] = value
    with tifffile.TiffWriter("a.lsm") as file:
        for plane in VOLUME:
            file.write(plane, metadata=None, extratags=[(34412, "B", info.nbytes, info.tobytes())])
            file.write(plane[::4, ::4], metadata=None, subfiletype=1)
    raster = read("a.lsm")
    assert (raster.spacing_along("zyx"), raster.unit, raster.notes) == (pytest.approx((2, 0.5, 0.5)), "micrometer", ())


def test_channels_have_their_names():
    names, stack = ["DAPI", "GFP"], np.stack([VOLUME] * 2, axis=1)
    tifffile.imwrite("a.ome.tif", stack, metadata={"axes": "ZCYX", "Channel": {"Name": names}})
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "ZCYX", "Labels": names * 5})
    write_zarr("a.zarr", stack.swapaxes(0, 1), "czyx")
    group = zarr.open_group("a.zarr", use_consolidated=False)
    group.attrs["ome"] = group.attrs["ome"] | {"omero": {"channels": [{"label": name} for name in names]}}
    for name in ("a.ome.tif", "a.tif", "a.zarr"):
        assert (read(name).channel_names, read(name, channel=(1,)).channel_names) == (("DAPI", "GFP"), ("GFP",))
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "ZCYX", "Labels": list("abcdefghij")})
    assert read("a.tif").channel_names == ()


@pytest.mark.parametrize("layout", [{"channel_axis": 3}, {"axes": "xyzc"}, {"axes": "zyxc"}])
def test_naming_the_channels_of_a_nifti_leaves_its_space_alone(layout):
    affine = np.diag([0.5, 1, 3, 1])
    nibabel.Nifti1Image(np.stack([VOLUME.T] * 2, axis=-1), affine).to_filename("a.nii")
    nibabel.Nifti1Image(VOLUME.T // 100, affine).to_filename("truth.nii")
    raster = read("a.nii", **layout)
    assert (raster.axes, raster.spacing_along(raster.axes)) == ("xyzc", (0.5, 1, 3))
    np.testing.assert_array_equal(read_ids(Path("truth.nii"), raster), VOLUME.T // 100)


def save_turned(name, pixels, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(name, exif=exif)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_read_as_stored_and_others_are_turned_to_match(orientation):
    save_turned("a.png", PLANE, orientation)
    image, upright = read("a.png"), np.asarray(ImageOps.exif_transpose(Image.open("a.png")))
    np.testing.assert_array_equal(image.data, PLANE)
    Image.fromarray(PLANE).save("from_napari.png")
    save_turned("tagged.png", np.rot90(upright), 6)
    Image.fromarray(upright).save("upright.png")
    for name in ("from_napari.png", "tagged.png", "upright.png")[: 2 + (orientation > 4)]:
        np.testing.assert_array_equal(read_ids(Path(name), image), PLANE)


def test_the_labels_of_a_photograph_overlay_it_whether_a_viewer_turns_it_or_not(command):
    save_turned("a.png", PLANE, 6)
    command("segment a.png -o out --method kmeans")
    np.testing.assert_array_equal(tifffile.imread("out/a_labels.tif") == 2, PLANE > 99)
    np.testing.assert_array_equal(np.asarray(Image.open("out/a_labels.tif")) == 2, np.rot90(PLANE, -1) > 99)


def test_photographs_of_one_shape_are_compared_upright(command):
    Path("in").mkdir()
    for number, (turns, orientation) in enumerate([(0, 1), (1, 6), (2, 3)]):
        save_turned(f"in/{number}.png", np.rot90(VOLUME[number], turns), orientation)
    command("shape in -o out --maps probability")
    np.testing.assert_array_equal(tifffile.imread("out/shape_prior.tif")[10, [15, 30]] > 0.5, [True, False])
    np.testing.assert_array_equal(tifffile.imread("out/1_labels.tif") == 2, np.rot90(PLANE) > 99)


def test_time_and_origin_pass_from_zarr_to_its_labels(command):
    scale, translation = {"t": 30, "z": 2, "y": 0.4, "x": 0.5}, {"t": 60, "z": 1, "y": -2, "x": 3}
    units = dict.fromkeys("zyx", "micrometer") | {"t": "second"}
    write_zarr("a.zarr", np.stack([VOLUME] * 2), "tzyx", scale=scale, translation=translation, axes_units=units)
    command("segment a.zarr -o out --method mixture --maps uncertainty")
    labels = from_zarr("out/a_labels.ome.zarr")
    assert (labels.scale, labels.translation, labels.axes_units) == (scale, translation, units)
    np.testing.assert_array_equal(labels.data[1] == 2, VOLUME > 99)
    marked = ["image-label" in zarr.open_group(f"out/a_{kind}.ome.zarr").attrs for kind in ("labels", "uncertainty")]
    assert marked == [True, False]


def test_time_and_origin_pass_from_imagej_to_tiff_and_zarr(command):
    stated = {"spacing": 2, "unit": "micron", "finterval": 5, "tunit": "min", "xorigin": -6, "yorigin": 4, "zorigin": 1}
    tifffile.imwrite(
        "a.tif", np.stack([VOLUME] * 2), imagej=True, resolution=(2, 2), metadata={"axes": "TZYX", **stated}
    )
    command("segment a.tif -o out --method kmeans")
    with tifffile.TiffFile("out/a_labels.tif") as file:
        assert stated.items() <= file.imagej_metadata.items()
    command("segment a.tif -o zarr --method kmeans --zarr")
    labels = from_zarr("zarr/a_labels.ome.zarr")
    assert (labels.translation, labels.scale["t"]) == ({"t": 0, "z": -2, "y": -2, "x": 3}, 5)


def test_the_origin_of_a_nifti_passes_to_zarr(command):
    nibabel.Nifti1Image(VOLUME.T, nibabel.affines.from_matvec(np.diag([1, 2, 3]), [7, 8, 9])).to_filename("a.nii")
    command("segment a.nii -o out --method kmeans --zarr")
    labels = from_zarr("out/a_labels.ome.zarr")
    assert (labels.scale, labels.translation) == ({"x": 1, "y": 2, "z": 3}, {"x": 7, "y": 8, "z": 9})


@pytest.mark.parametrize(("name", "dtype"), [("a.tif", "u1"), ("a.tif", "u4"), ("a.ome.zarr", "u1")])
@pytest.mark.parametrize("unit", ["angstrom", "micrometer", None])
def test_written_labels_keep_their_place_and_background(name, dtype, unit):
    ids = (1 + (VOLUME > 99)).astype(dtype)
    write_labels(Path(name), ids, axes="zyx", spacing=(2, 0.5, 0.25), unit=unit, origin=(4, -1, 3), background=1)
    labels = read_labels(Path(name))
    assert (labels.spacing_along("zyx"), labels.unit, labels.background) == ((2, 0.5, 0.25), unit, 1)
    assert labels.origin == {"z": 4, "y": -1, "x": 3}
    np.testing.assert_array_equal(labels.data, ids)


@pytest.mark.parametrize(
    ("scale", "shift", "unit", "same"),
    [(500, 7000, "nanometer", True), (1, 7, "micrometer", False), (0.5, 0, "micrometer", False)],
)
def test_two_dates_in_zarr_must_show_one_place(command, scale, shift, unit, same):
    for name, values in {"before": (0.5, 7, "micrometer"), "after": (scale, shift, unit)}.items():
        how = zip(("scale", "translation", "axes_units"), (dict.fromkeys("yx", value) for value in values), strict=True)
        write_zarr(f"{name}.zarr", PLANE if name == "after" else VOLUME[1] % 150, "yx", **dict(how))
    assert ("1 done" if same else "elsewhere") in command("change before.zarr after.zarr -o out", status=1 - same)
