"""The report on a regressor."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.metrics.bounds import find_clusters
from tsclf.report.build import build_report
from tsclf.report.figure import plot_histogram
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.regression.results import build_outcome_results
from tsclf.tasks.regression.scores import RegressionOutcomes

RNG = np.random.default_rng(0)
TRUTH, NOISE = RNG.gamma(2, 10, 800), RNG.normal(size=800)


def build_regressor_report(predicted, half_width=None, truth=TRUTH, **columns):
    series = SeriesMetadata(pd.DataFrame({"id": np.arange(len(truth)), "label": truth} | columns))
    bounds = () if half_width is None else (predicted - half_width, predicted + half_width)
    predictions = Predictions(series, None, predicted, task="regression")
    outcomes = RegressionOutcomes(truth, predicted, find_clusters(series), *bounds)
    inputs = ReportInputs(predictions=predictions, data_name="d.csv", split="a test set")
    return build_report(inputs, build_outcome_results(inputs, outcomes, 0.9))


def test_scores_and_baseline_match_scikit_learn(tmp_path):
    predicted, groups = TRUTH + 3 * NOISE, np.arange(800) % 20
    build_regressor_report(predicted, 5.0, group=groups).write(tmp_path)
    written = json.loads((tmp_path / "metrics.json").read_text(), parse_constant=pytest.fail)
    scores = {"mae": sk.mean_absolute_error, "rmse": sk.root_mean_squared_error, "r2": sk.r2_score}
    for name, score in scores.items():
        constant = np.full(800, np.median(TRUTH) if name == "mae" else TRUTH.mean())
        assert written[name] == pytest.approx(score(TRUTH, predicted))
        assert written["baseline"][name] == pytest.approx(score(TRUTH, constant))
    assert written["coverage"] == np.mean(abs(3 * NOISE) <= 5) and written["findings"] == []
    assert written["per_group"]["7"]["mae"] == pytest.approx(abs(3 * NOISE[groups == 7]).mean())
    assert pd.read_csv(tmp_path / "tables/worst_cases.csv")["id"][0] == abs(NOISE).argmax()


@pytest.mark.parametrize(
    ("predicted", "half_width", "kind"),
    [
        (TRUTH.mean() + NOISE, None, "baseline"),
        (TRUTH + NOISE + 2, None, "bias"),
        (TRUTH + NOISE, 1.0, "coverage"),
    ],
)
def test_each_fault_has_its_finding(predicted, half_width, kind):
    assert [finding.kind for finding in build_regressor_report(predicted, half_width).findings] == [
        kind
    ]


@pytest.mark.parametrize("count", [1, 2, 40])
def test_r2_is_undefined_for_constant_target(count):
    report = build_regressor_report(NOISE[:count], 1.0, truth=np.ones(count))
    assert report.metrics["r2"] is None and report.html


@pytest.mark.parametrize(
    "ends", [np.arange(400), pd.date_range("2024-03-01", periods=400, freq="h", tz="Asia/Tokyo")]
)
def test_windows_are_drawn_along_their_recordings(ends, tmp_path):
    times = pd.concat([pd.Series(ends)] * 2, ignore_index=True)
    keys = {"id": np.repeat(["close", "far"], 400), "key:start": times, "key:end": times}
    report = build_regressor_report(TRUTH + NOISE * np.repeat([1, 5], 400), 2.0, **keys)
    course = report.figures["course"].frame()
    assert course["recording"].unique().tolist() == ["far", "close"]
    assert course["true"].tolist() == [*TRUTH[400:], *TRUTH[:400]]
    for name, figure in report.figures.items():
        figure.save(tmp_path / f"{name}.svg")
        assert "role-mark" in (tmp_path / f"{name}.svg").read_text("utf-8")


@pytest.mark.parametrize("values", [[0.3, 0.1 + 0.2], [-0.3, -0.1 - 0.2], [1e18, 1e18], [7, 7]])
def test_values_that_differ_only_by_rounding_share_a_bin(values):
    bins = plot_histogram("values", "Values", np.array(values, float), "Value").frame()
    assert bins["series"].tolist()[0] == 2
    assert bins["from"][0] <= min(values) <= max(values) < bins["below"][0]
