"""One pool of threads for all kernels. NUMBA_NUM_THREADS sets how many work at once."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

PART_PIXELS, MOST_PARTS = 2**18, 8

_mapping = ContextVar("mapping", default=False)


@functools.cache
def _pool(process: int) -> tuple[ThreadPoolExecutor, int]:
    """With its size. Keyed by process, because a forked child inherits the pool but not its threads."""
    import numba

    size = numba.config.NUMBA_NUM_THREADS - 1  # type: ignore[attr-defined]
    return ThreadPoolExecutor(max(size, 1), "evidence"), size


def parallel_map(function: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
    """The answers in the order of the items. Nested calls run serially.

    The caller works too: if it only woke two threads, they would often land on one core for a short job.
    """
    waiting = deque(enumerate(items))
    if len(waiting) < 2 or _mapping.get():
        return [function(item) for _, item in waiting]
    answers: list[Any] = [None] * len(waiting)

    def work() -> None:
        _mapping.set(True)
        try:
            while True:
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                answers[index] = function(item)
        finally:
            waiting.clear()  # after an error, the others stop too

    pool, size = _pool(os.getpid())
    others = [pool.submit(copy_context().run, work) for _ in range(min(size, len(waiting) - 1))]
    try:
        copy_context().run(work)
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return answers


def together(main: Callable[[], Item], side: Callable[[], Answer]) -> tuple[Item, Answer]:
    """Two different jobs at once. The thread that does the `side` job then helps with the maps of the `main` one."""
    pool, size = _pool(os.getpid())
    if _mapping.get() or not size:
        return main(), side()
    (context := copy_context()).run(_mapping.set, True)
    other = pool.submit(context.run, side)
    try:
        answer = main()
    finally:
        waiting = other.cancel()
    return answer, side() if waiting else other.result()


def in_parts(work: Callable[[int, int], None], length: int, pixels: int) -> None:
    """Share a range among the threads, if it stands for a pass over enough pixels to pay."""
    parts = min(pixels // PART_PIXELS + 1, MOST_PARTS, length)
    if parts < 2 or _mapping.get():
        work(0, length)
    else:
        parallel_map(lambda part: work(length * part // parts, length * (part + 1) // parts), range(parts))
