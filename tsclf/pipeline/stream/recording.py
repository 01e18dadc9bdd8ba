"""The state of one id in a stream, and its recovery from clock and sensor faults."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals.limits import MAX_LENGTH
from tsclf.io.assembly import Assembler
from tsclf.io.windows.recordings import Recording
from tsclf.io.windows.signals import Windows
from tsclf.io.windows.timelines import Timeline
from tsclf.pipeline.stream.ordering import FilteredRows, OrderFilter

MAX_BACKLOG_ROWS, MAX_BACKLOG_WINDOWS = 10_000, 50
"""A sensor's rows that may wait for another sensor: the larger of these two limits."""
_BACKLOG_WARNING_FRACTION = 0.2


class SkippedRows(NamedTuple):
    id: str | None
    row_count: int
    reason: str


@dataclass
class Events:
    """The results of a push, which take effect only if all of it succeeds."""

    windows: list[Windows] = field(default_factory=list)
    skipped: list[SkippedRows] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class CuttingError(InputError):
    """The buffered and the new rows of an id give no valid window."""


class StreamRecording:
    """Methods rebind attributes and mutate none, so a shallow copy is an independent state."""

    def __init__(self, assembler: Assembler, id: pa.Array, skips_bad_rows: bool) -> None:
        self._skips_bad_rows = skips_bad_rows
        self._assembler, self._id, self._name = assembler, id, id[0].as_py()
        plan = assembler.plan
        sampling, windowing = plan.schema.sampling, plan.schema.windowing
        self._kinds, self._window = list(plan.sensors), windowing.size or 1
        ratios = [sampling.period_ratios.get(kind or "", 1) for kind in self._kinds]
        outage = windowing.outage * sampling.packet_size
        self._filters = [
            OrderFilter(sampling.period and sampling.period * ratio, self._window / ratio, outage)
            for ratio in (ratios if "time" in plan.fields else ())
        ]
        self._recording = Recording(assembler, id, is_live=True)
        self._min_time: Any = None
        """Rows up to this time are dropped, so that all sensors restart together."""
        self._stalled_sensor: int | None = None
        self._has_dropped_backlog = False
        self.rejected_time: Any = None
        """The end of the latest push that raised `CuttingError`, until a window is complete."""

    def copy(self) -> Self:
        clone = object.__new__(type(self))  # several times faster than copy.copy
        clone.__dict__ = self.__dict__ | {"_recording": self._recording.copy()}
        return clone

    def push(self, sensors: list[Timeline], events: Events) -> None:
        self._validate_gaps(sensors)
        if self.rejected_time is not None:
            times = np.concatenate([rows.times for rows in sensors])
            if not any(times > self.rejected_time) or any(times < self.rejected_time):
                self.rejected_time = None  # a retry must fail like the first attempt
        if not self._filters:
            self._cut_windows(sensors, events)
        else:
            pairs = list(map(OrderFilter.filter_rows, self._filters, sensors, strict=True))
            self._filters = [state for state, _ in pairs]
            self._append_filtered([rows for _, rows in pairs], events)
        self._limit_backlog(events)

    def close(self, events: Events) -> None:
        """Add the last window. An error becomes a warning, so that an id can always be closed."""
        buffered = self._recording.buffered
        try:
            flushed = [order_filter.flush() for order_filter in self._filters]
            if any(flushed):
                empty = [FilteredRows([rows[:0]]) for rows in buffered]
                self._append_filtered([f or e for f, e in zip(flushed, empty, strict=True)], events)
        except InputError as error:
            events.skipped.append(SkippedRows(self._name, sum(map(len, buffered)), str(error)))
        else:
            self._add_last_window(events)

    def _add_last_window(self, events: Events) -> None:
        try:
            events.windows += filter(None, [self._recording.close()])
        except InputError as error:
            row_count = sum(map(len, self._recording.buffered))
            events.skipped.append(SkippedRows(self._name, row_count, str(error)))

    def _validate_gaps(self, sensors: list[Timeline]) -> None:
        """Reject a missing sample on arrival. Once buffered, it would fail every later push."""
        missing = self._assembler.plan.schema.missing
        for rows in sensors if missing.gaps == "refuse" else ():
            is_missing = np.isnan(rows.samples) | np.isin(rows.samples, missing.numeric_sentinels)
            if is_missing.any():
                raise InputError(
                    f"A sample of id {self._name!r} is missing, and the model has "
                    f"{format_option('gaps', 'refuse')}. Fill it, or give "
                    f"{format_option('gaps', 'interpolate')}."
                )

    def _append_filtered(self, sensors: list[FilteredRows], events: Events) -> None:
        for rows in sensors:
            if len(rows.late_times):
                reason = (
                    f"The time {_format_time(rows.late_times[0])} of id {self._name!r} is not "
                    "after its earlier rows. Give the rows of each id in order, and each only once."
                )
                if not self._skips_bad_rows:
                    raise InputError(reason)
                events.skipped.append(SkippedRows(self._name, len(rows.late_times), reason))
            if len(rows.outlier_times):
                reason = (
                    f"The time {_format_time(rows.outlier_times[0])} of id {self._name!r} is far "
                    "from the times of the rows before and after it."
                )
                events.skipped.append(SkippedRows(self._name, len(rows.outlier_times), reason))
        first, *after_resets = zip_longest(*(rows.segments for rows in sensors))
        self._cut_windows(list(first), events)
        for segments in after_resets:
            self._handle_reset(segments, events)

    def _handle_reset(self, segments: Sequence[Timeline | None], events: Events) -> None:
        """`segments` has the rows after the reset, and None for a sensor without a reset."""
        pairs = list(zip(self._recording.buffered, segments, strict=True))
        start = min(new.times[0] for _, new in pairs if new)
        kept, self._min_time = [old[:0] for old, _ in pairs], None
        end = max(new.times[-1] for _, new in pairs if new)
        if self.rejected_time is not None and self.rejected_time > end:  # a time of the old clock
            self.rejected_time = None
        # Without buffered rows, this sensor only follows the earlier reset of another.
        if ends := [old.times[-1] for old, new in pairs if old and new]:
            events.warnings.append(
                f"The time of id {self._name!r} jumps back from {_format_time(ends[0])} to "
                f"{_format_time(start)}. Its recording ends there, and a new one starts."
            )
            self._add_last_window(events)
            self._recording = Recording(self._assembler, self._id, is_live=True)
            midpoint = start + (ends[0] - start) / 2
            kept = [old[: old.times.searchsorted(midpoint)] for old, _ in pairs]
        self._cut_windows([new or old for new, old in zip(segments, kept, strict=True)], events)

    def _cut_windows(self, sensors: list[Timeline], events: Events) -> None:
        if self._min_time is not None:
            sensors = [rows[rows.times.searchsorted(self._min_time, "right") :] for rows in sensors]
        buffered = self._recording.buffered
        try:
            windows = self._recording.push(sensors)
        except InputError as error:
            self._cut_windows(self._recover(error, buffered, sensors, events), events)
            return
        if windows:
            events.windows.append(windows)
            self.rejected_time, self._stalled_sensor, self._has_dropped_backlog = None, None, False

    def _recover(
        self, error: InputError, buffered: list[Timeline], sensors: list[Timeline], events: Events
    ) -> list[Timeline]:
        """Restart if the `buffered` rows cause `error`, and return the rows to try again."""
        if self._stalled_sensor is not None and (resumed := sensors[self._stalled_sensor]):
            self._restart(None)
            self._stalled_sensor = None
            joined = map(Timeline.__add__, buffered, sensors, strict=True)
            return [rows[rows.times.searchsorted(resumed.times[0]) :] for rows in joined]
        if (rejected := self.rejected_time) is None:
            raise CuttingError(str(error)) from None
        events.skipped.append(SkippedRows(self._name, sum(map(len, buffered)), str(error)))
        self._restart(max([rejected, *(rows.times[-1] for rows in buffered if rows)]))
        return sensors

    def _restart(self, min_time: Any) -> None:
        self._recording = Recording(self._assembler, self._id, is_live=True)
        self._min_time, self.rejected_time = min_time, None

    def _limit_backlog(self, events: Events) -> None:
        """Bound the rows that wait for a stalled sensor, or for a clock that hardly advances."""
        sensors = self._recording.buffered
        limit = max(MAX_BACKLOG_ROWS, MAX_BACKLOG_WINDOWS * self._window)
        if self._has_dropped_backlog and not self._filters:
            # Without times, only rows that arrive together can be paired.
            limit = limit if len(sensors[self._stalled_sensor or 0]) else -1
        elif max(map(len, sensors)) <= _BACKLOG_WARNING_FRACTION * limit:
            return
        longest = max(sensors, key=len)
        backlog = (
            len(longest) if len(longest) > MAX_LENGTH + limit else self._count_backlog(longest)
        )
        if backlog > _BACKLOG_WARNING_FRACTION * limit and self._stalled_sensor is None:
            ends = [(bool(len(rows)), *rows.times[-1:]) for rows in sensors]
            self._stalled_sensor = ends.index(min(ends))
            events.warnings.append(
                f"{self._describe_stall()} {backlog:,} rows wait for it, and no window is complete."
            )
        if backlog > limit:
            if not self._has_dropped_backlog:
                events.warnings.append(
                    f"{self._describe_stall()} Over {limit:,} rows wait for it, so the oldest are "
                    "dropped until it resumes."
                )
            self._has_dropped_backlog = True
            self._restart(longest.times[-limit // 2] if self._filters else None)
            self._cut_windows([rows if self._filters else rows[:0] for rows in sensors], events)

    def _count_backlog(self, rows: Timeline) -> int:
        """Count the rows before the newest window, which has more rows if it is downsampled."""
        period = self._assembler.plan.schema.sampling.period
        if not (period and self._filters):
            return max(len(rows) - self._window, 0)
        return int(((rows.times[-1] - rows.times).astype(float) > period * self._window).sum())

    def _describe_stall(self) -> str:
        if len(self._kinds) == 1:
            return f"The clock of id {self._name!r} has stalled."
        kind = self._kinds[self._stalled_sensor or 0]
        return f"The sensor {kind!r} of id {self._name!r} has stalled."


def _format_time(time: Any) -> str:
    return str(pd.Timestamp(time)) if time.dtype.kind == "M" else f"{time:.15g}"
