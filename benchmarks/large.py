"""Segment a Zarr image far larger than memory with the command line: time and peak memory.

    python benchmarks/large.py [--gigapixels 4] [--folder DIR] [default] [painted] [objects]

The image needs about a byte per pixel on disk, and is removed afterwards.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import zarr

from napari_evidence import evidential_em, objects
from napari_evidence.batch.pyramid import read_pyramid, store_blocks
from napari_evidence.core.simulation import noisy_image

CHUNK = 1024
IMPULSE = 0.1
COMMAND = [sys.executable, "-c", "from napari_evidence.batch.cli import app; app()"]


def herd(seed):
    """One chunk of horses, each with noise of its own, and its truth."""
    pairs = [[noisy_image(IMPULSE, seed=12 * seed + 3 * row + column) for column in range(3)] for row in range(4)]
    return [np.block([[pair[part] for pair in row] for row in pairs])[:CHUNK, :CHUNK] for part in (0, 1)]


def make_image(path, pixels):
    count = max(1, round(math.sqrt(pixels) / CHUNK))
    herds = [herd(seed)[0] for seed in range(7)]
    blocks = da.map_blocks(
        lambda block_id: herds[(3 * block_id[0] + block_id[1]) % len(herds)],
        chunks=((CHUNK,) * count,) * 2,
        dtype=np.uint8,
    )
    store_blocks(blocks, zarr.create_array(path, shape=blocks.shape, dtype=np.uint8, chunks=(CHUNK, CHUNK)))
    return blocks.size


def painted_model():
    image, truth = noisy_image(IMPULSE)
    seeds = np.zeros_like(truth)
    seeds[40::100] = truth[40::100]
    return evidential_em(image, seeds=seeds).model


def measure(image, *flags):
    """Seconds, peak bytes, and the share of wrong pixels in the last chunk."""
    with tempfile.TemporaryDirectory(dir=image.parent) as output:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*COMMAND, "segment", image, "-o", output, *flags], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit("The command failed.")
        last = read_pyramid(Path(output, "image_labels.ome.zarr"))[0][-CHUNK:, -CHUNK:].compute()
        return seconds, peak, (last != herd(0)[1]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=["default", "painted", "objects"])
    parser.add_argument("--gigapixels", type=float, default=4)
    parser.add_argument("--folder", type=Path, help="where to put the image; by default with the temporary files")
    arguments = parser.parse_args()
    part, model = np.tile(herd(0)[0], (8, 8)), painted_model()
    print(
        "| Job | Seconds | ns per pixel | The function in memory | Peak memory, GB | Wrong pixels |\n"
        + "|---" * 6
        + "|"
    )
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        model.save(saved := Path(name, "model.npz"))
        pixels = make_image(image := Path(name, "image.zarr"), arguments.gigapixels * 1e9)
        jobs = {
            "default": ([], lambda: evidential_em(part)),
            "painted": (["--model", saved], lambda: model.apply(part)),
            "objects": (["--objects"], lambda: objects(evidential_em(part).foreground, guide=part, image=part)),
        }
        for job in arguments.jobs:
            flags, function = jobs[job]
            in_memory = min(timeit.repeat(function, number=1, repeat=2)) / part.size  # which also compiles
            seconds, peak, wrong = measure(image, *flags)
            rates = f"{seconds / pixels * 1e9:.1f} | {in_memory * 1e9:.1f}"
            print(f"| {job} | {seconds:.0f} | {rates} | {peak / 1e9:.2f} | {wrong:.2%} |", flush=True)


if __name__ == "__main__":
    main()
