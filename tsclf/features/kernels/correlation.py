"""Autocorrelations, all from one autocovariance."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_enum_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import Aggregate, aggregate, compute_dot_product

# The variances below which tsfresh treats a series as constant.
_MIN_VARIANCE, _MIN_AGGREGATE_VARIANCE = 1e-8, 1e-10


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_autocorrelations(
        batch.values, batch.series, jobs, np.empty((5, batch.max_length)), out
    )


FAMILY = KernelFamily(
    _run_jobs,
    {
        "autocorrelation": {"lag": build_integer_parameter(0)},
        "agg_autocorrelation": {
            "f_agg": build_enum_parameter(Aggregate),
            "maxlag": build_integer_parameter(1),
        },
        "partial_autocorrelation": {"lag": build_integer_parameter(0)},
    },
)
Op = FAMILY.ops


@kernel
def _compute_autocorrelations(
    values: Floats, series: Records, jobs: Records, work: Floats, out: Floats
) -> None:
    centred, correlation, partial = work[0], work[1], work[2]
    max_lag = max_partial_lag = 0
    for job in jobs:
        if job.op != Op.autocorrelation:
            max_lag = max(max_lag, job.lag, job.maxlag)
        if job.op == Op.partial_autocorrelation:
            max_partial_lag = max(max_partial_lag, job.lag)
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        n = len(x)
        for i in range(n):
            centred[i] = x[i] - record.mean
        squares = compute_dot_product(centred[:n], centred)
        for lag in range(min(max_lag + 1, n)):
            correlation[lag] = (
                compute_dot_product(centred[lag:n], centred) / (n - lag) / (squares / n)
            )
        _solve_levinson(correlation, partial[: min(max_partial_lag + 1, n // 2)], work[3], work[4])
        for job in jobs:
            value = np.nan
            match job.op:
                case Op.autocorrelation:
                    if job.lag < n and record.var > _MIN_VARIANCE:
                        value = compute_dot_product(centred[job.lag : n], centred) / (
                            (n - job.lag) * record.var
                        )
                case Op.agg_autocorrelation:
                    lags = correlation[1 : min(job.maxlag + 1, n)]
                    is_constant = record.var < _MIN_AGGREGATE_VARIANCE or n == 1
                    value = 0.0 if is_constant else aggregate(lags, job.f_agg)
                case Op.partial_autocorrelation:
                    if job.lag < n // 2 and n >= 4:
                        value = partial[job.lag]
            row[job.column] = value


@inner
def _solve_levinson(
    correlation: Floats, partial: Floats, weights: Floats, previous_weights: Floats
) -> None:
    """Fill `partial` by the Durbin-Levinson recursion."""
    error = 1.0
    for k in range(len(partial)):
        if k == 0:
            partial[0] = 1.0
            continue
        residual = correlation[k]
        for j in range(1, k):
            residual -= weights[j] * correlation[k - j]
            previous_weights[j] = weights[j]
        partial[k] = weights[k] = residual / error
        for j in range(1, k):
            weights[j] -= weights[k] * previous_weights[k - j]
        error *= 1 - weights[k] * weights[k]
