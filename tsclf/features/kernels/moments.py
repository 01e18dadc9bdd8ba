"""Moments and extremes of the samples, and the distribution of their mass over time."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_float_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import compute_dot_product, sum_pairwise


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_moments(batch.values, batch.series, jobs, np.empty(batch.max_length), out)


_PARAMETERLESS = """
    sum_values mean length variance standard_deviation variation_coefficient maximum minimum
    absolute_maximum variance_larger_than_standard_deviation abs_energy root_mean_square skewness
    kurtosis
"""
FAMILY = KernelFamily(
    _run_jobs,
    {name: {} for name in _PARAMETERLESS.split()}
    | {
        "large_standard_deviation": {"r": build_float_parameter()},
        "energy_ratio_by_chunks": {
            "num_segments": build_integer_parameter(1),
            "segment_focus": build_integer_parameter(0),
        },
        "index_mass_quantile": {"q": build_float_parameter()},
    },
)
Op = FAMILY.ops


@kernel
def _compute_moments(
    values: Floats, series: Records, jobs: Records, work: Floats, out: Floats
) -> None:
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        n, deviation, energy = len(x), np.sqrt(record.var), compute_dot_product(x, x)
        mass, mass_index = -1.0, 0
        for job in jobs:
            value = np.nan
            match job.op:
                case Op.sum_values:
                    value = record.sum
                case Op.mean:
                    value = record.mean
                case Op.length:
                    value = n
                case Op.variance:
                    value = record.var
                case Op.standard_deviation:
                    value = deviation
                case Op.variation_coefficient:
                    value = deviation / record.mean if record.mean else np.nan
                case Op.maximum:
                    value = record.max
                case Op.minimum:
                    value = record.min
                case Op.absolute_maximum:
                    value = max(abs(record.min), abs(record.max))
                case Op.variance_larger_than_standard_deviation:
                    value = record.var > deviation
                case Op.large_standard_deviation:
                    value = deviation > job.r * (record.max - record.min)
                case Op.abs_energy:
                    value = energy
                case Op.root_mean_square:
                    value = np.sqrt(energy / n)
                case Op.skewness | Op.kurtosis:
                    if record.max > record.min:
                        value = _compute_shape_moment(
                            x, record.mean, deviation, job.op == Op.kurtosis
                        )
                    elif job.version > 1 and n >= (4 if job.op == Op.kurtosis else 3):
                        value = 0.0
                case Op.energy_ratio_by_chunks:
                    size, remainder = divmod(n, job.num_segments)
                    start = job.segment_focus * size + min(job.segment_focus, remainder)
                    chunk = x[start : start + size + (job.segment_focus < remainder)]
                    value = compute_dot_product(chunk, chunk) / energy
                case Op.index_mass_quantile:
                    if mass < 0:
                        mass = _accumulate_mass(x, work[:n])
                    while mass_index < n and work[mass_index] < job.q:
                        mass_index += 1
                    # tsfresh uses the first sample if none reaches `q`.
                    value = (mass_index % n + 1) / n if mass else np.nan
            row[job.column] = value


@inner(reorder=True)
def _compute_shape_moment(x: Floats, mean: float, deviation: float, is_kurtosis: bool) -> float:
    """Return the adjusted Fisher-Pearson coefficient G1, or G2 if `is_kurtosis`."""
    n, scale = float(len(x)), 1 / deviation
    m1 = m2 = m3 = m4 = 0.0
    for i in range(len(x)):
        z = _standardize(x[i], mean, scale)
        m1, m2, m3, m4 = m1 + z, m2 + z * z, m3 + z * z * z, m4 + z * z * z * z
    mean_error = m1 / n  # the rounding error of `mean`
    m4 += mean_error * (-4 * m3 + mean_error * (6 * m2 - 3 * mean_error * m1))
    m3 += mean_error * (-3 * m2 + 2 * mean_error * m1)
    m2 -= mean_error * m1
    if is_kurtosis:
        excess = n * (n + 1) * m4 / (m2 * m2) - 3 * (n - 1)
        return (n - 1) * excess / ((n - 2) * (n - 3)) if n > 3 else np.nan
    return n * np.sqrt(n - 1) / (n - 2) * m3 / (m2 * np.sqrt(m2)) if n > 2 else np.nan


@inner
def _standardize(value: float, mean: float, scale: float) -> float:
    """A separate function, so that the caller's reassociation cannot affect this subtraction."""
    return (value - mean) * scale


@inner
def _accumulate_mass(x: Floats, fractions: Floats) -> float:
    """Write the cumulative fraction of the absolute sum at each sample, and return that sum."""
    for i in range(len(x)):
        fractions[i] = abs(x[i])
    mass, cumulative_mass = sum_pairwise(fractions), 0.0
    for i in range(len(x)):
        cumulative_mass += fractions[i]
        fractions[i] = cumulative_mass / mass
    return mass
