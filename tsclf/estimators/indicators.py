"""Conversion of a 2-D `y`, with a 0/1 column for each label, to sets of labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_values
from tsclf.core.label_sets import SEPARATOR, join_indicators, split_label_set
from tsclf.core.signals import Schema, Signals
from tsclf.core.signals.schema import IndicatorMatrix
from tsclf.estimators.inputs import get_column_names
from tsclf.estimators.pairing import align_values
from tsclf.metrics.labels import format_labels


def is_indicator_matrix(y: Any) -> bool:
    """A single column holds classes, as in scikit-learn."""
    try:
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    except ValueError:  # The rows differ in length.
        return False
    return len(shape) == 2 and shape[1] > 1


def attach_indicators(signals: Signals, X: Any, y: Any, classes: NDArray[Any] | None) -> Signals:
    """Return the `signals` of `X` with the labels in `y`, and a schema that records its form.

    The `classes` of a fitted model name the columns of `y`, unless both have names.
    """
    matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    columns: Sequence[Any] = get_column_names(y) or range(matrix.shape[1])
    if classes is not None and not (isinstance(columns[0], str) and isinstance(classes[0], str)):
        if len(classes) != len(columns):
            raise InputError(
                f"y has {len(columns)} columns, but the model has {len(classes)} labels."
            )
        columns = classes.tolist()
    names = format_labels(columns)
    _validate_indicators(matrix, names)
    texts: Any = join_indicators(matrix.astype(bool), names)
    if isinstance(y, pd.DataFrame):
        texts = pd.Series(texts, y.index, dtype=object)
    form = IndicatorMatrix(
        tuple(columns), matrix.dtype.name if matrix.dtype.kind in "biuf" else "int64"
    )
    schema = replace(signals.schema or Schema(), task="multilabel", indicators=form)
    return replace(signals, labels=align_values(texts, "y", X, signals), schema=schema)


def _validate_indicators(matrix: NDArray[Any], names: list[str]) -> None:
    if others := [
        value for value in pd.unique(matrix.ravel()) if pd.isna(value) or value not in (0, 1)
    ]:
        raise InputError(
            f"Unknown label type: y has shape {matrix.shape}, so it must hold only 0 and 1, with "
            f"a column for each label; got {format_values(others, 3)}."
        )
    if invalid := [
        name for name in names if split_label_set(name) != [name] or names.count(name) > 1
    ]:
        raise InputError(
            f"The column names of y must be distinct and not empty, without {SEPARATOR!r} or "
            f"surrounding spaces; got {format_values(invalid, 3)}."
        )
