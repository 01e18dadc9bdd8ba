import json
import pickle

import numpy as np
import pytest

import tsclf
from tsclf.core.config import ModelConfig
from tsclf.core.signals.arrays import convert_arrays
from tsclf.features import Plan
from tsclf.features.defaults import build_candidate_plan
from tsclf.features.descriptions import describe
from tsclf.io import to_signals


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    return [rng.normal(size=n).cumsum() for n in [*rng.integers(1, 300, 30), *[64] * 30]]


@pytest.fixture(scope="module")
def plan(series):
    return build_candidate_plan(ModelConfig(), to_signals(series), 100_000)


@pytest.fixture(scope="module")
def values(plan, series):
    return plan.compute(to_signals(series))


def test_features_are_bit_identical_in_any_batch(plan, series, values):
    single_rows = np.concatenate([plan.compute(to_signals([samples])) for samples in series])
    np.testing.assert_array_equal(single_rows, values)
    np.testing.assert_array_equal(plan.compute(to_signals(series)[::-1])[::-1], values)


@pytest.mark.parametrize(("chunksize", "n_jobs"), [(1, 1), (7, 2), (None, 3)])
def test_features_are_independent_of_batch_size_and_job_count(
    plan, series, values, chunksize, n_jobs
):
    actual = tsclf.extract_features(series, chunksize=chunksize, n_jobs=n_jobs)
    np.testing.assert_array_equal(actual, values[:, np.argsort(plan.names[:785])])


@pytest.mark.parametrize("seed", range(5))
def test_subset_is_bit_identical(plan, series, values, seed):
    columns = np.random.default_rng(seed).choice(len(plan.names), 150, replace=False)
    np.testing.assert_array_equal(
        plan.select_columns(columns).compute(to_signals(series)), values[:, columns]
    )


@pytest.mark.parametrize(
    "degenerate",
    [[], [np.nan] * 9, [1, np.inf, 2], [1e308, -1e308] * 20, [1, 1 + 2e-16] * 40, [5e-324] * 30],
    ids=["empty", "NaN", "infinite", "huge", "nearly constant", "subnormal"],
)
def test_degenerate_series_does_not_affect_its_batch(plan, series, values, degenerate):
    actual = plan.compute(convert_arrays([series[0], np.array(degenerate, float), series[1]]))
    np.testing.assert_array_equal(actual[[0, 2]], values[:2])
    assert np.isnan(actual[1]).any()


def test_read_only_samples_are_accepted(plan, series, values):
    block = np.array(series[30:])
    block.flags.writeable = False
    np.testing.assert_array_equal(
        tsclf.extract_features(block), values[30:, np.argsort(plan.names[:785])]
    )


def test_plan_round_trips_through_json_and_pickle(plan):
    assert Plan.from_dict(json.loads(json.dumps(plan.to_dict()))) == plan
    assert pickle.loads(pickle.dumps(plan)) == plan


def test_every_feature_has_a_unique_description(plan):
    descriptions = [describe(name) for name in plan.names]
    assert len(set(descriptions)) == len(descriptions)
    assert not [text for text in descriptions if "_" in text or "{" in text]
    assert describe("ecg__quantile__q_0.1") == "The 0.1 quantile of the samples, in ecg"
