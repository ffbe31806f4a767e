import gc
import threading

import numba
import pytest

from linalg.compiled import not_collecting, parallel_map, thread_count


@pytest.fixture(autouse=True, params=[2, 5])
def threads(request, monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", request.param)
    before = set(threading.enumerate())
    yield request.param
    assert set(threading.enumerate()) <= before


def test_every_thread_works_and_starts_no_more(threads):
    all_working = threading.Barrier(threads, timeout=60)

    def work(item):
        all_working.wait()
        return item, thread_count()

    results = parallel_map(work, range(threads))
    assert next(results) == (0, 1)
    assert thread_count() == threads
    assert list(results) == [(item, 1) for item in range(1, threads)]


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_the_first_error_comes_after_the_results_before_it(error):
    def work(item):
        if item >= 30:
            raise error(item)
        return item

    found = []
    with pytest.raises(error, match=r"^30$"):
        found.extend(parallel_map(work, range(1000)))
    assert found == list(range(30))


def test_results_may_be_left_unread():
    results = parallel_map(str, range(1000))
    assert next(results) == "0"
    results.close()


def test_the_collector_is_left_as_it_was():
    with not_collecting():
        with not_collecting():
            pass
        assert not gc.isenabled()
    with pytest.raises(KeyError), not_collecting():
        raise KeyError
    assert gc.isenabled()
