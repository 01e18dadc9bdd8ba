"""An estimator's `X` as `Signals`, matched with a model's channels and columns by name."""

from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from tsclf.core.errors import InputError, format_values, warn
from tsclf.core.signals import Channel, Signals
from tsclf.core.signals.arrays import convert_arrays, has_array_cells, to_floats
from tsclf.core.signals.gaps import fill_gaps
from tsclf.core.signals.limits import validate_limits
from tsclf.core.signals.schema import ColumnRoles, Schema
from tsclf.io import names
from tsclf.io.conforming import conform_signals
from tsclf.io.formats.axes import validate_default_axes
from tsclf.io.infer import wide

_ROLES = (names.ID[0], names.LABEL[0], "target|time|group|index|unnamed0")


def to_signals(X: Any, schema: Schema | None = None) -> Signals:
    """Convert and validate `X`: `Signals`, arrays, or a frame with a row for each series.

    With the `schema` of a fitted model, the result conforms to it.
    """
    model = schema or Schema()
    is_table = hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")
    X = pa.table(X).to_pandas() if is_table and not isinstance(X, pd.DataFrame) else X
    if isinstance(X, Signals):
        signals = conform_signals(X, model)
    elif isinstance(X, pd.DataFrame) and X.size:
        signals = _convert_frame(X, model)
        signals = conform_signals(signals, replace(model, missing=Schema().missing))
    else:
        if getattr(X, "ndim", 0) == 3 and X.shape[1] != len(model.channels):
            validate_default_axes(X.shape, "X")
        signals = convert_arrays(X, model.channels or None)
        signals = replace(signals, schema=Schema(channels=tuple(signals.channels)))
    if not isinstance(X, Signals):
        signals = fill_gaps(signals, model.missing.gaps, model.missing.numeric_sentinels)
    validate_limits(signals, "X")
    return signals


def _convert_frame(frame: pd.DataFrame, model: Schema) -> Signals:
    """Read a wide or packed table in which every row is a series and no column is a label."""
    indices = {str(column): index for index, column in enumerate(frame.columns)}
    if len(indices) < frame.shape[1]:
        raise InputError("X has columns with the same name. Rename or remove them.")
    index = frame.index
    has_ids = index.name is not None or not index.equals(pd.RangeIndex(len(frame)))
    column_roles = ColumnRoles(id=str(index.name or "index") if has_ids else None)
    if has_array_cells(frame):
        has_names = frame.columns.inferred_type == "string"
        signals = convert_arrays(frame, [*indices] if has_names else None)
        return replace(signals, schema=Schema("packed", (*signals.channels,), roles=column_roles))
    runs = wide.match_model_columns(indices, model)
    if runs is None:
        if roles := names.match_column_names(indices, *_ROLES):
            raise InputError(
                f"X has the column {format_values(roles)}, which would be taken for samples. "
                "Drop it, or pass tsclf.read(frame), which infers the roles of columns."
            )
        # A model that was fitted on an array takes the columns in their order.
        is_positional = len(model.channels) == 1 and model.layout == "signals"
        runs = (
            {"value": [*indices]} if is_positional else wide.group_sample_columns(indices, indices)
        )
        used = {column for run in runs.values() for column in run}
        if not model.channels and (unused := [c for c in indices if c not in used]):
            warn(f"Left out the column(s) {format_values(unused)} of X, which are in no channel.")
    channels = {
        name: Channel.from_matrix(to_floats(frame.iloc[:, [indices[column] for column in run]]))
        for name, run in runs.items()
    }
    column_roles = replace(column_roles, wide_columns={n: tuple(run) for n, run in runs.items()})
    return Signals(index.to_numpy(), channels, schema=Schema("wide", (*runs,), roles=column_roles))
