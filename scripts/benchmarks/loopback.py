"""Real `dask scheduler` and `dask worker` processes that listen on 127.0.0.1 only."""

import os
import subprocess
import sys
from pathlib import Path

from distributed import Client

# Even with --no-dashboard an HTTP server starts, and by default on every interface.
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class LoopbackCluster:
    """A context manager with `address` and `client`. Each worker has one thread."""

    def __init__(self, directory: Path, workers: int) -> None:
        self._directory = directory
        self._worker_count = workers
        self._processes: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> LoopbackCluster:
        self._directory.mkdir(parents=True, exist_ok=True)
        scheduler_file = self._directory / "scheduler.json"
        scheduler_file.unlink(missing_ok=True)
        try:
            self.scheduler = self._start(
                "scheduler", "--port", "0", "--scheduler-file", scheduler_file
            )
            self.client = Client(scheduler_file=str(scheduler_file), set_as_default=False)
            self.address = self.client.scheduler.address
            self.add_workers(self._worker_count)
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self._stop()

    def add_workers(self, count: int) -> list[subprocess.Popen[bytes]]:
        current_count = len(self.client.nthreads())
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self._directory]
        started = [self._start("worker", self.address, *options) for _ in range(count)]
        if count:
            self.client.wait_for_workers(current_count + count, timeout=120)
        return started

    def _start(self, *arguments: object) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK]
        # Dask's nanny process would set this.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with (self._directory / "dask.log").open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self._directory, env=environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def _stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
