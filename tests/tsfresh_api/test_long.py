import dask.dataframe as dd
import pandas as pd
import pytest
from dask.callbacks import Callback

from tsclf import InputError, extract_features


def assert_matches_pandas(frame, *arguments, **options):
    lazy = extract_features(dd.from_pandas(frame, npartitions=8), *arguments, **options)
    assert isinstance(lazy, dd.DataFrame)
    expected = extract_features(frame, *arguments, **options).rename_axis("id")
    computed = lazy.compute(scheduler="sync").sort_index()
    pd.testing.assert_frame_equal(computed, expected, check_exact=True)


@pytest.mark.parametrize("sort", ["time", None])
def test_series_that_span_partitions_keep_their_order_and_their_nan(flat, settings, sort):
    assert_matches_pandas(flat, settings, column_id="id", column_sort=sort)


@pytest.mark.parametrize("by_kind", [False, True])
def test_a_stacked_frame(stacked, settings, by_kind):
    requested = (None, {"x": settings}) if by_kind else (settings,)
    assert_matches_pandas(
        stacked, *requested, column_id="id", column_sort="time", column_kind="kind"
    )


def test_extraction_is_lazy(flat, settings):
    started = []
    with Callback(start=started.append):
        lazy = extract_features(dd.from_pandas(flat, npartitions=2), settings, column_id="id")
        assert "x__length" in lazy.columns
        assert not started
        assert sorted(lazy["x__length"].compute()) == [7, 9, 12, 19, 25, 30]
    assert started


def test_eager_options_are_rejected(flat):
    with pytest.raises(InputError, match="impute_function"):
        extract_features(dd.from_pandas(flat, npartitions=2), column_id="id", impute_function=print)
