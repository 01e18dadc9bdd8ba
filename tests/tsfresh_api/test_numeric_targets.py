import numpy as np
import pandas as pd
import pytest
from tsfresh.feature_selection.relevance import calculate_relevance_table as tsfresh_table

import tsclf


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    y = random.normal(size=150)
    real = random.normal(size=(len(y), 3)) + np.outer(y, [0, 0.3, 2])
    X = np.column_stack([real, real.round(), real > 0.5, np.ones(len(y))])
    return pd.DataFrame(X).add_prefix("f"), pd.Series(y)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda y: y, {}),
        (lambda y: (30 * y).round(), {}),
        (lambda y: y.round().astype(int), {"ml_task": "regression"}),
    ],
)
def test_a_numeric_target_gives_tsfreshs_table(problem, change, options):
    X, y = problem[0], change(problem[1])
    expected = tsfresh_table(X, y, n_jobs=0, **options)
    actual = tsclf.calculate_relevance_table(X, y, **options).loc[expected.index, expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-6, atol=0)
    assert set(tsclf.select_features(X, y, **options)) == set(expected.index[expected["relevant"]])


def test_few_integer_valued_floats_are_classes(problem):
    X, y = problem
    assert "p_value_2.0" in tsclf.calculate_relevance_table(X, y.round())


def test_mostly_distinct_integer_target_gives_a_warning(problem):
    X, y = problem
    with pytest.warns(tsclf.TsclfWarning, match="ml_task"):
        tsclf.select_features(X, (1000 * y).astype(int))


@pytest.mark.parametrize(("kind", "options"), [(str, {}), (float, {"multiclass": True})])
def test_regression_rejects_string_targets_and_multiclass(problem, kind, options):
    with pytest.raises(tsclf.InputError, match=r"numbers|classes"):
        tsclf.select_features(problem[0], problem[1].astype(kind), ml_task="regression", **options)
