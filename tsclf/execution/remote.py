"""Workers on a `distributed` cluster."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker

from tsclf.core.blas import call_with_serial_blas
from tsclf.core.errors import InputError, format_option

CONNECT_TIMEOUT_SECONDS = 4
WORKER_TIMEOUT_SECONDS = 60

log = logging.getLogger(__name__)


def connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Start one with `dask scheduler --host "
            "127.0.0.1`, correct the address (tcp://HOST:PORT), or remove "
            f"{format_option('scheduler')} to run on this machine."
        ) from error


def get_thread_count(client: Client) -> int:
    return max(1, sum(client.nthreads().values()))


def broadcast_value(client: Client, value: object) -> Future:
    """Send a large value once. Unlike scattered data, it survives the loss of any worker."""
    return client.submit(cloudpickle.loads, cloudpickle.dumps(value), pure=False)


def map_on_cluster[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], client: Client
) -> Iterator[Result]:
    """Yield results in order, with a few pending tasks for each of the cluster's threads."""
    address = client.scheduler.address if client.scheduler else "its address"
    pending_futures: deque[Future] = deque()
    try:
        shared = broadcast_value(client, function)
        submitted_count, window, next_refresh_time = 0, 0, 0.0
        for completed_count in range(len(items)):
            if time.monotonic() >= next_refresh_time:  # Workers may join and leave.
                window, next_refresh_time = 4 * get_thread_count(client), time.monotonic() + 2
            for item in items[submitted_count : completed_count + window]:
                pending_futures.append(
                    client.submit(_call, shared, cloudpickle.dumps(item), pure=False)
                )
                submitted_count += 1
            yield _wait_for_result(pending_futures.popleft(), client, address)
    except KilledWorker as error:
        raise InputError(
            f"One batch killed every worker of {address} that tried it, most likely for lack of "
            "memory. Raise their --memory-limit or lower their --nthreads, then run again."
        ) from error
    except (CancelledError, OSError) as error:
        if client.status == "running" and isinstance(error, OSError):
            raise
        raise InputError(
            f"Lost the Dask scheduler at {address}. Start it again and repeat the command."
        ) from error
    finally:
        if pending_futures and client.status == "running":
            client.cancel(list(pending_futures))


def _call[Result](function: Callable[[Any], Result], item: bytes) -> Result:
    """`item` is pickled, so that Dask interprets nothing in it as a task or a key."""
    return call_with_serial_blas(function, cloudpickle.loads(item))


def _wait_for_result(future: Future, client: Client, address: str) -> Any:
    deadline = None
    while not future.done():
        with suppress(TimeoutError):
            future.exception(timeout=1)
            break
        if client.nthreads():
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
            log.warning(
                "The Dask scheduler at %s has no worker. Waiting up to %d s for one to join.",
                address,
                WORKER_TIMEOUT_SECONDS,
            )
        elif time.monotonic() > deadline:
            raise InputError(
                f"The Dask scheduler at {address} has had no worker for {WORKER_TIMEOUT_SECONDS} "
                f"s. Start one with `dask worker {address}` and repeat the command."
            )
    return future.result()
