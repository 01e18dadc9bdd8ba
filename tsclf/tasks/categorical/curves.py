"""Threshold, calibration and coverage curves, as tables of bounded size."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.rates import divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes

_DIGITS, _SCALES = np.arange(100, 1000), 10.0 ** np.arange(3, 15)[:, None]
THRESHOLD_GRID = np.union1d([0, 1], [_DIGITS / _SCALES, (_SCALES - _DIGITS) / _SCALES])
"""Candidate thresholds, whose distance from 0 or from 1 has three significant digits."""


def find_grid_indices(probabilities: Floats) -> Indices:
    """Return the index of the highest grid point that each probability reaches."""
    return THRESHOLD_GRID.searchsorted(probabilities, "right") - 1


def compute_threshold_curve(
    outcomes: ClassificationOutcomes,
    class_index: int,
    *,
    point_count: int = 100,
    include: Iterable[float] = (),
) -> pd.DataFrame:
    """Count the outcomes of predicting `class_index` where its probability reaches a threshold.

    The ascending thresholds are `point_count` even steps, as many quantiles of the probabilities,
    and `include`. The rows also define the precision-recall and ROC curves.
    """
    values, is_positive = outcomes.get_decision_values(class_index), outcomes.truth == class_index
    positives, negatives = np.sort(values[is_positive]), np.sort(values[~is_positive])
    even_steps = np.arange(point_count + 1) / point_count
    quantiles = [_find_grid_quantiles(part, point_count // 2) for part in (positives, negatives)]
    thresholds = np.unique(np.concatenate([even_steps, *quantiles, list(include)]))
    fn, tn = positives.searchsorted(thresholds), negatives.searchsorted(thresholds)
    tp, fp = len(positives) - fn, len(negatives) - tn
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "tn": tn,
            "precision": np.where(tp + fp > 0, divide_or_zero(tp, tp + fp), np.nan),
            "recall": np.where(tp + fn > 0, divide_or_zero(tp, tp + fn), np.nan),
            "false_positive_rate": divide_or_zero(fp, fp + tn),
            "f1": divide_or_zero(2 * tp, 2 * tp + fp + fn),
        }
    )


def compute_calibration_curve(
    outcomes: ClassificationOutcomes, class_index: int | None = None, bin_count: int = 10
) -> pd.DataFrame:
    """Return the mean probability and the observed frequency of each non-empty uniform bin.

    Without `class_index`, each series contributes its most probable class.
    """
    classes = outcomes.proba.argmax(axis=1) if class_index is None else class_index
    probabilities = outcomes.proba[np.arange(len(outcomes)), classes]
    bins = np.linspace(0, 1, bin_count + 1)[1:-1].searchsorted(probabilities)
    series_counts = np.bincount(bins)
    table = {
        "probability": divide_or_zero(np.bincount(bins, probabilities), series_counts),
        "observed": divide_or_zero(np.bincount(bins, outcomes.truth == classes), series_counts),
        "series": series_counts,
    }
    return pd.DataFrame(table)[series_counts > 0].reset_index(drop=True)


def compute_coverage_curve(
    outcomes: ClassificationOutcomes, *, point_count: int = 100, include: Iterable[float] = ()
) -> pd.DataFrame:
    """Return the coverage and the accuracy on the accepted series for each `review_below`."""
    confidence = np.nan_to_num(outcomes.confidence)
    all_values = np.sort(confidence)
    error_values = np.sort(confidence[outcomes.truth != outcomes.predicted])
    quantiles = [_find_grid_quantiles(v, point_count // 2) for v in (all_values, error_values)]
    thresholds = np.unique(np.concatenate([[0], *quantiles, list(include)]))
    accepted_counts = len(all_values) - all_values.searchsorted(thresholds)
    error_counts = len(error_values) - error_values.searchsorted(thresholds)
    table = {
        "review_below": thresholds,
        "kept": accepted_counts,
        "errors": error_counts,
        "coverage": accepted_counts / len(all_values),
        "accuracy": divide_or_zero(accepted_counts - error_counts, accepted_counts),
    }
    return pd.DataFrame(table)[accepted_counts > 0]


def _find_grid_quantiles(sorted_values: Floats, max_count: int) -> Floats:
    """Return up to `max_count` evenly spaced quantiles, rounded down to `THRESHOLD_GRID`."""
    count = min(max_count, len(sorted_values))
    ranks = np.linspace(0, len(sorted_values) - 1, count).astype(np.int64)
    return THRESHOLD_GRID[find_grid_indices(np.maximum(sorted_values[ranks], 0))]
