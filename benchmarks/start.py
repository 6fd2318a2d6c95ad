"""Whole processes: the first run, later runs, and what the command line adds."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tifffile

from . import inputs
from .measure import milliseconds

COLUMNS = ("Job", "Process", "Time")
SMALL = "import numpy; image = numpy.random.default_rng(0).normal(numpy.indices((128, 128))[0] // 64, 0.2)\n"
OURS = SMALL + "import napari_evidence; napari_evidence.evidential_em(image)"
SKLEARN = SMALL + "from sklearn.mixture import GaussianMixture; GaussianMixture(2).fit_predict(image.reshape(-1, 1))"
COMMAND = "from napari_evidence.batch.cli import app; app()"
SCRIPT = """
import pathlib, sys, tifffile, napari_evidence
for path in pathlib.Path(sys.argv[1]).iterdir():
    napari_evidence.evidential_em(tifffile.imread(path))
"""


def seconds(code, *arguments, **environment):
    start = time.perf_counter()
    command = [sys.executable, "-c", code, *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - start


def timed(code, *arguments, repeats=1, **environment):
    return milliseconds(min(seconds(code, *arguments, **environment) for _ in range(repeats)))


def first_and_later_runs():
    with tempfile.TemporaryDirectory() as cache:
        yield "first run, which compiles", timed(OURS, NUMBA_CACHE_DIR=cache)
        yield "later run, from the cache", timed(OURS, repeats=3, NUMBA_CACHE_DIR=cache)
    yield "scikit-learn's mixture", timed(SKLEARN, repeats=3)
    yield "napari-evidence --help", timed(COMMAND, "--help", repeats=3)


def command_line(side, count):
    with tempfile.TemporaryDirectory() as folder:
        images, image = Path(folder, "images"), inputs.blobs((side, side))[0]
        images.mkdir()
        for index in range(count):
            tifffile.imwrite(images / f"{index}.tif", image)
        runs = [
            (seconds(SCRIPT, images), seconds(COMMAND, "segment", images, "-o", Path(folder, f"out{turn}")))
            for turn in range(5)  # in turn, as the machine drifts
        ]
        script, command = map(min, zip(*runs, strict=True))
        yield "a script that only reads and segments", milliseconds(script)
        yield "napari-evidence segment", f"{milliseconds(command)}, {command / script - 1:+.0%}"


def jobs(cases):
    return {
        "start, 128²": first_and_later_runs,
        "one 8192² TIFF": lambda: command_line(8192, 1),
        "200 TIFFs of 256²": lambda: command_line(256, 200),
    }
