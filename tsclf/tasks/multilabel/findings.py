"""Findings about a multilabel model's scores, in descending order of severity."""

from collections.abc import Iterator, Mapping

import pandas as pd

from tsclf.core.errors import format_option, format_values
from tsclf.report.blocks import Finding
from tsclf.report.inputs import ReportInputs
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_percent
from tsclf.report.training import TrainingScore, check_overfitting
from tsclf.tasks.categorical.findings import check_class_coverage, check_support, check_weak_groups

TRAINING_SCORE = TrainingScore("roc_auc", "macro ROC AUC", ".3f", 0.03)
_CHANCE, _MIN_USEFUL_AREA = 0.5, 0.7
_MIN_RECALL = 0.5


def collect_findings(
    inputs: ReportInputs,
    overall: Mapping[str, float],
    lower_bound: float,
    per_label: pd.DataFrame,
    group_scores: pd.DataFrame | None,
) -> list[Finding]:
    """`lower_bound` is that of the interval of the macro ROC AUC, or NaN."""
    model_label_count = len(inputs.predictions.classes)
    known = per_label[:model_label_count]
    return [
        *_check_baseline(overall["roc_auc"], lower_bound),
        *check_class_coverage(per_label, model_label_count),
        *_check_weak_labels(known[known["support"] >= MIN_RELIABLE_SUPPORT]),
        *check_support(known),
        *(() if group_scores is None else check_weak_groups(group_scores, overall["accuracy"])),
        *check_overfitting(inputs, TRAINING_SCORE, overall["roc_auc"]),
    ]


def _check_baseline(roc_auc: float, lower_bound: float) -> Iterator[Finding]:
    if roc_auc <= _CHANCE or lower_bound <= _CHANCE:
        text = f"Chance gets {_CHANCE}, and the model {roc_auc:.3f}"
        if roc_auc > _CHANCE:
            text += f", which on new data may be as low as {lower_bound:.3f}"
        title = "ROC AUC is not clearly above chance"
        yield Finding("baseline", title, f"{text}. Judge it by the scores of each label.")


def _check_weak_labels(per_label: pd.DataFrame) -> Iterator[Finding]:
    weak = per_label[per_label["roc_auc"] < _MIN_USEFUL_AREA].sort_values("roc_auc")
    if len(weak):
        yield Finding(
            "weak_class",
            "Some labels are hardly separated",
            f"ROC AUC is under {_MIN_USEFUL_AREA} for {format_values(weak['class'], 4)}, and as "
            f"low as {weak['roc_auc'].iloc[0]:.3f}. No threshold gives both precision and recall.",
        )
    missed = per_label.drop(weak.index).query(f"recall < {_MIN_RECALL}").sort_values("recall")
    if len(missed):
        yield Finding(
            "low_recall",
            "Some labels are mostly missed",
            f"Recall is under {_MIN_RECALL:.0%} for {format_values(missed['class'], 4)}, and as "
            f"low as {format_percent(missed['recall'].iloc[0])}. Tune the thresholds with "
            f"{format_option('maximize', 'macro_f1')}, or for a target recall.",
        )
