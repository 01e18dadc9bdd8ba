"""Sample entropy and approximate entropy, which count the windows that resemble each window.

The samples within a radius of one sample are a range of the sorted series, and so the difference
of two prefixes of it. With prefixes kept as bits, one for each position in time, the windows that
match are found by shifts and counted by popcount, about 60 at once. One machine word of
positions is handled at a time, which keeps memory linear.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import inner, kernel, popcount
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import (
    KernelFamily,
    build_float_parameter,
    build_integer_parameter,
)

Bits = NDArray[np.uint64]
Ranks = NDArray[np.uint32]

_SAMPLE_ENTROPY_LENGTH, _SAMPLE_ENTROPY_RADIUS = 2, 0.2
_WORD_BITS = 64


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    is_sample = jobs["op"] == _SAMPLE_ENTROPY
    lengths = np.where(is_sample, _SAMPLE_ENTROPY_LENGTH, jobs["m"])
    radii = np.where(is_sample, _SAMPLE_ENTROPY_RADIUS, jobs["r"])
    _compute_entropies(batch.sorted_values, batch.order, batch.series, jobs, lengths, radii, out)


FAMILY = KernelFamily(
    _run_jobs,
    {
        "sample_entropy": {},
        "approximate_entropy": {
            "m": build_integer_parameter(1, _WORD_BITS - 1),
            "r": build_float_parameter(0),
        },
    },
)
_SAMPLE_ENTROPY = FAMILY.ops.sample_entropy


@kernel
def _compute_entropies(
    sorted_values: Floats,
    orders: Indices,
    series: Records,
    jobs: Records,
    lengths: Indices,
    radii: Floats,
    out: Floats,
) -> None:
    max_length, stride = series[-1].stop - series[-1].start, _WORD_BITS
    for m in lengths:
        stride = min(stride, _WORD_BITS - m)
    tolerances = np.empty(len(jobs))
    ranges = np.empty((2, len(jobs), max_length + 1), np.uint32)
    matches = np.empty((len(jobs), max_length), np.int64)
    bits = np.empty((3, max_length + 1), np.uint64)
    for record in series:
        order, n = orders[record.start : record.stop], record.stop - record.start
        if not record.var < np.inf:
            continue
        for j in range(len(jobs)):
            tolerances[j] = min(radii[j] * np.sqrt(record.var), 1e308) if record.var else 0.0
            for i in range(n):
                matches[j, i] = 0
        _find_ranges(
            sorted_values[record.start : record.stop], order, tolerances, ranges[0], ranges[1]
        )
        for first in range(0, n, stride):
            _mark_prefixes(order, first, bits[0])
            for j in range(len(jobs)):
                _count_matches(bits, ranges[0, j], ranges[1, j], lengths[j], stride, matches[j, :n])
        for j in range(len(jobs)):
            windows = matches[j, : max(n - lengths[j] + 1, 0)]
            if jobs[j].op == _SAMPLE_ENTROPY:
                out[record.row, jobs[j].column] = _compute_sample_entropy(windows, jobs[j].version)
            else:
                out[record.row, jobs[j].column] = _compute_approximate_entropy(windows)


@inner
def _find_ranges(
    sorted_values: Floats, order: Indices, tolerances: Floats, lows: Ranks, highs: Ranks
) -> None:
    """For each sample, find the ranks from `lows` up to `highs` that are within the tolerance.

    Two branch-free pointers advance along the sorted series. The tolerances are interleaved, so
    that consecutive comparisons are independent and can be pipelined.
    """
    n, unit = np.uint64(len(order)), np.uint64(1)
    low_pointers = np.zeros(len(tolerances), np.uint64)
    for step in range(2 * len(order)):
        for j in range(len(tolerances)):
            low = low_pointers[j]
            high = np.uint64(step) - low
            next_rank = min(high, n - unit)
            highs[j, np.uint64(order[low])] = high
            lows[j, np.uint64(order[next_rank]) if high < n else n] = low
            low_pointers[j] = low + np.uint64(
                (high == n) | (sorted_values[next_rank] - sorted_values[low] > tolerances[j])
            )


@inner
def _mark_prefixes(order: Indices, first: int, prefixes: Bits) -> None:
    """`prefixes[k]` marks which of the 64 positions from `first` hold the k smallest samples."""
    marked = prefixes[0] = np.uint64(0)
    for k in range(len(order)):
        offset = np.uint64(order[k] - first)
        marked |= np.uint64(offset < np.uint64(_WORD_BITS)) << (offset & np.uint64(_WORD_BITS - 1))
        prefixes[k + 1] = marked


@inner
def _count_matches(
    bits: Bits, lows: Ranks, highs: Ranks, m: int, stride: int, matches: Indices
) -> None:
    """Add each window's matches: of `m` samples in the low 32 bits, and of `m + 1` in the high."""
    prefixes, sample_matches, window_matches = bits[0], bits[1], bits[2]
    n, stride_mask = len(matches), (np.uint64(1) << np.uint64(stride)) - np.uint64(1)
    for i in range(n):
        sample_matches[i] = prefixes[highs[i]] ^ prefixes[lows[i]]
    sample_matches[n] = 0
    windows = n - m + 1
    for i in range(windows):
        window_matches[i] = sample_matches[i] & stride_mask
    for k in range(1, m):
        shifted, shift = sample_matches[k:], np.uint64(k)
        for i in range(windows):
            window_matches[i] &= shifted[i] >> shift
    shifted, shift = sample_matches[m:], np.uint64(m)
    for i in range(windows):
        matches[i] += popcount(window_matches[i]) + (
            popcount(window_matches[i] & (shifted[i] >> shift)) << 32
        )


@inner
def _compute_sample_entropy(matches: Indices, version: int) -> Any:
    short_count, long_count = -len(matches), min(1 - len(matches), 0)  # each window matches itself
    for i in range(len(matches)):
        short_count += matches[i] & 0xFFFFFFFF
        long_count += matches[i] >> 32
    if version == 1 or not len(matches):
        return -np.log(long_count / short_count)
    # The last window cannot be extended, so its pairs are excluded.
    return np.log((short_count - 2 * ((matches[-1] & 0xFFFFFFFF) - 1)) / long_count)


@inner(reorder=True)
def _compute_approximate_entropy(matches: Indices) -> float:
    """Counts are multiplied 32 at a time, which avoids most of the logarithms."""
    count, short_sum, long_sum = len(matches), 0.0, 0.0
    if count <= 2:
        return 0.0
    for start in range(0, count, 32):
        chunk, short_product, long_product = matches[start : start + 32], 1.0, 1.0
        for i in range(len(chunk)):
            short_product *= (chunk[i] & 0xFFFFFFFF) / count
            long_product *= (chunk[i] >> 32 or count - 1) / (count - 1)  # the last has no extension
        short_sum += np.log(short_product)
        long_sum += np.log(long_product)
    return abs(short_sum / count - long_sum / (count - 1))
