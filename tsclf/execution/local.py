"""Workers on this machine: Dask's threaded scheduler, and processes for work that holds the GIL."""

import concurrent.futures
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool
from queue import Full, Queue
from typing import Any

_JOIN_TIMEOUT_SECONDS = 2.0
_Outcome = tuple[Any, BaseException | None]


def map_on_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int, window: int
) -> Iterator[Result]:
    """Stream the results of one Dask graph, in order, at most `window` ahead of the caller.

    A chain of tasks emits the results one by one, and item i depends on the emission of item
    i - `window`. That bounds the results in memory, however slow the caller is.
    """
    from dask.local import get_apply_async
    from dask.task_spec import Task, TaskRef

    results: Queue[_Outcome] = Queue(maxsize=1)
    stopped = threading.Event()

    def run_item(index: int, *_: None) -> _Outcome:
        try:
            return None if stopped.is_set() else function(items[index]), None
        except BaseException as error:  # re-raised in order, so the first item's error wins
            return None, error

    def emit_result(outcome: _Outcome, *_: None) -> None:
        while not stopped.is_set():
            with suppress(Full):
                return results.put(outcome, timeout=0.05)
        raise CancelledError

    def get_dependencies(index: int) -> list[TaskRef]:
        return [TaskRef(("emit", index))] if index >= 0 else []

    def run_graph() -> None:
        tasks = [
            Task(("work", i), run_item, i, *get_dependencies(i - window)) for i in range(len(items))
        ]
        tasks += [
            Task(("emit", i), emit_result, TaskRef(("work", i)), *get_dependencies(i - 1))
            for i in range(len(items))
        ]
        # This pool's threads are daemons: after Ctrl-C a long task cannot keep the process alive.
        pool = ThreadPool(threads)
        graph = {task.key: task for task in tasks}
        try:
            # Dask starts the newest ready task first, which would starve the next item in order.
            # With as many slots as tasks, it leaves the order to the pool's FIFO queue.
            get_apply_async(pool.apply_async, len(graph), graph, tasks[-1].key)
        except BaseException as error:
            with suppress(CancelledError):
                emit_result((None, error))
        pool.close()
        pool.join()

    scheduler = threading.Thread(target=run_graph, daemon=True)
    scheduler.start()
    join_timeout_seconds = None
    try:
        for _ in items:
            result, error = results.get()
            if error is not None:
                raise error
            yield result
    except KeyboardInterrupt, GeneratorExit:
        join_timeout_seconds = _JOIN_TIMEOUT_SECONDS
        raise
    finally:
        stopped.set()
        scheduler.join(join_timeout_seconds)


def start_processes(workers: int) -> concurrent.futures.Executor:
    """Unlike a local Dask cluster, these open no port and need no `__main__` guard in a script."""
    from joblib.externals.loky import ProcessPoolExecutor

    environment = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    return ProcessPoolExecutor(
        workers, initializer=partial(_initialize_worker, os.getpid()), env=environment
    )


def _initialize_worker(parent_pid: int) -> None:
    """Ignore Ctrl-C, and exit when the parent process does, even if it is killed."""

    import psutil  # on Windows a process keeps the id of a parent that has ended

    def wait_for_parent_exit() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent_pid)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_for_parent_exit, daemon=True).start()
