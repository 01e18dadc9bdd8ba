"""Each numbered directory was written by the release of that format, and must never change."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.store.directory import TableDirectory

HERE = Path(__file__).parent
each_format = pytest.mark.parametrize(
    "directory", sorted(HERE.glob("[0-9]*")), ids=lambda directory: directory.name
)


@each_format
def test_released_model_predictions_are_unchanged(directory):
    actual = tsclf.predict(directory / "run/model.tsclf", directory / "beats.csv")
    pd.testing.assert_frame_equal(
        actual, pd.read_csv(directory / "predictions.csv"), check_dtype=False
    )


@each_format
def test_released_run_supports_threshold_tuning(directory, tmp_path):
    tuned = tsclf.tune_thresholds(directory / "run", out=tmp_path / "tuned", maximize="macro_f1")
    assert tuned.metrics["series"] == len(pd.read_parquet(directory / "run/held_out.parquet"))


@each_format
def test_released_store_is_complete(directory):
    table = TableDirectory.open(directory / "store")
    assert table.is_complete
    assert table.verify(0).series_count == 4
    expected = tsclf.extract_features(tsclf.read(directory / "beats.csv"), "minimal")
    stored = pd.read_parquet(directory / "store").set_index("id")
    assert sorted(stored) == sorted(expected)
    np.testing.assert_allclose(stored[expected.columns], expected)


@pytest.mark.filterwarnings("ignore::tsclf.TsclfWarning")
@pytest.mark.parametrize(
    "directory", sorted(HERE.glob("[0-9]*/models/*")), ids=lambda path: "-".join(path.parts[-3::2])
)
def test_released_models_predict_the_same_after_saving(directory, tmp_path):
    [data] = [path for path in directory.glob("input.*") if path.suffix in (".csv", ".hea")]
    expected = pd.read_csv(directory / "predictions.csv")
    given = directory / "options.json"
    options = json.loads(given.read_text()) if given.exists() else {}
    tsclf.load(directory / "model.tsclf").save(tmp_path / "again.tsclf")
    for model in (directory / "model.tsclf", tmp_path / "again.tsclf"):
        tsclf.predict(model, data, out=tmp_path / "found.csv", **options)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "found.csv"), expected, rtol=1e-6)
