"""Counts and positions of the samples that meet a condition."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_float_parameter,
    build_integer_parameter,
)


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_counts(batch.values, batch.series, jobs, np.empty(batch.max_length, np.int64), out)


_PARAMETERLESS = """
    count_above_mean count_below_mean has_duplicate_max has_duplicate_min
    longest_strike_above_mean longest_strike_below_mean first_location_of_maximum
    first_location_of_minimum last_location_of_maximum last_location_of_minimum
"""
FAMILY = KernelFamily(
    _run_jobs,
    {name: {} for name in _PARAMETERLESS.split()}
    | {
        "count_above": {"t": build_float_parameter()},
        "count_below": {"t": build_float_parameter()},
        "value_count": {"value": build_float_parameter()},
        "range_count": {"min": build_float_parameter(), "max": build_float_parameter()},
        "ratio_beyond_r_sigma": {"r": build_float_parameter()},
        "number_crossing_m": {"m": build_float_parameter()},
        "number_peaks": {"n": build_integer_parameter(1)},
    },
)
Op = FAMILY.ops


@kernel
def _compute_counts(
    values: Floats, series: Records, jobs: Records, peaks: Indices, out: Floats
) -> None:
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        n, support, peak_count = len(x), 0, 0
        for job in jobs:
            value = np.nan
            match job.op:
                case Op.count_above_mean:
                    value = n - _count_in_range(x, -np.inf, record.mean)
                case Op.count_below_mean:
                    value = n - _count_in_range(x, record.mean, np.inf)
                case Op.count_above:
                    value = _count_in_range(x, job.t, np.inf) / n
                case Op.count_below:
                    value = _count_in_range(x, -np.inf, job.t) / n
                case Op.value_count:
                    value = _count_in_range(x, job.value, job.value)
                case Op.range_count:
                    value = _count_in_range(x, job.min, np.nextafter(job.max, -np.inf))
                case Op.has_duplicate_max | Op.has_duplicate_min:
                    extreme = record.max if job.op == Op.has_duplicate_max else record.min
                    value = _count_in_range(x, extreme, extreme) > 1
                case Op.longest_strike_above_mean | Op.longest_strike_below_mean:
                    sign = 1.0 if job.op == Op.longest_strike_above_mean else -1.0
                    value = _find_longest_run(x, record.mean, sign)
                case Op.first_location_of_maximum | Op.first_location_of_minimum:
                    extreme = record.max if job.op == Op.first_location_of_maximum else record.min
                    value = _find_first_and_last(x, extreme)[0] / n
                case Op.last_location_of_maximum | Op.last_location_of_minimum:
                    extreme = record.max if job.op == Op.last_location_of_maximum else record.min
                    value = 1 - (n - 1 - _find_first_and_last(x, extreme)[1]) / n
                case Op.ratio_beyond_r_sigma:
                    value = _count_outliers(x, record.mean, job.r * np.sqrt(record.var)) / n
                case Op.number_crossing_m:
                    value = _count_crossings(x, job.m)
                case Op.number_peaks:
                    while support < job.n and (peak_count or not support):
                        support += 1
                        peak_count = _filter_peaks(x, peaks, peak_count, support)
                    value = peak_count
            row[job.column] = value


@inner
def _count_in_range(x: Floats, low: float, high: float) -> int:
    count = 0
    for i in range(len(x)):
        count += (low <= x[i]) & (x[i] <= high)
    return count


@inner
def _count_outliers(x: Floats, mean: float, max_distance: float) -> int:
    count = 0
    for i in range(len(x)):
        count += abs(x[i] - mean) > max_distance
    return count


@inner
def _count_crossings(x: Floats, level: float) -> int:
    count = 0
    for i in range(len(x) - 1):
        count += (x[i] > level) != (x[i + 1] > level)
    return count


@inner
def _find_longest_run(x: Floats, mean: float, sign: float) -> int:
    max_run_length = run = 0
    for i in range(len(x)):
        run = (run + 1) * (sign * x[i] > sign * mean)
        max_run_length = max(max_run_length, run)
    return max_run_length


@inner
def _find_first_and_last(x: Floats, value: float) -> tuple[int, int]:
    """Return the first and the last index of `value`."""
    first, last = len(x), 0
    for i in range(len(x)):
        first = min(first, i if x[i] == value else len(x))
        last = max(last, i if x[i] == value else 0)
    return first, last


@inner
def _filter_peaks(x: Floats, peaks: Indices, count: int, support: int) -> int:
    """Keep the peaks of `support` - 1 that also exceed the samples at distance `support`."""
    kept_count = 0
    for k in range(count if support > 1 else len(x)):
        i = peaks[k] if support > 1 else k
        if support <= i < len(x) - support:
            peaks[kept_count] = i
            kept_count += (x[i] > x[i - support]) & (x[i] > x[i + support])
    return kept_count
