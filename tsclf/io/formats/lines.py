"""Splitting delimited text into records and cells. A record is a line, or more if quoted."""

import csv
import re
from collections.abc import Iterator

import numpy as np

Row = list[str]
NO_SEPARATOR = "\x1f"
"""The separator of a file that has one column."""

_QUOTED = re.compile(rb'^#.*|(?:^|(?<=[,;\t|])) *"(?:[^"]++|"")*+("|\Z)', re.MULTILINE)
_CLOSING_QUOTE = rb'(?:[^"]++|"")*+"(?![\w.+-])'
_VALID_QUOTING = re.compile(rb'(?:[^"]++|"%b)*+' % _CLOSING_QUOTE)
_COMMENT = re.compile(rb"[ \t]*(?:#(?!N/A|[A-Z/0]+[!?]|#+$)|%|//)")
_LATER_COMMENT = re.compile(rb"\n[ \t]*[#%/]")


def _count_byte(data: bytes, byte: int) -> int:
    """NumPy is several times faster than `bytes.count`, except for little data."""
    if len(data) < 2**13:
        return data.count(byte)
    array, step = np.frombuffer(data, np.uint8), 2**17  # a block that stays in the CPU cache
    return int(
        sum(np.count_nonzero(array[i : i + step] == byte) for i in range(0, len(data), step))
    )


def count_lines(data: bytes) -> int:
    return _count_byte(data, ord("\n")) or data.count(b"\r")


def has_single_spaces(data: bytes) -> bool:
    """Whether a large block has only one space between cells, and a line feed after each row."""
    if len(data) < 2**13 or data[0] <= 32 or data[-1] != 10 or any(b in data for b in b"\t\v\f\r"):
        return False
    is_blank = np.frombuffer(data, np.uint8) <= 32
    return not (is_blank[1:] & is_blank[:-1]).any()


def is_binary(data: bytes) -> bool:
    return b"\0" in data or not (data.isascii() or data.decode(errors="ignore").encode() == data)


def has_unclosed_quote(data: bytes) -> bool:
    """Whether a quoted cell is unclosed. A quote inside an unquoted cell (5") opens none."""
    if b'"' not in data or _count_byte(data, ord('"')) % 2 == 0:
        return False
    return any(match[1] == b"" for match in _QUOTED.finditer(data))


def has_stray_quote(data: bytes) -> bool:
    return b'"' in data and not _VALID_QUOTING.fullmatch(data)


def iter_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield (line index, record). A line with a stray quote is a record by itself."""
    lines, start = data.splitlines(), 0
    if b'"' not in data:
        yield from enumerate(lines)
        return
    while start < len(lines):
        last = start
        if has_unclosed_quote(lines[start]):
            later = range(start + 1, len(lines))
            last = next((i for i in later if not has_unclosed_quote(b'"' + lines[i])), start)
            last = last if re.match(_CLOSING_QUOTE, lines[last]) else start
        yield start, b"\n".join(lines[start : last + 1])
        start = last + 1


def split_record(record: bytes, separator: str) -> Row:
    text = record.decode(errors="replace")
    if '"' not in text:
        return text.split(None if separator == " " else separator) or [""]
    text = " ".join(text.split()) if separator == " " else text
    if len(text) < csv.field_size_limit() and "\n" not in text:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    # A packed cell can exceed the limit of csv.reader, which is a process-wide setting.
    escaped = re.escape(separator)
    matches = re.findall(
        rf'{escaped} *+(?:"((?:[^"]++|"")*+)"?)?([^{escaped}]*+)', separator + text
    )
    return [quoted.replace('""', '"') + unquoted for quoted, unquoted in matches]


def is_comment(record: bytes, separator: str = ",", width: int = 0) -> bool:
    """A data row may also start with a comment prefix, as in the id #12, but without a space."""
    prefix = _COMMENT.match(record)
    if not prefix:
        return False
    rest = record[prefix.end() :]
    if not rest[:1].strip() or width == 1 or len(split_record(record, separator)) < max(width, 2):
        return True
    return not re.search(rb'(^|%b) *["\[]*[-+.]?\d' % re.escape(separator.encode()), rest)


def has_comment_prefix(data: bytes) -> bool:
    has_prefix = any(byte in data for byte in b"#%/")  # much faster than the regex
    return has_prefix and bool(_COMMENT.match(data) or _LATER_COMMENT.search(data))
