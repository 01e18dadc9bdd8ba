"""Findings on intervals, the baseline and overfitting."""

import numpy as np
import pandas as pd
import pytest

import tsclf
from tsclf.core.records import Predictions
from tsclf.core.signals import SeriesMetadata
from tsclf.report.build import build_report
from tsclf.report.inputs import ReportInputs
from tsclf.tasks.reporting import load_reporter

LABELS = (np.arange(600) % 5 == 0).astype(int)


def build_task_report(task, predicted, **columns):
    series = SeriesMetadata(pd.DataFrame({"id": np.arange(600), "label": LABELS} | columns))
    classes, values = None, predicted
    if task == "classification":
        classes, values = np.arange(2), 0.2 + 0.6 * np.eye(2)[predicted]
    predictions = Predictions(series, classes, values, task=task)
    inputs = ReportInputs(predictions=predictions, data_name="d.csv", split="a test set")
    return build_report(inputs, load_reporter(task).build_results(inputs))


def flip_labels(error_rate):
    return LABELS ^ (np.random.default_rng(0).random(600) < error_rate)


def get_finding(report, kind):
    return next((f for f in report.metrics["findings"] if f["kind"] == kind), None)


@pytest.mark.parametrize(
    ("group_sizes", "expected"),
    [
        ([600], "1 group,"),
        ([300, 300], "2 groups,"),
        ([100, 500], "2 groups,"),
        ([540, 30, 30], "3 groups, but 90% of them from one,"),
    ],
)
def test_too_few_groups_give_no_interval(group_sizes, expected):
    groups = np.arange(len(group_sizes)).repeat(group_sizes)
    report = build_task_report("classification", flip_labels(0.1), group=groups, unit=groups)
    assert report.metrics["accuracy_interval"] == [None, None]
    assert report.metrics["per_class"]["1"]["recall_low"] is None
    assert report.tiles[0].notes[1] == "no confidence interval"
    assert f"come from {expected} which gives no confidence interval" in report.html
    assert "nan" not in report.summary()


def test_three_groups_give_an_interval():
    report = build_task_report("classification", flip_labels(0.1), group=np.arange(600) // 200)
    low, high = report.metrics["accuracy_interval"]
    assert low < report.metrics["accuracy"] < high and report.metrics["notes"] == []


@pytest.mark.parametrize("columns", [{}, {"group": np.arange(600) // 300}])
@pytest.mark.parametrize(
    ("task", "predicted", "expected"),
    [
        ("classification", flip_labels(0.7), "Accuracy is below the baseline"),
        ("classification", np.zeros(600, int), "Accuracy is not clearly above the baseline"),
        ("regression", 1.0 - LABELS, "R² is below the baseline"),
        ("regression", np.full(600, 0.2), "R² is not clearly above the baseline"),
    ],
)
def test_baseline_finding_says_below_only_if_below(task, predicted, expected, columns):
    assert (
        get_finding(build_task_report(task, predicted, **columns), "baseline")["title"] == expected
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_overfitting_is_reported_only_for_settings_that_cause_it(task, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    data = pd.DataFrame(rng.normal(0.4 * labels[:, None], 1, (120, 8))).assign(label=labels)
    options = {"task": task, "features": "samples", "members": ["lightgbm"], "fdr_level": 1}
    options |= {"folds": 2, "calibrate": False, "jobs": 1}
    default = tsclf.train(data, out=tmp_path / "default", **options)
    score = "accuracy" if task == "classification" else "r2"
    assert default.metrics["training"][score] > default.metrics[score] + 0.15
    assert get_finding(default, "overfitting") is None

    settings = {"num_iterations": 200, "extra_trees": False, "feature_fraction": 1}
    overfitted = tsclf.train(data, out=tmp_path / "long", lightgbm=settings, **options)
    curves = overfitted.figures["learning_curves"].frame().query("part == 'validation'")
    best_round = curves["round"][curves["loss"].idxmin()]
    assert (
        f"lower num_iterations to {best_round} " in get_finding(overfitted, "overfitting")["text"]
    )
