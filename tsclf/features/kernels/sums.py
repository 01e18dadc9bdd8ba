"""Sums and quantiles that many kernels need.

Where a feature compares samples with a mean, a deviation or a quantile, the last bit decides ties.
So the sum, the variance and the quantile round exactly as in NumPy.
"""

from enum import IntEnum

import numpy as np

from tsclf.core.jit import inner
from tsclf.core.signals import Floats

Aggregate = IntEnum("Aggregate", "sum mean var std min max median")

_LEAF_SIZE = 128


@inner
def sum_pairwise(x: Floats) -> float:
    return _reduce_pairwise(x, 0.0, False)


@inner
def compute_variance(x: Floats, mean: float) -> float:
    return _reduce_pairwise(x, mean, True) / len(x)


@inner(reorder=True)
def compute_dot_product(a: Floats, b: Floats) -> float:
    """`b` may be longer than `a`."""
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@inner
def find_extremes(x: Floats) -> tuple[float, float]:
    low = high = x[0]
    for i in range(len(x)):
        low = x[i] if x[i] < low else low
        high = x[i] if x[i] > high else high
    return low, high


@inner
def aggregate(x: Floats, method: int) -> float:
    if method == Aggregate.median:
        return _compute_median(x)
    if method == Aggregate.min or method == Aggregate.max:
        low, high = find_extremes(x)
        return low if method == Aggregate.min else high
    result = sum_pairwise(x)
    if method != Aggregate.sum:
        result /= len(x)
    if method == Aggregate.var or method == Aggregate.std:
        result = compute_variance(x, result)
    return np.sqrt(result) if method == Aggregate.std else result


@inner
def compute_quantile(sorted_values: Floats, q: float) -> float:
    position = (len(sorted_values) - 1) * q
    below = int(position)
    low, high, fraction = (
        sorted_values[below],
        sorted_values[min(below + 1, len(sorted_values) - 1)],
        position - below,
    )
    return low + (high - low) * fraction if fraction < 0.5 else high - (high - low) * (1 - fraction)


@inner
def select_order_statistics(x: Floats, rank: int) -> tuple[float, float]:
    """Return the sorted values at `rank` and at the next rank, if any, by quickselect."""
    buffer, first, last = np.empty(len(x)), 0, len(x) - 1
    for i in range(len(x)):
        buffer[i] = x[i]
    while first < last:
        pivot, i, j = buffer[rank], first, last
        while i <= j:
            while buffer[i] < pivot:
                i += 1
            while buffer[j] > pivot:
                j -= 1
            if i <= j:
                buffer[i], buffer[j] = buffer[j], buffer[i]
                i, j = i + 1, j - 1
        first, last = (i if j < rank else first), (j if rank < i else last)
    return buffer[rank], find_extremes(buffer[min(rank + 1, len(x) - 1) :])[0]


@inner
def _compute_median(x: Floats) -> float:
    low, high = select_order_statistics(x, (len(x) - 1) // 2)
    return low if len(x) % 2 else (low + high) / 2


@inner
def _reduce_pairwise(x: Floats, centre: float, squared: bool) -> float:
    """Split until a range is a leaf. The stack holds the right halves that remain to be added."""
    if len(x) <= _LEAF_SIZE:
        return _sum_leaf(x, centre, squared)
    ends, left_sums = np.empty(64, np.int64), np.empty(64)
    start, stop, depth = 0, len(x), 0
    while True:
        while stop - start > _LEAF_SIZE:
            ends[depth] = stop
            stop, depth = start + (stop - start) // 16 * 8, depth + 1
        result = _sum_leaf(x[start:stop], centre, squared)
        while depth and ends[depth - 1] == stop:
            depth -= 1
            result += left_sums[depth]
        if not depth:
            return result
        left_sums[depth - 1] = result
        start, stop = stop, ends[depth - 1]


@inner
def _sum_leaf(x: Floats, centre: float, squared: bool) -> float:
    a = b = c = d = e = f = g = h = 0.0
    for block in range(len(x) // 8):
        i = 8 * block
        a += _compute_term(x[i], centre, squared)
        b += _compute_term(x[i + 1], centre, squared)
        c += _compute_term(x[i + 2], centre, squared)
        d += _compute_term(x[i + 3], centre, squared)
        e += _compute_term(x[i + 4], centre, squared)
        f += _compute_term(x[i + 5], centre, squared)
        g += _compute_term(x[i + 6], centre, squared)
        h += _compute_term(x[i + 7], centre, squared)
    result = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(len(x) // 8 * 8, len(x)):
        result += _compute_term(x[i], centre, squared)
    return result


@inner
def _compute_term(value: float, centre: float, squared: bool) -> float:
    return (value - centre) * (value - centre) if squared else value
