"""Straight lines fitted to the samples, or to an aggregate of each chunk."""

from enum import IntEnum

import numpy as np

from tsclf.core.jit import borrow, inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_enum_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import Aggregate, aggregate, sum_pairwise

Line = IntEnum("Line", "slope intercept rvalue stderr intercept_stderr pvalue")

_NO_LINE = (np.nan,) * 6


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    hours = batch.hours if Op.linear_trend_timewise in jobs["op"].tolist() else np.empty(0)
    _compute_trends(batch.values, hours, batch.series, jobs, np.empty((2, batch.max_length)), out)
    for job in jobs[jobs["attr"] == Line.pvalue]:  # The kernel wrote Student's t there.
        from scipy.special import stdtr

        points = -(-batch.lengths // max(job["chunk_len"], 1))
        cells = batch.series["row"], job["column"]
        out[cells] = 2 * stdtr(np.maximum(points - 2, 1), -np.abs(out[cells]))


_ATTR = {"attr": build_enum_parameter(Line)}
FAMILY = KernelFamily(
    _run_jobs,
    {
        "linear_trend": _ATTR,
        "linear_trend_timewise": _ATTR,
        "agg_linear_trend": _ATTR
        | {"chunk_len": build_integer_parameter(1), "f_agg": build_enum_parameter(Aggregate)},
    },
    shared=("op", "chunk_len", "f_agg"),
)
Op = FAMILY.ops


@kernel
def _compute_trends(
    values: Floats, hours: Floats, series: Records, jobs: Records, work: Floats, out: Floats
) -> None:
    values, positions, chunks = borrow(values), borrow(work)[0], borrow(work)[1]
    for i in range(len(positions)):
        positions[i] = i
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        line = _NO_LINE
        for job in jobs:
            if job.is_group_start:
                times, targets = positions[: len(x)], x
                if job.op == Op.linear_trend_timewise:
                    times = hours[record.start : record.stop]
                elif job.op == Op.agg_linear_trend:
                    count = (len(x) - 1) // job.chunk_len + 1
                    for k in range(count):
                        start = k * job.chunk_len
                        chunks[k] = aggregate(x[start : start + job.chunk_len], job.f_agg)
                    times, targets = positions[:count], chunks[:count]
                line = _fit_line(times, targets)
            row[job.column] = line[job.attr - 1]


@inner
def _fit_line(times: Floats, targets: Floats) -> tuple[float, float, float, float, float, float]:
    """Return the members of `Line`, with Student's t instead of the p-value."""
    n = len(times)
    time_mean, target_mean = sum_pairwise(times) / n, sum_pairwise(targets) / n
    time_squares, _, cross_products = _sum_products(times, time_mean, targets, target_mean, 0.0)
    if n < 2 or not time_squares > 0:
        return _NO_LINE
    slope = cross_products / time_squares
    # Computed from the residuals, because 1 - r * r cancels on a close fit.
    _, residual_squares, _ = _sum_products(times, time_mean, targets, target_mean, slope)
    r = cross_products / np.sqrt(time_squares * (residual_squares + slope * cross_products))
    if n == 2:
        error, t = 0.0, np.inf if slope else 0.0
    else:
        error = np.sqrt(residual_squares / time_squares / (n - 2)) if r == r else np.nan
        t = slope / error
    return (
        slope,
        target_mean - slope * time_mean,
        r,
        error,
        error * np.sqrt(time_squares / n + time_mean**2),
        t,
    )


@inner(reorder=True)
def _sum_products(
    times: Floats, time_mean: float, targets: Floats, target_mean: float, slope: float
) -> tuple[float, float, float]:
    time_squares = residual_squares = cross_products = 0.0
    for i in range(len(times)):
        t, h = _compute_residual(times[i], time_mean, targets[i], target_mean, slope)
        time_squares, residual_squares, cross_products = (
            time_squares + t * t,
            residual_squares + h * h,
            cross_products + t * h,
        )
    return time_squares, residual_squares, cross_products


@inner
def _compute_residual(
    time: float, time_mean: float, target: float, target_mean: float, slope: float
) -> tuple[float, float]:
    """A separate function, so that the caller's reassociation cannot affect these subtractions."""
    return time - time_mean, (target - target_mean) - slope * (time - time_mean)
