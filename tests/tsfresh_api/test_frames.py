import numpy as np
import pandas as pd
import polars as pl
import pytest
import tsfresh
from tsfresh.feature_extraction import feature_calculators
from tsfresh.feature_extraction import settings as tsfresh_settings

import tsclf
from tsclf import InputError, TsclfWarning, extract_features

ROLES = {"column_id": "id", "column_sort": "time"}


def assert_matches_tsfresh(data, *arguments, **options):
    actual = extract_features(data, *arguments, **options)
    expected = tsfresh.extract_features(data, *arguments, n_jobs=0, **options)
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    "rename",
    [
        lambda ids: ids,
        lambda ids: ids.astype("int16"),
        lambda ids: ids / 2,
        lambda ids: ids.astype(str),
        lambda ids: ids.astype(str).astype(object),
        lambda ids: pd.to_datetime(ids, unit="D", utc=True),
        lambda ids: ids.map(lambda id_: ("rolled", id_)),
        lambda ids: ids.astype(pd.CategoricalDtype([100, 51, 30, 7, 4, 2])),
        lambda ids: ids.astype(pd.CategoricalDtype([100, 51, 30, 9, 7, 4, 2])),
    ],
)
def test_ids_keep_their_type_and_are_sorted(flat, settings, rename):
    assert_matches_tsfresh(flat.assign(id=rename(flat["id"])), settings, **ROLES)


def test_positional_arguments(stacked, settings):
    assert_matches_tsfresh(stacked, settings, None, "id", "time", "kind", "value", 2)


def test_rows_keep_their_order_without_a_sort_column(flat, settings):
    assert_matches_tsfresh(flat, settings, column_id="id", column_value="x")


def test_numbers_as_kinds_are_ordered_as_numbers(flat, settings):
    stacked = flat.rename(columns={"y": 10, "x": 9}).melt(["id", "time"], var_name="kind")
    assert_matches_tsfresh(stacked, settings, column_kind="kind", **ROLES)


def test_a_dictionary_of_frames_with_different_ids(stacked, settings):
    frames = {kind: stacked[stacked["kind"] == kind] for kind in "yx"}
    assert_matches_tsfresh(frames, settings, column_value="value", **ROLES)


@pytest.mark.parametrize("default", [None, {"maximum": None}])
def test_settings_by_kind(stacked, settings, default):
    assert_matches_tsfresh(stacked, default, {"x": settings}, column_kind="kind", **ROLES)


def test_the_default_is_comprehensive_with_timewise_trends_for_a_datetime_index(flat):
    single_series = flat[flat["id"] == 4].sort_values("time")[["id", "x"]]
    single_series.index = pd.date_range("2020-01-01", periods=len(single_series), freq="7min")
    assert_matches_tsfresh(single_series, column_id="id")


@pytest.mark.parametrize("engine", ["compiled", "tsfresh"])
def test_custom_calculators_and_tsfresh_settings_objects(flat, engine):
    @feature_calculators.set_property("fctype", "simple")
    def get_sample(x, index):
        return x[index]

    requested = tsfresh_settings.MinimalFCParameters()
    requested[get_sample] = [{"index": 0}, {"index": 3}]
    actual = extract_features(flat, requested, engine=engine, **ROLES)
    pd.testing.assert_frame_equal(
        actual, tsfresh.extract_features(flat, requested, n_jobs=0, **ROLES)
    )


def test_imputing_and_triples(flat, settings):
    assert_matches_tsfresh(flat, settings, impute_function=tsclf.impute, **ROLES)
    options = {"default_fc_parameters": {"length": None, "maximum": None}, "pivot": False, **ROLES}
    assert extract_features(flat, **options) == tsfresh.extract_features(flat, n_jobs=0, **options)


def test_arrays_and_signals_keep_their_order(flat, settings):
    expected = extract_features(flat[["id", "time", "x"]], settings, **ROLES).iloc[::-1]
    series = [flat[flat["id"] == id_].sort_values("time")["x"].to_numpy() for id_ in expected.index]
    from_arrays = extract_features(series, settings)
    np.testing.assert_array_equal(from_arrays, expected)
    assert from_arrays.columns[0] == "value__autocorrelation__lag_1"

    signals = tsclf.read(flat[["id", "time", "x"]])
    from_signals = extract_features(signals, settings)
    pd.testing.assert_frame_equal(from_signals, expected.loc[signals.ids])


def test_features_do_not_depend_on_batches_or_workers(flat):
    unbatched = extract_features(flat, n_jobs=1, **ROLES)
    for size in (1, 4):
        batched = extract_features(flat, n_jobs=2, chunksize=size, **ROLES)
        pd.testing.assert_frame_equal(batched, unbatched, check_exact=True)


def test_changed_settings_invalidate_the_cached_plan(flat):
    requested = {"quantile": [{"q": 0.1}]}
    extract_features(flat, requested, **ROLES)
    requested["quantile"][0]["q"] = 0.9
    assert extract_features(flat, requested, **ROLES).columns[0] == "x__quantile__q_0.9"


def test_warnings(flat, settings):
    with pytest.warns(TsclfWarning, match="y__autocorrelation__lag_10"):
        extract_features(flat, settings, show_warnings=True, **ROLES)
    with pytest.warns(TsclfWarning, match="names 'z'"):
        extract_features(flat, None, {"x": settings, "z": settings}, **ROLES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"profile": True}, "cProfile"),
        ({"profiling_sorting": "time"}, "cProfile"),
        ({"distributor": object()}, "scheduler"),
        ({"chunksize": 0}, "chunksize"),
        ({"n_jobs": "all"}, "must be an integer"),
        ({"engine": "tsfresj"}, "Did you mean 'tsfresh'"),
        ({"column_id": None}, "needs column_id"),
        ({"column_sort": "tim"}, "Did you mean 'time'"),
        ({"column_sort": None, "column_kind": "time"}, "column_value"),
        ({"default_fc_parameters": tsclf.MinimalFCParameters}, "parentheses"),
    ],
)
def test_unsupported_option_is_rejected(flat, options, message):
    with pytest.raises(InputError, match=message):
        extract_features(flat, **ROLES | options)


def test_invalid_input_is_rejected(flat):
    with pytest.raises(InputError, match=r"'x' must not contain NaN.* row 5"):
        extract_features(flat.assign(x=flat["x"].mask(flat.index == 5)), **ROLES)
    with pytest.raises(InputError, match="'__'"):
        extract_features(flat.rename(columns={"x": "a__b"}), **ROLES)
    with pytest.raises(InputError, match="Remove 'column_id'"):
        extract_features(np.ones((2, 5)), column_id="id")
    with pytest.raises(InputError, match="is a path"):
        extract_features("train.csv")


@pytest.mark.parametrize("index", ["dates", "numbers"])
def test_series_calculator_receives_the_frame_index(flat, index):
    @feature_calculators.set_property("fctype", "simple")
    @feature_calculators.set_property("input", "pd.Series")
    def find_peak_index(x):
        peak = x.idxmax()
        return peak.year * 100 + peak.hour if index == "dates" else peak

    dates = pd.date_range("2024-03-01", periods=len(flat), freq="h", tz="Asia/Tokyo")
    frame = flat.set_axis(dates if index == "dates" else 7 * np.arange(len(flat)))
    assert_matches_tsfresh(frame, {find_peak_index: None}, column_id="id", column_sort="time")


def test_a_polars_frame_is_read_as_a_pandas_one(flat, settings):
    actual = extract_features(pl.from_pandas(flat), settings, **ROLES)
    pd.testing.assert_frame_equal(actual, extract_features(flat, settings, **ROLES))


def test_ids_may_mix_numbers_and_text():
    frame = pd.DataFrame({"id": ["a", 2, "a", 1], "x": [1.0, 5.0, 3.0, 7.0]})
    actual = extract_features(frame, {"mean": None}, column_id="id")["x__mean"]
    assert list(actual.items()) == [(1, 7), (2, 5), ("a", 2)]


def test_duplicate_column_names_are_rejected(flat):
    with pytest.raises(InputError, match="several columns called 'x'"):
        extract_features(pd.concat([flat, flat["x"]], axis=1), **ROLES)


def test_int8_ids_do_not_overflow():
    ids = np.arange(128, dtype=np.int8).repeat(2)
    frame = pd.DataFrame({"id": ids, "kind": [*"uv"] * 128, "x": np.arange(256.0)})
    actual = extract_features(frame, {"mean": None}, column_id="id", column_kind="kind")
    np.testing.assert_array_equal(actual, np.arange(256).reshape(128, 2))
