"""One pool of threads for all kernels. NUMBA_NUM_THREADS sets its size."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_this_thread = threading.local()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    # Freeing one large block teaches glibc to keep the memory of tiles, instead of faulting it in again for each.
    np.empty(2**25 - 2**16, np.uint8)
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return ThreadPoolExecutor(threads, "evidence", lambda: setattr(_this_thread, "pooled", True))


def parallel_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """The answers in the order of the items. Inside the pool it runs serially, so calls can nest."""
    items = list(items)
    if len(items) < 2 or hasattr(_this_thread, "pooled"):
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))
