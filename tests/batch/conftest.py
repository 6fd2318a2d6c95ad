import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from napari_evidence.batch.cli import app
from napari_evidence.batch.formats import blocks, ome_zarr
from napari_evidence.core.simulation import noisy_image


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Run a command line, check its exit status, and give all that it printed."""

    def run(line, *more, status=0):
        done = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run


@pytest.fixture
def horse():
    """A small noisy image, and its truth."""

    def make(seed=0):
        return tuple(np.ascontiguousarray(array[::3, ::3]) for array in noisy_image(0.1, seed=seed))

    return make


@pytest.fixture
def images(horse):
    """Three TIFFs in the folder `in`, by name."""
    Path("in").mkdir()
    made = {name: horse(seed)[0] for seed, name in enumerate("abc")}
    for name, image in made.items():
        tifffile.imwrite(f"in/{name}.tif", image)
    return made


@pytest.fixture
def table():
    def read(path="out/summary.csv"):
        with Path(path).open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def contents():
    """Every file below a folder, hidden ones too."""

    def read(folder):
        return {file.relative_to(folder): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}

    return read


@pytest.fixture
def all_is_large(monkeypatch):
    """Read even small files in blocks."""
    monkeypatch.setattr(blocks, "LAZY_FROM", 0)
    monkeypatch.setattr(ome_zarr, "LAZY_FROM", 0)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**12)
