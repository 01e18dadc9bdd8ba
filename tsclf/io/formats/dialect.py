"""The separator, header and preamble of a text file, inferred once from its first lines."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option
from tsclf.core.signals.arrays import make_channel_names
from tsclf.io.formats.base import HEAD_ROWS, make_unique_names
from tsclf.io.formats.cells import CellError, classify_cell
from tsclf.io.formats.header import MAX_PREAMBLE_LINES, RowProfile, find_header, find_rate
from tsclf.io.formats.lines import (
    NO_SEPARATOR,
    Row,
    has_single_spaces,
    has_unclosed_quote,
    is_binary,
    is_comment,
    iter_records,
    split_record,
)
from tsclf.io.formats.sentinels import mask_rows

_SEPARATORS = "\t;|, "
_SAMPLES = re.compile(r"([-+\d.,;|\seE?\[\](){}]|na?n?|inf)*", re.IGNORECASE)
_TRAILING_SEMICOLON = (rb";[; \t]*(?=[\r\n]|\Z)", b"")
_TIMESTAMP = (rb"\([^(),]*,([^()]*)\)", rb"\1")


@dataclass(frozen=True)
class Dialect:
    separator: str
    columns: tuple[str, ...] = ()
    data_start_line: int = 0
    """The index of the first line of data."""
    preamble: frozenset[bytes] = frozenset()
    """The header and title lines, which recur in concatenated files."""
    substitutions: tuple[tuple[bytes, bytes], ...] = ()
    has_header: bool = True
    profile: RowProfile | None = None
    title_count: int = 0
    rate: float | None = None
    task: str | None = None
    units_row: tuple[str, ...] = ()

    def normalize(self, data: bytes) -> bytes:
        """Normalize `data` to exactly one separator between cells, keeping its line count."""
        if BOM_UTF8[0] in data:
            data = data.replace(BOM_UTF8, b"")
        for pattern, replacement in self.substitutions:
            data = re.sub(pattern, replacement, data)
        if self.separator == " " and not has_single_spaces(data):
            data = b"\n".join([*(b" ".join(line.split()) for line in data.splitlines()), b""])
        return data

    def iter_rows(
        self, data: bytes, ragged: bool, errors: list[CellError] | None = None, min_width: int = 0
    ) -> Iterator[tuple[int, bytes | None]]:
        """Yield (line index, row padded to the table's width), with None for a comment or title.

        A row needs `min_width` cells (by default all), unless `ragged`. A malformed row raises
        `CellError`, or is appended to `errors`. With one column, a blank line is a missing sample.
        """
        width, separator = len(self.columns), self.separator.encode()
        min_width = 1 if ragged else min_width or width
        padding = separator + b" \t"
        may_be_corrupt = b'"' in data or is_binary(data)
        for line, record in iter_records(data):
            stripped = record.strip(padding)
            if not stripped.strip(padding + b'"'):
                if width == 1:
                    yield line, b""
                continue
            if stripped in self.preamble or (
                stripped[0] in b"#%/" and is_comment(record, self.separator, width)
            ):
                yield line, None
                continue
            problem = _describe_corruption(record) if may_be_corrupt else None
            if (count := self._count_cells(record)) != width and not problem:
                record = record.rstrip(padding)
                missing_count = width - self._count_cells(record)
                record += separator * missing_count
                if missing_count < 0 or count < min_width:
                    problem = f"found {count} cell(s) split at {self.separator!r}, expected {width}"
            if not problem:
                yield line, record
            elif errors is None:
                raise CellError(line, problem)
            else:
                errors.append(CellError(line, problem))

    def _count_cells(self, record: bytes) -> int:
        if b'"' in record:
            return len(split_record(record, self.separator))
        return record.count(ord(self.separator)) + 1


def _describe_corruption(record: bytes) -> str | None:
    if is_binary(record):
        return f"it has NUL or undecodable bytes. Check {format_option('encoding')}"
    return "a quote is never closed" if has_unclosed_quote(record) else None


def infer_csv_dialect(top: bytes, options: DataConfig, name: str) -> Dialect:
    """Infer the dialect from `top`, the first lines of the file."""
    skip_rows = options.skip_rows or 0
    top_lines = top.replace(BOM_UTF8, b"").splitlines(keepends=True)
    top = b"".join(top_lines[skip_rows:])
    nonblank = _list_nonblank_records(top)
    lines = [record for _, record in nonblank if not is_comment(record)]
    if not lines:
        scope = f" after {format_option('skip_rows', skip_rows)}" if skip_rows else ""
        raise InputError(f"{name} is empty{scope}.")
    sample = lines[len(lines) // 2 :][-20:]
    sample = [line for line in sample if re.search(rb"\d", line)] or sample
    separator = options.separator or _infer_separator(lines, sample[-9:], options.decimal)
    dialect = Dialect(separator, substitutions=_infer_substitutions(sample, separator))
    sample_rows = [
        split_record(dialect.normalize(line).rstrip(b"\n"), separator) for line in sample
    ]
    profile = RowProfile.from_rows(mask_rows(sample_rows, options.text_sentinels))
    if (normalized := dialect.normalize(top)) != top:
        nonblank = _list_nonblank_records(normalized)
    table = [pair for pair in nonblank if not is_comment(pair[1], separator, profile.width)]
    rows = mask_rows(
        [split_record(record, separator) for _, record in table], options.text_sentinels
    )
    header_index, first = find_header(rows, profile, options.header)
    if options.columns and options.header is None and header_index is not None:
        # `columns` implies that there is no header, so only an unambiguous one counts.
        titles = [cell.strip() for cell in rows[header_index]]
        is_numbered = titles == [str(number) for number in range(len(titles))]
        if not profile.contents and not {*options.columns} - {"_"} <= {*titles}:
            first, header_index = header_index, None
        elif not is_numbered and not any(map(_is_name, titles)):
            header_index, first = find_header(rows, profile, False)
    skip = table[first][0] if first < len(table) else len(top_lines) - skip_rows
    preamble = [record for line, record in nonblank if line < skip]
    header = None if header_index is None else rows[header_index]
    if header is None and options.header is not False and not options.columns:
        header = _find_commented_header(preamble[-3:], separator, profile)
    units_row = rows[header_index + 1 : first][:1] if header_index is not None else []
    rows = rows[first:]
    if options.skip_bad_rows and 5 * sum(len(row) == profile.width for row in rows) > 3 * len(rows):
        # A row that was merged with the next one must not determine the width.
        rows = [row for row in rows if len(row) <= profile.width]
    return replace(
        dialect,
        columns=tuple(_build_column_names(header, rows, profile, name)),
        data_start_line=skip_rows + skip,
        preamble=frozenset(record.strip(separator.encode() + b" \t") for record in preamble),
        has_header=header is not None,
        profile=profile,
        units_row=tuple(*units_row),
        title_count=len(preamble) - (header is not None),
        rate=find_rate(s.decode(errors="replace") for s in top_lines[:skip_rows] + preamble),
    )


def _list_nonblank_records(top: bytes) -> list[tuple[int, bytes]]:
    first = islice(iter_records(top), MAX_PREAMBLE_LINES + HEAD_ROWS)
    return [pair for pair in first if pair[1].strip(b" \t,;|")]


def _infer_separator(lines: list[bytes], sample: list[bytes], decimal: str | None) -> str:
    if directive := re.match(rb'"?sep=(.)"?\s*$', lines[0]):
        return directive[1].decode()
    common = (s for s in _SEPARATORS if 2 * sum(ord(s) in line for line in sample) >= len(sample))
    scores = {s: score for s in common if (score := _score_separator(s, lines, sample, decimal))}
    return max(scores, key=scores.__getitem__, default=NO_SEPARATOR)


def _score_separator(
    separator: str, lines: list[bytes], sample: list[bytes], decimal: str | None
) -> tuple[int, ...] | None:
    """Prefer one that splits the header like the rows, and leaves no other separator in cells."""
    rows = [split_record(line, separator) for line in sample]
    width, count = Counter(map(len, rows)).most_common(1)[0]
    row = next(row for row in reversed(rows) if len(row) == width)
    cells = [cell.strip() for cell in row[:12] + row[12:][-3:] if cell.strip()]
    contents = [classify_cell(cell) for cell in cells]
    titles = (
        split_record(line, separator) for line in lines[:40] if not re.search(rb"^\d|\d,\d", line)
    )
    has_header = any(
        max(width - 1, 2) <= len(title) <= width + 1 and all(map(_is_name, title[:15]))
        for title in titles
    )
    is_prose = not {"number", "list"} & {*contents}
    is_padding = separator == " " and (is_prose or re.search(rb"\t|[,;] +\S", sample[0].strip()))
    is_decimal = separator == "," and not has_header and _has_decimal_commas(lines, sample, decimal)
    if width == 1 or is_padding or is_decimal:
        return None
    mixed_count = sum(
        bool(re.search(r"[,;|\t]", cell.rstrip(";")) and not _SAMPLES.fullmatch(cell[:200]))
        for cell, content in zip(cells, contents, strict=True)
        if content != "number"
    )
    is_uniform = count >= max(len(rows) - 1, 2)
    return len(cells) > 1, has_header, -mixed_count, is_uniform, -contents.count("list")


def _has_decimal_commas(lines: list[bytes], sample: list[bytes], decimal: str | None) -> bool:
    """Whether a line such as 0,05 is one number."""
    if not all(re.fullmatch(rb" *[-+]?\d+(,\d+([eE][-+]?\d+)?)? *", line) for line in sample):
        return False
    evidence = rb"-0,\d.*|-?\d+,0\d+ *|[^\W\d][^,]*"  # the last matches a header with one name
    return decimal == "," or any(re.fullmatch(evidence, line) for line in lines)


def _is_name(cell: str) -> bool:
    return not cell.strip() or (classify_cell(cell) == "text" and not re.search(r"\d[,;|]", cell))


def _infer_substitutions(lines: list[bytes], separator: str) -> tuple[tuple[bytes, bytes], ...]:
    substitutions = []
    if separator != ";" and 2 * sum(line.rstrip().endswith(b";") for line in lines) > len(lines):
        substitutions.append(_TRAILING_SEMICOLON)
    if separator != " " and any(b' "' in line for line in lines):
        substitutions.append((rb'(?<=%b) +(?=")' % re.escape(separator.encode()), b""))
    return tuple(substitutions)


def _find_commented_header(lines: list[bytes], separator: str, profile: RowProfile) -> Row | None:
    """As numpy.savetxt writes it. With one column, it is indistinguishable from a comment."""
    comments = (line for line in lines if is_comment(line, separator, profile.width))
    rows = (split_record(line.lstrip(b"#%/ "), separator) for line in comments)
    return next((r for r in rows if len(r) == profile.width > 1 and all(map(_is_name, r))), None)


def _build_column_names(header: Row | None, rows: list[Row], profile: RowProfile, name: str) -> Row:
    def is_blank(index: int) -> bool:
        return not any(row[index].strip() for row in rows if index < len(row))

    if header is None:
        width = max(map(len, rows), default=profile.width)
        # One blank last column is a trailing separator. Several are padding.
        width -= width > 1 and is_blank(width - 1) and not is_blank(width - 2)
        return [str(index) for index in range(width)]
    titles = [cell.strip() for cell in header]
    if profile.width == len(titles) + 1 and not is_blank(len(titles)):
        titles.insert(0, "")  # R omits the column of row names from the header
    while len(titles) > 1 and not titles[-1] and is_blank(len(titles) - 1):
        titles.pop()
    return make_unique_names(titles, name)


def parse_ts_dialect(top: bytes, name: str) -> Dialect:
    """Below its tags, a `.ts` file is a packed table whose separator is a colon."""
    tags = {}
    for index, line in enumerate(top.replace(BOM_UTF8, b"").splitlines()):
        if line.lstrip().startswith(b"@"):
            tag, *words = line.lower().split()
            tags[tag] = words[:1] == [b"true"]
        elif b"@data" in tags and line.strip() and not is_comment(line):
            substitutions = (_TIMESTAMP,) if tags.get(b"@timestamps") else ()
            task = "regression" if tags.get(b"@targetlabel") else None
            label = ["label"] if task or tags.get(b"@classlabel") else []
            channels = make_channel_names(re.sub(*_TIMESTAMP, line).count(b":") + 1 - len(label))
            return Dialect(":", (*channels, *label), index, substitutions=substitutions, task=task)
    raise InputError(f"{name} has no series below an @data line. Check that it is complete.")
