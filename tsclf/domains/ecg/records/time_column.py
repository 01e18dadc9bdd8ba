"""Finds the time column of an ECG table, and maps its rows to samples with `time_axis`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tsclf.core.config.data import DataConfig
from tsclf.core.errors import InputError, format_option, format_suggestion
from tsclf.core.signals import Floats, Indices
from tsclf.domains.ecg.records.base import RATES
from tsclf.io import names
from tsclf.io.formats import InputTable
from tsclf.io.formats.cells import CellError, classify_column, parse_number
from tsclf.io.infer.datetimes import infer_datetime_format
from tsclf.io.infer.fields import Field
from tsclf.io.time_axis import SECONDS_PER_UNIT, find_pauses, fit_clock

_DAY = SECONDS_PER_UNIT["days"]
_MAX_PACKET_SECONDS = 2.0
_RATE_CHECK_SECONDS, _MAX_RATE_CHANGE = 10, 1.25


def is_non_decreasing(cells: Sequence[Any]) -> bool:
    """Whether the first numbers of a column increase like a time or a row counter."""
    steps = np.diff([parse_number(cell) for cell in cells[:2000]])
    return bool((steps >= 0).all() and (steps > 0).sum() > 1)


@dataclass(frozen=True)
class TimeColumn:
    name: str
    field: Field
    decimal: str | None
    unit: float = 1.0
    """The seconds per unit of the column."""
    rate: float = 0.0
    """Estimated from the first rows."""

    @classmethod
    def find(cls, table: InputTable, options: DataConfig) -> Self | None:
        """Return the first column whose times give an ECG rate. Numbers precede datetimes."""
        if options.time == "none":
            return None
        columns = sorted(table.head, key=lambda name: classify_column(table.head[name]) != "number")
        if options.time:
            if not (column := names.find_column(options.time, columns)):
                hint = format_suggestion(options.time, columns)
                raise InputError(f"{table.name} has no column {options.time!r}. {hint}")
            columns = [column]
        return next(filter(None, (cls._from_column(table, c, options) for c in columns)), None)

    @classmethod
    def _from_column(cls, table: InputTable, name: str, options: DataConfig) -> Self | None:
        head = table.head[name]
        if len(head) < 3:
            return None
        cells = pa.table({name: head})
        if classify_column(head) == "moment":
            # Only differences matter, and no record is long enough to disambiguate the date.
            day_first = options.day_first is not False
            time_format = infer_datetime_format(cells[name].chunks, day_first, None, table.name)
            field, units = Field((name,), "datetime", format=time_format), [1e-9]
        elif not is_non_decreasing(head):
            return None
        elif options.time_unit:
            field, units = Field((name,), "number"), [SECONDS_PER_UNIT[options.time_unit]]
        else:
            field, units = Field((name,), "number"), [1.0, 1e-3, 1e-6, 1e-9]
        column = cls(name, field, table.decimal)
        try:
            times = column.convert_to_seconds(cells)
        except CellError:
            return None
        if not options.time_unit and (np.diff(times) == 1).mean() > 0.99:  # a row counter?
            units = list(filter(None, [names.parse_unit_suffix(name)]))
        # ECG rates span less than a factor of 1,000, so at most one unit fits.
        for unit in units:
            period = _remove_pauses(times * unit, options.outage)[0]
            if period > 0 and RATES[0] <= 1 / period <= RATES[1]:
                return replace(column, unit=unit, rate=1 / period)
        return None

    def convert_to_seconds(self, cells: pa.Table) -> Floats:
        times = self.field.convert(cells, self.decimal)
        times = times.cast(pa.int64()) if self.field.form == "datetime" else times
        return times.to_numpy(zero_copy_only=False) * self.unit

    def split_runs(self, times: Floats, outage: float, file_name: str) -> tuple[float, Indices]:
        """Return the rate, and the first row, first sample and length of each run of rows."""
        subject = f"The time in the column {self.name!r} of {file_name}"
        advice = (
            f"Save each recording in its own file, or give {format_option('time', 'none')} with "
            f"{format_option('rate')}."
        )
        steps = np.diff(times)
        if (invalid := np.flatnonzero(~((steps > -1) & (steps < _DAY)))).size:
            raise InputError(
                f"{subject} is missing, decreases or jumps by over a day after row "
                f"{invalid[0] + 1:,}. {advice}"
            )
        period, pause_seconds = _remove_pauses(times, outage)
        if (total := pause_seconds.sum()) > max(2 * _DAY, 100 * len(times) * period):
            raise InputError(f"{subject} has pauses of {total / _DAY:.0f} days in total. {advice}")
        block = round(_RATE_CHECK_SECONDS / period)
        rates = block / np.diff(np.append(0, np.cumsum(steps - pause_seconds))[::block]).clip(1e-9)
        if (abs(np.log(rates * period)) > np.log(_MAX_RATE_CHANGE)).any():
            raise InputError(
                f"{subject} gives rates from {rates.min():.4g} to {rates.max():.4g} Hz. {advice}"
            )
        rows = np.append(0, np.flatnonzero(pause_seconds) + 1)
        skipped = np.append(0, np.round(pause_seconds[rows[1:] - 1] / period)).astype(np.int64)
        runs = np.column_stack([rows, rows + skipped.cumsum(), np.diff(rows, append=len(times))])
        rate = 1 / period  # rounded times give 359.9997 for 360
        return float(round(rate) if abs(rate / round(rate) - 1) < 2e-4 else rate), runs


def _remove_pauses(times: Floats, outage: float) -> tuple[float, Floats]:
    """Return the mean period without pauses, and the length of the pause after each row.

    Rows are not resampled, so only the mean period keeps later beats at their times.
    """
    clock, steps = fit_clock(times, _MAX_PACKET_SECONDS), np.diff(times)
    interval, pause_seconds = clock.period * clock.packet_size, np.zeros(len(steps))
    pauses = find_pauses(times, clock.period, outage, clock.packet_size)
    pause_seconds[pauses] = steps[pauses] - interval
    stop = np.flatnonzero(steps >= interval / 2).max(initial=0) + 1  # omits the last packet
    return float((steps - pause_seconds)[:stop].mean()), pause_seconds
