import re
import warnings

import numpy as np
import pandas as pd
import pytest

import tsclf


def find_exact_line_cells(series, expected):
    """Mark cells where SciPy >= 1.18 divides 0 by 0, or takes the root of a rounding error."""
    lengths, cells = np.array([len(s) for s in series]), np.zeros(expected.shape, bool)
    for column, name in enumerate(expected):
        if match := re.search(r'trend__attr_"(pvalue|stderr)"(?:__chunk_len_(\d+))?', name):
            has_two_points = np.ceil(lengths / int(match[2] or 1)) == 2
            cells[:, column] = has_two_points & ~np.isfinite(expected[name])
            if match[1] == "stderr" and (r := name.replace("stderr", "rvalue")) in expected:
                cells[:, column] |= (1 - expected[r].abs()).between(1e-17, 1e-15)
    return cells


@pytest.fixture(scope="session")
def extract_with_tsfresh():
    import tsfresh

    def extract(series, settings=None):
        ids = np.repeat(np.arange(len(series)), [len(samples) for samples in series])
        frame = pd.DataFrame({"id": ids, "value": np.concatenate(series).astype(float)})
        with warnings.catch_warnings(action="ignore"):
            return tsfresh.extract_features(
                frame, settings, column_id="id", n_jobs=0, disable_progressbar=True
            )

    return extract


@pytest.fixture(scope="session")
def assert_parity(extract_with_tsfresh):
    """`excluded` names the calculators that docs/features.md lists for this kind of series."""

    def compare(series, settings=None, excluded=()):
        settings = tsclf.ComprehensiveFCParameters() if settings is None else settings
        settings = {name: params for name, params in settings.items() if name not in excluded}
        actual, expected = (
            tsclf.extract_features(series, settings),
            extract_with_tsfresh(series, settings),
        )
        assert list(actual) == list(expected)
        agree = np.isclose(actual, expected, rtol=1e-6, atol=1e-9, equal_nan=True)
        agree |= find_exact_line_cells(series, expected)
        assert [
            (row, actual.columns[column], actual.iat[row, column], expected.iat[row, column])
            for row, column in np.argwhere(~agree)
        ] == []

    return compare
