"""Converting chunks of any table to rows with normalized columns, which are named by role.

The columns are `id`, `label`, `group`, `kind` and `key:NAME` (dictionary-encoded), `time`, `local`
(the local time of a zoned time), `side:NAME`, and `samples:NAME`, which holds one number per row
in a long table and one list per row otherwise.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsclf.core.errors import format_values
from tsclf.io.formats import Chunk, cells
from tsclf.io.formats.cells import CellError, combine_chunks
from tsclf.io.formats.skipping import convert_rows
from tsclf.io.infer import keys
from tsclf.io.infer.datetimes import DatetimeFormat
from tsclf.io.infer.label_sets import encode_indicators, encode_label_sets

Form = Literal[
    "id", "category", "set", "number", "count", "datetime", "local", "list", "row", "raw"
]

_KEY = pa.dictionary(pa.int32(), pa.string())
_KEY_FORMS, _FLOAT_FORMS = ("id", "category", "set"), ("number", "row")
_PARSED_AS = dict.fromkeys(_KEY_FORMS, _KEY) | dict.fromkeys(_FLOAT_FORMS, pa.float64())
_EMPTY_CELL = "the cell is empty. Fill it, or remove the row"
_MISSING_SET = "the labels are missing. Remove the row, or write '' or [] for the empty set"


@dataclass(frozen=True)
class Field:
    """How to compute one normalized column.

    Without `columns`, every row has the value `constant`, which names a path field until it is
    bound to a file.
    """

    columns: tuple[str, ...]
    form: Form
    is_required: bool = False
    format: DatetimeFormat = DatetimeFormat()  # noqa: RUF009
    constant: str | None = None
    mapping: tuple[tuple[str, str], ...] = ()
    """Replacements for the values of a category."""
    is_multi_hot: bool = False
    """Whether each set is a vector of 0 and 1."""

    def convert(self, table: pa.Table, decimal: str | None) -> pa.Array:
        if self.form == "row":
            return _stack_rows(table.select(self.columns), decimal)
        if not self.columns:
            value = self._convert([pa.array([self.constant], pa.string())], ".")
            return value.take(np.zeros(len(table), np.int32))
        try:
            column = self._convert([combine_chunks(table[name]) for name in self.columns], decimal)
            if self.is_required and (row := _find_empty_cell(column)) >= 0:
                raise CellError(row, _MISSING_SET if self.form == "set" else _EMPTY_CELL)
        except CellError as error:
            problem = f"column {format_values(self.columns, 3)}: {error.problem}"
            raise CellError(error.row, problem) from None
        return column

    def _convert(self, columns: list[pa.Array], decimal: str | None) -> pa.Array:
        column = columns[0]
        if self.form == "id":
            return keys.encode_verbatim(column)
        if self.form == "category":
            return keys.encode_categories(column, decimal, dict(self.mapping))
        if self.form == "set" and len(columns) > 1:
            indicators = dict(zip(self.columns, columns, strict=True))
            return encode_indicators(indicators, decimal, dict(self.mapping))
        if self.form == "set":
            return encode_label_sets(column, dict(self.mapping), self.is_multi_hot)
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if len(columns) == 2:  # a date, and a time of day
            column = pc.binary_join_element_wise(*map(_format_datetime, columns), " ")
        match self.form:
            case "raw":
                return column
            case "datetime" | "local":
                return self.format.parse(column, self.form == "local")
            case "count":
                return _parse_counts(column)
            case "list":
                return cells.parse_number_lists(column, decimal)
        return cells.parse_numbers(column, decimal)


def _format_datetime(column: pa.Array) -> pa.Array:
    is_date = pa.types.is_timestamp(column.type)
    text = (column.cast(pa.date32(), safe=False) if is_date else column).cast(pa.string())
    return pc.utf8_trim_whitespace(text)


def _parse_counts(column: pa.Array) -> pa.Array:
    """Parse integers exactly, from 17 or from t17."""
    if (parsed := cells.cast_or_none(column, pa.int64())) is not None:
        return parsed
    text = pc.replace_substring_regex(cells.trim_text(column), r"^[^\d-]+", "")
    if (parsed := cells.cast_or_none(text, pa.int64())) is not None:
        return parsed
    row = max(pc.index(pc.match_substring_regex(text, r"^-?\d{1,19}$"), False).as_py(), 0)
    raise CellError(row, f"{column[row].as_py()!r} is not a count like the others. Correct it")


def _find_empty_cell(column: pa.Array) -> int:
    if not column.null_count and not pa.types.is_floating(column.type):
        return -1
    empty = pc.is_null(column, nan_is_null=True)
    return pc.index(empty, True).as_py() if empty.true_count else -1


def _stack_rows(table: pa.Table, decimal: str | None) -> pa.Array:
    if set(table.schema.types) != {pa.float64()}:
        converted = [Field((c,), "number").convert(table, decimal) for c in table.column_names]
        table = pa.table(converted, table.column_names)
    blocks = [batch.to_tensor(null_to_nan=True).to_numpy().ravel() for batch in table.to_batches()]
    offsets = np.arange(len(table) + 1) * table.num_columns
    values = blocks[0] if len(blocks) == 1 else np.concatenate([np.empty(0), *blocks])
    return pa.LargeListArray.from_arrays(offsets, values)


class Piece(Protocol):
    """Some rows with normalized columns."""

    def load(self, only: Collection[str] | None = None) -> pa.Table: ...


@dataclass(frozen=True)
class ChunkPiece:
    chunk: Chunk
    fields: Mapping[str, Field]
    decimal: str | None
    any_column: str
    """Read to count the rows if no field needs a column."""
    is_ragged: bool = False
    """Whether a row may end early."""
    skip_bad_rows: bool = False

    def load(self, only: Collection[str] | None = None) -> pa.Table:
        selected = [name for name in self.fields if only is None or name in only]
        # Every pass must skip the same rows, so it then converts every field.
        fields = self.fields if self.skip_bad_rows else {n: self.fields[n] for n in selected}
        types: dict[str, pa.DataType] = {}
        for field in fields.values():
            parsed_type = _PARSED_AS.get(field.form, pa.string())
            types |= {c: pa.string() if c in types else parsed_type for c in field.columns}

        def convert(table: pa.Table) -> pa.Table:
            columns = {name: field.convert(table, self.decimal) for name, field in fields.items()}
            return (pa.table(columns) if columns else table).select(selected)

        table = self.chunk.fetch(types or {self.any_column: pa.string()}, self.is_ragged)
        return convert_rows(table, convert, self.chunk.locate_row, self.skip_bad_rows)


def select_prefixed(rows: pa.Table, prefix: str) -> dict[str, pa.ChunkedArray]:
    """Return the columns named `prefix:NAME`, by NAME."""
    columns = (name for name in rows.column_names if name.startswith(f"{prefix}:"))
    return {column.partition(":")[2]: rows[column] for column in columns}
