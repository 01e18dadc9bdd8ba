"""Parsing cells as numbers and lists of numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsclf.core.errors import format_option

Content = Literal["number", "list", "moment", "text", "empty"]

MISSING = ["", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NAN", "NULL", "null", "None"]
MISSING += ["<NA>", "NaT", "?", "-"]

_SPACES = " \u00a0\u202f'\u2019"  # thousands separators
_NUMBER = re.compile(
    rf"[+\-\u2212]?(((\d+|\d{{1,3}}([,.{_SPACES}]\d{{3}}){{1,3}})([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?"
    r"|inf|infinity)|true|false",
    re.IGNORECASE,
)
_MOMENT = re.compile(
    r"-?\d+ days?,? [+-]?\d+:\d|\d{1,4}([./-])\d{1,2}\1\d{1,4}|\d{4}-\d\d$|\d{1,2}:\d\d|\d{8}T\d"
    r"|(\w+,? )?(\d{1,2}[ ./-]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]+\d",
    re.IGNORECASE,
)
_PLAIN_NUMBER = re.compile(r"-?\d+\.?\d*")
_DECIMAL_POINT = re.compile(r"^[ \[]*[-+]?[\d,]*\.\d+(?![\d.]*[.:/])(?!,\d+ *$)", re.MULTILINE)
_LISTS = pa.large_list(pa.float64())
_BOOLEANS = {"true": 1.0, "false": 0.0}
_BRACKETS = " \t\r\n[](){}"
_SPACED = r"[\w.?]\s+[-+.\w?]"


class CellError(Exception):
    """An invalid cell or line. The caller maps `row` to a file name and line number."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


def classify_cell(cell: Any) -> Content:
    if isinstance(cell, str):
        if _PLAIN_NUMBER.fullmatch(cell):
            return "number"
        text = cell[:200].strip()
        if text in MISSING:
            return "empty"
        # Accounting negatives, (1.5) and 1.5-, count as numbers so that parsing reports them.
        if _NUMBER.fullmatch(text.removeprefix("(").rstrip(")-")):
            return "number"
        if _MOMENT.match(text):
            return "moment"
        items = re.findall(r"[^\s,;|()\[\]{}]+", text)
        numeric = sum(item in MISSING or bool(_NUMBER.fullmatch(item)) for item in items)
        is_phrase = numeric < len(items) < 6 and not re.search(r"[,;|]", text)  # 1 Okt 2020
        return "list" if 2 * numeric > len(items) and not is_phrase else "text"
    if isinstance(cell, list):
        return "list"
    if cell is None or cell != cell:
        return "empty"
    if isinstance(cell, date | time):
        return "moment"
    is_number = isinstance(cell, timedelta) or hasattr(cell, "as_integer_ratio")
    return "number" if is_number else "text"


def classify_column(cells: Iterable[Any]) -> Content:
    """Return the majority content type, so that one bad cell does not change a column's type."""
    nonempty = (content for content in map(classify_cell, cells) if content != "empty")
    counts = Counter(islice(nonempty, 20))
    if counts["list"] > 1:  # a very short list reads as a number
        counts["list"] += counts.pop("number", 0)
    return counts.most_common(1)[0][0] if counts else "empty"


def parse_number(cell: Any) -> float:
    """Parse one cell approximately, for inference. Return NaN if it is not a number."""
    try:
        return float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except TypeError:
        return cell.total_seconds() if isinstance(cell, timedelta) else np.nan
    except ValueError:
        return _BOOLEANS.get(str(cell).strip().lower(), np.nan)


def infer_decimal_mark(columns: Iterable[Sequence[str]], separator: str = "") -> str | None:
    """Infer the decimal mark: 1,5 implies a comma, and 1,500 is ambiguous."""
    has_point = has_comma = is_comma = False
    for cells in columns:
        text = "\n".join(cell[:200] for cell in cells[:200]) if len(cells[0]) > 200 else None
        text = text or "\n".join(cells)
        is_comma = is_comma or (separator in (";", "\t") and _has_thousands_points(cells))
        has_point = has_point or bool(_DECIMAL_POINT.search(text))
        if is_comma or "," not in text:
            continue
        content = classify_column(cells)
        if content == "list" and re.search(rf"[;|]|{_SPACED}", cells[0][:200]):
            cells = re.split(rf",?[;|{re.escape(_BRACKETS)}]+", text)
        elif content != "number":
            continue
        commas = [cell.strip() for cell in cells if "," in cell and _NUMBER.fullmatch(cell.strip())]
        comma_count = sum(
            not re.fullmatch(_build_grouping_pattern(",", "."), cell) for cell in commas
        )
        has_comma = has_comma or bool(commas)
        is_comma = comma_count > len(_DECIMAL_POINT.findall(text))
    # In a comma-separated file, any column with decimal points takes precedence.
    if is_comma and not (has_point and separator == ","):
        return ","
    return "." if has_point else "," if has_comma and separator == ";" else None


def _has_thousands_points(cells: Sequence[str]) -> bool:
    """Detect 999 next to 1.000. As decimals, they would be written 999.000 or 1."""
    if not any(re.fullmatch(r"-?\d{3}", cell) for cell in cells[:60]):
        return False
    long = [cell for cell in cells if "." in cell or len(cell.lstrip("-")) > 3]
    is_grouped = all(re.fullmatch(_build_grouping_pattern(".", ","), cell) for cell in long)
    return is_grouped and any(cell.endswith("0") for cell in long)


def _build_grouping_pattern(thousands: str, decimal: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?$"


def combine_chunks(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def decode_dictionary_types(schema: pa.Schema) -> pa.Schema:
    is_encoded = pa.types.is_dictionary
    fields = [f.with_type(f.type.value_type) if is_encoded(f.type) else f for f in schema]
    return pa.schema(fields, schema.metadata)


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def trim_text(column: pa.Array, missing: Sequence[str] = MISSING) -> pa.Array:
    """Trim whitespace, and replace the strings in `missing` by null."""
    text = pc.utf8_trim_whitespace(column.cast(pa.large_string()))
    return pc.if_else(pc.is_in(text, pa.array(missing)), None, text)


def parse_numbers(column: pa.Array, decimal: str | None) -> pa.Array:
    """Parse each cell as float64, independently of the other cells."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_duration(column.type):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if not is_text(column):
        try:
            return column.cast(pa.float64(), safe=False)
        except pa.ArrowException:
            raise CellError(0, f"the type {column.type} is not numeric") from None
    if decimal != "," and (parsed := cast_or_none(column, pa.float64())) is not None:
        return parsed
    text = pc.replace_substring(trim_text(column), "\u2212", "-")
    if pc.any(pc.match_substring_regex(text, "^[tTfF]")).as_py():
        for word, value in _BOOLEANS.items():
            text = pc.if_else(pc.equal(pc.ascii_lower(text), word), f"{value:g}", text)
    text = _normalize_decimals(text, decimal)
    if (parsed := cast_or_none(text, pa.float64())) is not None:
        return parsed
    row = _find_first_invalid(text, pa.float64())
    cell = column[row].as_py().strip()
    if _NUMBER.fullmatch(cell):
        raise CellError(
            row, f"the decimal mark of {cell!r} is ambiguous. Set {format_option('decimal')}"
        )
    advice = f"If it marks a missing sample, set {format_option('sentinels', cell[:40])}"
    raise CellError(row, f"{cell[:40]!r} is not a number. {advice}")


def _normalize_decimals(text: pa.Array, decimal: str | None) -> pa.Array:
    """Remove thousands separators and use a decimal point. Ambiguous cells stay invalid."""
    if decimal is None:
        is_grouped = pc.match_substring_regex(text, _build_grouping_pattern(",", "."))
        is_comma = pc.and_not(pc.match_substring(text, ","), is_grouped)
        is_ambiguous = pc.and_(is_grouped, pc.match_substring_regex(text, r"^[^,]*,\d+$"))
        either = pc.if_else(
            is_comma, _normalize_decimals(text, ","), _normalize_decimals(text, ".")
        )
        return pc.if_else(is_ambiguous, text, either)
    thousands = {".": ",", ",": "."}[decimal] + _SPACES
    grouped = pc.match_substring_regex(text, _build_grouping_pattern(thousands, decimal))
    if pc.any(grouped).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{thousands}]", ""), text)
    if decimal == ",":  # a remaining point must not parse as a decimal mark
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


def cast_or_none(column: pa.Array, target: pa.DataType) -> pa.Array | None:
    try:
        column[:8].cast(target)  # fail early, because a cast continues after an error
        return column.cast(target)
    except pa.ArrowInvalid:
        return None


def _find_first_invalid(text: pa.Array, target: pa.DataType) -> int:
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        is_clean = cast_or_none(text[low:middle], target) is not None
        low, high = (middle, high) if is_clean else (low, middle)
    return low


def parse_number_lists(column: pa.Array, decimal: str | None) -> pa.Array:
    """Parse packed cells. An empty cell is an empty series."""
    if column.type == _LISTS and not column.null_count:
        return column
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_null(column.type) or is_text(column):
        text = _strip_brackets(column.cast(pa.large_string()).fill_null(""))
        # Fast path: the first cell's delimiter is valid for all cells if every item parses.
        delimiter = re.search(r"[\s,;|]+", text[0].as_py()[:200]) if len(text) else None
        if delimiter and decimal != ",":
            column = pc.split_pattern(text, delimiter[0])
            if (values := cast_or_none(column.flatten(), pa.float64())) is not None:
                return pa.LargeListArray.from_arrays(column.offsets.cast(pa.int64()), values)
        column = _split(text, decimal)
    elif not hasattr(column, "flatten"):
        raise CellError(0, f"the cell is not a series. Check {format_option('layout')}")
    offsets = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy()))
    try:
        return pa.LargeListArray.from_arrays(offsets, parse_numbers(column.flatten(), decimal))
    except CellError as error:
        row = int(np.searchsorted(offsets, error.row, side="right")) - 1
        raise CellError(row, f"sample {error.row - offsets[row] + 1}: {error.problem}") from None


def _strip_brackets(text: pa.Array) -> pa.Array:
    if pc.any(opens := pc.starts_with(text, "[")).as_py():
        closes = pc.ends_with(pc.ascii_rtrim_whitespace(text), "]")
        if (row := pc.index(pc.and_not(opens, closes), True).as_py()) >= 0:
            raise CellError(row, "a bracket is never closed, so the cell may be cut off")
    return pc.ascii_trim(text, _BRACKETS)


def _split(text: pa.Array, decimal: str | None) -> pa.Array:
    """Split each cell at ; or | if it has one, else at spaces, else at commas."""
    is_delimited = pc.match_substring_regex(text, "[;|]")
    is_spaced = pc.and_not(pc.match_substring_regex(text, _SPACED), is_delimited)
    is_listed = pc.invert(pc.or_(is_delimited, is_spaced))
    if decimal == ",":  # then 1,5 is one sample, and 1,5, 2,5 is two
        is_spaced = pc.or_(is_spaced, pc.and_not(pc.match_substring(text, ", "), is_delimited))
        is_listed = pc.and_not(pc.and_not(is_listed, is_spaced), _is_one_fraction(text))
    if pc.any(is_delimited).as_py():
        text = pc.replace_substring(text, "|", ";")
    if pc.any(is_spaced).as_py():
        text = pc.if_else(is_spaced, pc.replace_substring_regex(text, r",?\s+", ";"), text)
    if pc.any(is_listed).as_py():
        text = pc.if_else(is_listed, pc.replace_substring(text, ",", ";"), text)
    return pc.split_pattern(text, ";")


def _is_one_fraction(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, r"^[^,.]*,[^,.]*$")


def count_samples(cell: Any, decimal: str | None = None) -> int:
    """Count the samples in a packed cell."""
    if not isinstance(cell, str):
        return len(cell or ())
    text = cell.strip(_BRACKETS)
    if delimiter_count := text.count(";") + text.count("|"):
        return delimiter_count + 1
    is_spaced = decimal == "," and (", " in text or text.count(",") == 1)
    is_spaced = is_spaced or (" " in text and re.search(_SPACED, text) is not None)
    return len(text.split()) if is_spaced else text.count(",") + 1
