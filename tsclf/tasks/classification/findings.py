"""Findings about a classifier's scores, in descending order of severity."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tsclf.core.errors import format_values
from tsclf.report.blocks import Finding
from tsclf.report.inputs import ReportInputs
from tsclf.report.scores import MIN_RELIABLE_SUPPORT
from tsclf.report.text import format_percent
from tsclf.report.training import TrainingScore, check_overfitting
from tsclf.tasks.categorical.findings import check_class_coverage, check_support, check_weak_groups
from tsclf.tasks.categorical.score_sections import ClassificationScores

_WEAK_THRESHOLD = 0.8
"""A class is weak if its precision or recall is lower."""
_MIN_WEAK_SUPPORT = 10
"""A class with fewer series is never reported as weak."""
_MIN_ACCURACY_GAP = 0.05
TRAINING_SCORE = TrainingScore("accuracy", "accuracy", ".1%", _MIN_ACCURACY_GAP)


def collect_findings(
    inputs: ReportInputs,
    scores: ClassificationScores,
    model_class_count: int,
    group_scores: pd.DataFrame | None,
) -> list[Finding]:
    """The model's classes are the first `model_class_count` of `scores`."""
    accuracy, per_class = scores.overall["accuracy"], scores.per_class
    return [
        *_check_baseline(scores),
        *check_class_coverage(per_class, model_class_count),
        *_check_weak_classes(scores, model_class_count),
        *check_support(per_class[:model_class_count]),
        *(() if group_scores is None else check_weak_groups(group_scores, accuracy)),
        *check_overfitting(inputs, TRAINING_SCORE, accuracy),
        *_check_overconfidence(scores),
    ]


def _check_baseline(scores: ClassificationScores) -> Iterator[Finding]:
    accuracy, baseline = scores.overall["accuracy"], scores.baseline["accuracy"]
    lower_bound = scores.accuracy_interval[0]
    # With few groups the baseline is as uncertain as the model, so a large margin overrides the
    # interval.
    is_far_above = scores.baseline["errors"] > 2 * scores.overall["errors"] + MIN_RELIABLE_SUPPORT
    if is_far_above or lower_bound > baseline:
        return
    text = (
        f"Always predicting {scores.majority_class!r} gets {format_percent(baseline)}, and the "
        f"model {format_percent(accuracy)}"
    )
    if accuracy >= baseline and not np.isnan(lower_bound):
        text += f", which on new data may be as low as {format_percent(lower_bound)}"
    title = f"Accuracy is {'below' if accuracy < baseline else 'not clearly above'} the baseline"
    yield Finding("baseline", title, f"{text}. Judge it by the scores of each class.")


def _check_weak_classes(scores: ClassificationScores, model_class_count: int) -> Iterator[Finding]:
    rows = scores.per_class[:model_class_count]
    is_weak = (rows[["precision", "recall"]] < _WEAK_THRESHOLD).any(axis=1)
    rows = rows[is_weak & (rows["support"] >= _MIN_WEAK_SUPPORT)]
    if rows.empty:
        return
    rows = rows.assign(is_rare=rows["support"] < MIN_RELIABLE_SUPPORT)
    worst, *others = rows.sort_values(["is_rare", "f1"]).index
    row, names = rows.loc[worst], scores.outcomes.classes
    text = f"Its recall is {format_percent(row['recall'])}"
    if row["predicted"]:
        text += f", and its precision {format_percent(row['precision'])}"
    false_negatives = np.where(np.arange(len(names)) == worst, 0, scores.outcomes.confusion[worst])
    text += "."
    if false_negatives.any():
        text += f" Its false negatives are most often {names[false_negatives.argmax()]!r}."
    if others:
        other_names = format_values(rows["class"][others], 4)
        text += f" Also under {_WEAK_THRESHOLD:.0%} on either: {other_names}."
    yield Finding("weak_class", f"Class {names[worst]!r} is weak", text)


def _check_overconfidence(scores: ClassificationScores) -> Iterator[Finding]:
    outcomes = scores.outcomes.probabilistic_subset
    accuracy = pd.Series(outcomes.truth == outcomes.predicted).mean()
    confidence = pd.Series(outcomes.confidence).mean()
    if confidence > accuracy + _MIN_ACCURACY_GAP and confidence > scores.accuracy_interval[1]:
        yield Finding(
            "overconfidence",
            "The probabilities are overconfident",
            f"The mean probability of the predicted class is {format_percent(confidence)}, and the "
            f"accuracy {format_percent(accuracy)}. These series may differ from the training data.",
        )
