"""Conversion of an estimator's `X` to `Signals`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tsclf.core.domain import get_domain
from tsclf.core.errors import InputError
from tsclf.core.signals import Schema, Signals
from tsclf.core.signals.training_range import TrainingRange
from tsclf.io import to_signals


def get_column_names(X: Any) -> list[str]:
    """Return the columns of a frame if all their names are text, as scikit-learn does."""
    names = list(getattr(X, "column_names" if hasattr(X, "num_rows") else "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def convert_training_input(X: Any) -> Signals:
    """The schema records a frame's column order, for later arrays without names."""
    signals, names = to_signals(X), get_column_names(X)
    schema = signals.schema or Schema()
    if names and list(schema.roles.wide_columns.values()) != [tuple(names)]:
        roles = replace(schema.roles, array_columns=tuple(names))
        return replace(signals, schema=replace(schema, roles=roles))
    return signals


def convert_prediction_input(
    X: Any, schema: Schema, training_range: TrainingRange, estimator_name: str
) -> Signals:
    """Read `X` with the training `schema`, which fixes the channels, their order and the rate."""
    get_domain(schema).validate_schema(X.schema if isinstance(X, Signals) else None)
    if isinstance(X, np.ndarray) and (order := schema.roles.array_columns):
        X = pd.DataFrame(X, columns=list(order)) if X.shape[1:] == (len(order),) else X
    names = get_column_names(X)
    if names and schema.layout == "long" and set(schema.channels) <= set(names):
        raise InputError(
            f"X has one sample per row, and {estimator_name} takes a whole series from each. Pass "
            "X to "
            "tsclf.predict(model, X), which reads it as the training data was read."
        )
    signals = to_signals(X, schema)
    if not names:
        training_range.validate_width(X, estimator_name)
    return signals


def set_input_names(estimator: Any, columns: Sequence[str], max_length: int) -> None:
    """Set scikit-learn's attributes: from a table's `columns`, or else from `max_length`."""
    estimator.n_features_in_ = len(columns) or max_length
    vars(estimator).pop("feature_names_in_", None)
    if columns:
        estimator.feature_names_in_ = np.array(columns, dtype=object)
