import gc
import threading

import pytest

from structgen._internal.collector import without_collections


@pytest.fixture(autouse=True)
def usual():
    before = gc.get_threshold()
    gc.set_threshold(600, 9, 8)
    yield
    gc.set_threshold(*before)


def test_no_collection_runs_during_the_work():
    def work():
        before = gc.get_stats()
        kept = [[] for _ in range(5000)]
        return len(kept), gc.get_stats() == before

    assert without_collections(work) == (5000, True)
    assert gc.get_threshold() == (600, 9, 8)


def test_the_threshold_is_put_back_after_an_error():
    with pytest.raises(ZeroDivisionError):
        without_collections(lambda: 1 / 0)
    assert gc.get_threshold() == (600, 9, 8)


def test_a_threshold_that_is_set_meanwhile_stays():
    without_collections(lambda: gc.set_threshold(123))
    assert gc.get_threshold() == (123, 9, 8)


def test_a_collector_that_is_off_stays_off():
    gc.set_threshold(0)
    assert without_collections(gc.get_threshold) == gc.get_threshold() == (0, 9, 8)


def test_a_call_that_overlaps_another_does_not_prolong_it():
    has_begun, may_end = threading.Event(), threading.Event()
    later = threading.Thread(target=without_collections, args=(lambda: (has_begun.set(), may_end.wait(10)),))
    without_collections(lambda: (later.start(), has_begun.wait(10)))
    meanwhile = gc.get_threshold()
    may_end.set()
    later.join()
    assert meanwhile == gc.get_threshold() == (600, 9, 8)
