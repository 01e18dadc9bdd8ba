import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import tsclf
from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.metrics.comparison import compare_outcomes
from tsclf.report.build import build_report
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.regression.scores import RegressionOutcomes
from tsclf.tasks.reporting import load_reporter

TRUTH = np.arange(600) % 3
NOISE = np.random.default_rng(0).normal(size=(600, 3))


@pytest.fixture
def write_run(tmp_path):
    """Write the report of a classifier with `skill`, or of a regressor that predicts `numbers`."""

    def write(name, skill=2.0, rows=slice(None), numbers=None, **columns):
        frame = pd.DataFrame({"id": np.arange(600), "label": TRUTH} | columns).iloc[rows]
        series = SeriesMetadata(frame.reset_index(drop=True))
        proba = softmax(NOISE + skill * np.eye(3)[TRUTH], axis=1)[rows]
        predictions = Predictions(series, np.arange(3), proba, task="classification")
        if numbers is not None:
            predictions = Predictions(series, None, numbers, task="regression")
        inputs = ReportInputs(predictions=predictions, data_name="d.csv", split="a test set")
        reporter = load_reporter(predictions.task)
        report = build_report(inputs, reporter.build_results(inputs))
        report.write(tmp_path / name)
        return tmp_path / name, report.metrics

    return write


def test_runs_are_compared_with_first_run_on_aligned_series(write_run):
    reverse = slice(None, None, -1)
    runs, metrics = zip(
        write_run("a"),
        write_run("b", 3, reverse),
        write_run("c", 1),
        write_run("d", 2, reverse),
        strict=True,
    )
    comparison = tsclf.compare(*runs)
    for name, rows in comparison.table.groupby("metric"):
        assert rows["score"].tolist() == pytest.approx([each[name] for each in metrics])
        assert rows["verdict"].tolist() == ["", "better", "worse", "the same"]
        assert rows["difference"][1:].between(rows["low"][1:], rows["high"][1:]).all()
    assert "600 series" in comparison.summary()


def test_few_groups_give_no_verdict_even_if_one_run_ignored_them(write_run):
    runs = write_run("a")[0], write_run("b", 3, group=np.arange(600) // 200)[0]
    assert "too few" in tsclf.compare(*runs, metric="Macro-F1").table["verdict"][1]


def test_only_shared_series_count_and_other_data_raises(write_run):
    complete = write_run("a")[0]
    assert tsclf.compare(complete, write_run("b", rows=slice(100))[0]).series == 100
    for other in ({"id": np.arange(600) + 600}, {"label": TRUTH[::-1]}):
        with pytest.raises(tsclf.InputError, match="not scored on the same series"):
            tsclf.compare(complete, write_run("c", **other)[0])
    with pytest.raises(tsclf.InputError, match="holds no scores"):
        tsclf.compare(complete, complete.parent)


def test_numeric_runs_are_compared_by_their_errors(write_run):
    noisy, precise = (write_run(f"r{s}", numbers=TRUTH + s * NOISE[:, 0])[0] for s in (1, 0.5))
    table = tsclf.compare(noisy, precise).table.dropna()
    assert table["metric"].tolist() == ["mae", "rmse", "r2"]
    assert set(table["verdict"]) == {"better"} and np.sign(table["low"]).tolist() == [-1, -1, 1]
    with pytest.raises(tsclf.InputError, match="one task"):
        tsclf.compare(noisy, write_run("classes")[0])
    with pytest.raises(tsclf.InputError, match="metric='accuracy' is not a metric of this task"):
        tsclf.compare(noisy, precise, metric="accuracy")


def test_a_run_of_format_1_can_be_compared(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "formats/1/run", tmp_path / "old")
    tuned = tsclf.tune_thresholds(old, out=tmp_path / "tuned.tsclf", maximize="macro_f1")
    scores = tsclf.compare(old, tuned, metric="macro_f1").table["score"].tolist()
    before = tuned.metrics["tuning"]["before"]["macro_f1"]
    assert scores == pytest.approx([before, tuned.metrics["macro_f1"]])


def test_false_positive_rate_is_controlled_with_groups():
    rng, groups, significant_count = np.random.default_rng(0), np.arange(12).repeat(10), 0
    mae = load_reporter("regression").metrics["mae"]
    for _ in range(400):
        errors = rng.normal(size=(2, 120)) * rng.uniform(0.5, 1.5, (2, 12))[:, groups]
        before, after = (RegressionOutcomes(np.zeros(120), e) for e in errors)
        low, high = compare_outcomes(before, after, mae, groups).interval
        significant_count += low > 0 or high < 0
    assert significant_count / 400 <= 0.05 + 2 * (0.05 * 0.95 / 400) ** 0.5
