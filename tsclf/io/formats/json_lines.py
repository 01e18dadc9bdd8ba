"""JSON Lines: one object per line, whose keys are the columns."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_values
from tsclf.io.formats.base import HEAD_ROWS, Chunk, ColumnTypes, InputTable
from tsclf.io.formats.cells import CellError
from tsclf.io.formats.file import File
from tsclf.io.formats.skipping import count_bad_lines
from tsclf.io.formats.typed import create_table, normalize_table, to_arrow_array

_HEAD_BYTES = 2**18


@dataclass(frozen=True)
class _JsonBlock:
    name: str
    options: DataConfig
    columns: tuple[str, ...]
    text_schema: pa.Schema
    first_line: int = 0
    data: bytes = b""

    def fetch(self, types: ColumnTypes, ragged: bool) -> pa.Table:
        errors: list[CellError] = []
        rows = parse_json_lines(self.data, self.name, self.first_line, self.text_schema, errors)
        counts = count_bad_lines(errors, self.name, self.first_line, self.options.skip_bad_rows)
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if name not in self.columns and column.null_count < len(rows):
                row = column.is_valid().index(True).as_py()
                raise InputError(
                    f"{self.locate_row(row)} has the key {name!r}, but the first lines have only "
                    f"{format_values(self.columns)}. Write every key in the first line, if only "
                    "as null."
                )
        present = set(rows.column_names)
        columns = {name: rows[name] if name in present else pa.nulls(len(rows)) for name in types}
        return counts.attach_to(pa.table(columns))

    def locate_row(self, row: int) -> str:
        nonblank = (index for index, line in enumerate(self.data.split(b"\n")) if line.strip())
        return f"{self.name}, line {self.first_line + next(islice(nonblank, row, None)) + 1}"


def open_json_lines(file: File, options: DataConfig) -> InputTable | None:
    skip_rows = options.skip_rows or 0
    with file.open() as stream:
        lines = list(islice(stream, skip_rows, skip_rows + 60))
        lines += stream.readlines(max(_HEAD_BYTES - sum(map(len, lines)), 1))[: HEAD_ROWS - 60]
    errors: list[CellError] = []
    data = b"".join(lines).removeprefix(BOM_UTF8)
    top = parse_json_lines(data, file.name, skip_rows, None, errors)
    count_bad_lines(errors, file.name, skip_rows, options.skip_bad_rows and len(top) > 0)
    if not len(top) and file.is_part:
        return None
    # Without a schema, Arrow would parse some text as timestamps, and differently in each chunk.
    schema = pa.schema((f.name, pa.string()) for f in top.schema if pa.types.is_string(f.type))
    template = _JsonBlock(file.name, options, tuple(top.column_names), schema, skip_rows)
    row_bytes = len(data) / max(len(top), 1)
    top, dropped = normalize_table(top, file.name, options)
    chunks = partial(_iter_file_chunks, file, template, row_bytes)
    return create_table(file.name, top, chunks, unread=tuple(dropped))


def _iter_file_chunks(
    file: File, template: _JsonBlock, row_bytes: float, rows: int
) -> Iterator[Chunk]:
    with file.open() as stream:
        line = sum(1 for _ in islice(stream, template.first_line))
        while data := stream.read(int(rows * row_bytes)) + stream.readline():
            data = data.replace(BOM_UTF8, b"")
            if not data.isspace():
                block = replace(template, first_line=line, data=data)
                yield Chunk(block.fetch, block.locate_row, len(data) / row_bytes, holds_data=True)
            line += data.count(b"\n")


def parse_json_lines(
    data: bytes,
    name: str,
    first_line: int,
    text_schema: pa.Schema | None = None,
    errors: list[CellError] | None = None,
) -> pa.Table:
    """`text_schema` has the string keys. Malformed lines raise, or are added to `errors`."""
    if text_schema is not None and not any("." in key for key in text_schema.names):
        with suppress(pa.ArrowInvalid):
            read_options = arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1)
            parse_options = arrow_json.ParseOptions(explicit_schema=text_schema)
            table = arrow_json.read_json(pa.BufferReader(data), read_options, parse_options)
            table, _ = normalize_table(table, name, DataConfig())
            if not any(map(pa.types.is_timestamp, table.schema.types)):
                return table
    # Python is slower than Arrow, but accepts mixed types and identifies the malformed line.
    rows, line_errors = [], [] if errors is None else errors
    for index, line in enumerate(data.split(b"\n")):
        if not line.strip():
            continue
        try:
            row = json.loads(line.decode())
            if isinstance(row, list) and any(isinstance(item, dict) for item in row):
                raise ValueError("it is a list of objects")
            rows.append(dict(_flatten(row)) if isinstance(row, dict) else {"value": row})
        except ValueError as error:
            problem = f"expected one JSON object per line ({getattr(error, 'msg', error)})"
            line_errors.append(CellError(index, problem))
    count_bad_lines(line_errors, name, first_line, errors is not None)
    keys = dict.fromkeys(key for row in rows for key in row)
    return pa.table({key: to_arrow_array([row.get(key) for row in rows]) for key in keys})


def _flatten(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
