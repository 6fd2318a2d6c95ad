"""The pool: order, nesting and errors."""

import threading
import time

import pytest

from napari_evidence.core.tiling.threads import parallel_map, together


def test_answers_keep_their_order_and_nested_calls_stay_on_their_thread():
    def outer(item):
        time.sleep(0.001 * (item % 3))
        inner = parallel_map(lambda _: threading.get_ident(), range(3))
        return item, set(inner) == {threading.get_ident()}

    assert parallel_map(outer, range(20)) == [(item, True) for item in range(20)]


@pytest.mark.parametrize("bad", [0, 1])
def test_an_error_on_any_thread_reaches_the_caller_and_stops_the_rest(bad):
    done = []

    def work(item):
        if item == bad:
            raise IndexError(item)
        time.sleep(0.002)
        done.append(item)

    with pytest.raises(IndexError):
        parallel_map(work, range(1000))
    assert len(done) < 999


def test_two_jobs_together_give_both_answers_and_either_error():
    assert together(lambda: parallel_map(abs, [-1, -2]), lambda: parallel_map(str, [3, 4])) == ([1, 2], ["3", "4"])
    for jobs in [(int, lambda: 1 / 0), (lambda: 1 / 0, int)]:
        with pytest.raises(ZeroDivisionError):
            together(*jobs)
