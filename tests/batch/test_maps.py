"""Georeferenced images, against rasterio."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio import features, warp
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin

from napari_evidence.batch.formats import read_image, read_labels

UTM = {"crs": "EPSG:32633", "transform": from_origin(5e5, 4e6, 30, 30)}
IMAGE = np.random.default_rng(0).integers(20, 40, (60, 80), np.uint8)
IMAGE[25:45, 30:60] += 150
TOP = np.indices(IMAGE.shape)[0] < 10


def create(name, data=IMAGE, **profile):
    bands = data.reshape(-1, *IMAGE.shape)
    file = rasterio.open(name, "w", "GTiff", 80, 60, len(bands), dtype=data.dtype, **profile)
    file.write(bands)
    return file


def control_points(east):
    return [GroundControlPoint(r, c, east + c / 1000, 50 - r / 1000) for r in (0, 60) for c in (0, 80)]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("how", ["internal mask", "mask file", "palette"])
def test_missing_pixels_are_left_out_and_declared(command, how, lazy, request):
    if lazy:
        request.getfixturevalue("all_is_large")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how == "internal mask"):
        palette = {"nodata": 255, "photometric": "palette"} if how == "palette" else {}
        with create("a.tif", np.where(TOP, 255, IMAGE), **UTM, **palette) as file:
            if palette:
                file.write_colormap(1, {index: (index, index // 2, 9, 255) for index in range(256)})
            else:
                file.write_mask(~TOP)
    assert not read_image(Path("a.tif")).notes
    command("segment a.tif -o out --method kmeans --binary")
    with rasterio.open("out/a_labels.tif") as labels, rasterio.open("out/a_binary.tif") as binary:
        assert (labels.crs, labels.transform, labels.nodata, binary.nodata) == (*UTM.values(), 0, None)
        np.testing.assert_array_equal(labels.read(1), np.where(TOP, 0, 1 + (IMAGE > 99)))


def test_nodata_in_seeds_is_unpainted(command):
    seeds = np.full_like(IMAGE, 255)
    seeds[2:5], seeds[30:34, 35:55] = 1, 7
    create("a.tif", **UTM).close()
    create("seeds.tif", seeds, nodata=255, **UTM).close()
    assert read_labels(Path("seeds.tif")).data.dtype.kind == "i"
    command("segment a.tif -o out --method mixture --seeds seeds.tif")
    np.testing.assert_array_equal(read_labels(Path("out/a_labels.tif")).data, np.where(IMAGE > 99, 7, 1))


def test_bands_have_their_scale_offset_and_names():
    with create("a.tif", np.stack([IMAGE, np.where(TOP, 0, IMAGE)]), nodata=0, **UTM) as file:
        file.scales, file.offsets, file.descriptions = (0.5, 2), (-10, 1), ("red", "infrared")
    raster = read_image(Path("a.tif"))
    np.testing.assert_allclose(raster.data, np.dstack([IMAGE * 0.5 - 10, np.where(TOP, np.nan, IMAGE * 2.0 + 1)]))
    assert raster.channel_names == ("red", "infrared")


@pytest.mark.parametrize(
    ("profile", "metres"),
    [
        (UTM | {"geotiff_version": "1.1"}, (30, 30)),
        ({"crs": "EPSG:2263", "transform": from_origin(1e6, 2e5, 10, 10)}, (3.048, 3.048)),
        ({"crs": "EPSG:4326", "transform": from_origin(10, 60, 1e-4, 1e-4)}, (11.141, 5.580)),
        ({"crs": "EPSG:3857", "transform": from_origin(0, 8399738, 10, 10)}, (5.004, 5.013)),
    ],
)
def test_pixels_have_their_size_on_the_ground(profile, metres):
    create("a.tif", **profile).close()
    raster = read_image(Path("a.tif"))
    assert (raster.spacing_along("yx"), raster.unit) == (pytest.approx(metres, rel=1e-3), "meter")


def test_zarr_cannot_hold_a_maps_directions_and_says_so(command, table):
    create("a.tif", **UTM).close()
    command("segment a.tif -o out --method kmeans --zarr")
    assert "leave out --zarr" in table()[0]["notes"]
    assert read_image(Path("out/a_labels.ome.zarr")).origin == {"x": 5e5 + 15, "y": 4e6 - 15}


def test_a_map_whose_pixels_differ_in_size_says_so():
    create("a.tif", crs="EPSG:4326", transform=from_origin(10, 70, 0.5, 0.5)).close()
    assert "as large as the central one" in read_image(Path("a.tif")).notes[0]


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (UTM, UTM | {"crs": "EPSG:32634"}, "coordinate system"),
        (UTM, UTM | {"transform": from_origin(5e5 + 90, 4e6, 30, 30)}, "georeferencing"),
        (*({"crs": "EPSG:4326", "gcps": control_points(east)} for east in (10, 11)), "control points"),
        (UTM, UTM | {"crs": "+proj=utm +zone=33 +ellps=GRS80"}, None),
        (*[{"crs": "EPSG:4326", "gcps": control_points(10)}] * 2, None),
    ],
)
def test_two_dates_must_show_one_place(command, before, after, cause):
    create("before.tif", IMAGE % 150, **before).close()
    create("after.tif", **after).close()
    assert (cause or "1 done") in command("change before.tif after.tif -o out", status=1 if cause else 0)
    if "gcps" in before and not cause:
        with rasterio.open("out/before_labels.tif") as labels:
            assert [point.x for point in labels.gcps[0]] == [point.x for point in before["gcps"]]


@pytest.mark.parametrize(("name", "world"), [("a.png", "a.pgw"), ("a.tif", "a.tfw"), ("a.bmp", "a.wld")])
def test_a_world_file_places_the_results(command, table, name, world):
    Path("in map!").mkdir()
    Image.fromarray(IMAGE).save(f"in map!/{name}")
    Path("in map!", world).write_text("30\n0\n0\n-30\n500015\n3999985\n")
    Path("in map!/a.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt(version="WKT1_ESRI"))
    assert "Passed over" not in command("segment -o out --method kmeans", "in map!")
    with rasterio.open("out/a_labels.tif") as labels:
        assert (labels.crs.to_epsg(), labels.transform) == (32633, UTM["transform"])
    assert (float(table()[1]["size"]), table()[1]["unit"]) == (600 * 900, "meter")
    Path("in map!", world).write_text("30\n0\n0\n-30\n600015\n3999985\n")
    assert "another input" in command("segment -o out --method kmeans", "in map!", status=1)


@pytest.mark.parametrize("line", ["segment a.tif --method mixture", "measure mask.tif"])
def test_objects_as_geojson_cover_their_pixels(command, table, line):
    image = IMAGE.copy()
    image[5:15, 5:15], image[32:38, 40:46] = 180, 30
    create("a.tif", image, **UTM).close()
    create("mask.tif", (image > 99).astype(np.uint8), **UTM).close()
    command(f"{line} -o out --objects --no-split --no-fill-holes --geojson")
    found = json.loads(next(Path("out").glob("*_objects.geojson")).read_text())["features"]
    outlines = [(warp.transform_geom("EPSG:4326", UTM["crs"], f["geometry"]), f["properties"]["label"]) for f in found]
    drawn = features.rasterize(outlines, IMAGE.shape, transform=UTM["transform"])
    np.testing.assert_array_equal(drawn, read_labels(next(Path("out").glob("*_objects.tif"))).data)
    assert [f["properties"]["size"] for f in found] == [100 * 900, (600 - 36) * 900]
    rings = (np.subtract(ring, ring[0]).T for ring in found[1]["geometry"]["coordinates"][0])
    assert [x[:-1] @ y[1:] > x[1:] @ y[:-1] for x, y in rings] == [True, False]


def test_geojson_needs_a_map(command, images):
    assert "--geojson needs" in command("segment in/a.tif -o out --objects --geojson", status=1)
    assert not Path("out/a_labels.tif").exists()
