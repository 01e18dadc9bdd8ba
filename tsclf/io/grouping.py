"""Grouping the rows of a long table by series, in time order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.signals import Channel, Indices

_BLOCK = 2**14


@dataclass(frozen=True)
class Grouping:
    """After `column[order]`, series `i` is the span from `starts[i]` to `stops[i]`."""

    order: Indices | slice
    starts: Indices
    stops: Indices

    def to_channel(self, column: NDArray[Any]) -> Channel:
        values = np.ascontiguousarray(column[self.order], dtype=np.float64)
        return Channel(values, self.starts, self.stops)

    def get_rows(self, positions: Indices) -> Indices:
        """Return the table rows at these sorted positions."""
        return positions if isinstance(self.order, slice) else self.order[positions]


def encode_by_first_appearance(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return codes for integers in order of first appearance, and the integer for each code."""
    if len(values) < 2 or values[0] != values[1]:
        return pd.factorize(values)
    run_starts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)  # one row of each run
    codes, distinct = pd.factorize(values[run_starts])
    # A narrower type would overflow in sums and products of codes.
    if values.dtype in (np.int32, np.int64) and np.array_equal(distinct, np.arange(len(distinct))):
        return values, distinct
    return np.repeat(codes, np.diff(run_starts, append=len(values))), distinct


def group_rows(codes: NDArray[Any], count: int, times: NDArray[Any] | None) -> Grouping:
    """Sort rows by a code below `count`, then by time. Ties keep their order."""
    if (codes[1:] >= codes[:-1]).all():
        bounds = np.searchsorted(codes, np.arange(count + 1, dtype=codes.dtype))
        if _is_sorted(times, bounds):
            return Grouping(slice(None), bounds[:-1], bounds[1:])
    if times is None or (times[1:] >= times[:-1]).all():
        keys, ranks = np.zeros(len(codes), np.int64), np.zeros(1, np.int64)
    else:
        keys, distinct = pd.factorize(times)
        ranks = distinct.argsort().argsort()
    bits = len(codes).bit_length()
    if (count * len(ranks)).bit_length() + bits > 63:
        bounds = np.append(0, np.cumsum(np.bincount(codes, minlength=count)))
        return Grouping(np.lexsort((ranks[keys], codes)), bounds[:-1], bounds[1:])
    # Packing code, time and row into one integer allows an unstable sort, which is much faster.
    # Blocks avoid large temporary arrays, which would cost as much as the sort.
    for first in range(0, len(keys), _BLOCK):
        block = keys[first : first + _BLOCK]
        sort_keys = codes[first : first + _BLOCK].astype(np.int64) * len(ranks) + ranks[block]
        block[:] = sort_keys << bits | np.arange(first, first + len(block))
    keys.sort()
    bounds = np.searchsorted(keys, np.arange(count + 1) * len(ranks) << bits)
    keys &= (1 << bits) - 1
    return Grouping(keys, bounds[:-1], bounds[1:])


def group_by_kind(
    codes: NDArray[Any],
    count: int,
    kinds: NDArray[Any] | None,
    kind_count: int,
    times: NDArray[Any] | None,
) -> tuple[Grouping, list[Grouping]]:
    """Return the grouping by id and kind, and one for each kind with a span for each id."""
    codes = codes if kinds is None else codes * kind_count + kinds
    overall = group_rows(codes, count * kind_count, times)
    bounds = (each.reshape(count, kind_count).T.copy() for each in (overall.starts, overall.stops))
    return overall, [Grouping(overall.order, *pair) for pair in zip(*bounds, strict=True)]


def _is_sorted(times: NDArray[Any] | None, bounds: Indices) -> bool:
    if times is None:
        return True
    falls = np.flatnonzero(times[1:] < times[:-1]) + 1
    return len(falls) < len(bounds) and bool(np.isin(falls, bounds).all())
