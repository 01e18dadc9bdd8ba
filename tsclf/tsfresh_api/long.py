"""Features of a long frame, in pandas or in Dask, checked and ordered as tsfresh does it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tsclf.core.errors import InputError, format_suggestion, format_values
from tsclf.core.signals import Signals
from tsclf.core.signals.limits import validate_limits
from tsclf.execution import Executor, compute_features
from tsclf.features import Plan
from tsclf.tsfresh_api.frames import convert_long_frame
from tsclf.tsfresh_api.settings import FeatureRequest

_ROW_ORDER = "tsclf row order"


@dataclass(frozen=True)
class FrameColumns:
    """The `column_*` arguments."""

    id: Any
    sort: Any
    kind: Any
    value: Any

    def resolve(self, frame: Any) -> Self:
        """Validate against the frame's columns, and infer a stacked frame's value column."""
        if self.id is None:
            raise InputError(
                "A frame needs column_id, the column that identifies the series. For a frame with "
                "one series per row, pass frame.to_numpy() or tsclf.read(frame)."
            )
        for role, name in vars(self).items():
            if name is not None and name not in frame.columns:
                hint = format_suggestion(name, frame.columns)
                raise InputError(f"column_{role}={name!r} is not a column of the frame. {hint}")
        values = self.get_value_columns(frame)
        duplicates = {*frame.columns[frame.columns.duplicated()]} & {*vars(self).values(), *values}
        if duplicates:
            raise InputError(
                f"The frame has several columns called {format_values(duplicates)}. Rename them."
            )
        if not values or (self.kind is not None and len(values) > 1):
            raise InputError(
                f"Cannot determine the value column among {format_values(frame.columns)}. "
                "Name it with column_value."
            )
        if self.kind is not None:
            return replace(self, value=values[0])
        for name in values:
            validate_kind(name)
        return self

    def get_value_columns(self, frame: Any) -> list[Hashable]:
        if self.value is not None:
            return [self.value]
        return [name for name in frame.columns if name not in (self.id, self.sort, self.kind)]


def validate_kind(name: Hashable) -> None:
    if "__" in str(name) or str(name).endswith("_"):
        raise InputError(
            f"The signal {name!r} must not contain '__' or end in '_', which separate the parts of "
            "a feature's name. Rename it."
        )


def group_series(
    frame: pd.DataFrame, columns: FrameColumns, keep_index: bool
) -> tuple[Signals, pd.Index]:
    """Return the frame's series and their ids, sorted by id."""
    names = columns.get_value_columns(frame)
    for name in names:
        if (missing := pd.isna(frame[name].array)).any():
            raise InputError(
                f"The column {name!r} must not contain NaN, and has it in row "
                f"{frame.index[missing.argmax()]}. Fill or drop such rows, or pass "
                "tsclf.read(frame), which interpolates gaps."
            )
    signals = convert_long_frame(frame, columns.id, columns.sort, columns.kind, names, keep_index)
    validate_limits(signals, "The frame")
    index = pd.Index(signals.ids, dtype=frame[columns.id].dtype, tupleize_cols=False)
    if not index.is_monotonic_increasing:
        order = index.factorize(sort=True)[0].argsort()  # can order a mix of numbers and strings
        signals, index = signals[order], index[order]
    if columns.kind is None:
        return signals, index
    # tsfresh's triples order the kinds by first occurrence, over sorted ids and sorted kinds.
    kinds = map(str, frame[columns.kind].drop_duplicates().sort_values())
    ordered_kinds = sorted(kinds, key=lambda kind: (signals.channels[kind].lengths > 0).argmax())
    return replace(
        signals, channels={kind: signals.channels[kind] for kind in ordered_kinds}
    ), index


def compute_feature_frame(
    plan: Plan, signals: Signals, index: pd.Index, executor: Executor, batch_size: int | None
) -> pd.DataFrame:
    """An id that lacks a kind has NaN in its columns, and one that lacks them all has no row."""
    missing_rows = {name: signals.channels[name].lengths == 0 for name in plan.channels}
    if missing_rows and (lacks_all := np.logical_and.reduce(list(missing_rows.values()))).any():
        present_rows = np.flatnonzero(~lacks_all)
        return compute_feature_frame(
            plan, signals[present_rows], index[present_rows], executor, batch_size
        )
    values = compute_features(plan, signals, executor, batch_size=batch_size)
    for name, rows in missing_rows.items():
        if rows.any():
            values[np.ix_(rows, [feature.channel == name for feature in plan.features])] = np.nan
    return pd.DataFrame(values, index=index, columns=plan.names, copy=False)


def build_lazy_features(
    frame: Any, columns: FrameColumns, request: FeatureRequest, jobs: int, batch_size: int | None
) -> Any:
    """Return a Dask frame of features. Only the kinds of a stacked frame are computed eagerly."""
    if columns.kind is None:
        kinds: list[Any] = columns.get_value_columns(frame)
    elif request.default:
        kinds = sorted(frame[columns.kind].dropna().unique().compute())
    else:
        kinds = sorted(request.by_kind)
    plan = request.build_plan(
        map(str, kinds), isinstance(frame._meta.index, pd.DatetimeIndex)
    ).sort_columns()
    ids = pd.Index([], dtype=frame[columns.id].dtype, name=columns.id)
    meta = pd.DataFrame(np.empty((0, len(plan.names))), index=ids, columns=plan.names)
    # A partition can end inside a series, and the shuffle that fixes this reorders its rows.
    required_columns = {columns.id, columns.sort, columns.kind, *columns.get_value_columns(frame)}
    frame = frame[[name for name in frame.columns if name in required_columns]]
    numbered = frame.map_partitions(_add_row_order, meta=frame._meta.assign(**{_ROW_ORDER: 0}))
    extract = partial(_compute_partition_features, plan, columns, jobs, batch_size, meta)
    return numbered.shuffle(on=columns.id).map_partitions(
        extract, meta=meta, enforce_metadata=False
    )


def _add_row_order(partition: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
    first = partition_info["number"] << 40
    return partition.assign(**{_ROW_ORDER: first + np.arange(len(partition))})


def _compute_partition_features(
    plan: Plan,
    columns: FrameColumns,
    jobs: int,
    batch_size: int | None,
    meta: pd.DataFrame,
    partition: pd.DataFrame,
) -> pd.DataFrame:
    if partition.empty:
        return meta
    signals, index = group_series(
        partition.sort_values(_ROW_ORDER).drop(columns=_ROW_ORDER), columns, plan.holds_gil
    )
    present = plan.select_columns(f.name for f in plan.features if f.channel in signals.channels)
    if not present.names:
        return meta
    with Executor(jobs, progress=False) as executor:
        features = compute_feature_frame(
            present, signals, index.rename(columns.id), executor, batch_size
        )
    return features.reindex(columns=plan.names)
