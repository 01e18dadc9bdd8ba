"""Regressions of a series on its lagged values: AR coefficients and the Dickey-Fuller test."""

import math
from enum import IntEnum

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    KernelParameter,
    build_enum_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.least_squares import (
    BLOCK_ROWS,
    drop_dependent,
    solve,
    solve_inverse_row,
    update_triangle,
)

Result = IntEnum("Result", "teststat pvalue usedlag")

_AIC, _BIC, _T_STAT, _MAX_LAG = range(4)
_LAG_CRITERIA = {"aic": _AIC, "bic": _BIC, "t-stat": _T_STAT}
_CRITICAL_T = 1.6448536269514722  # the normal distribution's 95% point
_SINGULAR_VALUE_CUTOFF = 1e-15
_RESIDUAL_TOLERANCE = 1e-26  # relative to the total sum of squares
_MAX_TRIANGLE_CELLS = 4_000_000


def _run_ar(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    for order in set(jobs["k"].tolist()):
        order_jobs = jobs[(jobs["k"] == order) & (jobs["coeff"] <= order)]
        # For a series that is too short for the model, version 1 gives 0 as the last coefficient.
        short_count = int(np.searchsorted(batch.lengths, 2 * order + 1))
        if short_count:
            is_zero = (order_jobs["coeff"] == order) & (order_jobs["version"] == 1)
            out[batch.series["row"][:short_count, None], order_jobs["column"][is_zero]] = 0.0
        chunk_size = max(_MAX_TRIANGLE_CELLS // (order + 2) ** 2, 1)
        for first in range(short_count, len(batch), chunk_size):
            series = batch.series[first : first + chunk_size]
            triangles = np.zeros((len(series), order + 2, order + 2))
            _regress_on_lags(batch.values, series, triangles)
            solutions = solve(triangles, np.full(len(series), _SINGULAR_VALUE_CUTOFF))
            out[series["row"][:, None], order_jobs["column"]] = solutions[:, order_jobs["coeff"]]


def _run_dickey_fuller(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_dickey_fuller(batch.values, batch.series, jobs, out)


AR = KernelFamily(
    _run_ar,
    {"ar_coefficient": {"k": build_integer_parameter(1), "coeff": build_integer_parameter(0)}},
)
_AUTOLAG = KernelParameter(
    lambda value: value is None or str(value).lower() in _LAG_CRITERIA,
    int,
    lambda value: _MAX_LAG if value is None else _LAG_CRITERIA[value.lower()],
)
DICKEY_FULLER = KernelFamily(
    _run_dickey_fuller,
    {"augmented_dickey_fuller": {"autolag": _AUTOLAG, "attr": build_enum_parameter(Result)}},
    shared=("autolag",),
)


@kernel
def _regress_on_lags(values: Floats, series: Records, triangles: Floats) -> None:
    """Columns: 1, x[t - 1] to x[t - order], and x[t]. They are centred during the reduction."""
    columns = triangles.shape[1]
    order, block = columns - 2, np.empty((columns, BLOCK_ROWS))
    for s in range(len(series)):
        record, triangle = series[s], triangles[s]
        for start in range(record.start + order, record.stop, BLOCK_ROWS):
            rows = min(BLOCK_ROWS, record.stop - start)
            for j in range(columns):
                lagged, column, mean = values[start - j % (order + 1) :], block[j], record.mean
                for i in range(rows):
                    column[i] = lagged[i] - mean if j else 1.0
            update_triangle(triangle, block, columns, rows)
        drop_dependent(triangle, block, columns)
        for j in range(1, columns):
            triangle[0, j] += record.mean * triangle[0, 0]


@kernel
def _compute_dickey_fuller(values: Floats, series: Records, jobs: Records, out: Floats) -> None:
    """Columns: 1, the level x[t - 1], the lagged differences, and x[t] - x[t - 1]."""
    size = _compute_max_lag(series[-1].stop - series[-1].start) + 4
    block, row = np.empty((size, BLOCK_ROWS)), np.empty(size)
    search, final = np.empty((size, size)), np.empty((size, size))
    for record in series:
        x = values[record.start : record.stop]
        n, max_lag = len(x), _compute_max_lag(len(x))
        if max_lag < 0 or record.min == record.max or not record.var < np.inf:
            continue
        search.fill(0.0)
        _add_differences(x, record.mean, max_lag, max_lag + 1, n, search, block)
        statistic, lags = np.nan, 0
        for job in jobs:
            if job.is_group_start:
                lags = _choose_lags(search, max_lag, n - 1 - max_lag, job.autolag)
                # The chosen model has the leading columns, and more rows because it has fewer lags.
                _copy_submodel(search, max_lag + 2, lags + 2, final)
                _add_differences(x, record.mean, lags, lags + 1, max_lag + 1, final, block)
                statistic = _compute_level_t_statistic(final, lags + 2, n - 1 - lags, x[lags], row)
            value = statistic if job.attr == Result.teststat else float(lags)
            out[record.row, job.column] = (
                _compute_p_value(statistic) if job.attr == Result.pvalue else value
            )


@inner
def _compute_max_lag(n: int) -> int:
    """Schwert's rule."""
    return min(n // 2 - 2, math.ceil(12 * (n / 100) ** 0.25))


@inner
def _add_differences(
    x: Floats, mean: float, lags: int, first: int, last: int, triangle: Floats, block: Floats
) -> None:
    """Add the observations for t from `first` to `last` - 1."""
    for start in range(first, last, BLOCK_ROWS):
        rows = min(BLOCK_ROWS, last - start)
        level = x[start - 1 :]
        for i in range(rows):
            block[0, i], block[1, i] = 1.0, level[i] - mean
        for lag in range(lags + 1):
            lagged, column = x[start - lag - 1 :], block[lag + 1 if lag else lags + 2]
            for i in range(rows):
                column[i] = lagged[i + 1] - lagged[i]
        update_triangle(triangle, block, lags + 3, rows)
    drop_dependent(triangle, block, lags + 3)


@inner
def _compute_residual_sum(triangle: Floats, target: int, size: int) -> float:
    """The residual sum of squares of the model of the first `size` columns."""
    result = total_sum = 0.0
    for j in range(target + 1):
        total_sum += triangle[j, target] * triangle[j, target]
        result += triangle[j, target] * triangle[j, target] if j >= size else 0.0
    return result if result > _RESIDUAL_TOLERANCE * total_sum else 0.0


@inner
def _compute_rank(triangle: Floats, size: int) -> int:
    rank = 0
    for j in range(size):
        rank += triangle[j, j] != 0
    return rank


@inner
def _choose_lags(triangle: Floats, max_lag: int, rows: int, method: int) -> int:
    if method == _MAX_LAG:
        return max_lag
    chosen, min_criterion = 0, np.inf
    for lags in range(max_lag + 1):
        residual_sum, rank = (
            _compute_residual_sum(triangle, max_lag + 2, lags + 2),
            _compute_rank(triangle, lags + 2),
        )
        if method == _T_STAT:
            t = triangle[lags + 1, max_lag + 2] / np.sqrt(residual_sum / (rows - rank))
            chosen = lags if abs(t) >= _CRITICAL_T else chosen
        else:
            criterion = rows * np.log(residual_sum) + rank * (
                2.0 if method == _AIC else np.log(rows)
            )
            if criterion < min_criterion:
                chosen, min_criterion = lags, criterion
    return chosen


@inner
def _copy_submodel(triangle: Floats, target: int, size: int, submodel: Floats) -> None:
    for j in range(size + 1):
        for k in range(size):
            submodel[j, k] = triangle[j, k]
        submodel[j, size] = triangle[j, target]
    submodel[size, size] = np.sqrt(_compute_residual_sum(triangle, target, size))


@inner
def _compute_level_t_statistic(
    triangle: Floats, size: int, rows: int, level: float, row: Floats
) -> float:
    """A constant level replaces the intercept column."""
    is_constant = triangle[1, 1] == 0
    coefficient, unit_variance = solve_inverse_row(triangle, size, 0 if is_constant else 1, row)
    residual_variance = _compute_residual_sum(triangle, size, size) / (
        rows - _compute_rank(triangle, size)
    )
    is_rounding = (
        coefficient * coefficient / unit_variance
        <= _RESIDUAL_TOLERANCE * _compute_residual_sum(triangle, size, 0)
    )
    t = (0.0 if is_rounding else coefficient) / np.sqrt(unit_variance * residual_variance)
    return t * level / abs(level) if is_constant else t


@inner
def _compute_p_value(t: float) -> float:
    """MacKinnon's (1994) approximation, for one series and a constant."""
    if t > 2.74 or t < -18.83:
        return 1.0 if t > 0 else 0.0
    if t <= -1.61:
        z = 2.1659 + t * (1.4412 + t * 0.038269)
    else:
        z = 1.7339 + t * (0.93202 + t * (-0.12745 + t * -0.010368))
    return 0.5 * math.erfc(-z / np.sqrt(2.0))
