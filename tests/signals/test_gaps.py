import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsclf import InputError
from tsclf.core.signals import Channel, Signals
from tsclf.core.signals.arrays import convert_arrays
from tsclf.core.signals.gaps import fill_gaps

nan = np.nan
gappy = st.lists(st.lists(st.floats(-9, 9) | st.just(nan), min_size=1, max_size=8), min_size=1)


@given(gappy)
def test_each_series_is_interpolated_by_itself(series):
    for mended, raw in zip(fill_gaps(convert_arrays(series)), series, strict=True):
        inner = pd.Series(raw).interpolate(limit_area="inside").bfill()
        np.testing.assert_allclose(mended, inner.dropna(), atol=1e-12)


@given(gappy)
def test_dropping_keeps_the_known_samples(series):
    mended = fill_gaps(convert_arrays(series), "drop")
    assert [s.tolist() for s in mended] == [[v for v in raw if v == v] for raw in series]


def test_sentinels_are_gaps_and_are_counted():
    mended = fill_gaps(convert_arrays([[1, -999, 3, -999]]), sentinels=[-999])
    assert mended[0].tolist() == [1, 2, 3]
    assert mended.notes == {"missing samples interpolated": 1}


def test_gap_error_reports_series_and_index():
    with pytest.raises(InputError, match="Series 1 has a gap at sample 2 of 'value'"):
        fill_gaps(convert_arrays([[1, 2, nan], [1, nan, 3]]), "refuse")


def test_window_is_never_filled_from_later_samples():
    windows = Channel(np.array([1, 2, nan, 100]), np.array([0, 1]), np.array([3, 4]))
    mended = fill_gaps(Signals(np.zeros(2), {"value": windows}))
    assert [samples.tolist() for samples in mended] == [[1, 2], [2, 51, 100]]
