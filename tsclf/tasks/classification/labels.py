"""Validation of class labels, including the detection of labels that are a continuous quantity."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.core.label_sets import split_label_set
from tsclf.core.signals import Indices, SeriesMetadata
from tsclf.tasks.base import get_complete_labels
from tsclf.validation.timeline import WindowTimeline

_MAX_FRACTIONAL_CLASSES = 10
_MAX_UNCHECKED_CLASSES = 20
_MAX_IMBALANCED_CLASSES = 100


def find_classes(series: SeriesMetadata, is_explicit: bool) -> NDArray[Any]:
    """Return the sorted classes. Continuous-looking labels pass only if `is_explicit`."""
    labels = get_complete_labels(series)
    codes, distinct = pd.factorize(labels)
    try:
        order = np.argsort(distinct)
    except TypeError:
        raise InputError(
            f"The labels {format_values(distinct)} mix types. Make them all text."
        ) from None
    classes, codes = np.asarray(distinct, dtype=labels.dtype)[order], order.argsort()[codes]
    if len(classes) < 2:
        raise InputError(
            f"The {len(labels):,} series hold only one class, {format_values(classes)}. Add "
            "series of "
            f"another class, or name the column of classes with {format_option('label')}."
        )
    if not is_explicit and (label_sets := _find_label_sets(classes)):
        warn(
            f"The class {format_values(label_sets, 3)} joins labels that also occur apart. To "
            f"predict each label, use {format_option('task', 'multilabel')}."
        )
    subject = f"Unknown label type: {len(classes):,} different labels on {len(labels):,} series"
    advice = f"To predict a number, use {format_option('task', 'regression')} or SignalRegressor."
    if len(classes) > _MAX_FRACTIONAL_CLASSES and (np.bincount(codes) == 1).sum() > len(labels) / 2:
        raise InputError(
            f"{subject} look like ids or a continuous value ({format_values(classes, 3)}). {advice}"
        )
    if not is_explicit and is_continuous(classes, codes, series):
        raise InputError(
            f"{subject} look like a continuous value, from {classes[0]} to {classes[-1]}. {advice} "
            f"If they are classes, use {format_option('task', 'classification')}, or give them as "
            "text."
        )
    return classes


def _find_label_sets(classes: NDArray[Any]) -> list[str]:
    """Return the classes such as "a;b" whose members all occur in other classes too."""
    members = {name: split_label_set(name) for name in classes if isinstance(name, str)}
    counts = Counter(label for labels in members.values() for label in labels)
    if len({len(labels) for labels in members.values()}) == 1:  # These are composite names.
        return []
    return [
        name
        for name, labels in members.items()
        if len(labels) > 1 and all(counts[label] > 1 for label in labels)
    ]


def is_continuous(classes: NDArray[Any], codes: Indices, series: SeriesMetadata) -> bool:
    """Return whether numeric labels behave like a quantity, as opposed to class codes."""
    if len(classes) <= _MAX_FRACTIONAL_CLASSES or classes.dtype.kind not in "iuf":
        return False
    if (classes % 1).any():
        return True
    if len(classes) <= _MAX_UNCHECKED_CLASSES:
        return False
    counts = np.bincount(codes)
    is_enumeration = classes[0] >= 0 and classes[-1] <= 1.1 * len(classes)
    has_singletons = not is_enumeration and np.mean(counts == 1) >= 0.05
    has_too_many = len(classes) > _MAX_IMBALANCED_CLASSES and counts.max() > 2 * counts.min()
    if has_singletons or has_too_many:
        return True
    return _is_unimodal(counts) or _has_small_label_steps(codes, series)


def _is_unimodal(counts: Indices) -> bool:
    """A falling histogram does not count, because classes are often numbered by their size."""
    deviations = np.sqrt(counts) - np.sqrt(counts).mean()
    is_smooth = deviations[1:] @ deviations[:-1] > 0.7 * deviations @ deviations
    return bool(is_smooth and counts.max() > 2 * max(counts[0], counts[-1]))


def _has_small_label_steps(codes: Indices, series: SeriesMetadata) -> bool:
    """Return whether the label changes often and slightly between successive windows."""
    timeline = WindowTimeline.from_series(series)
    if timeline is None or not timeline.has_window_keys(series):
        return False
    order = np.argsort(timeline.starts, kind="stable")
    steps = np.abs(np.diff(codes[order]))[np.diff(timeline.recordings[order]) == 0]
    changes = steps[steps > 0]
    return bool(len(changes) > 0.3 * len(steps) and np.median(changes) < codes.max() / 6)
