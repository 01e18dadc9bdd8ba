import numpy as np
import pandas as pd
import pytest
import tsfresh
from hypothesis import given
from hypothesis import strategies as st
from tsfresh.feature_selection.relevance import calculate_relevance_table as tsfresh_table

import tsclf


def make_problem(rows, n_classes, seed):
    """Real, tied, two-valued and constant features, with effects from none to strong."""
    random = np.random.default_rng(seed)
    y = np.r_[:n_classes, random.geometric(0.5, rows - n_classes) % n_classes]
    real = random.normal(size=(rows, 4)) + np.outer(y, [0, 0.2, 0.6, 3])
    X = np.column_stack([real, real.round(), real > 0.5, np.ones(rows)])
    return pd.DataFrame(X).add_prefix("f"), pd.Series(y)


@given(st.integers(6, 300), st.integers(3, 4), st.integers(0, 1000), st.booleans())
def test_every_p_value_and_decision_equals_tsfreshs(rows, n_classes, seed, independent):
    X, y = make_problem(rows, n_classes, seed)
    options = {"multiclass": True, "n_significant": 2, "hypotheses_independent": independent}
    expected = tsfresh_table(X, y, n_jobs=0, **options)
    actual = tsclf.calculate_relevance_table(X, y, **options).loc[expected.index, expected.columns]
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-6, atol=0)


@given(st.integers(6, 300), st.integers(2, 4), st.integers(0, 1000))
def test_the_same_features_are_kept_as_by_tsfresh(rows, n_classes, seed):
    X, y = make_problem(rows, n_classes, seed)
    expected = tsfresh.select_features(X, y, n_jobs=0)
    pd.testing.assert_frame_equal(tsclf.select_features(X, y), expected, check_like=True)


def test_real_beats_keep_the_same_features_as_by_tsfresh(real_data):
    beats = tsclf.read(real_data / "kaggle" / "mitbih_train_sample.csv")
    with pytest.warns(RuntimeWarning, match="No finite value"):
        X = tsclf.impute(tsclf.extract_features(beats))
    y = pd.Series(beats.labels, index=X.index)
    assert set(tsclf.select_features(X, y)) == set(tsfresh.select_features(X, y, n_jobs=0))


@pytest.mark.parametrize("kind", [float, "uint8", "category", str])
def test_labels_are_classes_whatever_their_type_and_are_matched_by_index(kind):
    X, y = make_problem(200, 3, 0)
    shuffled = y.astype(kind).sample(frac=1, random_state=0)
    assert list(tsclf.select_features(X, shuffled)) == list(tsclf.select_features(X, y))


def test_nan_is_a_distinct_value():
    y = np.arange(100) % 2
    X = pd.DataFrame({"signal": np.where(y, np.nan, 1), "empty": np.nan, "noise": np.arange(100.0)})
    X.loc[:9, "noise"] = np.nan
    selected = tsclf.select_features(X, y)
    pd.testing.assert_frame_equal(selected, X[["signal"]])


def test_effects_rank_features_whose_p_values_are_zero():
    random = np.random.default_rng(0)
    y = np.arange(20_000) % 2
    X = pd.DataFrame(
        random.normal(size=(len(y), 2)) + np.outer(y, [2, 4]), columns=["weak", "strong"]
    )
    table = tsclf.calculate_relevance_table(X, y)
    assert table["p_value"].tolist() == [0, 0]
    assert table.index.tolist() == ["strong", "weak"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0], {}, "1 class"),
        ([0, 1], {}, "one label for each of 3 rows"),
        ([0, 1, None], {}, "no label in row 2"),
        (pd.Series([0, 1, 1], index=[0, 1, 7]), {}, "'7'"),
        ([0, 1, 1], {"ml_task": "ranking"}, "ranking"),
        ([0, 1, 1], {"test_for_binary_target_real_feature": "smir"}, "not supported"),
        ([0, 1, 1], {"n_significant": 2}, "multiclass=True"),
    ],
)
def test_invalid_input_is_rejected(y, options, message):
    with pytest.raises(tsclf.InputError, match=message):
        tsclf.select_features(pd.DataFrame({"f": [1.0, 2, 3]}), y, **options)


def test_extract_relevant_features_equals_tsfreshs():
    y = pd.Series(np.arange(40) % 2)
    values = np.random.default_rng(0).normal(size=(40, 12)) + y.to_numpy()[:, None]
    frame = pd.DataFrame({"id": np.repeat(y.index, 12), "value": values.ravel()})
    options = {"column_id": "id", "default_fc_parameters": tsclf.MinimalFCParameters(), "n_jobs": 0}
    expected = tsfresh.extract_relevant_features(frame, y, **options)
    actual = tsclf.extract_relevant_features(frame, y, **options)
    assert len(actual.columns) > 2
    pd.testing.assert_frame_equal(actual, expected, check_like=True)
