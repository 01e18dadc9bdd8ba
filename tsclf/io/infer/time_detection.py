"""Tests of whether a column behaves like time. `recordings` has a code for each row."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Floats, Indices
from tsclf.io.grouping import group_rows
from tsclf.io.time_axis import get_lower_median

_MIN_TICKS = 16
"""A signal can have fewer even steps by chance."""
_EPOCH = 1e8
_DAY = 864e11  # nanoseconds
_YEAR = np.timedelta64(366, "D")


def _compute_steps(times: NDArray[Any], recordings: Indices) -> Floats:
    """Return the differences between consecutive rows of each recording, in file order."""
    order = group_rows(recordings, int(recordings.max()) + 1, None).order
    return np.diff(times[order]).astype(float)[np.diff(recordings[order]) == 0]


def is_ordered(times: NDArray[Any], recordings: Indices, falls_per_recording: int = 0) -> bool:
    """Return whether `times` are monotonic, but for a few rows and `falls_per_recording`."""
    steps = _compute_steps(times, recordings)
    falls, rises = sorted([(steps < 0).sum(), (steps > 0).sum()])
    allowed = max(rises / 10, falls_per_recording * (recordings.max() + 1))
    return not len(steps) or bool(falls < rises and falls <= allowed)


def compute_duplicate_fraction(times: NDArray[Any], recordings: Indices) -> float:
    return float(pd.DataFrame({"time": times, "recording": recordings}).duplicated().mean())


def is_on_grid(times: NDArray[Any]) -> bool:
    """Return whether at least 80% of the steps between the sorted distinct values are equal."""
    steps = np.diff(np.unique(times)).astype(float)
    return len(steps) > 0 and np.isclose(steps, steps.min(), rtol=1e-3, atol=0).mean() >= 0.8


def is_interleaved(recordings: Indices) -> bool:
    return bool((np.diff(recordings) != 0).mean() > 0.3) if len(recordings) > 1 else False


def detect_counter(
    values: Floats, recordings: Indices, times: NDArray[Any] | None, is_named: bool = False
) -> bool | None:
    """Return whether `values` only count rows or time, or None if they change too rarely.

    A counter changes by even amounts at even distances, in rows or in time. It may be constant in
    between, and may reset. If `is_named` like a clock, it only has to increase.
    """
    is_finite = np.isfinite(values)
    values, recordings = values[is_finite], recordings[is_finite]
    if len(values) < 2:
        return None
    times = None if times is None else times[is_finite]
    order = group_rows(recordings, int(recordings.max()) + 1, times).order
    rows = np.arange(len(values))
    views = [(values, np.zeros_like(rows), rows), (values[order], recordings[order], rows)]
    if times is not None:
        views.append((values[order], recordings[order], times[order]))
    slopes = [_compute_slopes(*view) for view in views]
    if is_named and len(slopes[1]) and (slopes[1] > 0).mean() >= 0.8:
        return True
    # A coarse clock has few ticks in many rows.
    min_count = _MIN_TICKS if len(values) < 4 * _MIN_TICKS else _MIN_TICKS // 4
    if not (slopes := [each for each in slopes if len(each) >= min_count]):
        return None
    # A counter with a step of 1 is integral, unless it counts seconds since an epoch.
    is_integral = (values % 1 == 0).all()
    if not (is_integral or abs(values[0]) > _EPOCH) and np.allclose(np.median(np.diff(values)), 1):
        return False
    # A packet counter may skip many values, but then it never decreases.
    for each in slopes:
        min_fraction = 0.7 if is_integral and len(each) >= _MIN_TICKS and (each > 0).all() else 0.9
        if _compute_even_fraction(each, 0.3) >= min_fraction:
            return True
    return False


def _compute_slopes(values: Floats, recordings: Indices, distance: NDArray[Any]) -> Floats:
    """Return each change within a recording, divided by the distance from the previous one."""
    is_start = np.diff(recordings, prepend=-1) != 0
    changes = np.flatnonzero(is_start | (np.diff(values, prepend=np.nan) != 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = np.diff(values[changes]) / np.diff(distance[changes]).astype(float)
    return slopes[~is_start[changes[1:]]]


def _compute_even_fraction(steps: Floats, tolerance: float) -> float:
    median = get_lower_median(steps)
    if not np.isfinite(median):
        return 0
    return float((np.abs(steps - median) <= tolerance * abs(median)).mean())


def count_falls_and_rises(times: NDArray[Any]) -> tuple[int, int]:
    """Rises are the steps in the predominant direction."""
    falls, rises = sorted([(times[1:] < times[:-1]).sum(), (times[1:] > times[:-1]).sum()])
    return int(falls), int(rises)


def has_reset(times: NDArray[Any]) -> bool:
    """Return whether the clock resets within these rows, so that sorting would reorder samples.

    Sorting misplaced rows makes their steps more even. After midnight or an overflow it opens a
    gap, and for a repeated hour it adds uneven steps.
    """
    falls, rises = count_falls_and_rises(times)
    if not falls or 2 * falls > rises:
        return False
    is_undated = times.dtype.kind == "M" and times.max() - np.datetime64(0, "s") < _YEAR
    values = (times.view(np.int64) if times.dtype.kind == "M" else times).astype(float)
    steps = np.diff(values) * np.sign(np.median(np.diff(values)))
    forward, sorted_steps = steps[steps > 0], np.diff(np.sort(values))
    if not len(forward):
        return False
    # A jump back by days comes from files concatenated out of order, and one by half a century
    # from a two-digit year.
    is_datetime, jump = times.dtype.kind == "M", -steps.min()
    is_absolute = _DAY < jump < 18_000 * _DAY if is_datetime else abs(values.min()) > _EPOCH
    opens_gap = 1.5 * forward.max() < sorted_steps.max() and (is_undated or not is_absolute)
    evenness = _compute_even_fraction(forward, 0.25)
    sorted_uneven = len(sorted_steps) * (1 - _compute_even_fraction(sorted_steps, 0.25))
    added_uneven = sorted_uneven - len(forward) * (1 - evenness)
    wraps_around = is_undated and 10 * falls < rises and jump > np.ptp(values) / 2 > _DAY / 5
    return bool(opens_gap or wraps_around or (evenness >= 0.8 and added_uneven > 2 * falls + 1e-6))


def is_increasing(times: NDArray[Any], recordings: Indices) -> bool:
    return bool((_compute_steps(times, recordings) > 0).all())
