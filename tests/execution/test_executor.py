import io
import logging
import os
import sys
import threading
import time

import numpy  # noqa: F401  (loads the BLAS that the workers limit)
import pytest
from dask.callbacks import Callback
from threadpoolctl import threadpool_info, threadpool_limits

from scripts.benchmarks.loopback import LoopbackCluster
from tsclf.core.errors import InputError
from tsclf.execution import Executor
from tsclf.execution.local import map_on_threads


def test_results_keep_their_order_and_run_as_dask_tasks():
    def sleep_longer_for_earlier_items(item):
        time.sleep((20 - item) / 4000)
        return item

    keys = []
    with Callback(posttask=lambda key, *_: keys.append(key)), Executor(3) as executor:
        assert list(executor.map(sleep_longer_for_earlier_items, range(20))) == list(range(20))
    assert {("work", item) for item in range(20)} <= set(keys)


def test_pending_work_is_bounded_when_the_caller_is_slow():
    started = []
    with Executor(2) as executor:
        for consumed_count, _ in enumerate(executor.map(started.append, range(40))):
            time.sleep(0.005)
            assert len(started) <= consumed_count + 8


def test_slow_item_does_not_block_later_items():
    fourth_ran = threading.Event()

    def run_item(item):
        return fourth_ran.wait(20) if item == 0 else item == 3 and fourth_ran.set()

    with Executor(2) as executor:
        assert next(executor.map(run_item, range(8))) is True


def test_items_start_in_order():
    started = []
    list(map_on_threads(started.append, range(30), threads=1, window=4))
    assert started[4:] == list(range(4, 30))


def test_a_single_item_runs_in_the_calling_thread():
    with Executor(4) as executor:
        assert list(executor.map(lambda _: threading.get_ident(), [0])) == [threading.get_ident()]


def test_first_error_is_raised_unchanged_and_cancels_remaining_items():
    started = []

    def run_item(item):
        started.append(item)
        if item in (3, 4):
            time.sleep(0.05 * (item == 3))
            raise InputError(f"Line {item} is bad.")

    with Executor(2) as executor, pytest.raises(InputError, match=r"^Line 3 is bad\.$"):
        list(executor.map(run_item, range(1000)))
    assert len(started) < 20


def test_closing_the_executor_ends_an_unfinished_map():
    started = []
    with Executor(2) as executor:
        results = executor.map(started.append, range(1000))
        next(results)
    assert list(results) == []
    assert len(started) < 20


def test_blas_is_serial_in_workers_and_restored_afterwards():
    def get_blas_thread_counts(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), Executor(2) as executor:
        before = get_blas_thread_counts(None)
        assert list(executor.map(get_blas_thread_counts, range(4))) == [{1}] * 4
        assert get_blas_thread_counts(None) == before


def test_work_that_holds_the_gil_gets_processes_only_where_they_are_allowed():
    def get_pid(item):
        if item == 3:
            raise InputError("Line 3 is bad.")
        return os.getpid()

    with Executor(2) as executor:
        assert set(executor.map(get_pid, range(3), holds_gil=True)) == {os.getpid()}
    with Executor(2, processes=True) as executor:
        assert set(executor.map(get_pid, range(3))) == {os.getpid()}
        assert os.getpid() not in set(executor.map(get_pid, range(3), holds_gil=True))
        with pytest.raises(InputError, match=r"^Line 3 is bad\.$"):
            list(executor.map(get_pid, range(4), holds_gil=True))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "progress", "is_visible"),
    [(Terminal, True, True), (Terminal, False, False), (io.StringIO, True, False)],
)
def test_progress_bar_appears_only_in_a_terminal(monkeypatch, stream, progress, is_visible):
    monkeypatch.setattr(sys, "stderr", stderr := stream())
    monkeypatch.setenv("TERM", "xterm")
    with Executor(2, progress=progress) as executor:
        list(executor.map(list, ["ab", "cde"], stage="[b]Reading", count=len))
    for text in ("[b]Reading", "series/s", "left"):
        assert (text in stderr.getvalue()) == is_visible


def test_scratch_directories_are_removed_on_exit(tmp_path):
    with Executor() as first:
        directory = first.get_scratch_directory(tmp_path)
        with Executor() as second:
            second.get_scratch_directory(tmp_path)
        assert [str(path) for path in tmp_path.iterdir() if path.is_dir()] == [directory]
    assert not list(tmp_path.iterdir())


def test_cluster_without_workers_logs_a_warning_and_times_out(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("tsclf.execution.remote.WORKER_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("tsclf"), "propagate", True)
    with (
        LoopbackCluster(tmp_path, workers=0) as cluster,
        Executor(scheduler=cluster.address) as executor,
        pytest.raises(InputError, match="dask worker"),
    ):
        list(executor.map(abs, [1]))
    assert "has no worker. Waiting" in caplog.text
