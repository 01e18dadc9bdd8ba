"""Multilabel scores, defined as in scikit-learn. A macro score is a mean over the labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtrit

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.comparison import Metric, make_block_sums, make_ones
from tsclf.metrics.rates import CONFIDENCE_LEVEL, MAX_CLUSTERS_WITHOUT_INTERVAL, divide_or_zero
from tsclf.tasks.categorical.outcomes import compute_curve_areas
from tsclf.tasks.categorical.scores import compute_class_scores, compute_macro_f
from tsclf.tasks.multilabel.outcomes import PRESENT, MultilabelOutcomes
from tsclf.tasks.multilabel.rule import LabelRule


def compute_log_losses(outcomes: MultilabelOutcomes) -> Floats:
    """Return each series' binary log loss, averaged over the labels."""
    likelihoods = np.where(outcomes.truth, outcomes.proba, 1 - outcomes.proba)
    return -np.log(np.maximum(likelihoods, np.finfo(np.float64).eps)).mean(axis=1)


def count_labels_by_block(outcomes: MultilabelOutcomes, blocks: Indices) -> Floats:
    """Return the true positives, support and predicted counts, as an array (3, block, label)."""
    terms = outcomes.truth & outcomes.predicted, outcomes.truth, outcomes.predicted
    return np.array([[np.bincount(blocks, column) for column in t.T] for t in terms]).swapaxes(1, 2)


def _compute_micro_f1(true_positives: Floats, support: Floats, predicted: Floats) -> Floats:
    return divide_or_zero(2 * true_positives.sum(axis=-1), (support + predicted).sum(axis=-1))


def _iter_concordances(outcomes: MultilabelOutcomes) -> Iterator[tuple[Any, Floats, float]]:
    """Yield the indicators, concordances and ROC AUC of each label that varies.

    A series' concordance is the fraction of its pairs with the other class that are ranked
    correctly. Their mean in either class is the ROC AUC, and their variance gives DeLong's.
    """
    for is_positive, proba in zip(outcomes.truth.T, outcomes.proba.T, strict=True):
        if is_positive.any() and not is_positive.all():
            concordances = np.empty(len(proba))
            for mask, values in ((is_positive, proba), (~is_positive, -proba)):
                others, scores = np.sort(values[~mask]), values[mask]
                ranks = others.searchsorted(scores) + others.searchsorted(scores, "right")
                concordances[mask] = ranks / (2 * len(others))
            yield is_positive, concordances, concordances[is_positive].mean()


def _sum_concordances(outcomes: MultilabelOutcomes, blocks: Indices) -> Floats:
    """Return statistics from which a resample's ROC AUC follows to first order."""
    sums = [
        [np.bincount(blocks, term) for term in (c * mask, mask, (c - area) * ~mask, ~mask)]
        for mask, c, area in _iter_concordances(outcomes)
    ]
    return np.reshape(sums, (-1, 4, blocks.max() + 1)).transpose(1, 2, 0)


def _score_concordances(
    positive_sums: Floats, positives: Floats, negative_sums: Floats, negatives: Floats
) -> Floats:
    areas = divide_or_zero(positive_sums, positives) + divide_or_zero(negative_sums, negatives)
    is_defined = positives > 0
    counts = is_defined.sum(axis=-1)
    return np.where(counts > 0, divide_or_zero((areas * is_defined).sum(axis=-1), counts), np.nan)


def _make_mean_metric(name: str, compute_terms: Any, sign: int) -> Metric:
    return Metric(name, make_block_sums(compute_terms, make_ones), divide_or_zero, sign)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("roc_auc", _sum_concordances, _score_concordances, 1),
        Metric("macro_f1", count_labels_by_block, compute_macro_f, 1),
        Metric("micro_f1", count_labels_by_block, _compute_micro_f1, 1),
        _make_mean_metric("accuracy", lambda o: o.is_correct, 1),
        _make_mean_metric("hamming_loss", lambda o: (o.truth != o.predicted).mean(axis=1), -1),
        _make_mean_metric("log_loss", compute_log_losses, -1),
    )
}


def compute_decision_scores(outcomes: MultilabelOutcomes) -> dict[str, float]:
    """`errors` and `accuracy` count a series as correct only if its whole set is."""
    names = ("macro_f1", "micro_f1", "accuracy", "hamming_loss")
    scores = {name: METRICS[name].evaluate(outcomes) for name in names}
    return scores | {"errors": int((~outcomes.is_correct).sum())}


def compute_overall_scores(outcomes: MultilabelOutcomes) -> dict[str, float]:
    """ROC AUC and average precision are means over the labels for which they are defined."""
    columns = zip(outcomes.proba.T, outcomes.truth.T, strict=True)
    areas = [compute_curve_areas(proba, truth) for proba, truth in columns if truth.any()]
    means = pd.DataFrame(areas, columns=["roc_auc", "average_precision"], dtype=float).mean()
    log_loss = {"log_loss": METRICS["log_loss"].evaluate(outcomes)}
    return dict(means) | compute_decision_scores(outcomes) | log_loss


def compute_baseline_scores(outcomes: MultilabelOutcomes) -> dict[str, float]:
    """Score a model whose probabilities are the frequencies of the labels."""
    proba = np.broadcast_to(outcomes.truth.mean(axis=0), outcomes.truth.shape)
    predicted = LabelRule().predict_indicators(proba)
    return compute_overall_scores(replace(outcomes, proba=proba, predicted=predicted))


def compute_roc_auc_interval(outcomes: MultilabelOutcomes) -> tuple[float, float]:
    """Return the interval of the macro ROC AUC, by DeLong's method for clustered data."""
    influences, areas = np.zeros(len(outcomes)), []
    for is_positive, concordances, area in _iter_concordances(outcomes):
        class_sizes = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
        influences += (concordances - area) / class_sizes
        areas.append(area)
    clusters = np.arange(len(outcomes)) if outcomes.clusters is None else outcomes.clusters
    count = len(outcomes) ** 2 / np.square(np.bincount(clusters)).sum()
    if not areas or count <= MAX_CLUSTERS_WITHOUT_INTERVAL:
        return np.nan, np.nan
    error = np.linalg.norm(np.bincount(clusters, influences)) * (count / (count - 1)) ** 0.5
    margin = stdtrit(count - 1, (1 + CONFIDENCE_LEVEL) / 2) * error / len(areas)
    return float(max(np.mean(areas) - margin, 0)), float(min(np.mean(areas) + margin, 1))


def compute_label_scores(outcomes: MultilabelOutcomes) -> pd.DataFrame:
    """Return one row per label, with the columns of `compute_class_scores`."""
    binary = map(outcomes.select_label, range(len(outcomes.labels)))
    return pd.concat([compute_class_scores(each, PRESENT) for each in binary], ignore_index=True)


def compute_group_scores(outcomes: MultilabelOutcomes, groups: NDArray[Any]) -> pd.DataFrame:
    """Return one row per group, in order of first appearance."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    table = {"group": names, "series": np.bincount(codes)}
    table["errors"] = np.bincount(codes[~outcomes.is_correct], minlength=len(names))
    for metric in (METRICS[name] for name in ("accuracy", "hamming_loss", "log_loss")):
        table[metric.name] = metric.score_statistics(*metric.sum_statistics(outcomes, codes))
    return pd.DataFrame(table)
