"""Frames of pandas, Dask, and any library that implements the Arrow stream protocol."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError
from tsclf.io.formats.base import InputTable, make_unique_names
from tsclf.io.formats.typed import RangeIndex, create_memory_table, normalize_table, to_arrow_array


@dataclass(frozen=True)
class DaskPartition:
    """One partition of a Dask frame."""

    frame: Any
    number: int
    stamp: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Always unique, because Dask's task names do not change when a source file does."""


def is_frame(data: Any) -> bool:
    """Whether it has named columns, unlike an array or a single column."""
    if isinstance(data, Mapping):
        return True
    frame_type = type(data)  # some frames resolve any attribute as a column
    is_lazy = hasattr(frame_type, "collect_schema") or hasattr(frame_type, "scanner")
    is_column = isinstance(data, pd.Series | pa.ChunkedArray) or hasattr(frame_type, "dtype")
    return (is_lazy or hasattr(frame_type, "__arrow_c_stream__")) and not is_column


def collect_frame(frame: Any) -> pd.DataFrame | pa.Table:
    """Load `frame` into memory, because an Arrow stream can be read only once."""
    if isinstance(frame, pd.DataFrame | pa.Table):
        return frame
    if isinstance(frame, Mapping):
        try:
            return pd.DataFrame(dict(frame))
        except ValueError as error:
            raise InputError(f"Each key must hold a column of the same length ({error}).") from None
    if hasattr(type(frame), "scanner"):
        return frame.to_table()
    return pa.table(frame if hasattr(type(frame), "__arrow_c_stream__") else frame.collect())


def open_frame(
    frame: pd.DataFrame | pa.Table, options: DataConfig, name: str = "The frame"
) -> InputTable:
    if isinstance(frame, pd.DataFrame):
        frame = _to_arrow(frame)
    elif (index := RangeIndex.from_schema(frame.schema)) and len(index.values) == len(frame):
        frame = index.prepend_to(frame, 0)
    rows, dropped = normalize_table(frame, name, options)
    rows = rows.rename_columns(make_unique_names(rows.column_names, name))
    return create_memory_table(name, rows, unread=tuple(dropped))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Convert to Arrow. A non-default index becomes a column."""
    columns = [(_format_column_label(name), column) for name, column in frame.items()]
    if any(frame.index.names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        for level, name in reversed(list(enumerate(frame.index.names))):
            if name not in frame:
                title = f"__index_level_{level}__" if name is None else str(name)
                columns.insert(0, (title, frame.index.get_level_values(level)))
    for name, column in columns:
        if column.dtype.kind == "c":
            raise InputError(f"The column {name!r} is complex. Give its two parts as two columns.")
    arrays = [to_arrow_array(_to_dense(column)) for _, column in columns]
    return pa.table(arrays, [name for name, _ in columns])


def _format_column_label(name: Any) -> str:
    """Join the levels of a column label: ('x', 3) becomes x_3."""
    levels = name if isinstance(name, tuple) else (name,)
    return "_".join(filter(None, map(str, levels)))


def _to_dense(column: Any) -> Any:
    return column.sparse.to_dense() if isinstance(column.dtype, pd.SparseDtype) else column


def open_partition(partition: DaskPartition, options: DataConfig) -> InputTable | None:
    """Compute the partition in this process. Return None if it is empty."""
    from distributed import futures_of

    frame = partition.frame.compute(scheduler=None if futures_of(partition.frame) else "sync")
    if not any(frame.index.names) and frame.index.dtype.kind == "i":
        frame = frame.reset_index(drop=True)  # it may restart in each partition
    name = f"Partition {partition.number} of the frame"
    return open_frame(frame, options, name) if len(frame) else None
