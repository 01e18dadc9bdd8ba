import numpy as np
import pandas as pd
import pytest
from tsfresh.utilities.dataframe_functions import impute as tsfresh_impute

from tsclf import TsclfWarning, impute


def test_cells_are_filled_in_place_as_tsfresh_fills_them():
    values = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, *range(9)], (30, 6))
    frame = pd.DataFrame(values).assign(finite=1.0)
    expected = tsfresh_impute(frame.copy())
    assert impute(frame) is frame
    pd.testing.assert_frame_equal(frame, expected)


def test_a_column_with_no_finite_value_becomes_zero():
    frame = pd.DataFrame({"a": np.float32([np.nan, np.inf]), "b": [1, 2]})
    with pytest.warns(TsclfWarning, match="'a'"):
        impute(frame)
    pd.testing.assert_frame_equal(frame, pd.DataFrame({"a": [0.0, 0.0], "b": [1.0, 2.0]}))
