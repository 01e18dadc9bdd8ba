"""Entropy and complexity of a series read as symbols: bins of values, or ordinal patterns."""

import numpy as np

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices
from tsclf.features.kernels.batch import Records, SeriesBatch
from tsclf.features.kernels.family import KernelFamily, build_integer_parameter

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_EMPTY = -1


def _run_jobs(jobs: Records, batch: SeriesBatch, out: Floats) -> None:
    _compute_symbolic_features(
        batch.values, batch.series, jobs, np.empty((3, 8 * batch.max_length), np.int64), out
    )


FAMILY = KernelFamily(
    _run_jobs,
    {
        "binned_entropy": {"max_bins": build_integer_parameter(1)},
        "lempel_ziv_complexity": {"bins": build_integer_parameter(1)},
        # The code of a longer pattern does not fit in 64 bits.
        "permutation_entropy": {
            "dimension": build_integer_parameter(2, 20),
            "tau": build_integer_parameter(1),
        },
    },
)
Op = FAMILY.ops


@kernel
def _compute_symbolic_features(
    values: Floats, series: Records, jobs: Records, work: Indices, out: Floats
) -> None:
    logs = np.empty(work.shape[1] // 8 + 1)
    for i in range(len(logs)):
        logs[i] = np.log(i)
    for record in series:
        x, row = values[record.start : record.stop], out[record.row]
        n, capacity, dimension = len(x), 4, 0
        while capacity < 4 * n:
            capacity *= 2
        codes, keys, counts = work[0, :n], work[1, :capacity], work[2, :capacity]
        for job in jobs:
            value = np.nan
            match job.op:
                case Op.binned_entropy:
                    value = compute_binned_entropy(x, record.min, record.max, job.max_bins)
                case Op.lempel_ziv_complexity:
                    _assign_bins(x, record.min, record.max, job.bins, False, codes)
                    value = _count_phrases(codes, job.bins, keys) / n
                case Op.permutation_entropy:
                    if job.dimension <= n:
                        while dimension < job.dimension:
                            dimension += 1
                            _extend_patterns(x, dimension, codes)
                        patterns = codes[: n - dimension + 1]
                        value = _compute_code_entropy(patterns, job.tau, keys, counts, logs)
            row[job.column] = value


@inner
def compute_binned_entropy(x: Floats, low: float, high: float, bins: int) -> float:
    """Return the entropy of the histogram with `bins` equal bins from `low` to `high`."""
    codes, counts, entropy = np.empty(len(x), np.int64), np.zeros(bins, np.int64), 0.0
    _assign_bins(x, low, high, bins, True, codes)
    for i in range(len(x)):
        counts[codes[i]] += 1
    for count in counts:
        if count:
            entropy -= count / len(x) * np.log(count / len(x))
    return entropy


@inner
def _assign_bins(
    x: Floats, low: float, high: float, bins: int, is_left_closed: bool, codes: Indices
) -> None:
    """Estimate each bin, and correct it against the edges as `np.linspace` rounds them."""
    step, last = (high - low) / bins, bins - 1.0
    scale = 1 / step if 0 < 1 / step < np.inf else 0.0
    for i in range(len(x)):
        estimate = np.floor((x[i] - low) * scale)
        estimate = estimate if estimate < last else last
        below, above = estimate * step + low, (estimate + 1) * step + low
        is_lower = (x[i] < below) if is_left_closed else (x[i] <= below)
        is_higher = (x[i] >= above) if is_left_closed else (x[i] > above)
        codes[i] = int(estimate) - (is_lower & (estimate > 0)) + (is_higher & (estimate < last))


@inner
def _find_slot(keys: Indices, key: int) -> np.uint64:
    """Return the slot of `key`, or an empty one, in a hash table whose size is a power of two."""
    mask = np.uint64(len(keys) - 1)
    slot = (np.uint64(key) * _HASH_MULTIPLIER >> np.uint64(40)) & mask
    while (keys[slot] != key) & (keys[slot] != _EMPTY):
        slot = (slot + np.uint64(1)) & mask
    return slot


@inner
def _count_phrases(codes: Indices, bins: int, keys: Indices) -> int:
    """Parse into the shortest phrases not seen before. A phrase's id is its slot plus 1."""
    for i in range(len(keys)):
        keys[i] = _EMPTY
    count = phrase = 0
    for i in range(len(codes)):
        key = phrase * bins + codes[i]
        slot = _find_slot(keys, key)
        is_new = keys[slot] == _EMPTY
        keys[slot] = key
        count += is_new
        phrase = 0 if is_new else int(np.int64(slot)) + 1
    return count


@inner
def _extend_patterns(x: Floats, dimension: int, codes: Indices) -> None:
    """Update each window's ordinal code from `dimension` - 1. Ties are ordered by position."""
    count, last = len(x) - dimension + 1, x[dimension - 1 :]
    for i in range(count):
        codes[i] = codes[i] * dimension if dimension > 1 else 0
    for k in range(dimension - 1):
        shifted = x[k:]
        for i in range(count):
            codes[i] += shifted[i] > last[i]


@inner
def _compute_code_entropy(
    codes: Indices, stride: int, keys: Indices, counts: Indices, logs: Floats
) -> float:
    """Update the sum of count * log(count) incrementally for each code."""
    for i in range(len(keys)):
        keys[i], counts[i] = _EMPTY, 0
    n, max_count, weighted = (len(codes) - 1) // stride + 1, 0, 0.0
    for i in range(n):
        slot = _find_slot(keys, codes[i * stride])
        previous_count = counts[slot]
        keys[slot], counts[slot] = codes[i * stride], previous_count + 1
        weighted += (previous_count + 1) * logs[previous_count + 1] - previous_count * logs[
            max(previous_count, 1)
        ]
        max_count = max(max_count, previous_count + 1)
    return logs[n] - weighted / n if max_count < n else 0.0
