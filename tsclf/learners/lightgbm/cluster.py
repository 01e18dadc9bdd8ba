"""Training on a Dask cluster, whose workers read the features themselves."""

import io
import re
import socket
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import lightgbm
import numpy as np
import psutil
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option, format_values
from tsclf.core.signals import Floats, Indices

if TYPE_CHECKING:
    from distributed import Client

_ALL_INTERFACES = "0.0.0.0"
_CHUNK_ROWS = 50_000
# Each worker uses its own threads, and early stopping makes lightgbm.dask hang.
_LOCAL_ONLY_PARAMS = ("num_threads", "num_iterations", "early_stopping_round")
# A model file is shared, and must not list the machines that trained it.
_NETWORK_PARAMS = re.compile(r"^\[(machines|num_machines|local_listen_port): .*\n", re.MULTILINE)


def validate_cluster(client: "Client") -> None:
    """Reject a cluster whose workers listen on fewer interfaces than LightGBM would.

    LightGBM binds its unauthenticated socket to 0.0.0.0, and has no parameter to change that.
    """
    for worker, addresses in client.run(_find_exposed_addresses).items():
        if addresses:
            raise InputError(
                f"Cannot use {format_option('distributed', True)}: LightGBM listens on every "
                f"network interface, but the worker {worker} does not listen on "
                f"{format_values(addresses)}. Leave the option out to train LightGBM on this "
                "machine. "
                "Features are still extracted on the cluster."
            )


def _find_exposed_addresses(dask_worker: Any) -> list[str]:
    """Return the addresses of this worker's host on which only LightGBM would listen."""
    url = urlsplit(dask_worker.listen_address)
    if url.scheme == "inproc" or url.hostname == "::1" or str(url.hostname).startswith("127."):
        return [_ALL_INTERFACES]
    if url.hostname in (_ALL_INTERFACES, "::"):
        return []
    return [
        entry.address
        for entry in chain.from_iterable(psutil.net_if_addrs().values())
        if entry.family == socket.AF_INET
        and entry.address != url.hostname
        and not entry.address.startswith("127.")
    ]


def train_on_cluster(
    client: "Client",
    params: Mapping[str, Any],
    rounds: int,
    load: Callable[[Indices], NDArray[Any]],
    rows: Indices,
    labels: NDArray[Any],
    weights: Floats,
) -> lightgbm.Booster:
    """Train for `rounds` rounds as `lightgbm.train` does, with `rows` split over the workers.

    `load` runs on the workers and returns the inputs of a subset of `rows`. `labels` and `weights`
    are aligned with `rows`.
    """
    import dask.array as da

    from tsclf.execution.remote import broadcast_value

    validate_cluster(client)
    workers = sorted(client.nthreads())
    shared = broadcast_value(client, load)
    width = client.submit(_load_inputs, shared, rows[:1]).result().shape[1]
    # LightGBM computes bins from each worker's own rows, so the rows are assigned round-robin.
    blocks = np.array_split(np.arange(len(rows)), -(-len(rows) // (_CHUNK_ROWS * len(workers))))
    chunks = [
        (block[offset :: len(workers)], worker)
        for block in blocks
        for offset, worker in enumerate(workers[: len(block)])
    ]
    inputs = [
        da.from_delayed(
            client.submit(
                _load_inputs, shared, rows[chunk], workers=[worker], allow_other_workers=True
            ),
            (len(chunk), width),
            np.float32,
        )
        for chunk, worker in chunks
    ]
    order = np.concatenate([chunk for chunk, _ in chunks])
    sizes = (tuple(len(chunk) for chunk, _ in chunks),)
    # The regressor passes labels and objective through unchanged. The classifier would re-encode
    # the classes on each worker, incorrectly where one lacks a rare class.
    settings = {name: value for name, value in params.items() if name not in _LOCAL_ONLY_PARAMS}
    trainer = lightgbm.DaskLGBMRegressor(client=client, n_estimators=rounds, **settings)
    # lightgbm.dask prints its steps, and warns even of its own default for n_jobs.
    with client.as_current(), redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")
        trainer.fit(
            da.concatenate(inputs),
            da.from_array(labels[order], sizes),
            sample_weight=da.from_array(weights[order], sizes),
        )
    return lightgbm.Booster(model_str=_NETWORK_PARAMS.sub("", trainer.booster_.model_to_string()))


def _load_inputs(load: Callable[[Indices], NDArray[Any]], rows: Indices) -> NDArray[np.float32]:
    return np.ascontiguousarray(load(rows), dtype=np.float32)
