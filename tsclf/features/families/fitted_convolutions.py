"""Convolutions whose thresholds come from training series, as in MiniRocket (Dempster et al.).

The kernels and the summaries are those of `responses`. They work on a mix: a sum of channels,
each centred and multiplied by its weight. A weight is plus or minus 1 over the channel's
median standard deviation in training, which is the unit of thresholds. A shorter channel is padded
with its mean. Weights and thresholds are parameters of a feature, and so part of the plan.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tsclf.core.jit import borrow, inner, kernel
from tsclf.core.signals import Channel, Floats, Indices, Signals
from tsclf.features.families.responses import (
    GOLDEN_RATIO,
    KERNEL_INDICES,
    KERNELS,
    SUMMARIES,
    Int32Array,
    allocate_work_rows,
    compute_edge_width,
    compute_response,
    sum_taps,
    summarize_response,
)
from tsclf.features.families.stack import (
    ChannelCache,
    ChannelStack,
    JointColumnWriter,
    compile_by_stack,
)
from tsclf.features.feature import Feature

CALCULATOR = "fitted_convolution"

_UNITS_PER_DEVIATION = 2.0**18
_MAX_UNITS = 2.0**26
_THRESHOLD_MARGIN = 8  # in units, so that rounding never decides a tie
_MIN_LEVEL = -(2**30)

_MAX_DILATIONS = 32
_MAX_MIX_SIZE = 9
_KERNELS_PER_MIX = 3
_MAX_SERIES = 1_000
_MAX_RESPONSES = 1_000  # per series, from which a threshold is taken

_JOB_DTYPE = np.dtype(
    [(name, np.int64) for name in ("mix", "dilation", "kernel", "padded", "summary", "column")]
    + [("level", np.int64)]
)


def fit_convolution_features(
    sample: Signals,
    count: int,
    seed: int = 0,
    *,
    of: str = "signal",
    summaries: Sequence[str] = ("share",),
) -> list[Feature]:
    """Return about `count` features, fitted on the preprocessed training series `sample`.

    Each threshold is a quantile of the responses of one series, and gets a feature for each of
    `summaries`. Channels are mixed only with those of the same lengths.
    """
    rng = np.random.default_rng(seed)
    rows = np.linspace(0, len(sample) - 1, min(len(sample), _MAX_SERIES)).astype(np.int64)
    channels = {name: sample.channels[name].take(rows) for name in sorted(sample.channels)}
    channels_by_lengths: dict[bytes, dict[str, Channel]] = {}
    for name, channel in channels.items():
        channels_by_lengths.setdefault(channel.lengths.tobytes(), {})[name] = channel
    features = (
        feature
        for group in channels_by_lengths.values()
        for feature in _fit_thresholds(
            group, count * len(group) // len(channels), of, summaries, rng
        )
    )
    # Constant responses give duplicate thresholds.
    return list({feature.channel + feature.key: feature for feature in features}.values())


def _fit_thresholds(
    channels: Mapping[str, Channel],
    count: int,
    view: str,
    summaries: Sequence[str],
    rng: np.random.Generator,
) -> list[Feature]:
    names = tuple(channels)
    stack = ChannelStack.from_channels(ChannelCache(channels), names, view)
    usable = np.flatnonzero(stack.lengths.any(axis=1))
    if not len(usable):
        return []
    length = int(np.median(stack.lengths[usable].max(axis=1)))
    jobs, counts = _allocate_thresholds(length, max(count // len(summaries), 1))
    jobs["mix"] = np.arange(len(jobs)) // _KERNELS_PER_MIX if len(names) > 1 else 0
    jobs["column"] = rng.choice(usable, len(jobs))  # here the row that supplies the thresholds
    mixes = _draw_mixes(jobs["mix"][-1] + 1, _compute_median_deviations(stack), rng)
    responses = np.empty((len(jobs), min(length, _MAX_RESPONSES)), np.int32)
    _draw_responses(*stack, *_flatten_mixes(mixes), jobs, *_allocate_buffers(stack), responses)
    responses.sort()
    job_indices = np.repeat(np.arange(len(jobs)), counts)
    ranks = (np.arange(1, len(job_indices) + 1) * GOLDEN_RATIO % 1 * responses.shape[1]).astype(
        np.int64
    )
    thresholds = (responses[job_indices, ranks] / _UNITS_PER_DEVIATION).round(4).tolist()

    mix_descriptions = [_describe_mix(mix, names) for mix in mixes]
    features = []
    stops = counts.cumsum().tolist()
    for (mix, dilation, kernel_index, padded, *_), span in zip(
        jobs.tolist(), pairwise([0, *stops]), strict=True
    ):
        mix_name, mix_params = mix_descriptions[mix]
        for summary in summaries:
            params = {"dilation": dilation, "kernel": KERNELS[kernel_index], "of": view}
            params |= {"padded": bool(padded), "summary": summary}
            key = Feature.from_params(mix_name, CALCULATOR, params).key + "__threshold_"
            params |= mix_params
            features += [
                Feature(mix_name, CALCULATOR, f"{key}{level}", dict(params, threshold=level))
                for level in thresholds[slice(*span)]
            ]
    return features


def _allocate_thresholds(length: int, count: int) -> tuple[Any, Indices]:
    """Return kernels and dilations, and the threshold count of each. Small dilations get more."""
    dilation_count = min(-(-count // len(KERNELS)), _MAX_DILATIONS)
    dilations = np.geomspace(1, max((length - 1) / 8, 1), dilation_count).astype(np.int64)
    slots = np.arange(count) * (dilation_count * len(KERNELS)) // count
    codes = dilations[slots // len(KERNELS)] * len(KERNELS) + slots % len(KERNELS)
    codes, counts = np.unique(codes, return_counts=True)
    jobs = np.zeros(len(codes), _JOB_DTYPE)
    jobs["dilation"], jobs["kernel"] = np.divmod(codes, len(KERNELS))
    jobs["padded"] = (np.unique(jobs["dilation"], return_inverse=True)[1] + jobs["kernel"] + 1) % 2
    return jobs, counts


def _compute_median_deviations(stack: ChannelStack) -> Floats:
    """Return each channel's median standard deviation over non-constant series, or else 1."""
    deviations = np.zeros(stack.starts.shape)
    _compute_root_mean_squares(*stack, deviations)
    nonzero = [column[(column > 1e-300) & np.isfinite(column)] for column in deviations.T]
    return np.array([np.median(column) if len(column) else 1.0 for column in nonzero])


def _draw_mixes(count: int, deviations: Floats, rng: np.random.Generator) -> list[dict[int, float]]:
    """Return weights by channel. The first channel cycles, and small mixes are more probable."""
    channels = len(deviations)
    weights = [float(f"{1 / deviation:.4g}") for deviation in deviations]
    sizes = (min(channels, _MAX_MIX_SIZE) + 1) ** rng.random(count)
    mixes = []
    for first_channel, size in zip(np.resize(rng.permutation(channels), count), sizes, strict=True):
        others = (
            first_channel + 1 + rng.choice(channels - 1, int(size) - 1, replace=False)
        ) % channels
        members = sorted([int(first_channel), *others.tolist()])
        signs = [1, *(1 - 2 * rng.integers(2, size=len(others))).tolist()]
        mixes.append({c: sign * weights[c] for c, sign in zip(members, signs, strict=True)})
    return mixes


def _describe_mix(mix: Mapping[int, float], names: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """Return a name such as `x+y-z`, and the equivalent parameters."""
    mix_name = "".join("+-"[weight < 0] + names[c] for c, weight in mix.items())[1:]
    return mix_name, {"channels": [names[c] for c in mix], "weights": list(mix.values())}


def compile_fitted_convolutions(features: Mapping[int, Feature]) -> JointColumnWriter:
    return compile_by_stack(features, _compile)


def _compile(
    features: Mapping[int, Feature], channel_indices: Mapping[str, int]
) -> Callable[..., None]:
    mix_indices: dict[tuple[Any, ...], int] = {}
    params = [feature.params for feature in features.values()]
    jobs = np.empty(len(params), _JOB_DTYPE)
    jobs["mix"] = [
        mix_indices.setdefault((*p["channels"], *p["weights"]), len(mix_indices)) for p in params
    ]
    jobs["dilation"] = np.clip([p["dilation"] for p in params], 1, None)
    jobs["kernel"] = [KERNEL_INDICES[p["kernel"]] for p in params]
    jobs["padded"] = [p["padded"] for p in params]
    jobs["summary"] = [SUMMARIES.index(p["summary"]) for p in params]
    jobs["column"] = list(features)
    levels = (
        np.rint(np.array([p["threshold"] for p in params]) * _UNITS_PER_DEVIATION)
        + _THRESHOLD_MARGIN
    )
    jobs["level"] = levels.clip(_MIN_LEVEL, -_MIN_LEVEL - 1)
    jobs = jobs[np.lexsort([jobs[name] for name in ("padded", "kernel", "dilation", "mix")])]
    mixes = _flatten_mixes(
        [
            {channel_indices[key[i]]: key[i + len(key) // 2] for i in range(len(key) // 2)}
            for key in mix_indices
        ]
    )
    return lambda stack, out: _convolve(*stack, *mixes, jobs, *_allocate_buffers(stack), out)


def _flatten_mixes(mixes: Sequence[Mapping[int, float]]) -> tuple[Indices, Indices, Floats]:
    """Return the start offset of each mix, and the concatenated channels and weights."""
    return (
        np.cumsum([0, *map(len, mixes)]),
        np.array([channel for mix in mixes for channel in mix]),
        np.array([weight for mix in mixes for weight in mix.values()]) * _UNITS_PER_DEVIATION,
    )


def _allocate_buffers(stack: ChannelStack) -> tuple[Int32Array, Floats]:
    """Return rows for the padded mix, tap sums and responses, and one for the unrounded mix."""
    work = allocate_work_rows(int(stack.lengths.max()), 11)
    return work, np.empty(work.shape[1])


@kernel
def _convolve(
    values: Floats,
    starts: Indices,
    lengths: Indices,
    mix_starts: Indices,
    members: Indices,
    weights: Floats,
    jobs: Any,
    work: Int32Array,
    sums: Floats,
    out: Floats,
) -> None:
    row_length = work.shape[1]
    values, starts, lengths, work = borrow(values), borrow(starts), borrow(lengths), borrow(work)
    members, weights, sums = borrow(members), borrow(weights), borrow(sums)
    flat, mixed, tap_sums, response = work.reshape(-1), work[4], work[9], work[10]
    for row in range(len(starts)):
        n = count = 0
        mix = dilation = kernel_index = -1
        for job in jobs:
            if job.mix != mix:
                mix, dilation = job.mix, -1
                span = slice(mix_starts[mix], mix_starts[mix + 1])
                n = _combine_channels(
                    values, starts[row], lengths[row], members[span], weights[span], sums, mixed
                )
            if not n:
                continue
            # With a dilation above `n`, all outer taps fall on the padding.
            step = min(job.dilation, n)
            if job.dilation != dilation:
                dilation, kernel_index = job.dilation, -1
                sum_taps(flat[4 * (row_length - step) :], n, step, tap_sums)
            if 2 * job.kernel + job.padded != kernel_index:
                kernel_index, edge = (
                    2 * job.kernel + job.padded,
                    compute_edge_width(n, step, job.padded),
                )
                padded, count = flat[4 * (row_length - step) + edge :], n - 2 * edge
                compute_response(
                    padded, tap_sums[edge:], step, job.kernel, count, _MIN_LEVEL, response
                )
            level, unit = np.int32(job.level), 1 / _UNITS_PER_DEVIATION
            out[row, job.column] = summarize_response(
                response, count, job.summary, np.int32(1), level, unit
            )


@kernel
def _draw_responses(
    values: Floats,
    starts: Indices,
    lengths: Indices,
    mix_starts: Indices,
    members: Indices,
    weights: Floats,
    jobs: Any,
    work: Int32Array,
    sums: Floats,
    out: Int32Array,
) -> None:
    """For each job, write evenly spaced responses of the series in row `job.column`."""
    row_length = work.shape[1]
    flat, mixed, tap_sums, response = work.reshape(-1), work[4], work[9], work[10]
    for j in range(len(jobs)):
        job = jobs[j]
        row, span = job.column, slice(mix_starts[job.mix], mix_starts[job.mix + 1])
        out[j] = 0
        n = _combine_channels(
            values, starts[row], lengths[row], members[span], weights[span], sums, mixed
        )
        if n:
            step = min(job.dilation, n)
            edge = compute_edge_width(n, step, job.padded)
            padded, count = flat[4 * (row_length - step) :], n - 2 * edge
            sum_taps(padded, n, step, tap_sums)
            compute_response(
                padded[edge:], tap_sums[edge:], step, job.kernel, count, _MIN_LEVEL, response
            )
            for i in range(out.shape[1]):
                out[j, i] = response[int((i + 0.5) * (count / out.shape[1]))]


@kernel(reorder=True)
def _compute_root_mean_squares(
    values: Floats, starts: Indices, lengths: Indices, out: Floats
) -> None:
    for row in range(starts.shape[0]):
        for c in range(starts.shape[1]):
            x, squares = values[starts[row, c] :], 0.0
            for i in range(lengths[row, c]):
                squares += x[i] * x[i]
            out[row, c] = np.sqrt(squares / lengths[row, c])


@inner
def _combine_channels(
    values: Floats,
    starts: Indices,
    lengths: Indices,
    members: Indices,
    weights: Floats,
    sums: Floats,
    mixed: Int32Array,
) -> int:
    """Write the mix of one series. Return its length, which is 0 if a channel is empty."""
    n = 0
    for c in members:
        if not lengths[c]:
            return 0
        n = max(n, lengths[c])
    sums[:n] = 0
    for k in range(len(members)):
        x, weight = values[starts[members[k]] :], weights[k]
        for i in range(lengths[members[k]]):
            sums[i] += weight * x[i]
    for i in range(n):
        # Written so that a sum that has overflowed to NaN is bounded too.
        bounded = sums[i] if sums[i] > -_MAX_UNITS else -_MAX_UNITS
        mixed[i] = np.rint(bounded if bounded < _MAX_UNITS else _MAX_UNITS)
    mixed[n:] = 0
    return n
