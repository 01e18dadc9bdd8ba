"""Chunks, clusters and crashes all end in the table that one undisturbed run gives."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.io import to_signals

COUNT, LENGTH = 12_000, 205


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(0, 1 + np.arange(COUNT)[:, None] % 2, (COUNT, LENGTH)).round(3)


@pytest.fixture(scope="module")
def data(samples, tmp_path_factory):
    """Five parts' worth of series."""
    path = tmp_path_factory.mktemp("large") / "wide.csv"
    frame = pd.DataFrame(samples).add_prefix("x_").assign(label=np.arange(COUNT) % 2)
    frame.rename_axis("id").to_csv(path)
    return path


@pytest.fixture(scope="module")
def assert_complete(samples):
    expected = tsclf.extract_features(samples)

    def check(directory):
        stored = pd.read_parquet(directory).set_index("id")
        pd.testing.assert_frame_equal(stored, expected, check_exact=True, check_names=False)

    return check


def start_extraction(data, out, **how):
    command = [sys.executable, "-m", "tsclf", "extract", data, "--out", out, "--jobs", "1"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **how)


def wait_for_a_part(out, is_running):
    while is_running() and not list(out.glob("_tsclf/*.receipt")):
        time.sleep(0.01)


def test_memory_chunks_and_the_cluster_give_the_same_bits(data, cluster, assert_complete, tmp_path):
    assert_complete(tsclf.extract(data, out=tmp_path / "chunks"))
    assert len(list((tmp_path / "chunks").glob("*.parquet"))) > 3
    assert_complete(tsclf.extract(data, out=tmp_path / "cluster", scheduler=cluster.address))


def test_interleaved_rows_are_brought_together_on_the_cluster(samples, cluster, tmp_path):
    ids, times = np.indices(samples.shape)
    columns = {"id": ids, "time": times, "value": samples}
    long = pd.DataFrame({name: column.T.ravel() for name, column in columns.items()})
    long.to_parquet(tmp_path / "long.parquet", row_group_size=100_000)
    expected = tsclf.extract_features(samples, "minimal")
    how = {"features": "minimal", "scheduler": cluster.client}
    stored = tsclf.extract(tmp_path / "long.parquet", out=tmp_path / "out", **how)
    np.testing.assert_array_equal(pd.read_parquet(stored).set_index("id"), expected)
    lazy = tsclf.extract_features(
        dd.read_parquet(tmp_path / "long.parquet").repartition(npartitions=3),
        "minimal",
        column_id="id",
        column_sort="time",
    )
    np.testing.assert_array_equal(cluster.client.compute(lazy).result().sort_index(), expected)


def test_training_and_prediction_on_the_cluster(data, cluster, tmp_path):
    quick = {"features": "minimal", "members": "lightgbm"}
    here = tsclf.train(data, out=tmp_path / "here", **quick)
    there = tsclf.train(data, out=tmp_path / "there", scheduler=cluster.address, **quick)
    assert here.model.read_bytes() == there.model.read_bytes()
    pd.testing.assert_frame_equal(
        tsclf.predict(here.model, data, scheduler=cluster.client), tsclf.predict(here.model, data)
    )


def test_extraction_survives_a_killed_worker(data, cluster, assert_complete, tmp_path):
    [doomed] = cluster.add_workers(1)
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(tsclf.extract, data, out=tmp_path, scheduler=cluster.address)
        wait_for_a_part(tmp_path, work.running)
        doomed.kill()
        assert_complete(work.result())


def test_sigkill_at_random_moments(data, assert_complete, tmp_path):
    for delay in np.random.default_rng(0).uniform(0, 1.2, 4):
        with start_extraction(data, tmp_path) as process:
            process.stderr.readline()
            time.sleep(delay)
            process.kill()
    assert_complete(tsclf.extract(data, out=tmp_path))
    assert not list(tmp_path.rglob(".tsclf-*"))


def test_ctrl_c_leaves_a_store_that_resumes(data, assert_complete, tmp_path):
    def restore_sigint():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start_extraction(data, tmp_path, preexec_fn=restore_sigint) as process:
        wait_for_a_part(tmp_path, lambda: process.poll() is None)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert "stored parts" in start_extraction(data, tmp_path).communicate()[1]
    assert_complete(tmp_path)


def test_a_full_disk_and_a_truncated_part(data, assert_complete, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))

    process = start_extraction(data, tmp_path, preexec_fn=limit_files)
    assert "Free disk space" in process.communicate()[1]
    assert process.returncode == 2
    assert_complete(tsclf.extract(data, out=tmp_path))
    os.truncate(sorted(tmp_path.glob("*.parquet"))[2], 100_000)
    assert_complete(tsclf.extract(data, out=tmp_path))


def test_concurrent_runs_on_one_directory(data, assert_complete, tmp_path):
    processes = [start_extraction(data, tmp_path) for _ in range(2)]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], messages
    assert_complete(tmp_path)


def test_two_inputs_get_the_same_columns_unless_fitted_ones_are_asked_for(samples, tmp_path):
    first, second = (
        pd.read_parquet(tsclf.extract(some[:, :20], out=tmp_path / name, features="auto"))
        for name, some in (("a", samples[:10]), ("b", samples[10:20]))
    )
    assert list(first) == list(second)
    with pytest.warns(tsclf.TsclfWarning, match="other columns"):
        tsclf.extract(samples[:10], out=tmp_path / "c", features="fitted_convolutions:10")


def test_the_plan_follows_all_series_and_not_the_first_part(tmp_path, monkeypatch):
    monkeypatch.setattr("tsclf.io.source.PART_SAMPLES", 300)
    series = [np.arange(length, dtype=float) for length in [5] * 10 + [40] * 30]
    stored = pd.read_parquet(tsclf.extract(to_signals(series), out=tmp_path, features="samples"))
    assert stored.shape == (40, 1 + 40 + 39)


def test_an_extraction_does_not_replace_its_input(samples, tmp_path):
    tsclf.extract(samples[:5], out=tmp_path, features="minimal")
    for given in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(tsclf.InputError, match="among the inputs"):
            tsclf.extract(given, out=tmp_path)
