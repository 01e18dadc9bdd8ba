import numpy as np
import pandas as pd
import pytest

import tsclf


@pytest.fixture(scope="module")
def levels():
    """Series whose target is their level, with noise that no feature shows."""
    rng = np.random.default_rng(0)
    level = rng.uniform(0, 10, 900)
    return rng.normal(level[:, None], 1, (900, 20)), rng.normal(level, 0.5)


@pytest.fixture(scope="module")
def model(levels):
    X, y = levels
    return tsclf.SignalRegressor(features="minimal").fit(X[:400], y[:400])


def test_intervals_cover_new_series_at_any_level(model, levels):
    X, y = (values[400:] for values in levels)
    assert model.score(X, y) > 0.9
    for level in (0.5, 0.9):
        lower, upper = model.predict_interval(X, level).T
        assert np.mean((lower <= y) & (y <= upper)) == pytest.approx(level, abs=0.07)


def test_a_saved_model_writes_the_same_intervals(model, levels, tmp_path):
    X = levels[0][400:420]
    model.save(tmp_path / "model.tsclf")
    tsclf.predict(tmp_path / "model.tsclf", X, out=tmp_path / "out.csv", interval=0.9)
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written) == ["id", "prediction", "lower", "upper"]
    np.testing.assert_allclose(written["prediction"], model.predict(X))
    np.testing.assert_allclose(written[["lower", "upper"]], model.predict_interval(X, 0.9))
