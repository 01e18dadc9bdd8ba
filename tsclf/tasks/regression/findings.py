"""Findings about a regressor's scores, in descending order of severity."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from tsclf.metrics.comparison import compare_outcomes
from tsclf.report.blocks import Finding
from tsclf.report.inputs import ReportInputs
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_count, format_interval, format_percent, format_value
from tsclf.report.training import TrainingScore, check_overfitting
from tsclf.tasks.regression.scores import RMSE, RegressionOutcomes, predict_mean

_MIN_BIAS = 0.5
"""The smallest bias that justifies a finding, as a fraction of the RMSE."""
_MIN_R2_GAP = 0.15
TRAINING_SCORE = TrainingScore("r2", "R²", ".3f", _MIN_R2_GAP)


def collect_findings(
    inputs: ReportInputs,
    outcomes: RegressionOutcomes,
    scores: Mapping[str, Any],
    group_scores: pd.DataFrame | None,
) -> list[Finding]:
    """`scores` holds the overall scores, and any scores of the prediction intervals."""
    return [
        *_check_baseline(outcomes, scores),
        *_check_bias(len(outcomes), scores),
        *_check_coverage(scores),
        *(() if group_scores is None else _check_weak_groups(group_scores, scores["rmse"])),
        *check_overfitting(inputs, TRAINING_SCORE, scores["r2"]),
    ]


def _check_baseline(outcomes: RegressionOutcomes, scores: Mapping[str, Any]) -> Iterator[Finding]:
    comparison = compare_outcomes(predict_mean(outcomes.truth), outcomes, RMSE, outcomes.clusters)
    if comparison.interval[0] > 0 if comparison.interval else scores["r2"] > _MIN_R2_GAP:
        return
    yield Finding(
        "baseline",
        f"R² is {'below' if scores['r2'] < 0 else 'not clearly above'} the baseline",
        f"The model\u2019s RMSE is {format_value(scores['rmse'])}, and always predicting the mean "
        "gives "
        f"{format_value(comparison.before)}.",
    )


def _check_bias(series_count: int, scores: Mapping[str, Any]) -> Iterator[Finding]:
    if series_count < MIN_RELIABLE_SUPPORT:
        text = f"The scores rest on {series_count} series, so new data may differ widely."
        yield Finding("few_examples", "Few examples", text)
    elif abs(bias := scores["bias"]) > _MIN_BIAS * scores["rmse"]:
        yield Finding(
            "bias",
            f"The predictions are too {'high' if bias > 0 else 'low'}",
            f"Their mean error is {format_value(bias)}. These series may differ from the training "
            "data.",
        )


def _check_coverage(scores: Mapping[str, Any]) -> Iterator[Finding]:
    if "coverage" in scores and scores["coverage_interval"][1] < scores["interval_level"]:
        low, high = scores["coverage_interval"]
        yield Finding(
            "coverage",
            "The intervals are too narrow",
            f"They should cover {format_percent(scores['interval_level'])} of the true values, and "
            f"cover {format_percent(scores['coverage'])} ({format_interval(low, high, '.1%')}).",
        )


def _check_weak_groups(group_scores: pd.DataFrame, rmse: float) -> Iterator[Finding]:
    is_reliable = group_scores["series"] >= MIN_RELIABLE_SUPPORT
    rows = group_scores[is_reliable & (group_scores["rmse"] > 2 * rmse)]
    if len(rows):
        worst = rows["rmse"].idxmax()
        yield Finding(
            "weak_group",
            "Some groups score much worse",
            f"The RMSE is {format_value(rows['rmse'][worst])} in {str(rows['group'][worst])!r}, "
            "and over "
            f"twice the overall RMSE in {format_count(len(rows), 'group')}. A new group may be "
            "like them.",
        )
