"""Hashes of runs of samples, which show where two series overlap.

A token hashes the ratio of two successive differences, so windows that were standardized one by
one still match. Two overlapping windows each contain the other's first or last run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsclf.core.jit import inner, kernel, popcount
from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Channel, Floats, Indices

Hashes = NDArray[np.uint64]

_RUN_TOKENS = 6
_RUN_SAMPLES = _RUN_TOKENS + 2
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_DROPPED_BITS = np.uint64(28)  # of a ratio's 52, which absorbs the rounding of float64
_MIN_DISTINCT_TOKENS, _MIN_TOKEN_CHANGES = 5, 64
"""An overlap with fewer distinct tokens and fewer changes than these can be a coincidence."""
_MAX_MATCHES = 4
_BATCH_SAMPLES = 250_000


def hash_edges(signals: Signals) -> tuple[Indices, Indices]:
    """Return the hash of each series' first and last run, or 0 if it is short or featureless."""
    channels = _get_aligned_channels(signals)
    hashes = np.zeros((2, len(signals)), np.uint64)
    rows = np.flatnonzero(channels[0].lengths >= _RUN_SAMPLES) if channels else np.empty(0, int)
    for edge, output in enumerate(hashes if len(rows) else ()):
        starts = [(c.stops - _RUN_SAMPLES if edge else c.starts)[rows] for c in channels]
        runs = [
            replace(channel, starts=first, stops=first + _RUN_SAMPLES)
            for channel, first in zip(channels, starts, strict=True)
        ]
        tokens = _compute_tokens(runs)[0].reshape(-1, _RUN_TOKENS)
        powers = _MULTIPLIER ** np.arange(_RUN_TOKENS, dtype=np.uint64)[::-1]
        output[rows] = (tokens @ powers) * (tokens != tokens[:, :1]).any(axis=1)
    return hashes[0].view(np.int64), hashes[1].view(np.int64)


@dataclass(frozen=True, eq=False)
class EdgeIndex:
    """The first and last runs of all series, sorted for lookup."""

    heads: Hashes
    head_lengths: Indices
    """The length of a series that begins with each of `heads`."""
    tails: Hashes
    bitmap: Hashes
    """A Bloom filter of both, which rejects most runs without a search."""

    @classmethod
    def from_edges(cls, heads: Indices, tails: Indices, lengths: Indices) -> Self:
        unique_heads, first_rows = np.unique(heads[heads != 0].view(np.uint64), return_index=True)
        unique_tails = np.sort(tails[tails != 0].view(np.uint64))
        bitmap = np.zeros(1 << max(len(heads).bit_length(), 10), np.uint64)
        bits = np.append(unique_heads, unique_tails) >> np.uint64(24)
        np.bitwise_or.at(bitmap, (bits >> 6) & (len(bitmap) - 1), np.uint64(1) << (bits & 63))
        return cls(unique_heads, lengths[heads != 0][first_rows], unique_tails, bitmap)

    def find_segments(self, signals: Signals) -> tuple[int, pd.DataFrame]:
        """Return the series count, and the segments of `signals` that another series may share.

        A segment has a `row`, an `offset` in that series, and the `hash` of all its samples.
        """
        tables = [np.empty((0, 3), np.int64)]
        for first, channels in _iter_batches(_get_aligned_channels(signals)):
            tokens, bounds = _compute_tokens(channels)
            table = np.empty((len(channels[0]) * (2 * _MAX_MATCHES + 1), 3), np.int64)
            lookup = self.heads, self.head_lengths, self.tails, self.bitmap
            count = _find_segments(tokens, bounds, *lookup, table)
            tables.append(table[:count] + np.array([first, 0, 0]))
        return len(signals), pd.DataFrame(np.concatenate(tables), columns=["row", "offset", "hash"])


def _get_aligned_channels(signals: Signals) -> list[Channel]:
    """Return the first channel by name, and those with the same lengths."""
    channels = [channel for _, channel in sorted(signals.channels.items())]
    return [c for c in channels if np.array_equal(c.lengths, channels[0].lengths)]


def _iter_batches(channels: list[Channel]) -> Iterator[tuple[int, list[Channel]]]:
    batch_ids = channels[0].lengths.cumsum() // _BATCH_SAMPLES
    for rows in np.split(np.arange(len(batch_ids)), np.flatnonzero(np.diff(batch_ids)) + 1):
        if len(rows):
            yield int(rows[0]), [channel.take(rows) for channel in channels]


def _compute_tokens(channels: list[Channel]) -> tuple[Hashes, Indices]:
    """Return the tokens of all series end to end, and the bounds of each series in them."""
    bounds = np.append(0, np.maximum(channels[0].lengths - 2, 0).cumsum())
    tokens = np.zeros(bounds[-1], np.uint64)
    for channel in channels:
        _add_tokens(channel.values, channel.starts, bounds, tokens)
    return tokens, bounds


@kernel
def _add_tokens(values: Floats, starts: Indices, bounds: Indices, tokens: Hashes) -> None:
    half = np.uint64(1) << (_DROPPED_BITS - np.uint64(1))
    for row in range(len(starts)):
        output, samples = tokens[bounds[row] : bounds[row + 1]], values[starts[row] :]
        for i in range(len(output)):
            ratio = (samples[i + 2] - samples[i + 1]) / (samples[i + 1] - samples[i])
            bits = np.float64(np.pi if np.isnan(ratio) else ratio).view(np.uint64)
            token = (output[i] + ((bits + half) >> _DROPPED_BITS)) * _MULTIPLIER
            output[i] = (token ^ (token >> np.uint64(29))) * _MULTIPLIER


@inner
def _count_uninformative_tokens(tokens: Hashes) -> int:
    """Return the length of the longest prefix that two series could share by coincidence."""
    distinct, change_count = np.uint64(0), 0
    for i in range(len(tokens)):
        distinct |= np.uint64(1) << (tokens[i] >> np.uint64(58))
        change_count += i > 0 and tokens[i] != tokens[i - 1]
        if popcount(distinct) >= _MIN_DISTINCT_TOKENS or change_count >= _MIN_TOKEN_CHANGES:
            return i
    return len(tokens)


@inner
def _find_index(sorted_hashes: Hashes, value: Any) -> int:
    low, high = 0, len(sorted_hashes)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if sorted_hashes[middle] < value else (low, middle)
    return low if low < len(sorted_hashes) and sorted_hashes[low] == value else -1


@inner
def _hash_segment(prefixes: Hashes, powers: Hashes, start: int, stop: int) -> Any:
    return prefixes[stop] - prefixes[start] * powers[stop - start]


@kernel
def _find_segments(
    tokens: Hashes,
    bounds: Indices,
    heads: Hashes,
    head_lengths: Indices,
    tails: Hashes,
    bitmap: Hashes,
    table: Indices,
) -> int:
    """Fill `table` with (row, offset, hash), and return the number of rows written."""
    max_length = 0
    for row in range(len(bounds) - 1):
        max_length = max(max_length, bounds[row + 1] - bounds[row])
    prefixes, powers = np.zeros(max_length + 1, np.uint64), np.ones(max_length + 1, np.uint64)
    for i in range(max_length):
        powers[i + 1] = powers[i] * _MULTIPLIER
    spans = np.zeros((2 * _MAX_MATCHES + 1, 2), np.int64)
    count, mask = 0, np.uint64(len(bitmap) - 1)
    for row in range(len(bounds) - 1):
        series = tokens[bounds[row] : bounds[row + 1]]
        length = len(series)
        for i in range(length):
            prefixes[i + 1] = prefixes[i] * _MULTIPLIER + series[i]
        # The whole series, then the longest prefixes, then suffixes and contained series.
        spans[:] = 0
        spans[0, 1] = length
        tail_count, span_count, is_periodic = 0, 1 + _MAX_MATCHES, False
        for start in range(length - _RUN_TOKENS + 1):
            stop = start + _RUN_TOKENS
            run = _hash_segment(prefixes, powers, start, stop)
            bit = run >> np.uint64(24)
            if not (bitmap[(bit >> np.uint64(6)) & mask] >> (bit & np.uint64(63))) & np.uint64(1):
                continue
            if stop < length and _find_index(tails, run) >= 0:
                spans[1 + tail_count % _MAX_MATCHES, 1] = stop
                tail_count += 1
            head = _find_index(heads, run)
            if head < 0:
                continue
            suffix = _hash_segment(prefixes, powers, start, length)
            is_periodic |= start > 0 and suffix == prefixes[length - start]
            stop = min(start + head_lengths[head] - 2, length)
            if stop - start < length and span_count < len(spans):
                spans[span_count, 0], spans[span_count, 1] = start, stop
                span_count += 1
        # A periodic series matches every other series of that waveform.
        for k in range(0 if is_periodic else span_count):
            start, stop = spans[k, 0], spans[k, 1]
            if _count_uninformative_tokens(series[start:stop]) < stop - start:
                table[count, 0], table[count, 1] = row, start
                table[count, 2] = np.int64(_hash_segment(prefixes, powers, start, stop))
                count += 1
    return count
