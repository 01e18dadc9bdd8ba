"""The unit, sampling period and pauses of timestamps, for tables, label files and streams."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.io import names

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86_400.0}
MIN_STEP_COUNT = 4
"""A rate cannot be measured from fewer steps."""
RATE_TOLERANCE = 0.05
"""Rates within this relative difference are equal."""
UNIT_FROM_RATE = "a step is one sample at the stated rate"

_EPOCH_SECONDS = (3e8, 4e9)  # 1979 to 2096
_MIN_SERIAL_DATE = 20_000  # 1954, in a spreadsheet's count of days
_DOTNET_TICKS = (6.3e17, 6.6e17)  # in 100 ns since the year 1, or else 1990 in nanoseconds
_MAX_PACKET_SIZE = 256
_LOGGING_PERIODS = np.append(
    np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]),
    3600 * np.array([1, 2, 3, 4, 6, 8, 12, 24, 48, 72, 168, 336]),
)


class ClockFit(NamedTuple):
    period: float
    """In the unit of the timestamps. NaN if they never advance."""
    is_even: bool
    packet_size: int = 1
    """The number of rows that a device sends together, with almost equal timestamps."""
    is_exact: bool = False
    """Whether `period` is a step that the timestamps repeat, instead of an estimate."""


def fit_clock(times: NDArray[Any], max_packet_interval: float = 0) -> ClockFit:
    """Fit the sampling period of sorted `times` over their span, excluding pauses.

    A nonzero `max_packet_interval` detects packets that are at most so far apart, or whose rows
    have equal times.
    """
    steps = (times[1:] - times[:-1]).astype(float)
    if len(steps) and 0 < steps.max() <= (1 + 1e-4) * steps.min():  # the fast path
        return ClockFit(float(steps.sum() / len(steps)), True, is_exact=True)
    if max_packet_interval and (fit := _fit_packets(steps, max_packet_interval)):
        return fit
    if not len(steps := steps[steps > 0]):
        return ClockFit(np.nan, False)
    median = get_lower_median(steps)
    near = steps[np.abs(steps - median) <= 0.6 * median]
    is_even = len(near) >= 0.8 * len(steps)
    unpaused = steps[steps <= 3 * median]
    outlier_count = np.count_nonzero(np.abs(unpaused - median) > 1e-3 * median)
    if outlier_count <= min(2, 0.6 * len(unpaused)):
        period = median if outlier_count else unpaused.mean()
        return ClockFit(float(period), is_even, is_exact=True)
    # Rounded or jittered timestamps stay within a period of a straight line. Lost rows do not.
    elapsed = np.cumsum(np.append(0, unpaused))
    rows = np.arange(len(elapsed)) - len(unpaused) / 2
    slope = (rows * elapsed).sum() / (rows * rows).sum()
    if np.ptp(elapsed - slope * rows) < 0.95 * slope:
        return ClockFit(float(slope), len(unpaused) >= 0.8 * len(steps))
    return ClockFit(float(near.mean()), is_even, is_exact=bool((near == median).all()))


def get_lower_median(values: Floats) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def _fit_packets(steps: Floats, max_interval: float) -> ClockFit | None:
    if len(steps) < 2 * MIN_STEP_COUNT:
        return None
    ends = np.flatnonzero(steps > 4 * np.quantile(steps, 0.25))
    if len(ends) < MIN_STEP_COUNT:
        return None
    sizes, intervals = np.diff(ends), np.diff(np.cumsum(steps)[ends])
    size, interval = int(np.median(sizes)), np.median(intervals)
    is_typical = (np.abs(intervals - interval) <= 0.6 * interval) & (np.abs(sizes - size) <= 1)
    inner_step = np.delete(steps, ends).mean()
    is_short = inner_step == 0 or (size <= _MAX_PACKET_SIZE and interval <= max_interval)
    is_distinct = np.median(steps[ends]) >= max(0.5 * interval, 10 * inner_step)
    if not (size > 1 and is_short and is_distinct and is_typical.mean() >= 0.8):
        return None
    is_unpaused = intervals <= 1.75 * interval
    return ClockFit(float(intervals[is_unpaused].sum() / sizes[is_unpaused].sum()), True, size)


def find_pauses(times: NDArray[Any], period: float, outage: float, packet_size: int = 1) -> Indices:
    """Return the index of the row before each step of more than `outage` periods or packets."""
    # The margin keeps a step of exactly `outage` periods from counting through rounding error.
    limit = (outage + 1e-6) * period * packet_size
    return np.flatnonzero((times[1:] - times[:-1]).astype(float) > limit)


def round_rate(rate: float, is_exact: bool = False) -> float:
    """Round a measured 49.98 Hz to 50 Hz, and an estimated 255.97 Hz to 256 Hz."""
    candidates = [float(f"{rate:.2g}"), *([] if is_exact else [float(round(rate))])]
    return next((r for r in candidates if r >= 1 and abs(r / rate - 1) < 0.002), rate)


def infer_epoch_unit(time: float) -> float | None:
    """Return the unit in which `time` is a plausible count since 1970, in seconds."""
    if _DOTNET_TICKS[0] < time < _DOTNET_TICKS[1]:
        return None
    low, high = _EPOCH_SECONDS
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if low < time * unit < high), None)


def infer_time_unit(
    column: str,
    times: NDArray[Any],
    rate: float | None = None,
    window_seconds: float = 0,
    model_unit: float | None = None,
) -> tuple[float | None, str]:
    """Return the seconds per unit of sorted `times`, or None if ambiguous, and the evidence.

    `rate` is the stated sampling rate, `window_seconds` the duration of a window, and `model_unit`
    the unit that a column of this name had in training.
    """
    if times.dtype.kind == "M":
        return 1e-9, "the times are datetimes"
    if unit := names.parse_unit_suffix(column):
        return unit, f"the name {column!r} ends in the unit"
    clock, middle = fit_clock(times), float(times[len(times) // 2])
    period, may_be_seconds = clock.period, not model_unit or (rate and model_unit == 1)
    unit, evidence = None, "neither the name nor the values determine it"
    if epoch_unit := infer_epoch_unit(middle):
        # A microsecond counter has such values too, but its steps are no logging interval.
        seconds = period * epoch_unit
        is_logging = _is_logging_period(seconds) or (seconds < 3600 and (seconds + 1) % 30 <= 2)
        if is_logging or not (clock.is_even and 100 < seconds < 27 * 86_400):
            unit, evidence = epoch_unit, "the values count from 1970"
    elif may_be_seconds and times.dtype.kind == "f" and (times % 1).any():
        is_plausible_in_days = period * 86_400 < 1 or _is_logging_period(period * 86_400)
        may_be_days = middle > _MIN_SERIAL_DATE and is_plausible_in_days
        may_be_milliseconds = period > 2 and window_seconds < 10 * period
        if not (may_be_days or may_be_milliseconds):
            unit, evidence = 1.0, "the values have fractions, like seconds"
    if not (rate and period > 0):
        return (model_unit, "the model") if model_unit and not unit else (unit, evidence)
    implied = 1 / (rate * period)
    for candidate in (*SECONDS_PER_UNIT.values(), 60.0, 3600.0):
        if abs(implied / candidate - 1) <= RATE_TOLERANCE:
            return candidate, f"it gives the stated rate of {rate:g} Hz"
    return (unit, evidence) if unit else (implied, UNIT_FROM_RATE)


def _is_logging_period(seconds: float) -> bool:
    return bool(np.isclose(seconds, _LOGGING_PERIODS, rtol=0.01).any())
