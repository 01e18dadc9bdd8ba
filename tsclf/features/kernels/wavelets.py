"""Single coefficients of the continuous wavelet transform, each one dot product."""

from functools import cache

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    KernelParameter,
    build_float_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import compute_dot_product


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    taps = _build_wavelet_taps(tuple(jobs["w"][jobs["is_group_start"]].tolist()))
    _compute_coefficients(batch.values, batch.series, jobs, taps, out)


# `widths` affects only the column name.
_WIDTHS = KernelParameter(lambda value: isinstance(value, tuple), bool, bool)
FAMILY = KernelFamily(
    _run_jobs,
    {
        "cwt_coefficients": {
            "w": build_float_parameter(0.125, 10_000),
            "coeff": build_integer_parameter(0),
            "widths": _WIDTHS,
        }
    },
    shared=("w",),
)


@cache
def _build_wavelet_taps(widths: tuple[float, ...]) -> Floats:
    """For each width, return PyWavelets' weights of the samples that affect a coefficient."""
    import pywt

    weights = []
    for width in widths:
        impulse = np.zeros(2 * _compute_radius(width) + 1)
        impulse[_compute_radius(width)] = 1
        # PyWavelets has changed its default precision before, and a feature must not change.
        weights.append(pywt.cwt(impulse, [width], "mexh", precision=12)[0][0, ::-1])
    return np.concatenate(weights)


@inner
def _compute_radius(width: float) -> int:
    return int(8 * width) + 2


@kernel
def _compute_coefficients(
    values: Floats, series: Records, jobs: Records, taps: Floats, out: Floats
) -> None:
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        radius = stop = 0
        for job in jobs:
            if job.is_group_start:
                radius = _compute_radius(job.w)
                stop += 2 * radius + 1
            if job.coeff < len(x):
                first, last = max(job.coeff - radius, 0), job.coeff + radius + 1
                row[job.column] = compute_dot_product(x[first:last], taps[stop - (last - first) :])
