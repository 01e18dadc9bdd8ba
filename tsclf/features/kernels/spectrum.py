"""The Fourier transform of the whole series, and Welch's estimate of its power."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_enum_parameter,
    build_integer_parameter,
)
from tsclf.features.kernels.sums import find_extremes, sum_pairwise
from tsclf.features.kernels.symbols import compute_binned_entropy

Part = IntEnum("Part", "real imag abs angle")
Moment = IntEnum("Moment", "centroid variance skew kurtosis")

_SEGMENT_LENGTH = 256


def _transform(batch: SeriesBatch, values: Floats, sizes: Indices, counts: Indices) -> NDArray[Any]:
    """Return the concatenated real FFTs of `counts[i]` segments of `sizes[i]` samples each."""
    spectra = np.empty(counts @ (sizes // 2 + 1), np.complex128)
    start = offset = 0
    with np.errstate(all="ignore"):
        for first, last, size in batch.iter_runs(sizes):
            segment_count, bins = int(counts[first:last].sum()), size // 2 + 1
            matrix = values[start : start + segment_count * size].reshape(segment_count, size)
            np.fft.rfft(
                matrix,
                out=spectra[offset : offset + segment_count * bins].reshape(segment_count, bins),
            )
            start, offset = start + segment_count * size, offset + segment_count * bins
    return spectra


def _run_fourier(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    spectra = _transform(batch, batch.values, batch.lengths, np.ones(len(batch), np.int64))
    _compute_fourier_features(spectra, batch.series, jobs, out)


def _run_welch(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    sizes = np.minimum(batch.lengths, _SEGMENT_LENGTH)
    counts = (batch.lengths - sizes) // (_SEGMENT_LENGTH // 2) + 1
    segments, energies = np.empty(counts @ sizes), np.empty(len(batch))
    _apply_hann_window(batch.values, batch.series, counts, segments, energies)
    _compute_welch_features(
        _transform(batch, segments, sizes, counts), batch.series, counts, energies, jobs, out
    )


FOURIER = KernelFamily(
    _run_fourier,
    {
        "fft_coefficient": {
            "attr": build_enum_parameter(Part),
            "coeff": build_integer_parameter(0),
        },
        "fft_aggregated": {"aggtype": build_enum_parameter(Moment)},
    },
)
WELCH = KernelFamily(
    _run_welch,
    {
        "spkt_welch_density": {"coeff": build_integer_parameter(0)},
        "fourier_entropy": {"bins": build_integer_parameter(1)},
    },
)
_COEFFICIENT, _DENSITY = FOURIER.ops.fft_coefficient, WELCH.ops.spkt_welch_density


@kernel
def _compute_fourier_features(
    spectra: NDArray[Any], series: Records, jobs: Records, out: Floats
) -> None:
    start = 0
    for record in series:
        bins = (record.stop - record.start) // 2 + 1
        spectrum, row = spectra[start : start + bins], out[record.row]
        start += bins
        moments, has_moments = (0.0, 0.0, 0.0, 0.0, 0.0), False
        for job in jobs:
            value = np.nan
            if job.op != _COEFFICIENT:
                if not has_moments:
                    moments, has_moments = _compute_spectral_moments(spectrum), True
                is_kurtosis_v1 = job.aggtype == Moment.kurtosis and job.version == 1
                value = moments[4 if is_kurtosis_v1 else job.aggtype - 1]
            elif job.coeff < bins:
                z = spectrum[job.coeff]
                match job.attr:
                    case Part.real:
                        value = z.real
                    case Part.imag:
                        value = z.imag
                    case Part.abs:
                        value = _compute_amplitude(z)
                    case Part.angle:
                        value = math.atan2(z.imag, z.real) * (180 / np.pi)
            row[job.column] = value


@inner
def _compute_amplitude(z: complex) -> float:
    """`hypot` is slow, and needed only where the squares overflow or underflow."""
    power = z.real * z.real + z.imag * z.imag
    return np.sqrt(power) if 1e-290 < power < 1e290 else math.hypot(z.real, z.imag)


@inner
def _compute_spectral_moments(spectrum: NDArray[Any]) -> tuple[float, float, float, float, float]:
    """Return the members of `Moment`, and then version 1 of the kurtosis."""
    m0 = m1 = m2 = m3 = m4 = 0.0
    for i in range(len(spectrum)):
        amplitude, k = _compute_amplitude(spectrum[i]), float(i)
        m0, m1, m2 = m0 + amplitude, m1 + amplitude * k, m2 + amplitude * (k * k)
        m3, m4 = m3 + amplitude * (k * k * k), m4 + amplitude * (k * k * k * k)
    centroid, m2, m3, m4 = m1 / m0, m2 / m0, m3 / m0, m4 / m0
    variance = m2 - centroid * centroid
    if variance < 0.5:
        return centroid, variance, np.nan, np.nan, np.nan
    skew = (m3 - 3 * centroid * variance - centroid * centroid * centroid) / (
        variance * np.sqrt(variance)
    )
    leading_terms = m4 - 4 * centroid * m3 + 6 * m2 * centroid * centroid
    kurtosis = (leading_terms - 3 * centroid**4) / (variance * variance)
    return (
        centroid,
        variance,
        skew,
        kurtosis,
        (leading_terms - 3 * centroid) / (variance * variance),
    )


@kernel
def _apply_hann_window(
    values: Floats, series: Records, counts: Indices, segments: Floats, energies: Floats
) -> None:
    """Write segments that overlap by half, each centred and multiplied by a Hann window."""
    window, size, energy, offset = np.empty(_SEGMENT_LENGTH), 0, 0.0, 0
    for s in range(len(series)):
        record = series[s]
        if size != min(record.stop - record.start, _SEGMENT_LENGTH):
            size, energy = min(record.stop - record.start, _SEGMENT_LENGTH), 0.0
            for i in range(size):
                window[i] = 0.5 - 0.5 * np.cos(2 * np.pi * i / size) if size > 1 else 1.0
                energy += window[i] * window[i]
        energies[s] = energy
        for k in range(counts[s]):
            start = record.start + k * (_SEGMENT_LENGTH // 2)
            x, segment = values[start : start + size], segments[offset:]
            mean = sum_pairwise(x) / size
            for i in range(size):
                segment[i] = (x[i] - mean) * window[i]
            offset += size


@kernel
def _compute_welch_features(
    spectra: NDArray[Any],
    series: Records,
    counts: Indices,
    energies: Floats,
    jobs: Records,
    out: Floats,
) -> None:
    start, work = 0, np.empty((2, _SEGMENT_LENGTH))
    for s in range(len(series)):
        size, row = min(series[s].stop - series[s].start, _SEGMENT_LENGTH), out[series[s].row]
        bins = size // 2 + 1
        power, relative = work[0, :bins], work[1, :bins]
        for i in range(bins):
            power[i] = 0.0
        for _ in range(counts[s]):
            spectrum = spectra[start:]
            for i in range(bins):
                z = spectrum[i]
                power[i] += z.real * z.real + z.imag * z.imag
            start += bins
        for i in range(bins):
            sides = 1.0 if i == 0 or 2 * i == size else 2.0
            power[i] *= sides / (energies[s] * counts[s])
        low, high = find_extremes(power)
        for i in range(bins):
            relative[i] = power[i] / high
        for job in jobs:
            value = np.nan
            if job.op == _DENSITY:
                value = power[job.coeff] if job.coeff < bins else np.nan
            elif 0 < high < np.inf:
                value = compute_binned_entropy(relative, low / high, 1.0, job.bins)
            row[job.column] = value
