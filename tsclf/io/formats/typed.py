"""Arrow tables as `InputTable`s, for every format with typed columns."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.io.formats.axes import build_series_columns, validate_default_axes
from tsclf.io.formats.base import HEAD_CELLS, HEAD_ROWS, Chunk, ColumnTypes, InputTable
from tsclf.io.formats.cells import infer_decimal_mark, is_text

Loader = Callable[[list[str]], pa.Table]


def create_chunk(name: str, first_row: int, size: int, rows: pa.Table | Loader) -> Chunk:
    """`rows` is a table, or a function that loads one given the names of its columns."""
    locate_row = partial(_locate_row, name, first_row)
    return Chunk(partial(_fetch_columns, rows), locate_row, size, not callable(rows))


def _fetch_columns(rows: pa.Table | Loader, types: ColumnTypes, ragged: bool) -> pa.Table:
    return (rows(list(types)) if callable(rows) else rows).select(list(types))


def _locate_row(name: str, first_row: int, row: int) -> str:
    return f"{name}, row {first_row + row + 1}"


def iter_chunks(name: str, tables: Iterable[pa.Table], row_count: int) -> Iterator[Chunk]:
    first_row = 0
    for table in tables:
        for start in range(0, len(table), row_count):
            rows = table.slice(start, row_count)
            yield create_chunk(name, first_row + start, len(rows), rows)
        first_row += len(table)


def create_table(
    name: str, top: pa.Table, chunks: Callable[[int], Iterator[Chunk]], **metadata: Any
) -> InputTable:
    """`top` has at least the first rows."""
    if not len(top):
        raise InputError(f"{name} has no rows.")
    top = top.slice(0, HEAD_ROWS)
    top = top.slice(0, max(8 * HEAD_CELLS * len(top) // max(top.nbytes, 1), 60))
    head = top.to_pydict()
    if len(head) < top.num_columns:
        raise InputError(f"{name} has duplicate column names in {format_values(top.column_names)}.")
    texts = ([cell or "" for cell in head[name]] for name in head if is_text(top[name]))
    return InputTable(name, head, chunks, decimal=infer_decimal_mark(texts), **metadata)


def create_memory_table(name: str, rows: pa.Table, **metadata: Any) -> InputTable:
    return create_table(name, rows, partial(iter_chunks, name, [rows]), **metadata)


def to_arrow_array(cells: Any) -> pa.Array:
    try:
        return pa.array(cells)
    except pa.ArrowException, OverflowError:  # mixed types, or a Series in each cell
        values = [np.asarray(cell).tolist() if np.ndim(cell) else cell for cell in cells]
        return pa.array(pd.Series(values, dtype=object).astype("str"))


def normalize_table(table: pa.Table, name: str, options: DataConfig) -> tuple[pa.Table, list[str]]:
    """Convert columns to numbers, text, dates, durations and lists, and flatten structs.

    Also return the names of the columns that were dropped, such as maps.
    """
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    if all(_is_normalized(t) and not _is_unsupported(t) for t in set(table.schema.types)):
        return table, []
    columns: list[tuple[str, Any]] = []
    dropped = []
    for title, column in zip(table.column_names, table.columns, strict=True):
        is_tensor = isinstance(column.type, pa.FixedShapeTensorType) and len(column.type.shape) > 1
        if _is_unsupported(column.type) or (is_tensor and title in options.ignore):
            dropped += [title] * (title not in options.ignore)
        elif is_tensor:
            source = f"The column {title!r} of {name}"
            if column.null_count:
                raise InputError(f"{source} has {column.null_count} null tensor(s). Remove them.")
            block = column.combine_chunks().to_numpy_ndarray()
            axes = ("series", *(a for a in options.axes if a != "series")) if options.axes else ()
            if not axes:
                validate_default_axes(block.shape, source, is_strict=True)
            columns += build_series_columns(block, axes, source, title).items()
        else:
            columns.append((title, _normalize_column(column)))
    return pa.table([column for _, column in columns], [title for title, _ in columns]), dropped


def _is_unsupported(dtype: pa.DataType) -> bool:
    if isinstance(dtype, pa.FixedShapeTensorType):
        return len(dtype.shape) > 2
    is_deep = pa.types.is_nested(getattr(dtype, "value_type", pa.null()))
    return is_deep or pa.types.is_map(dtype) or pa.types.is_union(dtype)


def _is_normalized(dtype: pa.DataType) -> bool:
    if pa.types.is_dictionary(dtype):
        has_text = dtype.value_type in (pa.string(), pa.large_string())
        return has_text and dtype.index_type in (pa.int8(), pa.int16(), pa.int32())
    if isinstance(dtype, pa.BaseExtensionType) or dtype in (pa.string_view(), pa.float16()):
        return False
    return not (_is_bytes(dtype) or pa.types.is_decimal(dtype) or pa.types.is_time(dtype))


def _is_bytes(dtype: pa.DataType) -> bool:
    binary_types = (pa.binary(), pa.large_binary(), pa.binary_view())
    return dtype in binary_types or pa.types.is_fixed_size_binary(dtype)


def _normalize_column(chunks: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    dtype = chunks.type
    if _is_normalized(dtype):
        return chunks
    if pa.types.is_dictionary(dtype):
        parts = [
            _normalize_column(pa.chunked_array([c.dictionary])).take(c.indices)
            for c in chunks.chunks
        ]
        pieces = [piece for part in parts for piece in getattr(part, "chunks", [part])]
        return pa.chunked_array(pieces) if pieces else pa.nulls(0)
    if isinstance(dtype, pa.BaseExtensionType):
        if dtype.extension_name == "pandas.period":
            return pa.array(pd.PeriodIndex(chunks.to_pandas()).to_timestamp())
        if dtype.extension_name == "pandas.interval":
            return to_arrow_array(chunks.to_pandas().astype("str"))
        storage = [chunk.storage for chunk in chunks.chunks]
        return _normalize_column(pa.chunked_array(storage, dtype.storage_type))
    if _is_bytes(dtype):
        format_cell = _format_uuid if dtype == pa.binary(16) else _format_bytes
        cells = [None if cell is None else format_cell(cell) for cell in chunks.to_pylist()]
        return pa.array(cells, pa.string())
    # As text, a decimal keeps every digit for use as an id, and still parses as a number.
    return chunks.cast(pa.float32() if dtype == pa.float16() else pa.large_string())


def _format_uuid(cell: bytes) -> str:
    return str(uuid.UUID(bytes=cell))


def _format_bytes(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


@dataclass(frozen=True)
class RangeIndex:
    """An index that pandas stores in the schema metadata instead of a column."""

    name: str
    values: range

    @staticmethod
    def from_schema(schema: pa.Schema) -> RangeIndex | None:
        """Return None for the default index."""
        for saved in (schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(saved, dict) and saved.get("name") not in schema.names:
                values = range(saved["start"], saved["stop"], saved["step"])
                if saved["name"] is not None:
                    return RangeIndex(str(saved["name"]), values)
                if values != range(len(values)):
                    return RangeIndex("__index_level_0__", values)
        return None

    def prepend_to(self, rows: pa.Table, first_row: int) -> pa.Table:
        values = self.values[first_row : first_row + len(rows)]
        return rows.add_column(0, self.name, [np.arange(values.start, values.stop, values.step)])
