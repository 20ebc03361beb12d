import os
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest
from numba.core import event
from oracles import noisy_classes

from widemargin import SVC
from widemargin.runtime import clock, memory, threads


@pytest.mark.parametrize(
    ("limit", "n_jobs", "expected"),
    [("", None, 8), ("", -1, 8), ("", -2, 7), ("", 3, 3), ("2", None, 2), ("4,2", -1, 4)],
)
def test_thread_count(monkeypatch, limit, n_jobs, expected):
    monkeypatch.setattr(threads, "allowed_cores", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert threads.thread_count(n_jobs) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinities")
def test_the_affinity_limits_threads():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert threads.thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_nested_work_never_exceeds_the_thread_count():
    running, most = set(), []

    def leaf(item):
        running.add(threading.get_ident())
        most.append(len(running))
        threading.Event().wait(0.001)
        running.remove(threading.get_ident())
        return item

    with threads.Workers(3) as workers:
        sums = workers.map(lambda n: sum(workers.map(leaf, range(n))), [2, 30, 3, 4])
    assert sums == [1, 435, 3, 6]
    assert 1 < max(most) <= 3


def test_the_automatic_cache_is_a_share_of_a_quarter_of_a_container(monkeypatch, tmp_path):
    (tmp_path / "limit").write_text("9000\n")
    (tmp_path / "usage").write_text("1000\n")
    monkeypatch.setattr(memory, "_CONTAINER_FILES", [(tmp_path / "limit", tmp_path / "usage")])
    monkeypatch.setattr(memory, "allowed_cores", lambda: 4)
    monkeypatch.setattr(memory, "usable_cores", lambda: 4)
    assert [memory.cache_bytes("auto", n_threads) for n_threads in (1, 4, 9)] == [500, 2000, 2000]


@pytest.mark.parametrize(("n_rows", "n_features"), [(20_000, 10), (5000, 400)])
def test_memory_is_the_cache_two_copies_and_a_fixed_amount(n_rows, n_features):
    X, y = noisy_classes(n_rows, n_features)
    model = SVC(cache_size=10, n_jobs=2).fit(X[:3000], y[:3000])  # compiles
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20 + 2 * X.nbytes + 50 * 2**20


def test_the_command_line_starts_without_the_library():
    program = "import sys, widemargin.cli; print({'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_clock_stands_during_compilation():
    with event.trigger_event("numba:compile"):
        before = clock.seconds()
        time.sleep(0.001)
        assert clock.seconds() == before
    time.sleep(0.001)
    assert clock.seconds() > before
