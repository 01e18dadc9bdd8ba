import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau
from tsfresh.feature_selection.relevance import calculate_relevance_table

from tsclf.selection import compute_numeric_relevance, select_min_features


@given(st.integers(8, 200), st.integers(0, 1000), st.sampled_from([0, 8]))
def test_every_p_value_and_decision_equals_tsfreshs(rows, seed, decimals):
    rng = np.random.default_rng(seed)
    y = rng.normal(0, 2, rows).round(decimals)
    real = rng.normal(size=(rows, 4)) + np.outer(y, [0, 0.1, -0.3, 2])
    X = pd.DataFrame(np.column_stack([real, real.round(), real > 0.5, np.ones(rows)]))
    X = X.add_prefix("f")
    expected = calculate_relevance_table(X, pd.Series(y), ml_task="regression", n_jobs=0)
    actual = compute_numeric_relevance(lambda columns: X.to_numpy()[:, columns], X.columns, y)
    pd.testing.assert_frame_equal(
        actual.loc[expected.index, expected.columns], expected, check_dtype=False, rtol=1e-6, atol=0
    )
    np.testing.assert_allclose(actual["effect"]["f6"], abs(kendalltau(X["f6"], y)[0]), atol=1e-12)


def test_selection_is_extended_with_best_non_constant_features():
    table = pd.DataFrame(
        {
            "type": ["real", "constant", "binary", "real"],
            "relevant": [True, False, False, False],
            "effect": [0.1, 0.0, 0.2, 0.5],
        }
    )
    actual = [
        select_min_features(table, min_count).nonzero()[0].tolist() for min_count in (0, 2, 9)
    ]
    assert actual == [[0], [0, 3], [0, 2, 3]]
