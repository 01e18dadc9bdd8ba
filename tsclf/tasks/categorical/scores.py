"""Classification scores, defined as in scikit-learn. A rate with a zero denominator is NaN."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.bounds import Mask, Tally
from tsclf.metrics.rates import compute_rate_with_interval, divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.rule import Target


def compute_macro_f(
    true_positives: NDArray[Any], support: NDArray[Any], predicted: NDArray[Any], beta: float = 1
) -> Any:
    """Average F-beta over the classes (last axis) that occur in the labels or the predictions."""
    scores = divide_or_zero((1 + beta**2) * true_positives, beta**2 * support + predicted)
    return divide_or_zero(scores.sum(axis=-1), (support + predicted > 0).sum(axis=-1))


def compute_balanced_accuracy(true_positives: NDArray[Any], support: NDArray[Any]) -> Any:
    """Average the recall over the classes (last axis) whose `support` is positive."""
    return divide_or_zero(
        divide_or_zero(true_positives, support).sum(axis=-1), (support > 0).sum(axis=-1)
    )


def compute_log_losses(truth: Indices, proba: Floats) -> Floats:
    epsilon = np.finfo(np.float64).eps
    return -np.log(np.clip(proba[np.arange(len(truth)), truth], epsilon, 1 - epsilon))


def compute_absolute_errors(truth: Indices, proba: Floats) -> Floats:
    """Sum abs(one-hot - probability) over the classes, for each series."""
    return 1 + proba.sum(axis=1) - 2 * proba[np.arange(len(truth)), truth]


def compute_decision_scores(confusion: Indices, null_class: int | None = None) -> dict[str, float]:
    """Compute the scores that depend only on `confusion`. `null_class` is as in
    `ClassificationOutcomes`.
    """
    counts = confusion.astype(np.float64)
    correct, total = counts.diagonal(), counts.sum()
    support, predicted = counts.sum(axis=1), counts.sum(axis=0)
    mcc_denominator = np.sqrt((total**2 - predicted @ predicted) * (total**2 - support @ support))
    classes = slice(null_class)
    return {
        "errors": int(total - correct.sum()),
        "accuracy": float(correct.sum() / total),
        "balanced_accuracy": float(compute_balanced_accuracy(correct[classes], support[classes])),
        "macro_f1": float(compute_macro_f(correct[classes], support[classes], predicted[classes])),
        "mcc": float(divide_or_zero(total * correct.sum() - predicted @ support, mcc_denominator)),
    }


def compute_overall_scores(outcomes: ClassificationOutcomes) -> dict[str, float]:
    """ROC AUC and average precision are means over the classes for which they are defined."""
    subset = outcomes.probabilistic_subset
    roc_auc, average_precision = pd.DataFrame(subset.curve_areas).mean()
    return compute_decision_scores(outcomes.confusion, outcomes.null_class) | {
        "log_loss": float(pd.Series(compute_log_losses(subset.truth, subset.proba)).mean()),
        "roc_auc": roc_auc,
        "average_precision": average_precision,
        "absolute_error_sum": float(compute_absolute_errors(subset.truth, subset.proba).sum()),
    }


def find_majority_class(outcomes: ClassificationOutcomes) -> int:
    return int(outcomes.confusion.sum(axis=1)[: outcomes.null_class].argmax())


def compute_baseline_scores(outcomes: ClassificationOutcomes) -> dict[str, float]:
    """Score a model that predicts the majority class, with the priors as its probabilities."""
    support = outcomes.probabilistic_subset.confusion.sum(axis=1)
    priors = divide_or_zero(support, support.sum())
    nonzero_priors = priors[priors > 0]
    baseline = replace(outcomes, predicted=np.full(len(outcomes), find_majority_class(outcomes)))
    return compute_decision_scores(baseline.confusion, outcomes.null_class) | {
        "log_loss": float(nonzero_priors @ np.log(1 / nonzero_priors)),
        "roc_auc": 0.5 if len(nonzero_priors) > 1 else np.nan,
        "average_precision": float(divide_or_zero(1, np.int64(len(nonzero_priors)))),
        "absolute_error_sum": float(2 * support @ (1 - priors)),
    }


def compute_accuracy_interval(outcomes: ClassificationOutcomes) -> tuple[float, float]:
    is_correct = outcomes.truth == outcomes.predicted
    tally = Tally.from_masks(is_correct, np.ones_like(is_correct), outcomes.clusters)
    _, low, high = compute_rate_with_interval(tally).tolist()
    return low, high


def compute_class_scores(outcomes: ClassificationOutcomes, first_class: int = 0) -> pd.DataFrame:
    """Return one row per class. Each rate has an interval, as in `recall_low` and `recall_high`."""
    rows = []
    for index, name in enumerate(outcomes.classes[first_class : outcomes.null_class], first_class):
        is_true, is_predicted = outcomes.truth == index, outcomes.predicted == index
        row: dict[str, Any] = {"class": name, "support": is_true.sum()}
        row["predicted"] = is_predicted.sum()
        rates = {
            "precision": (is_true, is_predicted),
            "recall": (is_predicted, is_true),
            "specificity": (~is_predicted, ~is_true),
            "f1": (is_true & is_predicted, is_true | is_predicted),
        }
        for rate, (is_success, is_trial) in rates.items():
            values = compute_rate_with_interval(
                Tally.from_masks(is_success, is_trial, outcomes.clusters)
            )
            if rate == "f1":  # F1 is a monotonic function of the Jaccard index, which is a rate.
                values = 2 * values / (1 + values)
            row[rate], row[f"{rate}_low"], row[f"{rate}_high"] = values
        row["roc_auc"], row["average_precision"] = outcomes.probabilistic_subset.curve_areas[index]
        rows.append(row)
    return pd.DataFrame(rows)


def count_target_trials(
    outcomes: ClassificationOutcomes, target: Target, is_accepted: Mask
) -> Tally:
    """Tally the rate of `target`. `is_accepted` marks the series not marked for review."""
    trials = {
        "precision": outcomes.predicted == target.position,
        "recall": outcomes.truth == target.position,
        "accuracy": is_accepted,
    }
    return Tally.from_masks(
        outcomes.truth == outcomes.predicted, trials[target.measure], outcomes.clusters
    )


def count_classes_by_block(outcomes: ClassificationOutcomes, blocks: Indices) -> Floats:
    """Return the true positives, support and predicted counts, as an array (3, block, class)."""
    class_count, block_count = len(outcomes.classes), blocks.max() + 1
    is_correct = outcomes.truth == outcomes.predicted
    terms = (outcomes.truth, is_correct), (outcomes.truth, None), (outcomes.predicted, None)
    counts = [
        np.bincount(blocks * class_count + codes, weights, block_count * class_count)
        for codes, weights in terms
    ]
    return np.array(counts, float).reshape(3, block_count, class_count)[..., : outcomes.null_class]


def compute_group_scores(outcomes: ClassificationOutcomes, groups: NDArray[Any]) -> pd.DataFrame:
    """Return one row per group, in order of first appearance."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    correct, support, predicted = count_classes_by_block(outcomes, codes)
    series_counts = np.bincount(codes)
    losses = pd.Series(compute_log_losses(outcomes.truth, outcomes.proba)).where(outcomes.has_proba)
    return pd.DataFrame(
        {
            "group": names,
            "series": series_counts,
            "errors": series_counts - correct.sum(axis=1).astype(np.int64),
            "accuracy": correct.sum(axis=1) / series_counts,
            "balanced_accuracy": compute_balanced_accuracy(correct, support),
            "macro_f1": compute_macro_f(correct, support, predicted),
            "log_loss": losses.groupby(codes).mean().to_numpy(),
        }
    )
