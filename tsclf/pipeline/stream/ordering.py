"""Separates the valid rows of one sensor from repeated rows, timestamp outliers and clock resets.

One timestamp cannot tell an outlier from an outage or a reset. The rows after a jump are therefore
pending, until enough rows have followed them or the times return to the earlier sequence.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.io.infer.time_detection import has_reset
from tsclf.io.time_axis import MIN_STEP_COUNT, get_lower_median
from tsclf.io.windows.stream_reader import take_rows
from tsclf.io.windows.timelines import Timeline

_HISTORY_LENGTH = 1024
"""The number of accepted rows whose hashes identify a repeated row."""
_REPLAY_LENGTH = 16
"""A push that contains this many of the newest accepted rows is a retransmission."""
_MAX_CONFIRMATION_COUNT = 5
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class FilteredRows(NamedTuple):
    segments: list[Timeline]
    """The accepted rows. A clock reset precedes each segment after the first."""
    late_times: Any = ()
    """The times of the rows that repeat or overlap accepted rows."""
    outlier_times: Any = ()


@dataclass(frozen=True)
class OrderFilter:
    """An immutable state. `period` is in the unit of the timestamps, and None until it is known."""

    period: float | None
    window_length: float
    """In rows of this sensor."""
    outage: float
    last_time: Any = None
    pending: Timeline | None = None
    history: NDArray[np.uint32] = field(default_factory=lambda: np.empty(0, np.uint32))

    def filter_rows(self, rows: Timeline) -> tuple[Self, FilteredRows]:
        """Return the state after `rows`, and the rows that it releases or rejects."""
        if not len(rows):
            return self, FilteredRows([rows])
        rows = self.pending + rows if self.pending else rows
        times = _convert_to_numbers(rows.times)
        period = self.period or _estimate_period(times)
        max_step = self.outage * period if period else np.inf
        last_time, pending = self.last_time, None
        if self._is_continuous(times, max_step):
            result = FilteredRows([rows])
        elif self._is_continuous(np.sort(times), max_step) and not has_reset(times):
            result = FilteredRows([take_rows(rows, times.argsort())])  # as in a file
        else:
            result, pending = self._classify_rows(rows, max_step, period or 0)
        history = self.history
        for segment in filter(len, result.segments):
            last_time = _convert_to_numbers(segment.times)[-1]
            history = np.concatenate([history, _hash_rows(segment[-_HISTORY_LENGTH:])])
        history = history[-_HISTORY_LENGTH:]
        state = type(self)(period, self.window_length, self.outage, last_time, pending, history)
        return state, result

    def flush(self) -> FilteredRows | None:
        """Resolve the pending rows at the end of the recording."""
        if not self.pending:
            return None
        is_ahead = _convert_to_numbers(self.pending.times) > self.last_time
        accepted = take_rows(self.pending, np.flatnonzero(is_ahead))
        return FilteredRows([accepted], outlier_times=self.pending.times[~is_ahead])

    def _is_continuous(self, times: NDArray[Any], max_step: float) -> bool:
        if self.last_time is not None and not 0 < times[0] - self.last_time <= max_step:
            return False
        if len(times) == 1:
            return True
        steps = times[1:] - times[:-1]
        return bool(steps.min() > 0 and steps.max() <= max_step)

    def _classify_rows(
        self, rows: Timeline, max_step: float, period: float
    ) -> tuple[FilteredRows, Timeline | None]:
        times, hashes = _convert_to_numbers(rows.times).tolist(), _hash_rows(rows).tolist()
        max_lateness = max(self.window_length, self.outage) * period
        # No window is complete after half its rows, so pending rows delay no prediction.
        confirmation_count = min(max(self.window_length // 2, 2), _MAX_CONFIRMATION_COUNT)
        seen = set(self.history.tolist())
        newest = self.history[-_REPLAY_LENGTH:].tolist()
        is_replay = len(newest) == _REPLAY_LENGTH and set(newest) <= set(hashes)
        last = -np.inf if self.last_time is None else self.last_time.item()
        segments: list[list[int]] = [[]]
        ahead: list[int] = []  # the pending rows after a forward jump
        behind: list[int] = []
        late: list[int] = []
        outliers: list[int] = []
        for index, time in enumerate(times):
            continues_reset = bool(behind) and 0 < time - times[behind[-1]] <= max_step
            is_behind = time <= last or continues_reset
            is_repeated = is_replay or hashes[index] in seen or time >= last - max_lateness
            is_pending = any(time == times[other] for other in ahead + behind)
            if is_pending or (is_behind and is_repeated and not continues_reset):
                late.append(index)
                continue
            if not is_behind:
                outliers += behind
                behind = []
            run = behind if is_behind else ahead
            while run and times[run[-1]] > time:
                outliers.append(run.pop())
            is_adjacent = 0 < time - (times[run[-1]] if run else last) <= max_step
            run.append(index)
            is_next = len(run) == 1 and (is_adjacent or last == -np.inf)
            if is_next or len(run) >= confirmation_count * (1 if is_adjacent else 2):
                if is_behind:
                    segments.append([])
                    outliers += ahead
                segments[-1] += run
                seen.update(hashes[other] for other in run)
                last, ahead, behind = time, [], []
        pending = sorted(ahead + behind)
        accepted = [take_rows(rows, indices) for indices in segments]
        result = FilteredRows(accepted, rows.times[late], rows.times[outliers])
        return result, take_rows(rows, pending) if pending else None


def _convert_to_numbers(times: NDArray[Any]) -> NDArray[Any]:
    return times.view(np.int64) if times.dtype.kind == "M" else times


def _estimate_period(times: NDArray[Any]) -> float | None:
    steps = np.diff(times).astype(float)
    return get_lower_median(steps[steps > 0]) if (steps > 0).sum() >= MIN_STEP_COUNT else None


def _hash_rows(rows: Timeline) -> NDArray[np.uint32]:
    """Hash the time and samples of each row, since a reset repeats times with other samples."""
    bits = np.concatenate([rows.times.view(np.uint64)[None], rows.samples.view(np.uint64)])
    bits ^= bits >> 32
    return ((bits.sum(axis=0) * _HASH_MULTIPLIER) >> 32).astype(np.uint32)
