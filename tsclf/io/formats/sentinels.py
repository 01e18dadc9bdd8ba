"""Words that mark a missing sample, such as `unavailable`."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tsclf.io.formats.base import Chunk, ColumnTypes, InputTable, wrap_table
from tsclf.io.formats.cells import classify_cell, classify_column, is_text


def mask_text_sentinels(table: InputTable, words: Sequence[str]) -> InputTable:
    """Replace `words` by `nan`, also inside packed cells. Ids and labels are not changed."""
    head = {name: _mask_cells(cells, words) for name, cells in table.head.items()}
    head = {n: cells for n, cells in head.items() if classify_column(cells) in ("number", "list")}
    return wrap_table(table, partial(_fetch_masked, words), head=table.head | head)


def mask_rows(rows: list[list[str]], words: Sequence[str]) -> list[list[str]]:
    return [_mask_cells(row, words) for row in rows] if words else rows


def _mask_cells(cells: list[Any], words: Sequence[str]) -> list[Any]:
    """Mask a row or column for inference. A cell that would remain text is not changed."""
    if not any(isinstance(cell, str) and word in cell for cell in cells for word in words):
        return cells
    pairs = zip(cells, _mask(pa.array(cells), words).to_pylist(), strict=True)
    return [cell if classify_cell(masked) == "text" else masked for cell, masked in pairs]


def _fetch_masked(words: Sequence[str], chunk: Chunk, types: ColumnTypes, ragged: bool) -> pa.Table:
    rows = chunk.fetch(types, ragged)
    keys = {name for name, dtype in types.items() if pa.types.is_dictionary(dtype)}
    columns = {name: rows[name] if name in keys else _mask(rows[name], words) for name in types}
    return pa.table(columns, metadata=rows.schema.metadata)


def _mask(column: pa.ChunkedArray, words: Sequence[str]) -> pa.ChunkedArray:
    pattern = rf"(^|[\s,;|(\[])(?:{'|'.join(map(re.escape, words))})($|[\s,;|)\]])"
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    for _ in range(2 if is_text(column) else 0):  # adjacent matches share a delimiter
        column = pc.replace_substring_regex(column, pattern, r"\1nan\2")
    return column
