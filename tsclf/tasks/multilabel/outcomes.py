"""True and predicted sets of labels, in the form that every multilabel metric takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tsclf.core.label_sets import build_indicators, join_indicators, list_labels
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices
from tsclf.metrics.bounds import Mask, find_clusters
from tsclf.metrics.labels import format_labels, require_labels
from tsclf.tasks.categorical.decision import build_probability_columns
from tsclf.tasks.categorical.outcomes import ClassificationOutcomes
from tsclf.tasks.multilabel.rule import LabelRule

PRESENT = 1
"""The class of the series that have the label, in `MultilabelOutcomes.select_label`."""


@dataclass(frozen=True, eq=False)
class MultilabelOutcomes:
    """Arrays (series, label). `labels` lists the model's, then unseen ones of probability 0."""

    labels: list[str]
    truth: Mask
    predicted: Mask
    proba: Floats
    clusters: Indices | None = None
    """Series with the same cluster index are dependent, which widens every interval."""

    @classmethod
    def from_predictions(cls, predictions: Predictions, rule: LabelRule | None = None) -> Self:
        texts, names = require_labels(predictions.series), format_labels(predictions.classes)
        labels = names + sorted(set(list_labels(texts)) - set(names))
        padding = (0, 0), (0, len(labels) - len(names))
        proba = np.pad(np.asarray(predictions.values, dtype=np.float64), padding)
        predicted = (rule or LabelRule()).predict_indicators(proba)
        truth, clusters = build_indicators(texts, labels), find_clusters(predictions.series)
        return cls(labels, truth, predicted, proba, clusters)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_correct(self) -> Mask:
        """Marks the series whose predicted set equals their true set."""
        return (self.truth == self.predicted).all(axis=1)

    def take(self, rows: np.ndarray) -> Self:
        clusters = None if self.clusters is None else self.clusters[rows]
        arrays = self.truth[rows], self.predicted[rows], self.proba[rows]
        return type(self)(self.labels, *arrays, clusters)

    def select_label(self, index: int) -> ClassificationOutcomes:
        """Return the binary classification of one label."""
        name, proba = self.labels[index], self.proba[:, index]
        return ClassificationOutcomes(
            [f"not {name}", name],
            self.truth[:, index].astype(np.int64),
            self.predicted[:, index].astype(np.int64),
            np.column_stack([1 - proba, proba]),
            self.clusters,
        )

    def to_table(self, model_label_count: int) -> pd.DataFrame:
        sets = {"label": self.truth, "prediction": self.predicted}
        columns = {name: join_indicators(each, self.labels) for name, each in sets.items()}
        known = slice(model_label_count)
        return pd.DataFrame(
            columns | build_probability_columns(self.proba[:, known], self.labels[known])
        )


def parse_prediction_tables(tables: Sequence[pd.DataFrame]) -> list[MultilabelOutcomes]:
    """Invert `MultilabelOutcomes.to_table`, with the same labels for all `tables`."""
    names = {c.removeprefix("proba_") for t in tables for c in t.filter(regex="^proba_").columns}
    labels = sorted(names.union(*(list_labels(table["label"].to_numpy()) for table in tables)))
    columns = [f"proba_{label}" for label in labels]
    return [
        MultilabelOutcomes(
            labels,
            build_indicators(table["label"].to_numpy(), labels),
            build_indicators(table["prediction"].to_numpy(), labels),
            table.reindex(columns=columns, fill_value=0).to_numpy(float),
        )
        for table in tables
    ]
