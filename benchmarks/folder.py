"""How much sooner the command does a folder of small images on every core than on one.

python benchmarks/folder.py [COUNT]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tifffile

from napari_evidence.core.simulation import noisy_image

COMMAND = [sys.executable, "-c", "from napari_evidence.batch.cli import app; app()", "segment"]


def seconds(inputs, results, cores):
    """Needs Linux, to confine the command to some cores."""
    start = time.perf_counter()
    subprocess.run(
        [*COMMAND, inputs, "-o", results],
        check=True,
        capture_output=True,
        env=os.environ | {"NUMBA_NUM_THREADS": str(len(cores))},
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    return time.perf_counter() - start


if __name__ == "__main__":
    count, cores = int(sys.argv[1]) if sys.argv[1:] else 600, sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed in range(count):
            tifffile.imwrite(folder / f"{seed}.tif", noisy_image(0.05, seed=seed)[0][:256, :256])
        seconds(folder / "0.tif", folder / "compiled", cores)
        one, every = seconds(folder, folder / "one", cores[:1]), seconds(folder, folder / "every", cores)
    print(f"{count} images: {one:.1f} s on one core, {every:.1f} s on {len(cores)}, {one / every:.2f} times sooner")
