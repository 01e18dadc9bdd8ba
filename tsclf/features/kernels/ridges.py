"""Peaks that persist across Ricker wavelets of widths 1 to n (Du et al. 2006, as in SciPy)."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import KernelFamily, build_integer_parameter
from tsclf.features.kernels.sums import select_order_statistics

_TAPS_PER_WIDTH = 10
_NOISE_QUANTILE = 0.1
_NO_RIDGE = np.iinfo(np.int64).max
# The fields of a ridge: the position and the width of its last maximum, and its count of maxima.
_POSITION, _WIDTH, _LENGTH = range(3)


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _count_ridges(batch.values, batch.series, jobs, out)


FAMILY = KernelFamily(_run_jobs, {"number_cwt_peaks": {"n": build_integer_parameter(1)}})


@kernel
def _count_ridges(values: Floats, series: Records, jobs: Records, out: Floats) -> None:
    max_length, max_width = series[-1].stop - series[-1].start, jobs[-1].n
    margin = min(_TAPS_PER_WIDTH * max_width, max_length)
    padded, taps = np.zeros(max_length + 2 * margin), np.empty((max_width, margin))
    responses = np.empty((max_width, max_length))
    ridges, work = (
        np.empty((max_width * (max_length // 2) + 1, 3), np.int64),
        np.empty((2, max_length), np.int64),
    )
    previous_length = 0
    for record in series:
        x, unpadded = values[record.start : record.stop], padded[margin:]
        n = len(x)
        for i in range(n):  # Lengths ascend, so the padding after the series is still 0.
            unpadded[i] = x[i]
        for w in range(max_width):
            size = min(_TAPS_PER_WIDTH * (w + 1), n)
            if previous_length < size:
                _fill_ricker_taps(w + 1.0, taps[w, :size])
            _convolve(padded[margin - size // 2 :], taps[w, :size], responses[w, :n])
        previous_length = n
        for job in jobs:
            count = 0
            for r in range(_build_ridges(responses, job.n, ridges, work[0, :n], work[1])):
                position, w, length = ridges[r, _POSITION], ridges[r, _WIDTH], ridges[r, _LENGTH]
                if 4 * length >= job.n:
                    count += _is_above_noise(
                        abs(responses[w, position]), responses[0, :n], position
                    )
            out[record.row, job.column] = count


@inner
def _fill_ricker_taps(width: float, taps: Floats) -> None:
    height = 2 / (np.sqrt(3 * width) * np.pi**0.25)
    for k in range(len(taps)):
        offset = k - (len(taps) - 1) / 2
        ratio = offset * offset / (width * width)
        taps[k] = height * (1 - ratio) * np.exp(-ratio / 2)


@inner
def _convolve(padded: Floats, taps: Floats, response: Floats) -> None:
    """Mirrored samples are added first, so that a symmetric peak gives an exact tie."""
    size, n = len(taps), len(response)
    middle, weight = padded[size // 2 :], taps[size // 2] * (size % 2)
    for i in range(n):
        response[i] = weight * middle[i]
    for k in range(size // 2):
        left, right, weight = padded[k:], padded[size - 1 - k :], taps[k]
        for i in range(n):
            response[i] += weight * (left[i] + right[i])


@inner
def _build_ridges(
    responses: Floats, widths: int, ridges: Indices, ridge_by_position: Indices, maxima: Indices
) -> int:
    """Join the local maxima from the widest wavelet down into ridges, and return their number.

    A maximum continues the nearest ridge within a quarter of its width, the oldest among equals. A
    ridge may skip one width.
    """
    n, count = len(ridge_by_position), 0
    for w in range(widths - 1, -1, -1):
        response, maximum_count = responses[w], 0
        for i in range(n - 2):
            maxima[maximum_count] = i + 1
            maximum_count += (response[i + 1] > response[i]) & (response[i + 1] > response[i + 2])
        for i in range(n):
            ridge_by_position[i] = _NO_RIDGE
        for r in range(count):
            if ridges[r, _WIDTH] <= w + 2:
                ridge_by_position[ridges[r, _POSITION]] = r
        for position in maxima[:maximum_count]:
            r = _NO_RIDGE
            for distance in range((w + 1) // 4 + 1):
                if r == _NO_RIDGE:
                    r = min(
                        ridge_by_position[max(position - distance, 0)],
                        ridge_by_position[min(position + distance, n - 1)],
                    )
            if r == _NO_RIDGE:
                r, count = count, count + 1
                ridges[r, _LENGTH] = 0
            ridges[r, _POSITION], ridges[r, _WIDTH] = position, w
            ridges[r, _LENGTH] += 1
    return count


@inner
def _is_above_noise(height: float, finest_response: Floats, position: int) -> bool:
    """Return whether `height` reaches the noise level, a low quantile of nearby responses."""
    half, odd = divmod((len(finest_response) + 19) // 20, 2)
    window = finest_response[max(position - half, 0) : position + half + odd]
    fractional_rank = _NOISE_QUANTILE * (len(window) - 1)
    rank, below_count, above_count = int(fractional_rank), 0, 0
    for i in range(len(window)):
        below_count += window[i] < -height
        above_count += window[i] > height
    # The counts decide, unless the quantile is interpolated across `height` or `-height`.
    if below_count != rank + 1 and above_count != len(window) - rank - 1:
        return below_count <= rank and above_count < len(window) - rank
    low, high = select_order_statistics(window, rank)
    return not height < abs(low + (high - low) * (fractional_rank - rank))
