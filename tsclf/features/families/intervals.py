"""Quantiles of halves, quarters, eighths... of a series, after QUANT (Dempster et al. 2024).

An interval is a fraction of each series' length, so series of unequal length are aligned.
"""

from collections.abc import Mapping

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.jit import kernel, popcount
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.families.views import VIEWS, ColumnWriter, Params, compile_by_view
from tsclf.features.feature import Feature
from tsclf.features.kernels.batch import Records, SeriesBatch


def build_interval_settings(length: int, depth: int, spacing: int) -> Params:
    """Return intervals that overlap by half, with a quantile per about `spacing` samples."""
    params = []
    for view in VIEWS:
        size = min(length, 256) // (2 if view == "spectrum" else 1)
        for part_count in (2**level for level in range(depth) if size >= 2 ** (level + 1)):
            count = min(1 + (size // part_count - 1) // spacing, 17)
            quantiles = np.linspace(0, 1, count).round(3).tolist() if count > 1 else [0.5]
            params += [
                {
                    "of": view,
                    "begin": half / (2 * part_count),
                    "end": (half + 2) / (2 * part_count),
                    "q": q,
                    "centred": i % 2 == 1,
                }
                for half in range(2 * part_count - 1)
                for i, q in enumerate(quantiles)
            ]
    return params


def compile_intervals(features: Mapping[int, Feature]) -> ColumnWriter:
    return compile_by_view(features, _compile, unpad=True)


def _compile(columns: Indices, params: Params) -> ColumnWriter:
    if invalid := [p for p in params if not (0 <= p["begin"] < p["end"] <= 1 and 0 <= p["q"] <= 1)]:
        raise InputError(
            f"interval_quantile needs 0 <= begin < end <= 1 and 0 <= q <= 1; got {invalid[0]}."
        )
    rows = [
        (p["begin"], p["end"], p["q"], p["centred"], i)
        for i, p in zip(columns.tolist(), params, strict=True)
    ]
    table = np.array(sorted(rows), dtype=np.float64)

    def fill(channel: Channel, out: Floats) -> None:
        if len(batch := SeriesBatch(channel)):
            _compute_quantiles(batch.values, batch.order, batch.series, table, out)

    return fill


@kernel
def _compute_quantiles(
    values: Floats, orders: Indices, series: Records, table: Floats, out: Floats
) -> None:
    """Sort once, and select the samples of each interval from the sorted order."""
    max_length = series[-1].stop - series[-1].start
    ranks, sorted_values = np.empty(max_length, np.uint64), np.empty(max_length)
    member_bits, one_bit = np.zeros(max_length // 64 + 1, np.uint64), np.uint64(1)
    for record in series:
        x, order = values[record.start : record.stop], orders[record.start : record.stop]
        n = len(x)
        for rank in range(n):
            ranks[order[rank]] = rank
        first, last, mean = 0, 0, 0.0
        for j in range(len(table)):
            begin = int(table[j, 0] * n)
            end = max(int(table[j, 1] * n), begin + 1)
            if begin != first or end != last:
                first, last, mean, count = begin, end, 0.0, 0
                for i in range(first, last):
                    member_bits[ranks[i] >> np.uint64(6)] |= one_bit << (ranks[i] & np.uint64(63))
                    mean += x[i]
                mean /= last - first
                for word in range(n // 64 + 1):
                    bits, member_bits[word] = member_bits[word], 0
                    while bits:
                        sorted_values[count] = x[
                            order[64 * word + popcount(~bits & (bits - one_bit))]
                        ]
                        bits, count = bits & (bits - one_bit), count + 1
            position = table[j, 2] * (last - first - 1)
            below = int(position)
            quantile = sorted_values[below]
            if position > below:
                quantile += (position - below) * (sorted_values[below + 1] - quantile)
            out[record.row, int(table[j, 4])] = quantile - mean if table[j, 3] else quantile
