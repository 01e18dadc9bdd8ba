"""The classification metrics that runs can be compared and tuned by."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from tsclf.core.signals import Floats, Indices
from tsclf.metrics.comparison import BlockSums, Metric, make_block_sums, make_ones
from tsclf.metrics.rates import divide_or_zero
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.categorical.scores import (
    compute_absolute_errors,
    compute_balanced_accuracy,
    compute_log_losses,
    compute_macro_f,
    count_classes_by_block,
)


def _make_loss_sums(compute_losses: Callable[[Indices, Floats], Floats]) -> BlockSums:
    return make_block_sums(
        lambda outcomes: compute_losses(outcomes.truth, outcomes.proba) * outcomes.has_proba,
        lambda outcomes: outcomes.has_proba,
    )


METRICS = (
    Metric("log_loss", _make_loss_sums(compute_log_losses), divide_or_zero, -1),
    Metric(
        "accuracy", make_block_sums(lambda o: o.truth == o.predicted, make_ones), divide_or_zero, 1
    ),
    Metric(
        "balanced_accuracy", count_classes_by_block, lambda *s: compute_balanced_accuracy(*s[:2]), 1
    ),
    Metric("macro_f1", count_classes_by_block, compute_macro_f, 1),
    Metric("absolute_error_sum", _make_loss_sums(compute_absolute_errors), lambda s, _: s, -1),
)


def parse_prediction_tables(tables: Sequence[pd.DataFrame]) -> list[ClassificationOutcomes]:
    """Encode all `tables` with common classes. A null cell is a false or missed detection."""
    columns = ("label", "prediction")
    probas = [
        table.filter(regex="^proba_").rename(columns=lambda name: name.removeprefix("proba_"))
        for table in tables
    ]
    names = pd.concat(table[column] for table in tables for column in columns).dropna()
    classes = pd.Index(sorted({*names, *(name for proba in probas for name in proba)}))
    is_fixed = np.any([proba.isna().any(axis=1) for proba in probas], axis=0)
    null_class, outcomes = len(classes), []
    for table, proba in zip(tables, probas, strict=True):
        truth, predicted = (classes.get_indexer(table[c]) % (null_class + 1) for c in columns)
        matrix = proba.reindex(columns=[*classes, None]).fillna(0).to_numpy()
        outcomes.append(
            ClassificationOutcomes(
                [*classes, ""], truth, predicted, matrix, None, is_fixed, null_class
            )
        )
    return outcomes
