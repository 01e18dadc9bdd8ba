"""A handler or warning filter that was written for tsfresh also works with tsclf."""

import pickle

import numpy as np
import pandas as pd
import pytest
import tsfresh
from tsfresh.feature_extraction.settings import from_columns
from tsfresh.feature_selection.relevance import calculate_relevance_table
from tsfresh.utilities.dataframe_functions import impute

import tsclf

FRAME = pd.DataFrame({"id": np.arange(4).repeat(5), "x": np.arange(20.0) % 7})
X = pd.DataFrame({"f": [1.0, 4.0, 2.0, 3.0]})
Y = pd.Series([0, 0, 1, 1])


def assert_same_error_type(reference_function, *args, **kwargs):
    with pytest.raises(Exception) as expected:
        reference_function(*args, **kwargs)
    with pytest.raises(expected.type) as actual:
        getattr(tsclf, reference_function.__name__)(*args, **kwargs)
    assert isinstance(actual.value, tsclf.InputError)
    assert str(pickle.loads(pickle.dumps(actual.value))) == actual.value.args[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"meen": None},
        {"quantile": None},
        {"quantile": {"q": 0.5}},
        {"quantile": [{"quantile": 0.5}]},
        {"quantile": [{"q": 2}]},
        {"fft_coefficient": [{"coeff": 1}]},
        {"fft_coefficient": [{"coeff": 1, "attr": "size"}]},
        {"fft_coefficient": [{"coeff": -1, "attr": "abs"}]},
        {"spkt_welch_density": [{"coeff": -1}]},
        {"cwt_coefficients": [{"widths": (2, 5), "w": 2, "coeff": -1}]},
        {"cwt_coefficients": [{"widths": (2, 5), "w": 3, "coeff": 1}]},
        {"energy_ratio_by_chunks": [{"num_segments": 3, "segment_focus": -1}]},
        {"energy_ratio_by_chunks": [{"num_segments": 3, "segment_focus": 3}]},
        {"mean_n_absolute_max": [{"number_of_maxima": 0}]},
    ],
    ids=str,
)
def test_invalid_settings(settings):
    assert_same_error_type(tsfresh.extract_features, FRAME, settings, column_id="id", n_jobs=0)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (FRAME, {"column_id": None}),
        (FRAME, {"column_id": "missing"}),
        (FRAME, {"column_sort": "missing"}),
        (FRAME, {"column_value": "missing"}),
        (FRAME.assign(x=np.nan), {}),
        (FRAME.rename(columns={"x": "a__b"}), {}),
        (FRAME, {"distributor": object()}),
    ],
)
def test_invalid_frame(frame, options):
    options = {"column_id": "id", "n_jobs": 0} | options
    assert_same_error_type(tsfresh.extract_features, frame, {"mean": None}, **options)


@pytest.mark.parametrize(
    ("function", "y", "options"),
    [
        (tsfresh.select_features, Y[:3], {}),
        (tsfresh.select_features, np.array([0, 1]), {}),
        (tsfresh.select_features, Y * 0, {}),
        (tsfresh.select_features, Y * 0 + 0.5, {}),
        (tsfresh.select_features, Y.set_axis([0, 1, 2, 9]), {}),
        (tsfresh.select_features, Y, {"ml_task": "ranking"}),
        (calculate_relevance_table, Y.set_axis([0, 1, 2, 9]), {}),
        (calculate_relevance_table, Y, {"multiclass": True, "n_significant": 3}),
        (calculate_relevance_table, Y, {"multiclass": True, "ml_task": "regression"}),
    ],
)
def test_invalid_target(function, y, options):
    assert_same_error_type(function, X, y, n_jobs=0, **options)


@pytest.mark.parametrize("y", [Y * 0, Y[:3]])
def test_invalid_target_in_extract_relevant_features(y):
    options = {"default_fc_parameters": {"mean": None}, "column_id": "id", "n_jobs": 0}
    assert_same_error_type(tsfresh.extract_relevant_features, FRAME, y, **options)


@pytest.mark.parametrize("column", ["age", "x__meen", 7])
def test_invalid_column_name(column):
    assert_same_error_type(from_columns, [column])


@pytest.mark.parametrize("function", [impute, tsclf.impute])
def test_imputing_an_empty_column_gives_a_runtime_warning(function):
    with pytest.warns(RuntimeWarning, match="empty"):
        function(pd.DataFrame({"empty": [np.nan, np.inf]}))


@pytest.mark.parametrize("function", [calculate_relevance_table, tsclf.calculate_relevance_table])
def test_selection_gives_runtime_warnings(function):
    with (
        pytest.warns(RuntimeWarning, match="No feature"),
        pytest.warns(RuntimeWarning, match="Constant features"),
    ):
        function(X.assign(constant=1.0), Y, n_jobs=0, show_warnings=True)
