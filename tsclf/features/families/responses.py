"""What both families of convolutions share: the kernels, their responses, and the summaries.

A kernel has nine taps: three of weight 2, which name it, and six of weight -1. Samples are
integers here, which vectorise well and give the same bits on every CPU. Of the responses beyond a
threshold the summaries are:

- share: their fraction of all responses
- excess: the square root of their mean excess, taken over all responses
- place: their mean position, from 0 to 1
"""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import inner

Int32Array = NDArray[np.int32]

# The stride puts dissimilar kernels next to each other.
TAPS = np.array(list(combinations(range(9), 3)))[np.arange(84) * 37 % 84]
KERNELS = ["".join(map(str, taps)) for taps in TAPS]
KERNEL_INDICES = {name: index for index, name in enumerate(KERNELS)}
SUMMARIES = ("share", "excess", "place")
_SHARE, _EXCESS = range(2)
GOLDEN_RATIO = (5**0.5 - 1) / 2

_LANES = 32


def allocate_work_rows(max_length: int, rows: int) -> Int32Array:
    """Return zeroed, cache-aligned rows that each fit a series. Row 4 of 9 holds the series."""
    row_length = (max_length // _LANES + 2) * _LANES
    work = np.zeros(rows * row_length + 16, np.int32)
    return work[-work.ctypes.data % 64 // 4 :][: rows * row_length].reshape(rows, row_length)


@inner(inline=True)
def round_up_to_lanes(count: int) -> int:
    """Loops over full vectors are faster, so they continue past the end of the series."""
    return (count + _LANES - 1) & -_LANES


@inner(inline=True)
def compute_edge_width(n: int, step: int, padded: Any) -> int:
    """Return how many responses are dropped at each end."""
    return 0 if padded or n <= 8 * step else 4 * step


@inner(inline=True)
def sum_taps(padded: Int32Array, n: int, step: int, tap_sums: Int32Array) -> None:
    """`padded` starts four steps before the series."""
    a, b, c = padded, padded[step:], padded[2 * step :]
    d, e, f = padded[3 * step :], padded[4 * step :], padded[5 * step :]
    g, h, k = padded[6 * step :], padded[7 * step :], padded[8 * step :]
    for i in range(round_up_to_lanes(n)):
        tap_sums[i] = a[i] + b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i] + k[i]


@inner(inline=True)
def compute_response(
    padded: Int32Array,
    tap_sums: Int32Array,
    step: int,
    kernel: int,
    count: int,
    fill_value: int,
    response: Int32Array,
) -> None:
    """Write `count` responses and then `fill_value`, which must not exceed any threshold."""
    a, b = padded[TAPS[kernel, 0] * step :], padded[TAPS[kernel, 1] * step :]
    c = padded[TAPS[kernel, 2] * step :]
    for i in range(round_up_to_lanes(count)):
        value = np.int32(3 * (a[i] + b[i] + c[i]) - tap_sums[i])
        response[i] = value if np.int32(i) < np.int32(count) else np.int32(fill_value)


@inner(inline=True)
def summarize_response(
    response: Int32Array, count: int, summary: int, sign: np.int32, level: np.int32, unit: float
) -> float:
    """Summarize the responses with `sign` * response > `level`. `unit` scales the excess."""
    if summary == _SHARE:
        exceed_count = np.int32(0)
        for i in range(round_up_to_lanes(count)):
            exceed_count = np.int32(exceed_count + (np.int32(sign * response[i]) > level))
        return exceed_count / count
    if summary == _EXCESS:
        return np.sqrt(_sum_excess(response, count, sign, level) / count * unit)
    return _compute_mean_position(response, count, sign, level)


@inner(inline=True)
def _sum_excess(response: Int32Array, count: int, sign: np.int32, level: np.int32) -> int:
    total: Any = 0
    for i in range(round_up_to_lanes(count)):
        total += np.uint32(max(np.int32(sign * response[i]), level) - level)
    return total


@inner(inline=True)
def _compute_mean_position(
    response: Int32Array, count: int, sign: np.int32, level: np.int32
) -> float:
    exceed_count, total = np.int32(0), 0
    for i in range(round_up_to_lanes(count)):
        is_beyond = np.int32(sign * response[i]) > level
        exceed_count = np.int32(exceed_count + is_beyond)
        total += i if is_beyond else 0
    return (total / exceed_count + 0.5) / count if exceed_count else 0.5
