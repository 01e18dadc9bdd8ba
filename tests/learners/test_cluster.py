"""LightGBM listens on every interface, so training runs in an isolated network namespace."""

import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import tsclf
from tsclf.learners.lightgbm.cluster import train_on_cluster, validate_cluster

UNSHARE_NETWORK = ["unshare", "--map-root-user", "--net"]
# Addresses that are reserved for documentation. They exist only inside the namespace.
CLUSTER_ADDRESS, OTHER_ADDRESS = "192.0.2.1", "198.51.100.1"
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP_AND_RUNNING = 0x8914, 0x8916, 0x41
OPTIONS = {"features": "samples", "members": "lightgbm", "folds": 1, "distributed": True}


def test_loopback_cluster_is_rejected(cluster, waves):
    with pytest.raises(tsclf.InputError, match=r"distributed.*127\.0\.0\.1.*'0\.0\.0\.0'"):
        tsclf.SignalClassifier(scheduler=cluster.address, **OPTIONS).fit(*waves())


def test_distributed_training_agrees_with_local_training(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE_NETWORK, "true"]).returncode:
        pytest.skip("needs a network namespace, which `unshare` cannot create here")
    command = [*UNSHARE_NETWORK, sys.executable, "-m", "tests.learners.test_cluster", tmp_path]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=300)
    assert b"total number of machines: 2" in output.partition(b"end of tsclf.train")[0]


def compare_with_local_training(client, directory):
    inputs = np.random.default_rng(0).normal(size=(6000, 6)).astype(np.float32)
    labels = (inputs[:, 0] > 0).astype(int) + (inputs[:, 1] > 1)
    labels[labels > 0] += 1
    labels[0] = 1  # a class that only one worker has
    rows, weights = np.arange(5000), np.where(labels == 3, 3.0, 1.0)[:5000]
    params = {"objective": "multiclass", "num_class": 4, "num_leaves": 7, "lambda_l2": 1.0}
    params |= {"verbosity": -1, "num_threads": 1}
    frame = pd.DataFrame(inputs[1:]).assign(label=labels[1:])
    run = tsclf.train(frame, out=directory / "run", scheduler=client.scheduler.address, **OPTIONS)
    assert run.metrics["accuracy"] > 0.97
    print("end of tsclf.train", flush=True)
    remote = train_on_cluster(client, params, 30, inputs.__getitem__, rows, labels[rows], weights)
    local = lightgbm.train(params, lightgbm.Dataset(inputs[rows], labels[rows], weight=weights), 30)
    assert remote.current_iteration() == 30
    assert np.abs(remote.predict(inputs[5000:]) - local.predict(inputs[5000:])).mean() < 0.005
    assert CLUSTER_ADDRESS not in remote.model_to_string()


def configure_interface(request, argument):
    import fcntl

    with socket.socket() as handle:
        fcntl.ioctl(handle, request, argument)


def add_address(label, address):
    argument = struct.pack("16sH2x4s16x", label, socket.AF_INET, socket.inet_aton(address))
    configure_interface(SIOCSIFADDR, argument)


if __name__ == "__main__":
    configure_interface(SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP_AND_RUNNING))
    add_address(b"lo:1", CLUSTER_ADDRESS)
    with Client(
        host=CLUSTER_ADDRESS, n_workers=2, threads_per_worker=1, set_as_default=False
    ) as client:
        compare_with_local_training(client, Path(sys.argv[1]))
        add_address(b"lo:2", OTHER_ADDRESS)
        with pytest.raises(tsclf.InputError, match=f"does not listen on '{OTHER_ADDRESS}'"):
            validate_cluster(client)
