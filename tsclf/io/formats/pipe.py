"""CSV or JSON Lines that arrive incrementally, as on standard input."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.io.formats.base import InputTable
from tsclf.io.formats.cells import CellError, infer_decimal_mark
from tsclf.io.formats.dialect import infer_csv_dialect
from tsclf.io.formats.lines import has_unclosed_quote, is_comment, split_record
from tsclf.io.formats.naming import rename_columns

NAME = "Standard input"
MAX_LINE_LENGTH = 2**26
MAX_RECORD_LINES = 256
"""The lines that one quoted cell may span, and that may precede the first row of a CSV."""
_MAX_TITLE_LINES = 32
_MAX_JSON_KEYS = 4096
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')


class PipeRows(NamedTuple):
    table: pa.Table
    line_numbers: list[int]


class PipeRecord(NamedTuple):
    line_number: int
    content: Any
    problem: str = ""


def read_pipe(
    stream: io.BufferedIOBase, options: DataConfig, used_columns: Sequence[str] = ()
) -> Iterator[PipeRows | PipeRecord]:
    """Yield rows as soon as they are complete, and in their order each malformed record."""
    batches = _join_quoted_lines(_read_lines(stream, options.encoding))
    head: list[PipeRecord] = []
    lines: list[bytes] = []
    for batch in batches:
        head += batch
        lines += [r.content for r in batch if r.line_number > (options.skip_rows or 0)]
        is_json = any(map(_JSON_OBJECT.match, lines))
        header = () if options.columns else used_columns
        if is_json or len(lines) > MAX_RECORD_LINES or _has_table(lines, header):
            break
    if any(map(_JSON_OBJECT.match, lines)):
        yield from _parse_json(chain([head], batches), options)
    elif any(line.strip() for line in lines):
        yield from _parse_csv(head, batches, options, used_columns)
    else:
        yield from (record for record in head if record.problem)


def _read_lines(stream: io.BufferedIOBase, encoding: str) -> Iterator[list[PipeRecord]]:
    """Yield the lines that each read completes, in UTF-8."""
    codec = codecs.getincrementaldecoder("utf-8-sig" if encoding == "utf-8" else encoding)
    decoder = io.IncrementalNewlineDecoder(codec("replace"), translate=True)
    problem = (
        f"the line is not {encoding} text, or has over {MAX_LINE_LENGTH:,} characters. Correct "
        f"it, or set {format_option('encoding')}"
    )
    pending, line_count, data = io.StringIO(), 0, None
    while data != b"":
        data = stream.read1(2**20)
        *lines, rest = decoder.decode(data, final=not data).split("\n")
        if not data and (rest or (pending.tell() and not lines)):
            lines.append(rest)
        if lines:
            lines[0], pending = pending.getvalue() + lines[0], io.StringIO()
            yield [
                PipeRecord(number, b"", problem)
                if "\ufffd" in line or "\0" in line
                else PipeRecord(number, line.encode())
                for number, line in enumerate(lines, line_count + 1)
            ]
            line_count += len(lines)
        if pending.tell() <= MAX_LINE_LENGTH:
            pending.write(rest if pending.tell() + len(rest) <= MAX_LINE_LENGTH else rest + "\0")


def _join_quoted_lines(batches: Iterable[list[PipeRecord]]) -> Iterator[list[PipeRecord]]:
    """Join the lines of a quoted cell, unless a complete row follows the opening quote."""
    pending: list[PipeRecord] = []
    previous = b""
    for batch in chain(batches, [[PipeRecord(0, b"", "end of input")]]):
        records, queue = [], deque(batch)
        while queue:
            record = queue.popleft()
            line = record.content
            if not pending and (not has_unclosed_quote(line) or _JSON_OBJECT.match(line)):
                records += [record] if record.line_number else []
                previous = line or previous
            elif pending and (
                record.problem or len(pending) == MAX_RECORD_LINES or _is_row(line, previous)
            ):
                problem = "a quote is not closed. Correct that line"
                records.append(PipeRecord(pending[0].line_number, b"", problem))
                queue.extendleft(reversed([*pending[1:], record]))
                pending = []
            elif pending and not has_unclosed_quote(b'"' + line):
                previous = b"\n".join(part.content for part in [*pending, record])
                records.append(PipeRecord(pending[0].line_number, previous))
                pending = []
            else:
                pending.append(record)
        yield records


def _is_row(line: bytes, previous_row: bytes) -> bool:
    """Whether `line` has balanced quotes and the separators of `previous_row`, or is JSON."""
    counts, expected = ([row.count(mark) for mark in b",;\t|"] for row in (line, previous_row))
    has_row_shape = any(counts) and counts == expected and line.count(b'"') % 2 == 0
    return has_row_shape or bool(_JSON_OBJECT.match(line))


def _has_table(lines: list[bytes], header: Sequence[str]) -> bool:
    """Whether the last line has a digit, and as many cells as the line above it.

    Title lines can be like that too, so a line with text waits for a name of `header`.
    """
    names = set(re.findall(r"\w+", b" ".join(lines[:-1]).decode().lower()))
    may_be_title = len(lines) < _MAX_TITLE_LINES and names.isdisjoint(map(str.lower, header))
    lines = [line for line in lines if line.strip() and not is_comment(line)][-2:]
    if len(lines) < 2 or not re.search(rb"\d", lines[1]):
        return False
    if header and may_be_title and re.search(rb"[A-Za-z]{2}", lines[1]):
        return False
    widths = [[len(split_record(line, mark)) for line in lines] for mark in ",;\t| "]
    return all(pair == [1, 1] for pair in widths) or any(a == b > 1 for a, b in widths)


def _parse_json(
    batches: Iterable[list[PipeRecord]], options: DataConfig
) -> Iterator[PipeRows | PipeRecord]:
    from tsclf.io.formats.json_lines import parse_json_lines

    keys: list[str] = []

    def parse_records(records: list[PipeRecord]) -> Iterator[PipeRows | PipeRecord]:
        nonlocal keys
        try:
            if not all(_JSON_OBJECT.match(record.content) for record in records):
                raise InputError
            table = parse_json_lines(b"\n".join(record.content for record in records), NAME, 0)
        except InputError:
            if middle := len(records) // 2:
                yield from chain(parse_records(records[:middle]), parse_records(records[middle:]))
            else:
                problem = records[0].problem or "the line is not a complete JSON object"
                yield records[0]._replace(problem=problem)
            return
        keys = list(dict.fromkeys(keys + table.column_names))[:_MAX_JSON_KEYS]
        for key in set(keys).difference(table.column_names):  # as in a file, it is null
            table = table.append_column(key, pa.nulls(len(table)))
        yield PipeRows(table, [record.line_number for record in records])

    for batch in batches:
        batch = [record for record in batch if record.line_number > (options.skip_rows or 0)]
        if records := [record for record in batch if record.problem or record.content.strip()]:
            yield from parse_records(records)


def _parse_csv(
    head: list[PipeRecord],
    batches: Iterable[list[PipeRecord]],
    options: DataConfig,
    used_columns: Sequence[str],
) -> Iterator[PipeRows | PipeRecord]:
    dialect = infer_csv_dialect(b"".join(record.content + b"\n" for record in head), options, NAME)
    columns_only: dict[str, list[Any]] = {column: [] for column in dialect.columns}
    named = InputTable(NAME, columns_only, lambda _: iter(()), dialect.has_header)
    if options.columns:
        named = rename_columns(named, options.columns, bool(options.header))

    # As in a file, a row may omit its last cells if they are unused.
    positions = {column: position for position, column in enumerate(named.head, 1)}
    min_width = max((positions.get(column, len(positions)) for column in used_columns), default=0)

    def split_cells(batch: list[PipeRecord]) -> Iterator[PipeRecord]:
        for number, content, problem in batch:
            if problem and number > (options.skip_rows or 0):
                yield PipeRecord(number, None, problem)
            elif number > dialect.data_start_line:
                errors: list[CellError] = []
                data = dialect.normalize(content + b"\n")
                for offset, row in dialect.iter_rows(data, False, errors, min_width):
                    if row is not None:
                        yield PipeRecord(number + offset, split_record(row, dialect.separator))
                yield from (PipeRecord(number + e.row, None, e.problem) for e in errors)

    decimal: str | None = options.decimal
    for batch in chain([head], batches):
        for is_malformed, group in groupby(split_cells(batch), lambda r: bool(r.problem)):
            if is_malformed:
                yield from group
                continue
            line_numbers, rows, _ = zip(*group, strict=True)
            cells = list(zip_longest(*rows, fillvalue=""))
            decimal = decimal or infer_decimal_mark(cells, dialect.separator)
            columns = [pa.array(column, pa.string()) for column in cells]
            if decimal == ",":  # a few rows alone may be no evidence for it
                fraction = r"^(\s*[-+]?\d*),(\d+(?:[eE][-+]?\d+)?\s*)$"
                columns = [pc.replace_substring_regex(c, fraction, r"\1.\2") for c in columns]
            yield PipeRows(pa.table(columns, list(named.head)), list(line_numbers))
