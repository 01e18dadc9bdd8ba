"""One ranking of each column, from which every class's test statistic follows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tsclf.core.jit import inner, kernel
from tsclf.core.signals import Floats, Indices

_CELLS_IN_CACHE = 1 << 16
_CELLS_PER_CACHE_LINE = 8


class RankSummary(NamedTuple):
    """Each field has one row per feature."""

    rank_sums: Floats
    """One column per class. Tied values share their mean rank."""
    top_counts: Floats
    """One column per class: its count of rows with the feature's maximum."""
    tie_terms: Floats
    """The sum of t^3 - t over runs of t equal values."""
    distinct: Floats

    @classmethod
    def concatenate(cls, blocks: Sequence[RankSummary]) -> Self:
        return cls(*(np.concatenate(parts) for parts in zip(*blocks, strict=True)))


def summarize_ranks(block: NDArray[np.floating], codes: Indices, n_classes: int) -> RankSummary:
    """NaN ranks as one value above all others, so no fill value is needed and none can leak.

    A sort is several times faster than an argsort. So each column is sorted, and the sorted values
    of each class are searched in it. The largest class's sums follow by subtraction.
    """
    n_rows, n_columns = block.shape
    summary = RankSummary(*np.zeros((2, n_columns, n_classes)), *np.zeros((2, n_columns)))
    counts = np.bincount(codes, minlength=n_classes)
    largest_class = int(counts.argmax())
    counts[largest_class] = 0
    bounds = np.append(0, counts.cumsum())
    rows = np.flatnonzero(codes != largest_class)
    rows = rows[codes[rows].argsort(kind="stable")]
    step = max(_CELLS_PER_CACHE_LINE, _CELLS_IN_CACHE // n_rows)
    for first in range(0, n_columns, step):
        span = slice(first, first + step)
        # In two steps, so that the large block is read in memory order.
        columns = np.ascontiguousarray(np.fmin(block[:, span], np.inf, dtype=np.float64).T)
        by_class = columns.take(rows, axis=1)
        for start, stop in pairwise(bounds):
            by_class[:, start:stop].sort()
        columns.sort()
        _sum_class_ranks(
            columns, by_class, bounds, largest_class, *(part[span] for part in summary)
        )
    return summary


def summarize_label_ranks(block: NDArray[np.floating], indicators: Floats) -> RankSummary:
    """As `summarize_ranks`, for classes that overlap. Each is a 0/1 column of `indicators`."""
    columns = np.ascontiguousarray(np.fmin(block, np.inf, dtype=np.float64).T)
    is_top = columns == columns.max(axis=1, keepdims=True)
    tie_terms, distinct = np.zeros((2, len(columns)))
    _convert_to_ranks(columns, columns.argsort(), tie_terms, distinct)
    return RankSummary(columns @ indicators, is_top @ indicators, tie_terms, distinct)


@kernel
def _convert_to_ranks(
    columns: Floats, orders: Indices, tie_terms: Floats, distinct: Floats
) -> None:
    for column in range(len(columns)):
        values, order, first = columns[column], orders[column], 0
        while first < len(values):
            stop = first + 1
            while stop < len(values) and values[order[stop]] == values[order[first]]:
                stop += 1
            for position in range(first, stop):
                values[order[position]] = (first + stop + 1) / 2
            tie_terms[column] += float(stop - first) ** 3 - (stop - first)
            distinct[column] += 1
            first = stop


@kernel
def _sum_class_ranks(
    columns: Floats,
    by_class: Floats,
    bounds: Indices,
    largest_class: int,
    rank_sums: Floats,
    top_counts: Floats,
    tie_terms: Floats,
    distinct: Floats,
) -> None:
    for column in range(len(columns)):
        values, n = columns[column], columns.shape[1]
        run_length, run_count, ties = 1, 1, 0.0
        for i in range(1, n):
            is_tie = values[i] == values[i - 1]
            ties += 3.0 * (is_tie * run_length * (run_length + 1))  # the increment of t^3 - t
            run_length, run_count = run_length * is_tie + 1, run_count + 1 - is_tie
        tie_terms[column], distinct[column] = ties, run_count
        remaining_rank_sum, remaining_top_count = n * (n + 1) / 2, run_length
        for code in range(len(bounds) - 1):
            below_count = inclusive_count = doubled_rank_sum = top_count = 0
            for value in by_class[column, bounds[code] : bounds[code + 1]]:
                if inclusive_count == 0 or value > values[inclusive_count - 1]:
                    below_count = _count_up_to(values, inclusive_count, value, False)
                    inclusive_count = _count_up_to(values, below_count + 1, value, True)
                doubled_rank_sum, top_count = (
                    doubled_rank_sum + below_count + inclusive_count + 1,
                    top_count + (inclusive_count == n),
                )
            rank_sums[column, code], top_counts[column, code] = doubled_rank_sum / 2, top_count
            remaining_rank_sum, remaining_top_count = (
                remaining_rank_sum - doubled_rank_sum / 2,
                remaining_top_count - top_count,
            )
        rank_sums[column, largest_class], top_counts[column, largest_class] = (
            remaining_rank_sum,
            remaining_top_count,
        )


@inner
def _count_up_to(values: Floats, count: int, limit: float, inclusive: bool) -> int:
    """Return how many sorted `values` are below `limit`, given that the first `count` are."""
    for stride in (64, 8, 1):
        while count + stride <= len(values):
            value = values[count + stride - 1]
            if not (value <= limit if inclusive else value < limit):
                break
            count += stride
    return count
