"""Differences of consecutive samples, and products of lagged samples."""

import numpy as np

from tsclf.core.jit import borrow, inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    BOOLEAN_PARAMETER,
    KernelFamily,
    build_enum_parameter,
    build_float_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import (
    Aggregate,
    aggregate,
    compute_dot_product,
    compute_quantile,
    sum_pairwise,
)


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_changes(batch.values, batch.series, jobs, np.empty(batch.max_length), out)


def _run_change_quantiles(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_change_quantiles(
        batch.values, batch.sorted_values, batch.series, jobs, np.empty(batch.max_length), out
    )


FAMILY = KernelFamily(
    _run_jobs,
    {
        "mean_change": {},
        "mean_second_derivative_central": {},
        "absolute_sum_of_changes": {},
        "mean_abs_change": {},
        "cid_ce": {"normalize": BOOLEAN_PARAMETER},
        "c3": {"lag": build_integer_parameter(0)},
        "time_reversal_asymmetry_statistic": {"lag": build_integer_parameter(0)},
    },
)
Op = FAMILY.ops
_QUANTILE = build_float_parameter(0, 1)
CHANGE_QUANTILES = KernelFamily(
    _run_change_quantiles,
    {
        "change_quantiles": {
            "ql": _QUANTILE,
            "qh": _QUANTILE,
            "isabs": BOOLEAN_PARAMETER,
            "f_agg": build_enum_parameter(Aggregate),
        }
    },
    shared=("ql", "qh"),
)


@kernel
def _compute_changes(
    values: Floats, series: Records, jobs: Records, work: Floats, out: Floats
) -> None:
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        n = len(x)
        absolute_changes = work[: n - 1]
        for i in range(n - 1):
            absolute_changes[i] = abs(x[i + 1] - x[i])
        total_change, squares = (
            sum_pairwise(absolute_changes),
            compute_dot_product(absolute_changes, absolute_changes),
        )
        for job in jobs:
            value = np.nan
            match job.op:
                case Op.mean_change:
                    value = (x[-1] - x[0]) / (n - 1)
                case Op.mean_second_derivative_central:
                    if n > 2:
                        value = (x[-1] - x[-2] - x[1] + x[0]) / (2 * (n - 2))
                case Op.absolute_sum_of_changes:
                    value = total_change
                case Op.mean_abs_change:
                    value = total_change / (n - 1)
                case Op.cid_ce:
                    scale = record.var if job.normalize else 1.0
                    value = np.sqrt(squares / scale) if scale else 0.0
                case Op.c3 | Op.time_reversal_asymmetry_statistic:
                    terms = work[: max(n - 2 * job.lag, 0)]
                    _compute_lagged_products(x, job.lag, job.op == Op.c3, terms)
                    value = sum_pairwise(terms) / max(len(terms), 1)
            row[job.column] = value


@inner
def _compute_lagged_products(x: Floats, lag: int, is_c3: bool, terms: Floats) -> None:
    shifted, shifted_twice = x[lag:], x[2 * lag :]
    for i in range(len(terms)):
        a, b, c = x[i], shifted[i], shifted_twice[i]
        terms[i] = c * b * a if is_c3 else c * c * b - b * a * a


@kernel
def _compute_change_quantiles(
    values: Floats, sorted_values: Floats, series: Records, jobs: Records, work: Floats, out: Floats
) -> None:
    """Aggregate the differences whose two samples both lie between the quantiles `ql` and `qh`."""
    values, sorted_values, work = borrow(values), borrow(sorted_values), borrow(work)
    for record in series:
        x, sorted_x, row = (
            values[record.start : record.stop],
            sorted_values[record.start : record.stop],
            out[record.row],
        )
        count, is_absolute = 0, False
        for job in jobs:
            if job.is_group_start:
                low, high = compute_quantile(sorted_x, job.ql), compute_quantile(sorted_x, job.qh)
                count, is_absolute = _collect_differences(x, low, high, work), False
            if job.isabs and not is_absolute:
                for i in range(count):
                    work[i] = abs(work[i])
                is_absolute = True
            is_empty = count == 0 or job.ql >= job.qh
            row[job.column] = 0.0 if is_empty else aggregate(work[:count], job.f_agg)


@inner
def _collect_differences(x: Floats, low: float, high: float, differences: Floats) -> int:
    count, was_inside = np.uint64(0), (low <= x[0]) & (x[0] <= high)
    for i in range(len(x) - 1):
        is_inside = (low <= x[i + 1]) & (x[i + 1] <= high)
        differences[count] = x[i + 1] - x[i]
        count += np.uint64(was_inside & is_inside)
        was_inside = is_inside
    return int(np.int64(count))
