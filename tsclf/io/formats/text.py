"""Delimited text, parsed by Arrow in chunks."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_values
from tsclf.io.formats import lines
from tsclf.io.formats.base import HEAD_ROWS, Chunk, ColumnTypes, InputTable
from tsclf.io.formats.cells import MISSING, CellError, infer_decimal_mark, is_text, parse_number
from tsclf.io.formats.dialect import Dialect, infer_csv_dialect, parse_ts_dialect
from tsclf.io.formats.file import File
from tsclf.io.formats.skipping import SkipCounts, count_bad_lines

_HEAD_BYTES = 2**17
_FOOTER_BYTES = 2**10
_MAX_LINE_LENGTH = 2**26


def open_text(file: File, options: DataConfig) -> InputTable | None:
    text = _TextFile(file, options.encoding, options.skip_bad_rows)
    top, is_complete = text.read_head(options.skip_rows or 0)
    is_ts, name = file.suffix == ".ts", file.name
    dialect = parse_ts_dialect(top, name) if is_ts else infer_csv_dialect(top, options, name)
    top_lines = top.splitlines(keepends=True)
    data = b"".join(top_lines[dialect.data_start_line :])
    row_bytes = max(len(data), 1) / max(len(top_lines) - dialect.data_start_line, 1)
    data = dialect.normalize(_strip_footer(data, dialect)[0] if is_complete else data)
    errors: list[CellError] = []
    parsed = islice(dialect.iter_rows(data, True, errors), HEAD_ROWS)
    rows = [lines.split_record(row, dialect.separator) for _, row in parsed if row is not None]
    text.count_errors(errors, dialect, dialect.data_start_line, bool(rows))
    if not rows:
        if file.is_part:
            return None
        raise InputError(f"{file.name} has a header and no rows.")
    if options.skip_rows is None:
        _validate_first_rows(rows, options, file.name)
    cells = zip_longest(*rows, fillvalue="")
    head = {name: list(next(cells, [""] * len(rows))) for name in dialect.columns}
    if is_ts:  # brackets distinguish the series 1,2 from a number
        head |= {c: [f"[{cell}]" for cell in head[c]] for c in head if c != "label"}
    decimal: str | None = "." if is_ts else options.decimal
    decimal = decimal or infer_decimal_mark(head.values(), dialect.separator)
    counts = {line.count(ord(dialect.separator)) for line in data.splitlines()[:-1][:HEAD_ROWS]}
    is_raw = options.encoding == "utf-8" and top.count(b"\n") + 1 >= len(top_lines)
    separator_count = counts.pop() if len(counts) == 1 else 0
    # A row may omit unused last cells, but with titles, empty columns suggest a wrong header.
    is_suspect = dialect.title_count and not any(any(head[c]) for c in dialect.columns[-2:])
    min_width = len(head) if is_suspect and not (options.ignore or options.channels) else 0
    text = replace(text, is_raw=is_raw)
    chunker = _TextChunker(text, dialect, decimal, row_bytes, separator_count, min_width)
    declared = dialect.has_header, decimal, dialect.rate, "packed" if is_ts else None, dialect.task
    return InputTable(name, head, chunker, *declared, units_row=dialect.units_row)


def _validate_first_rows(rows: list[lines.Row], options: DataConfig, name: str) -> None:
    """Reject a numeric preamble, such as a start time or a rate, which is far from the samples."""
    if len(rows) < 8 or len(rows[-1]) > 16 or options.layout in ("wide", "packed"):
        return
    count = min(len(rows) // 2, 8)

    def is_outlier(value: float, index: int, factor: float) -> bool:
        limit = 0 if value in options.sentinels or np.isinf(value) else abs(value) / factor
        later = (abs(parse_number(row[index])) for row in rows[count:200])
        later = (size for size in later if size > 0 and -size not in options.sentinels)
        return next(later, limit) < limit and all(size < limit for size in later)

    def is_setting(value: float, index: int) -> bool:
        """A positive integer needs less distance from fractions, or if it is the stated rate."""
        if not (value > 0 and value % 1 == 0 and len(rows) >= 50) or value in options.sentinels:
            return False
        later = np.array([parse_number(row[index]) for row in rows[1:200]])
        later = later[np.isfinite(later)]
        later = later if value == options.rate else later[later % 1 != 0]
        return len(later) > 40 and abs(value - np.median(later)) > 3 * np.ptp(later) > 0

    for row in rows[:count]:
        values = [(parse_number(cell), index) for index, cell in enumerate(row) if cell.strip()]
        if values and (
            all(is_outlier(*pair, 100) for pair in values)
            or any(pair[0] > 1e6 and is_outlier(*pair, 1e5) for pair in values)
            or (row is rows[0] and all(is_setting(*pair) for pair in values))
        ):
            raise InputError(
                f"{name} starts with {format_values(row)}, far from the values that follow, so "
                f"its first rows may be metadata. Set {format_option('skip_rows')} to the number "
                "of lines above the first sample, or to 0 if there are none."
            )


@dataclass(frozen=True)
class _TextFile:
    """Reads a file as UTF-8 bytes."""

    file: File
    encoding: str
    skip_bad_rows: bool
    is_raw: bool = False
    """Whether it needs no transcoding, and each line ends in a line feed."""

    @contextmanager
    def open(self) -> Iterator[IO[Any]]:
        errors = "surrogateescape"  # invalid bytes are reported with their line, or skipped
        with self.file.open() as stream:
            try:
                yield stream if self.is_raw else io.TextIOWrapper(stream, self.encoding, errors, "")
            except UnicodeError:
                raise create_encoding_error(self.file.name, self.encoding) from None

    def read_head(self, skip_rows: int) -> tuple[bytes, bool]:
        """Return at least 60 rows, unless they are very long, and whether that is all."""
        top, count = b"", 0
        with self.open() as stream:
            while count < skip_rows + (60 if len(top) < 16 * _HEAD_BYTES else 1):
                if not (block := self.read_block(stream, _HEAD_BYTES, count)):
                    break
                top, count = top + block, count + lines.count_lines(block)
            is_complete = not stream.read(1)
        data = b"".join(top.splitlines(keepends=True)[skip_rows:]) if skip_rows else top
        is_undecodable = not self.skip_bad_rows and lines.is_binary(data.replace(b"\0", b""))
        if is_undecodable or data[:100].count(0) > 20:  # as in UTF-16
            raise create_encoding_error(self.file.name, self.encoding)
        return top, is_complete

    def read_block(self, stream: IO[Any], size: int, first_line: int) -> bytes:
        """Read complete records of about `size` bytes."""
        if self.is_raw and self.file.can_seek and self.file.location.is_local:
            # Finding the line's end first saves a copy of the block.
            start = stream.seek(size, io.SEEK_CUR) - size
            size += len(stream.readline(_HEAD_BYTES))
            stream.seek(start)
        data = _encode(stream.read(size))
        if not data.endswith(b"\n"):
            if len(rest := _encode(stream.readline(_MAX_LINE_LENGTH))) >= _MAX_LINE_LENGTH:
                raise InputError(
                    f"{self.file.name}, line {first_line + lines.count_lines(data) + 1}, is longer "
                    f"than {_MAX_LINE_LENGTH:,} characters. Save one sample per row, and set "
                    f"{format_option('window')}."
                )
            data += rest
        if not lines.has_unclosed_quote(data):
            return data
        extra = bytearray()
        while len(extra) < _MAX_LINE_LENGTH and (line := _encode(stream.readline())):
            extra += line
            if not lines.has_unclosed_quote(b'"' + line):
                break
        return data + extra

    def count_errors(
        self, errors: list[CellError], dialect: Dialect, first_line: int, has_rows: bool = True
    ) -> SkipCounts:
        """Count malformed lines with `skip_bad_rows`, and otherwise raise for the first."""
        if first_line == dialect.data_start_line and len(errors) >= 5 and not has_rows:
            raise InputError(
                f"{self.file.name}, line {first_line + 1} and below: {errors[0].problem}. Check "
                f"{format_option('separator')}, or set {format_option('skip_rows', first_line)} "
                f"and name the columns with {format_option('columns')}."
            )
        return count_bad_lines(errors, self.file.name, first_line, self.skip_bad_rows)


def _encode(data: bytes | str) -> bytes:
    return data if isinstance(data, bytes) else data.encode(errors="surrogateescape")


def create_encoding_error(name: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding.upper()} text. Save it as UTF-8, or set "
        f"{format_option('encoding', 'cp1252')} or {format_option('encoding', 'utf-16')}. If only "
        f"some lines are corrupt, set {format_option('skip_bad_rows', True)}."
    )


def _strip_footer(data: bytes, dialect: Dialect) -> tuple[bytes, int]:
    """Return `data` without its final totals and remarks, and their line count."""
    tail = data[-_FOOTER_BYTES:].splitlines(keepends=True)[len(data) >= _FOOTER_BYTES :]
    stop, count = len(data), 0
    while tail and dialect.profile:
        record = dialect.normalize(line := tail.pop()).strip(b"\r\n")
        is_comment = lines.is_comment(record, dialect.separator, len(dialect.columns))
        if record.count(b'"') % 2 or not (
            is_comment or dialect.profile.is_footer(lines.split_record(record, dialect.separator))
        ):
            break
        stop, count = stop - len(line), count + bool(record.strip(b" \t,;"))
    return data[:stop], count


@dataclass(frozen=True)
class _TextChunker:
    """Scans the file sequentially, because a line break may lie inside quotes."""

    text: _TextFile
    dialect: Dialect
    decimal: str | None
    row_bytes: float
    separator_count: int
    """The number of separators in each of the first rows, or 0 if it varies."""
    min_width: int

    def __call__(self, rows: int) -> Iterator[Chunk]:
        size, line = int(rows * self.row_bytes) + 1, self.dialect.data_start_line
        counts = SkipCounts(self.dialect.title_count)
        can_seek = self.text.is_raw and self.text.file.can_seek
        with self.text.open() as stream:
            offset = sum(len(stream.readline()) for _ in range(line))
            data = self.text.read_block(stream, size, line)
            while True:
                count = lines.count_lines(data)
                following = self.text.read_block(stream, max(size, _FOOTER_BYTES), line + count)
                if len(following) < _FOOTER_BYTES:  # so that the last chunk has the entire footer
                    break
                content = None if can_seek else data
                yield _TextBlock(self, offset, len(data), line, count, content, counts).to_chunk()
                offset, line = offset + len(data), line + count
                data, counts = following, SkipCounts()
        data, footer_count = _strip_footer(data + following, self.dialect)
        count, counts = lines.count_lines(data), counts + SkipCounts(footer_count)
        # Even where short rows are valid, an unterminated short last row indicates truncation.
        last = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :]
        separator_count = self.dialect.normalize(last).count(ord(self.dialect.separator))
        if last and b'"' not in last and separator_count < self.separator_count:
            errors = [CellError(count, "the last row is short, so the file may be cut off")]
            counts += self.text.count_errors(errors, self.dialect, line)
            data = data.removesuffix(last)
        content = None if can_seek else data
        yield _TextBlock(self, offset, len(data), line, count, content, counts).to_chunk()


@dataclass(frozen=True)
class _TextBlock:
    source: _TextChunker
    offset: int
    length: int
    first_line: int
    line_count: int
    content: bytes | None
    skip_counts: SkipCounts
    """The preamble above the chunk and the footer below it."""

    def to_chunk(self) -> Chunk:
        size = self.length / self.source.row_bytes
        return Chunk(self.fetch, self.locate_row, size, holds_data=self.content is not None)

    def fetch(self, types: ColumnTypes, ragged: bool) -> pa.Table:
        dialect, data = self.source.dialect, self._read()
        if not (b"\0" in data or lines.has_comment_prefix(data) or _has_preamble(data, dialect)):
            table = self._parse(data, types)
            if (
                table is not None
                and (len(dialect.columns) == 1 or not _can_have_blank_rows(table))
                # Arrow accepts a stray quote, and merges the lines after it into one cell.
                and not lines.has_unclosed_quote(data[data.rfind(b"\n", 0, -1) + 1 :])
                and (len(table) == self.line_count or not lines.has_stray_quote(data))
            ):
                return self.skip_counts.attach_to(table)
        errors: list[CellError] = []
        required = (i for i, name in enumerate(dialect.columns, 1) if name in types)
        min_width = max(self.source.min_width, *required)
        parsed = [row for _, row in dialect.iter_rows(data, ragged, errors, min_width)]
        rows = [row for row in parsed if row is not None]
        counts = self.source.text.count_errors(errors, dialect, self.first_line, bool(rows))
        if (table := self._parse(b"\n".join([*rows, b""]), types)) is None:
            raise InputError(f"{self.locate_row(0)}: a quote here or below is misplaced.")
        return (self.skip_counts + counts + SkipCounts(len(parsed) - len(rows))).attach_to(table)

    def locate_row(self, row: int) -> str:
        rows = self.source.dialect.iter_rows(self._read(), True, [])
        line = next(islice((line for line, cells in rows if cells is not None), row, None), 0)
        return f"{self.source.text.file.name}, line {self.first_line + line + 1}"

    def _read(self) -> bytes:
        data = self.content
        if data is None:
            with self.source.text.file.open() as stream:
                stream.seek(self.offset)
                data = stream.read(self.length)
        return self.source.dialect.normalize(data)

    def _parse(self, data: bytes, types: ColumnTypes) -> pa.Table | None:
        """Parse as `types`, or else as text. Return None if a line is malformed."""
        if not data:
            return pa.schema(types).empty_table()
        dialect = self.source.dialect
        read_options = csv.ReadOptions(
            use_threads=False, block_size=len(data) + 1, column_names=dialect.columns
        )
        parse_options = csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=b'"' in data and '"',
            newlines_in_values=True,
            ignore_empty_lines=len(dialect.columns) > 1,
        )
        for column_types in (types, dict.fromkeys(types, pa.string())):
            conversion = csv.ConvertOptions(
                column_types=column_types,
                include_columns=list(types),
                null_values=MISSING,
                decimal_point=self.source.decimal or ".",
            )
            with suppress(pa.ArrowInvalid):
                return csv.read_csv(pa.BufferReader(data), read_options, parse_options, conversion)
        return None


def _has_preamble(data: bytes, dialect: Dialect) -> bool:
    # Searching for single bytes first is much faster, and usually conclusive.
    return any(all(byte in data for byte in line[:4]) and line in data for line in dialect.preamble)


def _can_have_blank_rows(table: pa.Table) -> bool:
    def has_blank(cells: pa.Array) -> bool:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary
        if is_text(cells):
            return bool(pc.any(pc.match_substring_regex(cells, r"^\s*$")).as_py())
        return cells.null_count > 0

    numbers_first = sorted(table.columns, key=lambda column: column.type != pa.float64())
    return all(any(map(has_blank, column.chunks)) for column in numbers_first)
