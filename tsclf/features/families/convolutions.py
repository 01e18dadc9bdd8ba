"""Summaries of dilated convolutions, after MiniRocket, MultiRocket and Hydra (Dempster et al.).

Unlike MiniRocket's, a threshold is not drawn from training data: it is in standard deviations
of the series, so the features of a series depend on nothing but that series. A response is beyond a
positive threshold if it is above it, and beyond a negative one if it is below. To the summaries of
`responses` this family adds one:

- wins: the square root of the fraction of responses that are beyond the threshold and are the
  extreme of their group of kernels
"""

from collections.abc import Mapping

import numpy as np

from tsclf.core.errors import InputError
from tsclf.core.jit import borrow, inner, kernel
from tsclf.core.signals import Channel, Floats, Indices
from tsclf.features.families import responses
from tsclf.features.families.responses import (
    GOLDEN_RATIO,
    KERNEL_INDICES,
    KERNELS,
    Int32Array,
    allocate_work_rows,
    compute_edge_width,
    compute_response,
    round_up_to_lanes,
    sum_taps,
    summarize_response,
)
from tsclf.features.families.views import ColumnWriter, Params, compile_by_view
from tsclf.features.feature import Feature
from tsclf.features.kernels.batch import Records, SeriesBatch

_GROUP_SIZE = 7  # consecutive kernels whose responses `wins` compares
_SUMMARIES = (*responses.SUMMARIES, "wins")
_WINS = _SUMMARIES.index("wins")
_SUMMARY_CYCLE = ("share", "wins", "excess", "share", "place", "wins")
_THRESHOLDS = (0.03, 6.0)
_FULL_SCALE = 2.0**24
_SORT_KEYS = ("dilation", "padded", "group", "is_wins", "kernel")
_JOB_DTYPE = np.dtype(
    [(name, np.int64) for name in (*_SORT_KEYS, "summary", "column")] + [("threshold", np.float64)]
)


def build_convolution_settings(length: int, count: int) -> Params:
    """Return about `count` features, spread over kernels, dilations, views and thresholds."""
    group_count = max(count // (_GROUP_SIZE * len(_SUMMARY_CYCLE)), 1)
    low, high = _THRESHOLDS
    params: dict[tuple[object, ...], dict[str, object]] = {}
    for i in range(group_count * _GROUP_SIZE * len(_SUMMARY_CYCLE)):
        response, slot = divmod(i, len(_SUMMARY_CYCLE))
        group = response // _GROUP_SIZE
        summary = _SUMMARY_CYCLE[slot]
        magnitude = low if summary == "wins" else low * (high / low) ** (i * GOLDEN_RATIO % 1)
        is_negative = slot > 2 if summary == "wins" else i * 2**0.5 % 1 < 0.5
        entry: dict[str, object] = {
            "of": "slope" if (group + group // 12) % 2 else "signal",
            "kernel": KERNELS[response % len(KERNELS)],
            "dilation": int(max((length - 1) / 8, 1) ** ((group + 0.5) / group_count)),
            "padded": group % 5 < 3,
            "summary": summary,
            "threshold": float(f"{-magnitude if is_negative else magnitude:.2g}"),
        }
        params[tuple(entry.values())] = entry
    return list(params.values())


def compile_convolutions(features: Mapping[int, Feature]) -> ColumnWriter:
    return compile_by_view(features, _compile, unpad=True)


def _compile(columns: Indices, params: Params) -> ColumnWriter:
    if invalid := [
        p
        for p in params
        if not (
            p["kernel"] in KERNEL_INDICES
            and p["summary"] in _SUMMARIES
            and 1 <= p["dilation"] < 2**31
        )
    ]:
        raise InputError(
            f"Invalid convolution {invalid[0]}: kernel must be three ascending digits such as "
            f"'147', dilation must be >= 1, and summary must be one of {', '.join(_SUMMARIES)}."
        )
    jobs = np.empty(len(params), _JOB_DTYPE)
    for name in ("dilation", "padded", "threshold"):
        jobs[name] = [p[name] for p in params]
    jobs["kernel"] = [KERNEL_INDICES[p["kernel"]] for p in params]
    jobs["summary"] = [_SUMMARIES.index(p["summary"]) for p in params]
    jobs["group"], jobs["is_wins"] = jobs["kernel"] // _GROUP_SIZE, jobs["summary"] == _WINS
    jobs["column"] = columns
    jobs = jobs[np.lexsort([jobs[name] for name in reversed(_SORT_KEYS)])]

    def fill(channel: Channel, out: Floats) -> None:
        if len(batch := SeriesBatch(channel)):
            _convolve(
                batch.values,
                batch.series,
                jobs,
                allocate_work_rows(batch.max_length, 12 + _GROUP_SIZE),
                out,
            )

    return fill


@kernel
def _convolve(
    values: Floats, series: Records, jobs: Records, work: Int32Array, out: Floats
) -> None:
    work, row_length = borrow(work), work.shape[1]
    flat, tap_sums, extremes, group = work.reshape(-1), work[9], work[10:12], work[12:]
    for record in series:
        n = record.stop - record.start
        work[4] = 0
        unit, deviation = _quantize(values[record.start : record.stop], work[4])
        if np.isnan(unit):
            continue
        dilation = run_key = -1
        computed_mask = 0  # a bit for each kernel of the group, and one for their extremes
        step = edge = first = count = 0
        for job in jobs:
            if job.dilation != dilation:
                # With a dilation above `n`, all outer taps fall on the padding.
                dilation, run_key, step = job.dilation, -1, min(job.dilation, n)
                sum_taps(flat[4 * (row_length - step) :], n, step, tap_sums)
            if 2 * job.group + job.padded != run_key:
                run_key, computed_mask = 2 * job.group + job.padded, 0
                edge, first = compute_edge_width(n, step, job.padded), job.group * _GROUP_SIZE
                count = n - 2 * edge
            member = job.kernel - first
            missing_mask = ((2 << _GROUP_SIZE) - 1 if job.is_wins else 1 << member) & ~computed_mask
            if missing_mask:
                computed_mask |= missing_mask
                padded = flat[4 * (row_length - step) + edge :]
                for i in range(_GROUP_SIZE):
                    if missing_mask >> i & 1:
                        compute_response(
                            padded, tap_sums[edge:], step, first + i, count, 0, group[i]
                        )
                if job.is_wins:
                    _find_extremes(group, count, extremes[0], extremes[1])
            is_negative = int(job.threshold < 0)
            sign = np.int32(1 - 2 * is_negative)
            level = np.int32(min(abs(job.threshold) * deviation, 2.0**30))
            if job.is_wins:
                value = _compute_win_rate(group[member], extremes[is_negative], count, sign, level)
            else:
                value = summarize_response(group[member], count, job.summary, sign, level, unit)
            out[record.row, job.column] = value


@inner
def _quantize(series: Floats, out: Int32Array) -> tuple[float, float]:
    """Write the centred series as integers. Return their unit, or NaN, and standard deviation."""
    mean, max_deviation, squares = 0.0, 0.0, 0.0
    for value in series:
        mean += value - series[0]
    mean = series[0] + mean / len(series)
    for value in series:
        max_deviation = max(max_deviation, abs(value - mean))
    if not np.isfinite(mean + max_deviation):
        return np.nan, np.nan
    if max_deviation > 0:
        for i in range(len(series)):
            quantized = (series[i] - mean) / max_deviation * _FULL_SCALE
            out[i] = quantized
            squares += quantized * quantized
    return max_deviation / _FULL_SCALE, np.sqrt(squares / len(series))


@inner(inline=True)
def _find_extremes(group: Int32Array, count: int, maxima: Int32Array, minima: Int32Array) -> None:
    a, b, c, d, e, f, g = group[0], group[1], group[2], group[3], group[4], group[5], group[6]
    for i in range(round_up_to_lanes(count)):
        maxima[i] = max(a[i], b[i], c[i], d[i], e[i], f[i], g[i])
    for i in range(round_up_to_lanes(count)):
        minima[i] = min(a[i], b[i], c[i], d[i], e[i], f[i], g[i])


@inner(inline=True)
def _compute_win_rate(
    response: Int32Array, extreme: Int32Array, count: int, sign: np.int32, level: np.int32
) -> float:
    win_count = np.int32(0)
    for i in range(round_up_to_lanes(count)):
        is_beyond = np.int32(sign * response[i]) > level
        win_count = np.int32(win_count + (is_beyond & (response[i] == extreme[i])))
    return np.sqrt(win_count / count)
