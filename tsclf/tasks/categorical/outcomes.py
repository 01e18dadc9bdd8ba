"""True and predicted classes, in the form that every classification metric takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_suggestion
from tsclf.core.records import Predictions
from tsclf.core.signals import Floats, Indices
from tsclf.metrics.bounds import Mask, find_clusters
from tsclf.metrics.labels import format_labels, require_labels
from tsclf.tasks.categorical.rule import DecisionRule


def find_class_index(label: Any, classes: Sequence[str]) -> int | None:
    """Find a user's `label` in `classes`. "2.0" matches "2", and "v" matches "V"."""
    for name in format_labels([label, pd.to_numeric(str(label), errors="coerce")]):
        if name in classes:
            return classes.index(name)
    matches = [index for index, name in enumerate(classes) if name.lower() == str(label).lower()]
    return matches[0] if len(matches) == 1 else None


def get_class_index(label: Any, classes: Sequence[str], option: str) -> int:
    """Like `find_class_index`, but raise an error that names `option` if there is no match."""
    if (index := find_class_index(label, classes)) is None:
        raise InputError(
            f"Unknown class {str(label)!r} in {option}. {format_suggestion(label, classes)}"
        )
    return index


@dataclass(frozen=True, eq=False)
class ClassificationOutcomes:
    """`classes` lists the model's classes, then unseen labels, whose probability is 0."""

    classes: list[str]
    truth: Indices
    predicted: Indices
    proba: Floats
    clusters: Indices | None = None
    """Series with the same cluster index are dependent, which widens every interval."""

    is_fixed: Mask | None = None
    """Marks predictions that no rule changes. Their probabilities are undefined."""
    null_class: int | None = None
    """The last index of `classes`, if that entry denotes a missed or false detection."""

    @classmethod
    def from_predictions(
        cls,
        predictions: Predictions,
        rule: DecisionRule | None = None,
        fixed_predictions: NDArray[Any] | None = None,
        null_label: str | None = None,
    ) -> Self:
        """`fixed_predictions` is None for each series that `rule` decides."""
        codes, labels = pd.factorize(require_labels(predictions.series))
        is_fixed = None if fixed_predictions is None else ~pd.isna(fixed_predictions)
        fixed_names = (
            [] if fixed_predictions is None else format_labels(fixed_predictions[is_fixed])
        )
        model_classes, label_names = format_labels(predictions.classes), format_labels(labels)
        extra_classes = sorted(
            {*label_names, *fixed_names} - set(model_classes),
            key=lambda name: (name == null_label, name),
        )
        classes = pd.Index(model_classes + extra_classes)
        proba = np.asarray(predictions.values, dtype=np.float64)
        predicted = (rule or DecisionRule()).predict_classes(proba)
        if fixed_names:
            predicted[is_fixed] = classes.get_indexer(fixed_names)
        if extra_classes:
            proba = np.pad(proba, ((0, 0), (0, len(extra_classes))))
        truth, clusters = classes.get_indexer(label_names)[codes], find_clusters(predictions.series)
        null_class = len(classes) - 1 if null_label in extra_classes else None
        return cls(list(classes), truth, predicted, proba, clusters, is_fixed, null_class)

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: np.ndarray) -> Self:
        names = ("truth", "predicted", "proba", "clusters", "is_fixed")
        subsets: dict[str, Any] = {
            name: array[rows] for name in names if (array := getattr(self, name)) is not None
        }
        return replace(self, **subsets)

    @property
    def has_proba(self) -> Mask:
        """Marks the series whose probabilities can be scored."""
        has_class = self.truth != self.null_class
        return has_class if self.is_fixed is None else has_class & ~self.is_fixed

    @cached_property
    def probabilistic_subset(self) -> Self:
        return self if self.has_proba.all() else self.take(self.has_proba)

    @property
    def confidence(self) -> Floats:
        """The probability of each predicted class, or NaN where the prediction is fixed."""
        confidence = self.proba[np.arange(len(self)), self.predicted]
        return confidence if self.is_fixed is None else np.where(self.is_fixed, np.nan, confidence)

    def get_decision_values(self, class_index: int) -> Floats:
        """Return the values that a threshold for `class_index` is compared with."""
        values = np.ascontiguousarray(self.proba[:, class_index])
        if self.is_fixed is None:
            return values
        return np.where(self.is_fixed, np.where(self.predicted == class_index, 1.0, -1.0), values)

    @cached_property
    def confusion(self) -> Indices:
        """The confusion matrix, with true classes as rows and predicted classes as columns."""
        size = len(self.classes)
        return np.bincount(self.truth * size + self.predicted, minlength=size**2).reshape(size, -1)

    @cached_property
    def curve_areas(self) -> Floats:
        """ROC AUC and average precision, with one row per class. NaN where undefined."""
        areas = np.full((len(self.classes), 2), np.nan)
        for index in np.flatnonzero(self.confusion.sum(axis=1)).tolist():
            areas[index] = compute_curve_areas(self.get_decision_values(index), self.truth == index)
        return areas


def compute_curve_areas(values: Floats, is_positive: Mask) -> tuple[float, float]:
    """Return ROC AUC, which is NaN without negatives, and average precision. Needs a positive."""
    tp, fp = _count_positives(values, is_positive)
    roc_auc = np.trapezoid(tp / tp[-1], fp / fp[-1]) if fp[-1] else np.nan
    return float(roc_auc), float(np.diff(tp) @ (tp[1:] / (tp + fp)[1:]) / tp[-1])


def _count_positives(values: Floats, is_positive: Mask) -> tuple[Indices, Indices]:
    """Count true and false positives above all `values`, then at each one in descending order."""
    # `sort` is several times faster than `argsort`.
    sorted_values = np.sort(values)
    first_indices = np.flatnonzero(np.diff(sorted_values, prepend=-np.inf))
    bins = sorted_values[first_indices].searchsorted(np.sort(values[is_positive]))
    true_positives = np.bincount(bins, minlength=len(first_indices))[::-1].cumsum()
    false_positives = len(values) - first_indices[::-1] - true_positives
    return np.append(0, true_positives), np.append(0, false_positives)
