"""Saved models come back the same, and a file that cannot be used says why."""

import io
import json
import zipfile
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from make_golden import examples
from scenes import METHODS, assert_sound, dots, every_method, regions, render

from napari_evidence import kmeans, load_model
from napari_evidence.core.model import storage
from napari_evidence.core.stored import stored

TRUTH = regions((24, 30), width=4)
IMAGE = render(TRUTH, noise=15)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a model of each method, by name."""
    folder = tmp_path_factory.mktemp("models")
    for name, method in METHODS.items():
        method(IMAGE).model.save(folder / name)
    return folder


def unpack(path):
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return json.loads(arrays.pop("header").tobytes()), arrays


def repack(folder, header, arrays):
    np.savez(folder / "edited.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return folder / "edited.npz"


@every_method
@pytest.mark.parametrize(
    ("image", "options"),
    [
        (IMAGE, {"spacing": (0.5, 0.5)}),
        (render(TRUTH, channels=3), {"channel_axis": -1, "seeds": dots(TRUTH, ids=(300, 2))}),
        (np.array([IMAGE, IMAGE * 2]), {"batch_axis": 0}),
        (np.zeros((9, 9)), {}),
    ],
    ids=["grey", "seeded colour", "batch", "constant"],
)
def test_a_saved_model_gives_the_same_maps(method, image, options, tmp_path):
    result = method(image, **options)
    result.model.save(tmp_path / "zellkern ü.npz")
    again = load_model(tmp_path / "zellkern ü.npz").apply(image, **options)
    assert (again.class_ids, again.background) == (result.class_ids, result.background)
    np.testing.assert_array_equal(again.probability, result.probability)
    assert [path.name for path in tmp_path.iterdir()] == ["zellkern ü.npz"]


@pytest.mark.parametrize("image", [IMAGE[None], np.array([IMAGE, 2 * IMAGE])], ids=["one", "per image"])
def test_class_names_and_source_channels_stay_with_a_model(image, tmp_path):
    model = replace(kmeans(image, batch_axis=0).model, class_names=("", "Zellkern ü"), source_channels=(2,))
    model.save(tmp_path / "model.npz")
    again = load_model(tmp_path / "model.npz").apply(image, batch_axis=0, adapt=True, sensitivity=0).model
    assert (again.class_names, again.source_channels, again.method) == (("", "Zellkern ü"), (2,), "kmeans")
    with pytest.raises(ValueError, match="a text for each"):
        replace(model, class_names=("nuclei",))


def test_files_outlive_renamed_and_added_fields(tmp_path):
    @stored("toy", "width")
    @dataclass
    class Early:
        width: float

    @stored("toy", "rounds", width="sigma")
    @dataclass
    class Later:
        sigma: float
        rounds: int = 3

    storage.save_model(Early(1.5), tmp_path / "early")
    storage.save_model(Later(2.5, 4), tmp_path / "later")
    assert storage.read_model(tmp_path / "early", [Later], None) == Later(1.5, 3)
    assert storage.read_model(tmp_path / "later", [Early], None) == Early(2.5)


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    model = kmeans(IMAGE).model
    model.save(tmp_path / "model.npz")
    earlier = (tmp_path / "model.npz").read_bytes()

    def fill_the_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        model.save(tmp_path / "model.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


@pytest.mark.parametrize("name", METHODS)
def test_a_model_for_other_channels_says_so(folder, name):
    with pytest.raises(ValueError, match="1 channel"):
        load_model(folder / name).apply(render(TRUTH, channels=3), channel_axis=-1)


def test_foreign_files(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "notes.txt").write_text("cells")
    np.save(tmp_path / "image.npy", IMAGE)
    np.savez(tmp_path / "image.npz", image=IMAGE)
    repack(tmp_path, {"format": "another program's"}, {})
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not a napari-evidence model"):
            load_model(path)


def test_newer_files(folder):
    header, arrays = unpack(folder / "kmeans")
    for change in ({"version": storage.VERSION + 1}, {"model": {"kind": "yet to come", "fields": {}}}):
        with pytest.raises(ValueError, match=r"newer.*Upgrade"):
            load_model(repack(folder, header | change, arrays))


def test_a_small_file_that_unpacks_to_too_much(folder, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", 2**20)
    header, arrays = unpack(folder / "kmeans")
    with pytest.raises(ValueError, match="too large"):
        load_model(repack(folder, header, arrays | {"model.weights": np.zeros(2**18)}))


def test_an_array_that_claims_a_huge_shape_is_never_allocated(folder):
    header, arrays = unpack(folder / "kmeans")
    del arrays["model.weights"]
    claim = io.BytesIO()
    np.lib.format.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)})
    with zipfile.ZipFile(repack(folder, header, arrays), "a") as archive:
        archive.writestr("model.weights.npy", claim.getvalue())
    with pytest.raises(ValueError, match=r"damaged.*claims shape"):
        load_model(folder / "edited.npz")


def test_pickled_arrays_are_refused(folder):
    header, arrays = unpack(folder / "kmeans")
    with pytest.raises(ValueError, match=r"damaged.*type object"):
        load_model(repack(folder, header, arrays | {"model.weights": np.array([0.5, 0.5], object)}))


@settings(max_examples=300)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255) | st.none())
def test_a_changed_byte_or_a_cut_is_noticed_or_harmless(folder, position, byte):
    content = (folder / "default").read_bytes()
    at = int(position * len(content))
    (folder / "hurt").write_bytes(content[:at] + (b"" if byte is None else bytes([byte]) + content[at + 1 :]))
    try:
        model = load_model(folder / "hurt")
    except storage.ModelFileError:
        return
    np.testing.assert_array_equal(
        model.apply(IMAGE).probability, load_model(folder / "default").apply(IMAGE).probability
    )


def places(node):
    """Every (container, key) of a header."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_value_of_the_wrong_type_is_refused(folder):
    header, arrays = unpack(folder / "published")
    for container, key in places(header):
        original = container[key]
        for value in (float("nan"), "text", [[]], {}):
            container[key] = value
            with pytest.raises(storage.ModelFileError):
                load_model(repack(folder, header, arrays))
        container[key] = original


@pytest.mark.parametrize("weights", [[0.5, np.nan], ["a", "b"], np.float16([0.5, 0.5])])
def test_an_array_of_the_wrong_type_is_refused(folder, weights):
    header, arrays = unpack(folder / "kmeans")
    with pytest.raises(ValueError, match="damaged"):
        load_model(repack(folder, header, arrays | {"model.weights": weights}))


EDITS = {
    "infinite": lambda array: np.full(array.shape, np.inf),
    "zero": np.zeros_like,
    "negated": lambda array: -1.0 * array,
    "empty": lambda array: array[:0],
    "doubled": lambda array: np.concatenate([array, array]),
    "nested": lambda array: array[None],
    "scalar": lambda array: np.array(1.0),
    "integer": lambda array: array.astype(np.int8),
    "big-endian": lambda array: array.astype(">f4"),
}


def edited_files(header, arrays):
    """Each number and each array of a model, in turn set to what no fit would give."""
    for container, key in places(header["model"]):
        original = container[key]
        for value in (None, -1, 0, 10**15, float("inf")) if isinstance(original, int | float | None) else ():
            container[key] = value
            yield f"{key} = {value}", header, arrays
        container[key] = original
    for key, array in arrays.items():
        for name, edit in EDITS.items():
            yield f"{key} {name}", header, arrays | {key: edit(array)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", ["default", "three-classes", "strokes", "published", "mixture", "shape", "shape-published", "change"]
)
def test_any_edited_model_is_refused_or_usable(name, tmp_path):
    method, images, shared, own = examples()[name]
    method(*images, **shared, **own).model.save(tmp_path / name)
    assert load_model(repack(tmp_path, *unpack(tmp_path / name))).apply(*images, **shared).labels.all()
    faults = []
    for edit, header, arrays in edited_files(*unpack(tmp_path / name)):
        try:
            assert_sound(load_model(repack(tmp_path, header, arrays)).apply(*images, **shared))
        except Exception as error:
            # A model that is whole, but no longer matches these inputs, may also say that.
            mismatch = "the model's classes" in str(error) or "Check channel_axis" in str(error)
            if not isinstance(error, storage.ModelFileError) and not mismatch:
                faults.append(f"{edit}: {error!r:.90}")
    assert not faults, "\n".join(faults)
