import pickle
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

from tsclf.core.signals import Channel, Signals
from tsclf.execution import Executor, compute_features
from tsclf.execution.batches import iter_chunks
from tsclf.features import Plan, get_preset


def make_signals(lengths):
    values = np.random.default_rng(0).normal(size=sum(lengths))
    return Signals(np.arange(len(lengths)), {"value": Channel.from_lengths(values, lengths)})


class RecordingExecutor(Executor):
    """Records the batches, and stops before computing them."""

    def map(self, function, items, **_):
        self.items = items
        raise StopIteration


def collect_batches(lengths, jobs):
    executor = RecordingExecutor(jobs)
    with pytest.raises(StopIteration):
        compute_features(
            Plan.build({"value": get_preset("efficient")}), make_signals(lengths), executor
        )
    return executor.items


def test_long_and_short_series_are_split_evenly_over_jobs():
    assert [len(batch.signals) for batch in collect_batches([20_000] * 10, 8)] == [1] * 10
    sizes = [len(batch.signals) for batch in collect_batches([10] * 100_000, 8)]
    assert sum(sizes) == 100_000
    assert len(sizes) % 8 == 0
    assert max(sizes) - min(sizes) <= 1


def test_long_series_among_short_ones_gets_a_separate_batch():
    batches = collect_batches([50] * 300 + [50_000] + [50] * 300, 2)
    assert [50_000] in [batch.signals.sizes.tolist() for batch in batches]


def test_pickled_batch_contains_only_its_samples():
    batch = collect_batches([20_000] * 10, 2)[3]
    assert len(pickle.dumps(batch)) < 1.1 * 20_000 * 8


def test_features_are_the_same_for_any_workers():
    plan = Plan.build({"value": get_preset("comprehensive")})
    signals = make_signals(np.random.default_rng(1).integers(1, 400, 150).tolist())
    expected = plan.compute(signals)
    for jobs in (1, 3):
        with Executor(jobs) as executor:
            np.testing.assert_array_equal(compute_features(plan, signals, executor), expected)


def test_chunks_of_short_series_have_bounded_size():
    plan = Plan.build({"value": get_preset("efficient")})
    sizes = [len(chunk) for chunk in iter_chunks(make_signals([2] * 50_000), plan)]
    assert sum(sizes) == 50_000
    assert max(sizes) * len(plan.names) * 8 <= 64e6


def test_python_calculators_on_threads_restore_warning_filters():
    def sleep_briefly(x):
        time.sleep(0.002)
        return x[0]

    plan, expected = Plan.build({"value": {sleep_briefly: None}}), list(warnings.filters)
    with Executor(4) as executor:
        compute_features(plan, make_signals([5] * 40), executor, batch_size=1)
    assert warnings.filters == expected


def test_a_small_batch_imports_neither_dask_nor_tsfresh():
    script = (
        "import sys, tsclf; tsclf.extract_features([[1.0, 2.0, 4.0]], 'minimal');"
        "print(sorted({'dask', 'distributed', 'tsfresh'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
