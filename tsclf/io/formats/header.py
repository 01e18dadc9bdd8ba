"""Separating the titles, header, units and footer of a text file from its data.

A row is data if its cells have the same content types as the rows further down.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import Self

from tsclf.io import names
from tsclf.io.formats.cells import Content, classify_cell, classify_column, parse_number
from tsclf.io.formats.lines import Row

MAX_PREAMBLE_LINES = 200

_UNIT = re.compile(
    r"(?i)[\[(].*[\])]|\D\S*[/²^]\S*|[°%]\S*|1/\D+|[kmµμunchd]?(s|m|g|v|a|w|n|k|hz|pa|bar)"
    r"|sec(ond)?s?|min|deg\w?|rad|rpm|bpm|ppm|db|lux|volts?|units?"
)
_SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|summ?e?|mean|average|median|min|max|std|count):?")
_PROSE = re.compile(r"(?i)[^\w.]{3,}$|\W*(end|eof|\x1a)\W*$|.*[^\W\d_]{2}:? +\S")
# Other frequencies in a preamble, such as a filter's cutoff, must not match.
_RATE = re.compile(
    r"(?i)(?:sampl\w*[ _]*(?:rate|freq\w*)|abtastrate|\bfs|\bsrate"
    r"|(?:^\W*(?:rate|odr)"
    r"|(?:update|measure|acqui|data|log|record|scan|frame)\w*[ _]*(?:rate|freq\w*)"
    r"|(?:sampled|recorded|logged|acquired|captured|[dmy]+/[dmy]+/[dmy]+) at)(?=.*hz))"
    r"[ _]*(?:[\[(]?(k?hz)[\])]?)?[\s:=,;\"]+(\d+(?:[.,]\d+)?)[\s,;\"]*"
    r"(?:(k?hz|hertz|sps|samples?(?:/| per )s)|$)"
)


def find_rate(lines: Iterable[str]) -> float | None:
    """Return the rate in Hz from a line such as `Sample Rate,360 hertz`, unless lines conflict."""
    matches = [match for line in lines if (match := _RATE.search(line))]
    rates = set()
    for match in [match for match in matches if "sampl" in match[0].lower()] or matches:
        digits = match[2].replace(",", "") if re.fullmatch(r"\d,\d{3}", match[2]) else match[2]
        rates.add(parse_number(digits) * (1000 if "khz" in match[0].lower() else 1))
    return rates.pop() or None if len(rates) == 1 else None


@dataclass(frozen=True)
class RowProfile:
    """The content of the first 12 and last 3 columns, from a sample of data rows."""

    width: int
    contents: dict[int, Content]
    """For each column that holds numbers, lists or dates."""
    text_columns: tuple[int, ...]
    min_header_width: int
    """R omits the name of its first column, whose row names are not fractions."""
    has_prose_keys: bool
    has_summary_keys: bool
    """Whether data rows start with a word such as `mean`, which then marks no footer."""

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> Self:
        rows = list(dropwhile(lambda row: _SUMMARY.fullmatch(row[0]), reversed(rows))) or rows
        width = Counter(map(len, rows)).most_common(1)[0][0]
        rows = [row for row in rows if len(row) >= width]
        indices = sorted({*range(min(width, 12)), *range(max(width - 3, 0), width)})
        contents = {index: classify_column(row[index] for row in rows) for index in indices}
        keys = [row[0] for row in rows[1:] or rows]  # the last row of the file may be a footer
        return cls(
            width,
            {i: content for i, content in contents.items() if content not in ("text", "empty")},
            tuple(i for i, content in contents.items() if content == "text"),
            width
            - (contents[width - 1] == "empty" or not any(parse_number(k) % 1 > 0 for k in keys)),
            any(map(_PROSE.match, keys)),
            any(map(_SUMMARY.fullmatch, keys)),
        )

    def count_matches(self, row: Row) -> tuple[int, int]:
        """Count the cells of `row` that match the content of their column, and those that don't."""
        pairs = [{_classify(row[i]), c} for i, c in self.contents.items() if i < len(row)]
        matches = [len(p) == 1 or p == {"number", "list"} for p in pairs if "empty" not in p]
        return sum(matches), len(matches) - sum(matches)

    def has_recurring_key(self, rows: Sequence[Row]) -> bool:
        """Whether a text of `rows[0]` recurs in its column, ignoring digits, like an id."""
        row, *below = rows
        indices = [i for i in self.text_columns if i < len(row) and row[i].strip()]
        keys = {(i, _mask_digits(row[i])) for i in indices}
        others = [other for other in below if other != row or self.width == 1]  # repeated headers
        return any(i < len(o) and _mask_digits(o[i]) == key for i, key in keys for o in others)

    def is_footer(self, row: Row) -> bool:
        """Classify one of the last rows. A truncated or mistyped data row is not a footer."""
        cells = _get_nonblank_cells(row)
        if not cells or _classify(cells[0]) != "text":
            return not cells
        is_misplaced = 0 in self.contents and row[0].strip()[:1].isalpha()
        if _SUMMARY.fullmatch(cells[0]):
            is_incomplete = any(i >= len(row) or not row[i].strip() for i in self.text_columns)
            is_total = "total" in cells[0].lower() and self.text_columns == (0,)
            is_unambiguous = len(cells) < 3 or not self.has_summary_keys
            return is_misplaced or is_total or (is_incomplete and is_unambiguous)
        is_prose = not (self.has_prose_keys or self.has_summary_keys) and _PROSE.match(cells[0])
        is_remark = (is_misplaced and self.width > 1) or bool(is_prose)
        return is_remark and len(cells) <= min(2, max(self.width - 1, 1))


def _get_nonblank_cells(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _classify(cell: str) -> Content:
    """A spreadsheet error such as #DIV/0! is an invalid sample, so it counts as empty."""
    return "empty" if re.fullmatch(r" *#([A-Z/0]+[!?]|#+) *", cell) else classify_cell(cell)


def _mask_digits(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())


def find_header(
    rows: list[Row], profile: RowProfile, has_header: bool | None
) -> tuple[int | None, int]:
    """Return the index of the header, or None, and the index of the first data row."""
    first, non_data = 0, []
    for first, row in enumerate(rows[:MAX_PREAMBLE_LINES]):
        matches, conflicts = profile.count_matches(row)
        is_short = len(row) < profile.width or 2 * len(_get_nonblank_cells(row)) <= profile.width
        is_title = is_short and matches < 2 and "text" in map(_classify, row[:20])
        # A key in a column that is empty in the data marks a setting, as in `Samples,30,30`.
        is_setting = 0 not in (*profile.contents, *profile.text_columns) and row[0][:1].isalpha()
        is_atypical = conflicts > matches or is_title or not profile.contents
        is_atypical = is_atypical and (conflicts > 1 or not profile.has_recurring_key(rows[first:]))
        if is_atypical or _has_rate(row):
            non_data.append(first)
        elif not conflicts and 2 * matches >= len(profile.contents) and not is_setting:
            break
    # With one or two columns a title is as wide as the header, so prefer the last candidate.
    order = -1 if profile.width < 3 and profile.contents else 1
    candidates = [i for i in non_data[::order] if _can_be_header(rows[i], profile)]
    scores = {i: _score_header(rows[i], profile) for i in candidates}
    header = max(scores, key=scores.__getitem__, default=None)
    titles = [] if header is None else _get_nonblank_cells(rows[header][: profile.width])
    if header is None or 3 * scores[header][0] <= 2 * len(titles):
        indices = [i for i in (first - 1, first - 2, first) if i >= 0]
        header = next((i for i in indices if _is_numeric_header(rows[i:], profile)), header)
    if header is None or has_header is False:
        first = max((i + 1 for i in non_data if not _can_be_data(rows[i], profile)), default=0)
        return (first, first + 1) if has_header else (None, first)
    first = header + 1
    while first < len(rows) and _is_units_row(rows[first:], profile):
        first += 1
    return header, first


def _has_rate(row: Row) -> bool:
    return find_rate([",".join(row[:4])]) is not None


def _can_be_data(row: Row, profile: RowProfile) -> bool:
    matches, conflicts = profile.count_matches(row)
    is_complete = len(_get_nonblank_cells(row)) >= profile.width
    return is_complete and (matches > 0 or not conflicts) and not _has_rate(row)


def _can_be_header(row: Row, profile: RowProfile) -> bool:
    if _has_rate(row) or (profile.width == 1 and re.search(r"[,;\t]|: |^\W*\d", row[0])):
        return False
    titles = len(_get_nonblank_cells(row)) + (not row[0].strip())  # a saved index has no name
    column_count = len(profile.contents) + len(profile.text_columns)
    return 2 * titles > column_count and len(row) >= profile.min_header_width


def _score_header(row: Row, profile: RowProfile) -> tuple[int, bool]:
    """Return the number of names that are not units, and whether the first is an id or a time."""
    titles = set(_get_nonblank_cells(row[: profile.width]))
    count = sum(not _UNIT.fullmatch(title) for title in titles)
    is_key = bool(names.match_column_names(row[:1], *names.ID, *names.TIME))
    return count if profile.contents else profile.width, is_key


def _is_units_row(rows: Sequence[Row], profile: RowProfile) -> bool:
    """Whether `rows[0]` has units or notes. A dimensionless quantity has a 1 or a dash."""
    row = rows[0]
    matches, conflicts = profile.count_matches(["" if c.strip() == "1" else c for c in row])
    is_note = conflicts > 0 or (len(row) < profile.width and _classify(row[0]) == "text")
    are_dashes = profile.width > 1 and {*_get_nonblank_cells(row)} == {"-"}
    return are_dashes or (is_note and not matches and not profile.has_recurring_key(rows))


def _is_numeric_header(rows: Sequence[Row], profile: RowProfile) -> bool:
    """Whether the first row is a header of numbers, such as `0,0.5,1.0,1.5` or `label,1,2`."""
    row, values = rows[0], _parse_numbers(rows[0])
    if not (values and len(rows) > 1 and len(row) > 1 and abs(len(row) - profile.width) < 2):
        return False
    if profile.has_recurring_key(rows) or _has_rate(row):
        return False
    step = _compute_step(values)
    keys = names.match_column_names([*row[:2], row[-1]], *names.ID, *names.LABEL, *names.TIME)
    if any(len(key) > 1 for key in keys) or step is None:
        return any(len(key) > 1 for key in keys)
    is_unnamed = not row[0].strip() and values[0] == 0 and all(o[0].strip() for o in rows[1:50])
    if is_unnamed or (0 in profile.contents and _classify(row[0]) == "text"):
        return True
    below = list(map(_parse_numbers, rows[1:20]))
    steps = list(map(_compute_step, below))
    # Numbers can be monotonic by chance, so weaker evidence requires more of them.
    is_above_fractions = values[0] == 0 and all(other and other[0] % 1 for other in below)
    is_count = step == 1 and (is_above_fractions or 1900 < values[0] < 2100)
    if step and len(values) > (2 if is_count else 3 if values[0] in (0, 1) or step % 1 else 5):
        slopes = {f"{other:.3g}" for other in steps if other}  # data rows may be linear too
        return len(slopes) < 2 and f"{step:.3g}" not in slopes
    has_unique_key = _classify(row[0]) == "text" and profile.has_recurring_key(rows[1:])
    return len(values) > (4 if has_unique_key else 11) and all(other is None for other in steps)


def _parse_numbers(row: Row) -> list[float]:
    """Return the numeric cells, mapping 01.2020 to a value above 12.2019."""
    cells = (re.sub(r"^(\d\d)\.((19|20)\d\d)$", r"\2.\1", cell) for cell in row[:300])
    return [value for cell in cells if (value := parse_number(cell)) == value]


def _compute_step(values: list[float]) -> float | None:
    """Return the step of evenly spaced values, 0 if they are only monotonic, or else None."""
    steps = [after - before for before, after in pairwise(values)]
    if not steps or min(steps) <= 0 <= max(steps):
        return None if steps else 0
    mean = sum(steps) / len(steps)
    return mean if max(steps) - min(steps) <= abs(mean) / 20 else 0
