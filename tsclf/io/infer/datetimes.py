"""Parsing dates and times of day. All cells of a column must have one format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option
from tsclf.io.formats.cells import CellError, cast_or_none, is_text, trim_text

DATETIME = pa.timestamp("ns")
ISO, ELAPSED = "ISO8601", "elapsed"

_ZONE = r"^(.*\d:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:Z|(?:GMT|UTC)?([+-]\d\d?):?(\d\d)?|GMT|UTC)"
_ZONE += r"(?: \(.*\))?$"
_FRACTION = r"(?:(?<=:\d\d)[.,]|(?<=:\d\d:\d\d):(?=\d{3}))(\d+)"
_MONTH = r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([a-z]*)"
_WEEKDAY = r"(?i)\b(mon|tue|wed|thu|fri|sat|sun)([a-z]*)"
_COMPACT = re.compile(
    r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?"
)
_ORDERS = {3: ("dmy", "mdy", "ymd"), 2: ("my", "ym", "dm", "md"), 0: ("",)}


@dataclass(frozen=True)
class DatetimeFormat:
    pattern: str = ISO
    zone: str | None = None
    """The zone of typed cells, or the offset of the first cell of text."""

    def parse(self, column: pa.Array, local: bool = False) -> pa.Array:
        """Return naive timestamps, in UTC or else in `local` time."""
        column = column.cast(pa.string()) if pa.types.is_integer(column.type) else column
        if not is_text(column):
            return self._convert_typed(column, local)
        if self.pattern == ISO and not (local and self.zone):
            target = pa.timestamp("ns", "UTC") if self.zone else DATETIME
            if (parsed := cast_or_none(column, target)) is not None:
                return parsed.cast(DATETIME)
        encoded = trim_text(column).dictionary_encode()
        clocks, offsets = _split_offsets(encoded.dictionary.to_pandas())
        times = _parse_pattern(clocks, self.pattern)
        if (is_invalid := times.isna() | (offsets.isna() != (self.zone is None))).any():
            row = pc.index(encoded.indices, int(is_invalid.argmax())).as_py()
            raise CellError(
                row,
                f"{column[row].as_py()!r} is no date between 1678 and 2261 that is written like "
                "the first ones. Write them all as 2024-01-31 12:00:00, name another column with "
                f"{format_option('time')}, or set {format_option('time', 'none')}",
            )
        if self.zone and not local:
            times -= pd.to_timedelta(offsets, unit="min")
        return pa.array(times).cast(DATETIME).take(encoded.indices)

    def _convert_typed(self, column: pa.Array, local: bool) -> pa.Array:
        if pa.types.is_time(column.type):
            column = column.cast(pa.time64("ns")).cast(pa.int64())
        if column.null_count < len(column) and bool(_get_zone(column)) != bool(self.zone):
            raise CellError(0, "only some of the times have a time zone. Give it for all or none")
        try:
            return (pc.local_timestamp(column) if local and self.zone else column).cast(DATETIME)
        except pa.ArrowException:
            raise CellError(
                0,
                f"times must be between 1678 and 2261, unless {format_option('time', 'none')}",
            ) from None


def _get_zone(column: pa.Array) -> str | None:
    return getattr(column.type, "tz", None)


def _split_offsets(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the text without its zone, and the zone's offset from UTC in minutes."""
    clock, hours, minutes = (part for _, part in text.str.extract(_ZONE).items())
    sign = np.where(hours.str.startswith("-"), -1, 1)
    offsets = 60 * hours.astype(float).fillna(0) + sign * minutes.astype(float).fillna(0)
    return clock.fillna(text), offsets.where(clock.notna())


def _parse_pattern(clocks: pd.Series, pattern: str) -> pd.Series:
    """Return NaT for a cell that does not match. The default year is 1970."""
    fractions = clocks.str.extract(_FRACTION)[0].fillna("").str.ljust(9, "0").str[:9]
    seconds = clocks.str.replace(_FRACTION, "", regex=True)
    if pattern == ELAPSED:
        times = pd.Timestamp(0) + pd.to_timedelta(seconds, errors="coerce")
    elif pattern == ISO or "%y" in pattern.lower():
        times = pd.to_datetime(seconds, format=pattern, errors="coerce")
    else:
        times = pd.to_datetime("1970 " + seconds, format=f"%Y {pattern}", errors="coerce")
    times = times.where(times.between(pd.Timestamp.min.ceil("D"), pd.Timestamp.max.floor("D")))
    return times.dt.as_unit("ns") + pd.to_timedelta(fractions.astype("int64"), unit="ns")


def _list_patterns(cell: str) -> list[str]:
    """Return every format that a cell of this shape can have, the most common first."""
    is_iso = re.match(r"\d{4}-\d\d(-\d\d([T ]\d\d|$)|$)|\d{8}(T|$)", cell)
    if is_iso and not re.search("[A-Za-z]{2}", cell):
        return [ISO]
    if re.fullmatch(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d([.,:]\d+)?", cell):
        return [ELAPSED]
    hours = "%I" if re.search(r"(?i)[ap]m$", cell) else "%H"
    clocks = [f"{hours}:%M", "%M:%S"][:: -1 if re.search(_FRACTION, cell) else 1]
    clocks = clocks if hours == "%H" else ["%I:%M"]
    shape = re.sub(r"(?i)[ap]m$", "%p", re.sub(_FRACTION, "", cell).replace("%", "%%"))
    shape = re.sub(r"\d+:\d\d:\d\d", f"{hours}:%M:%S", shape)
    shape = re.sub(_WEEKDAY, lambda name: "%A" if name[2] else "%a", shape)
    shapes = [re.sub(r"\d+:\d\d", clock, shape) for clock in clocks]
    return list(dict.fromkeys(pattern for each in shapes for pattern in _iter_date_patterns(each)))


def _iter_date_patterns(shape: str) -> Iterator[str]:
    """Yield a pattern for each valid order of day, month and year in `shape`."""
    pieces = re.split(r"(\d+|\0)", re.sub(_MONTH, "\0", shape))
    texts, parts = pieces[::2], pieces[1::2]
    for order in _ORDERS.get(len(parts), ()):
        for month in ("%b", "%B"):
            codes = [
                {"m": month}.get(role) if part == "\0"
                else {"y": "%Y"}.get(role) if len(part) == 4
                else f"%{role}"
                for part, role in zip(parts, order, strict=True)
            ]  # fmt: skip
            if all(codes):
                yield "".join(map("{}{}".format, texts, [*codes, ""], strict=True))


def parse_all_formats(text: pd.Series) -> dict[str, NDArray[np.int64]]:
    """Return the nanoseconds of these cells for each format that matches them all."""
    clocks, _ = _split_offsets(text)
    parsed = {p: _parse_pattern(clocks, p) for p in _list_patterns(clocks.iloc[0])}
    return {p: t.to_numpy().view(np.int64) for p, t in parsed.items() if t.notna().all()}


def find_compact_format(cells: list[Any]) -> DatetimeFormat | None:
    """Return the format of integers such as 20240131 or 202401311200, if all are such dates."""
    if not all(_COMPACT.fullmatch(str(cell)) for cell in cells):
        return None
    return DatetimeFormat("%Y%m%d%H%M%S"[: len(str(cells[0])) - 2])


def _swap_day_and_month(pattern: str) -> str:
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)


def infer_datetime_format(
    blocks: Iterable[pa.Array], day_first: bool | None, remembered: str | None, location: str
) -> DatetimeFormat:
    """Infer the column's format. `blocks` are consumed only while two formats remain."""
    nonempty = (block for block in blocks if block.null_count < len(block))
    first = next(nonempty, None)
    if first is None or not is_text(first):
        return DatetimeFormat(ISO, None if first is None else _get_zone(first))
    text = _get_distinct_cells(first)
    clock, offset = (part.iloc[0] for part in _split_offsets(text[:1]))
    hours, minutes = divmod(abs(offset), 60)
    zone = (
        None if np.isnan(offset) else f"{'-' if offset < 0 else '+'}{hours:02.0f}:{minutes:02.0f}"
    )
    patterns = _list_patterns(clock)
    if len(patterns) < 2:
        return DatetimeFormat(next(iter(patterns), ISO), zone)
    parsed = parse_all_formats(text)
    if day_first is not None:
        excluded = "(?!%[Yy]).*" + ("%m.*%d" if day_first else "%d.*%m")
        parsed = {pattern: t for pattern, t in parsed.items() if not re.match(excluded, pattern)}
    if not parsed:  # parsing then names the first cell that does not fit
        fits = {p: _parse_pattern(text, p).notna().cummin().sum() for p in patterns}
        return DatetimeFormat(max(fits, key=fits.__getitem__), zone)
    # 10:15 is hours and minutes if it can be, and the year is the number that changes most slowly.
    has_hours = "%H" in next(iter(parsed))
    parsed = {pattern: times for pattern, times in parsed.items() if ("%H" in pattern) == has_hours}
    best = min(parsed, key=lambda p: (p != remembered, _measure_variation(parsed[p])))
    swapped = _swap_day_and_month(best)
    if swapped == best or swapped not in parsed or (best == remembered and day_first is None):
        return DatetimeFormat(best, zone)
    candidates = {best, swapped}
    for block in filter(is_text, nonempty):
        candidates &= parse_all_formats(_get_distinct_cells(block)).keys()
        if len(candidates) < 2:
            return DatetimeFormat(next(iter(candidates), best), zone)
    # Dates with dots always have the day first.
    if "%d.%m" in best + swapped or np.array_equal(parsed[best], parsed[swapped]):
        return DatetimeFormat(min(candidates), zone)
    raise InputError(
        f"{location}: {text.iloc[0]!r} could have the day or the month first. "
        f"Set {format_option('day_first', True)} or {format_option('day_first', False)}."
    )


def _get_distinct_cells(block: pa.Array) -> pd.Series:
    return trim_text(block).drop_null().unique().to_pandas()


def _measure_variation(times: NDArray[Any]) -> float:
    """Return the order of magnitude of the total variation of `times`."""
    return round(np.log10(1 + np.abs(np.diff(times.astype(float))).sum()))
