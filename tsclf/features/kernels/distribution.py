"""Features of the sorted samples: quantiles, duplicate values and leading digits."""

from functools import cache

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_float_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import compute_quantile

_MIN_EXPONENT = -324
_BENFORD = np.log10(1 + 1 / np.arange(1, 10))
_BENFORD = (_BENFORD - _BENFORD.mean()) / np.linalg.norm(_BENFORD - _BENFORD.mean())


@cache
def _build_digit_boundaries() -> Floats:
    """Return 1e-324, 2e-324 ... 9e308 as parsed, so that 0.3 has the leading digit 3."""
    return np.array([float(f"{d}e{e}") for e in range(_MIN_EXPONENT, 309) for d in range(1, 10)])


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_distribution(batch.sorted_values, batch.series, jobs, _build_digit_boundaries(), out)


_PARAMETERLESS = """
    median benford_correlation has_duplicate ratio_value_number_to_time_series_length
    percentage_of_reoccurring_values_to_all_values sum_of_reoccurring_values
    percentage_of_reoccurring_datapoints_to_all_datapoints sum_of_reoccurring_data_points
"""
FAMILY = KernelFamily(
    _run_jobs,
    {name: {} for name in _PARAMETERLESS.split()}
    | {
        "quantile": {"q": build_float_parameter(0, 1)},
        "symmetry_looking": {"r": build_float_parameter()},
        "mean_n_absolute_max": {"number_of_maxima": build_integer_parameter(1)},
    },
)
Op = FAMILY.ops


@kernel
def _compute_distribution(
    values: Floats, series: Records, jobs: Records, digit_boundaries: Floats, out: Floats
) -> None:
    for record in series:
        sorted_values, row = values[record.start : record.stop], out[record.row]
        n = len(sorted_values)
        median = (
            sorted_values[n // 2]
            if n % 2
            else (sorted_values[n // 2 - 1] + sorted_values[n // 2]) / 2
        )
        distinct, repeated, sum_of_repeated, sum_of_repeats = 0, 0, 0.0, 0.0
        for job in jobs:
            value = np.nan
            if not distinct and Op.has_duplicate <= job.op <= Op.sum_of_reoccurring_data_points:
                distinct, repeated, sum_of_repeated, sum_of_repeats = _count_duplicates(
                    sorted_values
                )
            match job.op:
                case Op.median:
                    value = median
                case Op.quantile:
                    value = compute_quantile(sorted_values, job.q)
                case Op.symmetry_looking:
                    value = abs(record.mean - median) < job.r * (record.max - record.min)
                case Op.has_duplicate:
                    value = distinct < n
                case Op.ratio_value_number_to_time_series_length:
                    value = distinct / n
                case Op.percentage_of_reoccurring_values_to_all_values:
                    value = repeated / distinct
                case Op.percentage_of_reoccurring_datapoints_to_all_datapoints:
                    value = (n - distinct + repeated) / n
                case Op.sum_of_reoccurring_values:
                    value = sum_of_repeated
                case Op.sum_of_reoccurring_data_points:
                    value = sum_of_repeated + sum_of_repeats
                case Op.mean_n_absolute_max:
                    if n > job.number_of_maxima or (n == job.number_of_maxima and job.version > 1):
                        value = _compute_mean_of_largest(sorted_values, job.number_of_maxima)
                case Op.benford_correlation:
                    value = _compute_benford_correlation(sorted_values, digit_boundaries)
            row[job.column] = value


@inner
def _count_duplicates(sorted_values: Floats) -> tuple[int, int, float, float]:
    """Return the distinct count, the count and sum of recurring values, and the repeats' sum."""
    distinct, repeated, sum_of_repeated, sum_of_repeats = len(sorted_values), 0, 0.0, 0.0
    was_repeat = False
    for i in range(len(sorted_values) - 1):
        is_repeat = sorted_values[i] == sorted_values[i + 1]
        is_first = is_repeat > was_repeat
        distinct -= is_repeat
        repeated += is_first
        sum_of_repeated += sorted_values[i] * is_first
        sum_of_repeats += sorted_values[i] * is_repeat
        was_repeat = is_repeat
    return distinct, repeated, sum_of_repeated, sum_of_repeats


@inner
def _compute_mean_of_largest(sorted_values: Floats, count: int) -> float:
    low, high, result = 0, len(sorted_values) - 1, 0.0
    for _ in range(count):
        is_low = -sorted_values[low] > sorted_values[high]
        result += abs(sorted_values[low] if is_low else sorted_values[high])
        low, high = low + is_low, high - 1 + is_low
    return result / count


@inner
def _compute_benford_correlation(sorted_values: Floats, digit_boundaries: Floats) -> float:
    counts, index = np.zeros(9), -1
    for i in range(len(sorted_values)):
        magnitude = abs(sorted_values[i])
        if magnitude > 0:
            if index < 0:
                index = 9 * max(int(np.log10(magnitude)) - _MIN_EXPONENT, 0)
            while digit_boundaries[index] > magnitude:
                index -= 1
            while digit_boundaries[index + 1] <= magnitude:
                index += 1
            counts[index % 9] += 1
    mean = product = squares = 0.0
    for digit in range(9):
        mean += counts[digit]
    for digit in range(9):
        centred = counts[digit] - mean / 9
        product += centred * _BENFORD[digit]
        squares += centred * centred
    return product / np.sqrt(squares)
