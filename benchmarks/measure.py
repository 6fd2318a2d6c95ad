"""Time and peak memory of one call, in a process of its own so that no earlier call leaves threads or memory behind."""

import inspect
import multiprocessing
import os
import time
from dataclasses import dataclass
from unittest import mock

import numpy as np
import psutil

REPEAT_FOR, LONG = 1.0, 5.0
"""Seconds. The first call shares the cores with the watch on its memory. So unless that call is long, it is repeated
for a second, and the best time counts."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    """The most resident memory during the first full-size call, beyond the process with its inputs."""
    labels: np.ndarray | None


class Call:
    """A function with its arguments. If it is a generator, the time is the median between two of its yields."""

    def __init__(self, function, *arguments, **options):
        self.function, self.arguments, self.options = function, arguments, options

    def run(self, prepare=lambda value: value):
        start = time.perf_counter()
        answer = self.function(*map(prepare, self.arguments), **{k: prepare(v) for k, v in self.options.items()})
        if inspect.isgenerator(answer):
            return float(np.median(np.diff([time.perf_counter() for _ in answer]))), None
        return time.perf_counter() - start, getattr(answer, "labels", answer)

    def measure(self, threads=None):
        context = multiprocessing.get_context("spawn")
        here, there = context.Pipe()
        child = context.Process(target=_serve, args=(self, there))
        with mock.patch.dict(os.environ, {"NUMBA_NUM_THREADS": str(threads)} if threads else {}):
            child.start()
        there.close()
        here.recv()
        process = psutil.Process(child.pid)
        idle = peak = process.memory_info().rss
        here.send("go")
        while not here.poll(0.002):
            peak = max(peak, process.memory_info().rss)
        here.recv()
        seconds, labels = here.recv()
        child.join()
        return Measurement(seconds, peak - idle, labels)


def _serve(call, parent):
    call.run(_shrunk)  # imports, and loads or compiles the kernels
    parent.send("ready")
    parent.recv()
    best, labels = call.run()
    parent.send("ran once")
    start = time.perf_counter()
    while best < LONG and time.perf_counter() - start < REPEAT_FOR:
        best = min(best, call.run()[0])
    parent.send((best, labels))


def _shrunk(value):
    if isinstance(value, list):
        return value[:1]
    if not isinstance(value, np.ndarray):
        return value
    return value[tuple(slice(None, None, -(-length // 128) + (length > 64)) for length in value.shape)].copy()


def milliseconds(seconds):
    return f"{seconds * 1e3:,.0f} ms" if seconds >= 0.1 else f"{seconds * 1e3:.3g} ms"


def mebibytes(size):
    return f"{size / 2**20:,.0f} MiB"
