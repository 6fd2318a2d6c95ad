"""Segment a Zarr image far larger than memory with the command line, and a tenth of it: time and peak memory.

    python benchmarks/large.py [--gigapixels 4] [--folder DIR]

The image needs about a byte per pixel on disk, and is removed afterwards.
"""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import zarr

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


def measure(folder, pixels):
    """Pixels, seconds, peak bytes, and the share of wrong pixels in the last chunk."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        image, output = Path(name, "image.zarr"), Path(name, "out")
        pixels = make_image(image, pixels)
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([*COMMAND, "segment", image, "-o", output], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            sys.exit("The command failed.")
        last = read_pyramid(output / "image_labels.ome.zarr")[0][-CHUNK:, -CHUNK:].compute()
        return pixels, seconds, peak, (last != herd(0)[1]).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigapixels", type=float, default=4)
    parser.add_argument("--folder", type=Path, help="where to put the image; by default with the temporary files")
    arguments = parser.parse_args()

    measure(arguments.folder, 2**24)  # Compiles the kernels, if this is the first run.
    print("| Gigapixels | Seconds | ns per pixel | Peak memory, GB | Wrong pixels |\n|---|---|---|---|---|")
    rates = []
    for share in (0.1, 1):
        pixels, seconds, peak, wrong = measure(arguments.folder, share * arguments.gigapixels * 1e9)
        rates.append(seconds / pixels)
        print(f"| {pixels / 1e9:.2f} | {seconds:.1f} | {rates[-1] * 1e9:.1f} | {peak / 1e9:.2f} | {wrong:.2%} |")
    print(f"\nTime per pixel is {rates[1] / rates[0]:.2f} times that at a tenth of the size.")
    print(f"At this rate a terapixel takes {rates[1] * 1e12 / 3600:.1f} hours on {psutil.cpu_count()} cores.")


if __name__ == "__main__":
    main()
