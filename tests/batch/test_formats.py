"""Files as people have them, written by each format's own library."""

import gzip
import struct
import zlib
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

from napari_evidence.batch.cli.outputs.thumbnails import OUTLINE, write_thumbnail
from napari_evidence.batch.formats import write_labels
from napari_evidence.batch.formats.axes import Layout
from napari_evidence.batch.formats.raster import Raster
from napari_evidence.batch.formats.reading import read_ids, read_image

RNG = np.random.default_rng(0)
RGB = RNG.integers(1, 256, (12, 17, 3), np.uint8)
GREY = RGB[..., 0].copy()
GEO = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (34735, "H", 12, (1, 1, 0, 2, 3072, 0, 1, 32633, 3076, 0, 1, 9001)),
]


def read(name, **layout):
    return read_image(Path(name), Layout(**layout))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "how",
    [{}, {"byteorder": ">"}, {"compression": "lzw"}, {"tile": (16, 16), "compression": "zstd"}, {"imagej": True}],
)
def test_tiff_storage_does_not_matter(how, lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    volume = RNG.integers(0, 60000, (5, 70, 90), np.uint16)
    tifffile.imwrite("a.tif", volume, metadata={"axes": "ZYX"}, **how)
    picture = read("a.tif")
    assert (picture.axes, picture.is_lazy) == ("zyx", lazy)
    np.testing.assert_array_equal(picture.data, volume)


@pytest.mark.parametrize(
    "how",
    [
        {"tile": (16, 32), "compression": "jpeg"},
        {"rowsperstrip": 7, "compression": "zlib", "predictor": True},
        {"tile": (32, 16), "planarconfig": "separate"},
        {"tile": (2, 16, 16), "volumetric": True},
        {"planarconfig": "separate"},
    ],
)
def test_blocks_of_a_colour_tiff_are_what_tifffile_reads(how, all_is_large):
    shape = (2, 5, 3, 70, 90) if "planarconfig" in how else (2, 5, 70, 90, 3)
    tifffile.imwrite("a.tif", RNG.integers(0, 256, shape, np.uint8), photometric="rgb", **how)
    np.testing.assert_array_equal(read("a.tif", axes="tzcyx").data, tifffile.imread("a.tif"))


def test_a_hyperstack_keeps_its_axes_and_voxel_size(command):
    stack = RNG.integers(0, 900, (2, 3, 2, 20, 24), np.uint16)
    described = {"axes": "TZCYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 2), metadata=described)
    assert read("a.tif").spacing_along("zyx") == (2, 0.5, 0.25)
    np.testing.assert_array_equal(read("a.tif", channel=(1,)).data, stack[:, :, 1])
    command("segment a.tif -o out --maps mass")
    with tifffile.TiffFile("out/a_labels.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TZYX", (2, 3, 20, 24))
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "micron")
        assert file.pages[0].resolution == (4, 2)
    assert read("out/a_mass.tif").axes == "tzcyx"


def test_ome_series_and_mixed_units():
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(GREY)
        file.write(np.stack([GREY] * 5), metadata={"axes": "ZYX", **sizes})
    assert "first of 2 series" in read("a.ome.tif").notes[0]
    second = read("a.ome.tif", series=1)
    assert (second.spacing_along("zyx"), second.unit) == (pytest.approx((2000, 500, 500)), "nanometer")
    with pytest.raises(ValueError, match="2 series"):
        read("a.ome.tif", series=2)


def test_unnamed_axes_are_guessed_aloud_or_asked_for():
    tifffile.imwrite("three.tif", np.zeros((5, 8, 9), np.uint8))
    assert "volume" in read("three.tif").notes[0]
    assert read("three.tif", axes="tyx").axes == read("three.tif", batch_axis=0).axes == "tyx"
    tifffile.imwrite("four.tif", np.zeros((2, 5, 8, 9), np.uint8))
    tifffile.imwrite("thin.tif", RGB, photometric="minisblack")
    for name in ("four.tif", "thin.tif"):
        with pytest.raises(ValueError, match="--axes"):
            read(name)
    assert read("thin.tif", channel_axis=-1).axes == "yxc"


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "a.gif"])
def test_a_palette_gives_colours_to_a_picture_and_indices_to_a_mask(name):
    indices, palette = GREY % 3, np.array([[0, 0, 0], [200, 10, 10], [10, 90, 250]], np.uint8)
    saved = Image.fromarray(indices)
    saved.putpalette(palette.tobytes())
    saved.save(name)
    picture = read(name)
    np.testing.assert_array_equal(picture.data >> (8 * picture.data.itemsize - 8), palette[indices])
    np.testing.assert_array_equal(read_ids(Path(name), picture), indices)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("pixels", [GREY, RGB])
def test_alpha_is_not_evidence(name, pixels):
    Image.fromarray(np.dstack([pixels, RGB[..., 1]])).save(name)
    np.testing.assert_array_equal(read(name).data, pixels)


def test_deep_png_keeps_all_its_bits():
    deep = RNG.integers(0, 4096, (9, 11, 3), np.uint16)
    Path("a.png").write_bytes(imagecodecs.png_encode(deep))
    np.testing.assert_array_equal(read("a.png").data, deep)


def test_zero_means_white_in_a_picture_but_not_in_a_mask():
    tifffile.imwrite("a.tif", GREY > 99, photometric="miniswhite")
    np.testing.assert_array_equal(read("a.tif").data, GREY <= 99)
    np.testing.assert_array_equal(read_ids(Path("a.tif"), read("a.tif")), GREY > 99)


def test_masks_saved_in_colour():
    Image.fromarray(GREY).save("image.png")
    Image.fromarray((GREY > 99)[..., None] * np.uint8([255, 0, 0])).save("red.png")
    Image.fromarray(RGB).save("many.png")
    np.testing.assert_array_equal(read_ids(Path("red.png"), read("image.png")) > 0, GREY > 99)
    with pytest.raises(ValueError, match="several colours"):
        read_ids(Path("many.png"), read("image.png"))


def test_a_fourth_band_is_alpha_only_if_it_is_on_or_off():
    tifffile.imwrite("band.tif", np.dstack([RGB, GREY]), extrasamples=["unassalpha"], extratags=GEO)
    assert read("band.tif").data.shape[-1] == 4
    tifffile.imwrite("alpha.tif", np.dstack([RGB, (GREY > 99) * np.uint8(255)]), extrasamples=[2], extratags=GEO)
    np.testing.assert_array_equal(read("alpha.tif").data, np.where((GREY > 99)[..., None], RGB, np.nan))


@pytest.mark.parametrize("lazy", [False, True])
def test_geotiff_keeps_its_place_and_leaves_nodata_out(command, horse, lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    image = horse()[0].astype(np.int16)
    image[:20] = -9999
    tifffile.imwrite("a.tif", image, extratags=[*GEO, (42113, "s", 0, "-9999")])
    command("segment a.tif -o out --maps mass")
    np.testing.assert_array_equal(tifffile.imread("out/a_labels.tif") == 0, image == -9999)
    assert tifffile.imread("out/a_mass.tif").shape == (2, *image.shape)
    for name in ("out/a_labels.tif", "out/a_mass.tif"):
        with tifffile.TiffFile("a.tif") as source, tifffile.TiffFile(name) as output:
            assert output.geotiff_metadata == source.geotiff_metadata
            assert len(output.pages) == 1


def test_dots_per_inch_are_passed_on_but_are_no_pixel_size(command, horse, table):
    tifffile.imwrite("a.tif", horse()[0], resolution=(600, 600), resolutionunit="inch")
    command("segment a.tif -o out")
    assert table()[0]["unit"] == "pixel"
    with tifffile.TiffFile("out/a_labels.tif") as file:
        assert (file.pages[0].resolution, file.pages[0].resolutionunit) == ((600, 600), tifffile.RESUNIT.INCH)
    assert not read("out/a_labels.tif").spacing


@pytest.mark.parametrize("shape", [(20, 24, 9), (20, 24, 3), (20, 24, 1), (20, 24, 1, 2), (20, 24, 6, 2)])
def test_nifti_keeps_its_affine(command, shape):
    affine = np.array([[0, -2, 0, 10], [1, 0, 0, -4], [0, 0, 3, 7], [0, 0, 0, 1.0]])
    source = nibabel.Nifti1Image(RNG.normal(size=shape) + 9 * (np.indices(shape)[0] > 9), affine, dtype=np.int16)
    source.to_filename("a.nii.gz")
    command("segment a.nii.gz -o out --maps mass --variant published")
    labels, mass = nibabel.load("out/a_labels.nii.gz"), nibabel.load("out/a_mass.nii.gz")
    np.testing.assert_array_equal(labels.affine, affine)
    np.testing.assert_array_equal(labels.get_fdata(), 1 + (np.indices(shape)[0] > 9))
    assert (mass.shape, labels.get_data_dtype()) == ((*shape, 2), np.uint8)


def test_a_mask_on_another_grid_is_refused(command):
    volume = RNG.normal(size=(8, 9, 10))
    nibabel.Nifti1Image(volume, np.eye(4)).to_filename("a.nii")
    nibabel.Nifti1Image(np.ones_like(volume), np.diag([-1, 1, 1, 1])).to_filename("mask.nii")
    assert "elsewhere" in command("segment a.nii -o out --mask mask.nii", status=1)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_keeps_its_scale_and_origin(command, horse, version):
    group = zarr.open_group("a.ome.zarr", mode="w", zarr_format=version)
    image = horse()[0]
    group.create_array("s0", shape=(1, 1, *image.shape), dtype=image.dtype)[0, 0] = image
    axes = [{"name": "t"}, {"name": "c"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
    steps = [{"type": "scale", "scale": [1, 1, 0.5, 0.25]}, {"type": "translation", "translation": [0, 0, 7, 9]}]
    described = {"multiscales": [{"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}]}
    group.attrs.update(described if version == 2 else {"ome": described})
    command("segment a.ome.zarr -o out")
    (written,) = zarr.open_group("out/a_labels.ome.zarr").attrs["multiscales"]
    scale, translation = written["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], translation["translation"]) == ([0.5, 0.25], [7, 9])
    assert written["axes"] == [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]


def huge_png(side):
    data = bytearray(imagecodecs.png_encode(GREY))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)
    return "a.png"


def huge_tiff(side, **how):
    tifffile.imwrite("a.tif", GREY, metadata=None, **how)
    with tifffile.TiffFile("a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(side)
    return "a.tif"


def huge_stack(side, dialect):
    how = {dialect: True} if dialect else {}
    tifffile.imwrite("a.tif", np.stack([GREY] * 5), metadata={"axes": "ZYX"}, **how)
    text = tifffile.tiffcomment("a.tif")
    for old in ('SizeZ="5', "images=5", "slices=5", "[5"):
        text = text.replace(old, f"{old[:-1]}{side**2}")
    tifffile.tiffcomment("a.tif", text)
    return "a.tif"


def huge_nifti(side):
    header = nibabel.Nifti1Header()
    header.set_data_shape((min(side, 32000), min(side, 32000), 3))
    header["vox_offset"] = 352
    Path("a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    return "a.nii.gz"


def huge_zarr(side):
    zarr.create_array("a.zarr", shape=(side, side), dtype="uint8", chunks=(512, 512))
    return "a.zarr"


@pytest.mark.parametrize("side", [20_000, 2_000_000])
@pytest.mark.parametrize(
    "make",
    [
        *(huge_png, huge_nifti, huge_zarr, huge_tiff),
        lambda side: huge_tiff(side, compression="zlib"),
        lambda side: huge_tiff(side, compression="zlib", tile=(16, 16)),
        lambda side: huge_stack(side, "imagej"),
        lambda side: huge_stack(side, "ome"),
    ],
)
def test_a_small_file_that_claims_a_huge_image_is_refused(make, side):
    with pytest.raises(ValueError, match=r"claims|missing"):
        read(make(side))


@pytest.mark.parametrize("how", [{}, {"imagej": True}, {"ome": True}, {"compression": "zlib"}, {"metadata": None}])
@pytest.mark.parametrize("kept", [0.3, 0.6])
def test_a_stack_cut_short_is_refused(how, kept):
    tifffile.imwrite("a.tif", RNG.integers(0, 256, (6, 80, 90), np.uint8), **how)
    whole = Path("a.tif").read_bytes()
    Path("a.tif").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(ValueError, match="incomplete"):
        read("a.tif")


@pytest.mark.parametrize("name", ["a.png", "a.nii.gz", "a.tif"])
def test_what_a_library_cannot_decode_gets_a_remedy(name):
    Image.fromarray(RGB).save("a.png")
    nibabel.Nifti1Image(RNG.normal(size=(20, 20, 20)), np.eye(4)).to_filename("a.nii.gz")
    whole = Path("a.png" if name == "a.tif" else name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ValueError, match=r"cannot be read .* export it again"):
        read(name)


@pytest.mark.parametrize("text", ["-3.40282e+38", "-3.4028234663852886e+38", "-1.79769e+308"])
def test_nodata_that_was_rounded_is_still_left_out(text):
    tifffile.imwrite("a.tif", np.where(GREY > 99, GREY, np.finfo("f4").min), extratags=[(42113, "s", 0, text)])
    np.testing.assert_array_equal(read("a.tif").data, np.where(GREY > 99, GREY, np.nan))


def test_an_empty_nodata_tag_hides_nothing():
    tifffile.imwrite("a.tif", GREY // 99, extratags=[(42113, "s", 0, "")])
    np.testing.assert_array_equal(read("a.tif").data, GREY // 99)


def test_strokes_in_a_tiff_are_0_where_transparent():
    tifffile.imwrite("a.tif", GREY)
    tifffile.imwrite("mask.tif", np.dstack([np.full_like(RGB, 255), (GREY > 99) * np.uint8(255)]))
    np.testing.assert_array_equal(read_ids(Path("mask.tif"), read("a.tif")) > 0, GREY > 99)


def test_the_transparent_entry_of_a_palette_is_0():
    strokes = Image.fromarray(GREY % 4)
    strokes.putpalette(range(12))
    strokes.save("a.png", transparency=3)
    np.testing.assert_array_equal(read_ids(Path("a.png"), read("a.png")), GREY % 4 % 3)


def test_ids_are_not_taken_from_a_jpeg():
    Image.fromarray(GREY).save("a.jpg")
    with pytest.raises(ValueError, match="PNG or TIFF"):
        read_ids(Path("a.jpg"), read("a.jpg"))


def test_unnamed_bands_are_not_taken_for_a_volume():
    tifffile.imwrite("a.tif", np.zeros((40, 50, 6), np.uint8), photometric="minisblack")
    with pytest.raises(ValueError, match="--axes"):
        read("a.tif")
    assert read("a.tif", axes="yxc").length("c") == 6


def test_a_mask_is_wherever_it_is_not_0(command, images):
    inside = np.indices(images["a"].shape)[0] > 20
    tifffile.imwrite("mask.tif", -inside.astype(np.int8))
    command("segment in/a.tif -o out --mask mask.tif")
    np.testing.assert_array_equal(tifffile.imread("out/a_labels.tif") > 0, inside)


def test_blank_seeds_get_a_note(command, images, table):
    tifffile.imwrite("seeds.tif", 0 * images["a"])
    command("segment in/a.tif -o out --seeds seeds.tif")
    assert "guided nothing" in table()[0]["notes"]


def test_an_image_inside_a_zarr_store_can_be_named(command, horse):
    image = horse()[0]
    zarr.open_group("plate.zarr", mode="w").create_array("A/well", shape=image.shape, dtype=image.dtype)[:] = image
    assert "name an image inside it" in command("segment plate.zarr -o out", status=1)
    command("segment plate.zarr/A/well -o out")
    assert zarr.open_array("out/well_labels.ome.zarr/0").shape == image.shape


@pytest.mark.parametrize("width", [1, 17, 300])
def test_labels_are_compressed_so_that_other_readers_agree(width):
    ids = np.repeat(RNG.integers(0, 3, (40, 100), np.uint8), RNG.integers(1, 9, 100), axis=1)[:, :width]
    write_labels(Path("a.tif"), ids, axes="yx")
    with Image.open("a.tif") as written:
        np.testing.assert_array_equal(written, ids)


def test_a_thumbnail_outlines_the_result_on_the_stretched_image():
    right = np.indices((100, 448))[1] >= 224
    image = 1e9 + right
    image[:20] = np.nan
    write_thumbnail(Path("a.jpg"), Raster(image, "yx"), 1 + right)
    with Image.open("a.jpg") as written:
        shown = np.asarray(written)
    assert shown.shape == (50, 224, 3)
    expected = [(0, 0, 0), OUTLINE, (255, 255, 255), (0, 0, 0)]
    np.testing.assert_allclose(shown[[30, 30, 30, 2], [50, 112, 200, 200]], expected, atol=25)
