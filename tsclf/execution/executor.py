"""One interface for running batches on threads, processes or a cluster."""

import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from tsclf.core.blas import call_with_serial_blas, limit_blas_threads
from tsclf.core.errors import InputError
from tsclf.core.files import Location, create_scratch_directory

if TYPE_CHECKING:
    from distributed import Client


@cache
def _get_core_count() -> int:
    """Return the cores that this process may use, under affinity and container limits."""
    from joblib import cpu_count

    return cpu_count()


class Executor:
    """Runs a function over items on Dask's threads, in local processes or on a cluster.

    `jobs` counts local workers: -1 is all cores, -2 all but one, and 0 or None the same as 1.
    `scheduler` is a cluster's address, or a `Client`, which is left open. `processes` allows worker
    processes for work that holds the GIL. `progress=False` hides the bar in a terminal too.
    """

    def __init__(
        self,
        jobs: int | None = -1,
        scheduler: "str | Client | None" = None,
        processes: bool = False,
        progress: bool = True,
    ) -> None:
        if jobs is not None and not isinstance(jobs, Integral):
            raise InputError(
                f"The job count must be an integer, or -1 for all cores; got {jobs!r}."
            )
        if not (scheduler is None or isinstance(scheduler, str) or hasattr(scheduler, "nthreads")):
            raise InputError(f"scheduler must be an address or a Dask Client; got {scheduler!r}.")
        self._jobs = int(jobs or 1)
        self._scheduler = scheduler
        self._client: Client | None = None
        self._pool: Any = None
        self._pool_lock = threading.Lock()
        self._streams: WeakSet[Generator[Any]] = WeakSet()
        self._cleanup = ExitStack()
        self._scratch: dict[Location, str] = {}
        self.processes = processes
        self.progress = progress

    def __reduce__(self) -> tuple[Any, ...]:
        """On a worker, an executor runs serially."""
        return Executor, (1, None, False, False)

    def __enter__(self) -> Self:
        _ = self.client  # an unreachable scheduler fails before any work
        return self

    def __exit__(self, *_: object) -> None:
        for stream in list(self._streams):
            stream.close()
        self._cleanup.close()
        self._scratch.clear()
        self._client = self._pool = None

    @property
    def client(self) -> "Client | None":
        if not isinstance(self._scheduler, str):
            return self._scheduler
        if self._client is None:
            from tsclf.execution.remote import connect

            self._client = connect(self._scheduler)
            self._cleanup.callback(self._client.close)
        return self._client

    @property
    def jobs(self) -> int:
        """How many items run at once."""
        if (client := self.client) is None:
            return self.local_jobs
        from tsclf.execution.remote import get_thread_count

        return get_thread_count(client)

    @property
    def local_jobs(self) -> int:
        """The threads that this machine may use, with or without a cluster."""
        return self._jobs if self._jobs > 0 else max(1, _get_core_count() + 1 + self._jobs)

    def map[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        stage: str = "",
        weights: Sequence[float] | None = None,
        count: Callable[[Result], int] | None = None,
        holds_gil: bool = False,
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item in order, a few results ahead of the caller.

        The items are listed at once, so they should be small. `stage` names a progress bar, which
        each item advances by its entry in `weights`, and `count` returns a result's series count.
        """
        item_list = list(items)
        stream = self._run(function, item_list, holds_gil)
        if stage and self.progress and len(item_list) > 1 and sys.stderr and sys.stderr.isatty():
            from tsclf.execution.progress import iter_with_progress

            self._streams.add(stream)
            stream = iter_with_progress(
                stream, stage, [1] * len(item_list) if weights is None else weights, count
            )
        self._streams.add(stream)
        return stream

    def create_nested_executor(self, tasks: int, holds_gil: bool = False) -> "Executor":
        """Return the executor for work inside each of `tasks` tasks, so that few use all cores."""
        if self.client is not None:
            return Executor(1, progress=False)
        if holds_gil and self.processes:
            return self
        return Executor(-(-self.jobs // max(tasks, 1)), progress=self.progress and tasks == 1)

    def get_scratch_directory(self, near: Location) -> str:
        """Return a hidden temporary directory inside `near`, which is removed on exit."""
        if near not in self._scratch:
            self._scratch[near] = str(self._cleanup.enter_context(create_scratch_directory(near)))
        return self._scratch[near]

    def _run[Item, Result](
        self, function: Callable[[Item], Result], items: list[Item], holds_gil: bool
    ) -> Generator[Result]:
        if (client := self.client) is not None:
            from tsclf.execution.remote import map_on_cluster

            yield from map_on_cluster(function, items, client)
            return
        call: Callable[[Item], Result] = partial(call_with_serial_blas, function)
        if len(items) < 2 or self.jobs == 1:
            yield from map(call, items)
            return
        from tsclf.execution.local import map_on_threads

        if holds_gil and self.processes:
            call = partial(self._call_in_process, call)
        # OpenBLAS has one pool for the process, which only the thread that limits it can restore.
        with limit_blas_threads():
            yield from map_on_threads(call, items, min(self.jobs, len(items)), window=2 * self.jobs)

    def _call_in_process[Item, Result](
        self, function: Callable[[Item], Result], item: Item
    ) -> Result:
        from tsclf.execution.local import start_processes

        with self._pool_lock:
            if self._pool is None:
                self._pool = start_processes(self.jobs)
                self._cleanup.callback(self._pool.shutdown, kill_workers=True)
            future = self._pool.submit(function, item)
        return future.result()
