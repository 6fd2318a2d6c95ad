"""Who works on the files of a run: threads, processes, or a cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

from ..formats.registry import family
from .plan import Item, Plan

FILES_AT_ONCE = 2
"""On threads. One is read or written while the other is segmented, which itself uses every core."""
MANY_FILES = 32
"""From so many on, the second that a process takes to start is won back."""
SMALL_BYTES = 2**24
MAX_PROCESSES = 16
"""Each holds its own copy of the libraries."""


@contextmanager
def workers_for(items: list[Item], plan: Plan) -> Iterator[Executor]:
    if plan.scheduler:
        try:
            from distributed import Client
        except ImportError as error:
            raise ValueError(
                "--scheduler needs the package `distributed`, which the extra `cluster` installs."
            ) from error
        with Client(plan.scheduler) as client:
            # A new worker would import this in two threads at once, which can fail and leave the run waiting.
            client.register_worker_callbacks(_import_dask_arrays)
            yield client.get_executor(pure=False)
        return
    cores = _cores()
    executor: Executor = ThreadPoolExecutor(FILES_AT_ONCE)
    # A small image spends much of its time in Python, which threads cannot run side by side.
    if plan.may_spawn and cores > 1 and len(items) >= MANY_FILES and all(map(_is_small, items)):
        count = min(cores, MAX_PROCESSES)
        executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker, (cores // count,))
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def _import_dask_arrays() -> None:
    import dask.array  # noqa: F401


def _cores() -> int:
    """As numba counts them, without the wait for its import."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("NUMBA_NUM_THREADS") or usable or 1)


def _is_small(item: Item) -> bool:
    """A large Zarr image counts too, as workers hand it back to be read in blocks."""
    if item.path.is_dir():
        return bool(family(item.path))
    return not item.path.exists() or item.path.stat().st_size <= SMALL_BYTES


def _start_worker(threads: int) -> None:
    os.environ["NUMBA_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The run stops its workers between files.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker of a killed run would otherwise wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
