"""Cutting recordings into windows, at once or incrementally."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tsclf.core.errors import InputError, format_option, format_values, warn
from tsclf.io.assembly import Assembler
from tsclf.io.infer.inputs import Input
from tsclf.io.infer.label_alignment import DataAxis, Extent, align_labels, make_mismatch_error
from tsclf.io.infer.label_file import format_keys
from tsclf.io.infer.plan import ReadPlan
from tsclf.io.windows.cutting import Cutter, WindowSpans
from tsclf.io.windows.signals import Windows
from tsclf.io.windows.timelines import Timeline, build_timelines


class OutOfOrderError(Exception):
    """A recording goes back in time, so it must be sorted in full."""


@dataclass(frozen=True)
class WindowingSummary:
    """What cutting left out, and the time range of each recording if there is a label file."""

    unused_row_count: int = 0
    short_ids: tuple[str, ...] = ()
    """The recordings without any window."""
    extents: tuple[Extent, ...] = ()

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, name) + value for name, value in vars(other).items()))

    @property
    def notes(self) -> Counter[str]:
        return +Counter({"rows in no window": self.unused_row_count})


def _make_cutter(assembler: Assembler, id: Any, is_live: bool = False) -> Cutter:
    plan = assembler.plan
    has_times, has_last_window = "time" in plan.fields, plan.model.windowing.has_last_window
    name = f"id {id} of {plan.name}"
    return Cutter(plan.schema, list(plan.sensors), name, has_times, has_last_window, is_live)


def _count_covered_rows(spans: WindowSpans, first_row: int = 0) -> int:
    """Count the rows of the first sensor, from `first_row` on, that are in a window."""
    lows, highs = spans.lows[0], spans.highs[0]
    return int((highs - np.maximum(lows, np.concatenate([[first_row], highs[:-1]]))).sum())


def _measure_extent(id: str, times: NDArray[Any], earlier: Extent | None = None) -> Extent:
    values = times.astype(float, copy=False)
    earlier = earlier or Extent(id, values[0], values[0], 0, 0)
    max_step = np.diff(values).max(initial=max(earlier.max_step, values[0] - earlier.last))
    return Extent(id, earlier.first, values[-1], earlier.row_count + len(values), max_step)


def split_recordings(rows: pa.Table, assembler: Assembler) -> tuple[Windows, WindowingSummary]:
    """Cut recordings whose rows are all in `rows`."""
    ids, sensors, bounds = build_timelines(rows, assembler)
    cuts, short_ids, extents = {}, [], []
    for index, id in enumerate(format_keys(ids)):
        ranges = bounds[:, index : index + 2]
        times = [sensor.times[a:b] for sensor, (a, b) in zip(sensors, ranges, strict=True)]
        if assembler.plan.labels and len(times[0]):
            extents.append(_measure_extent(id, times[0]))
        if spans := _make_cutter(assembler, id).cut(times, is_last=True):
            cuts[index] = bounds[:, index], spans
        else:
            short_ids.append(id)
    unused = len(sensors[0]) - sum(_count_covered_rows(spans) for _, spans in cuts.values())
    windows = Windows.from_spans(sensors, ids.take(np.array([*cuts], np.int64)), [*cuts.values()])
    return windows, WindowingSummary(unused, tuple(short_ids), tuple(extents))


class Recording:
    """One recording, cut incrementally. `buffered` has only the rows that later windows need."""

    def __init__(self, assembler: Assembler, id: pa.Array, is_live: bool = False) -> None:
        self._id, self._cutter = id, _make_cutter(assembler, id[0], is_live)
        self.buffered: list[Timeline] = []
        self._row_counts = [0] * len(assembler.plan.sensors)
        self._covered_count = self._covered_stop = 0
        self._has_labels = assembler.plan.labels is not None
        self._extents: tuple[Extent, ...] = ()

    def copy(self) -> Self:
        """Return a snapshot, which later pushes to either object do not affect."""
        snapshot = copy.copy(self)
        snapshot._cutter = copy.copy(self._cutter)
        return snapshot

    def push(self, sensors: list[Timeline]) -> Windows | None:
        """Return the windows that these rows of each sensor complete."""
        pairs = list(zip(sensors, self._row_counts, strict=True))
        if not self._cutter.has_times:
            sensors = [replace(rows, times=rows.times + count) for rows, count in pairs]
        for buffered, rows in zip(self.buffered, sensors, strict=False):
            if len(buffered) and len(rows) and rows.times[0] <= buffered.times[-1]:
                raise OutOfOrderError(rows.times[0])
        self._row_counts = [count + len(rows) for rows, count in pairs]
        if self._has_labels and len(times := sensors[0].times):
            self._extents = (_measure_extent(format_keys(self._id)[0], times, *self._extents),)
        self.buffered = [a + b for a, b in zip(self.buffered, sensors, strict=False)] or sensors
        return self._cut(is_last=False)

    def close(self) -> Windows | None:
        return self._cut(is_last=True)

    @property
    def losses(self) -> WindowingSummary:
        short_ids = () if self._covered_count else (str(self._id[0]),)
        return WindowingSummary(self._row_counts[0] - self._covered_count, short_ids, self._extents)

    def _cut(self, is_last: bool) -> Windows | None:
        sensors = self.buffered
        spans = self._cutter.cut([rows.times for rows in sensors], is_last)
        self.buffered = [rows[n:] for rows, n in zip(sensors, self._cutter.keep, strict=True)]
        if spans:
            self._covered_count += _count_covered_rows(spans, self._covered_stop)
            self._covered_stop = spans.highs[0, -1]
        self._covered_stop -= self._cutter.keep[0]
        return spans and Windows.from_spans(
            sensors, self._id, [(np.zeros(len(sensors), np.int64), spans)]
        )


def split_incrementally(
    pieces: Iterator[pa.Table], assembler: Assembler
) -> Iterator[tuple[Windows | None, WindowingSummary]]:
    """Cut one recording whose pieces are in time order."""
    recording = None
    for rows in filter(len, pieces):
        ids, sensors, _ = build_timelines(rows, assembler, is_complete=False)
        recording = recording or Recording(assembler, ids)
        yield recording.push(sensors), WindowingSummary()
    if recording:
        yield recording.close(), recording.losses


def align_windows(
    input: Input, assembler: Assembler, losses: WindowingSummary, window_count: int
) -> tuple[Assembler, DataAxis]:
    """Check that there are windows, and return an assembler with labels aligned to them."""
    plan, time = assembler.plan, assembler.plan.fields.get("time")
    size, rate = plan.schema.windowing.size, plan.schema.sampling.rate
    if not window_count:
        suspects = ("id", "time", "time_unit", "outage") if plan.is_long else ("layout", "axes")
        raise InputError(
            f"{plan.name} has no run of {size:,} samples{f' at {rate:.4g} Hz' if rate else ''} "
            f"without an outage in its {len(losses.short_ids):,} recording(s). Shorten "
            f"{format_option('window')}, or check {', '.join(map(format_option, suspects))}."
        )
    if ids := losses.short_ids:
        warn(
            f"{len(ids):,} recording(s) have no run of {size:,} samples, and so no window: "
            f"{format_values(ids)}. A shorter {format_option('window')} would cover them."
        )
    unit = plan.schema.sampling.period_unit
    has_ids = plan.schema.roles.id not in (None, "none") or bool(input.path_fields)
    extents = losses.extents
    if "local" in plan.fields:  # the labels have no zone, and are compared with local times
        offsets = (pd.Timestamp(int(e.first), tz=plan.zone).utcoffset() for e in extents)
        shifts = zip(extents, (1e9 * offset.total_seconds() for offset in offsets), strict=True)
        extents = tuple(e._replace(first=e.first + n, last=e.last + n) for e, n in shifts)
    axis = DataAxis(time.form if time else None, unit, extents, input, has_ids)
    labels = plan.labels and align_labels(plan.labels, axis, plan.options)
    return replace(assembler, plan=replace(plan, labels=labels)), axis


def make_empty_error(plan: ReadPlan, axis: DataAxis) -> InputError:
    if plan.labels:
        return make_mismatch_error(plan.labels, axis)
    return InputError(
        f"No window of {plan.name} has samples and a label in its last row. Fill the label of "
        f"every row, or give the rows at which it changes as a file with {format_option('labels')}."
    )
