"""Resampling by Lanczos interpolation, which is also a low-pass filter.

Each series is resampled from only its samples, so a window never looks ahead.
"""

import numpy as np

from tsclf.core.jit import kernel
from tsclf.core.signals import Channel, Floats, Indices

_LOBES, _RESOLUTION = 6, 512
_OFFSETS = np.arange(_LOBES * _RESOLUTION + 2) / _RESOLUTION
_LANCZOS = np.sinc(_OFFSETS) * np.sinc(_OFFSETS / _LOBES) * (_OFFSETS < _LOBES)
_SAMPLE_TOLERANCE = 1e-3


def resample_on_grid(
    channel: Channel, axis: Floats, lows: Indices, firsts: Floats, periods: Floats, counts: Indices
) -> Channel:
    """Resample series `i` at `counts[i]` times, `periods[i]` apart from `firsts[i]` on.

    Its samples have the times `axis[lows[i]:]`. The result is NaN from one step past the last.
    """
    out = np.empty(counts.sum())
    spans = np.column_stack([channel.starts, channel.lengths, lows, counts])
    grids = np.column_stack([firsts, periods])
    _resample(channel.values, np.require(axis, None, "W"), spans, grids, _LANCZOS, out)
    return Channel.from_lengths(out, counts)


def resample_by_stride(channel: Channel, strides: Floats) -> Channel:
    """Resample evenly sampled series, with one new sample for every `strides[i]` old ones."""
    lengths, zeros = channel.lengths, np.zeros(len(channel), np.int64)
    counts = np.round(lengths / strides).astype(np.int64)
    # The new samples cover the same duration as the old.
    strides = np.minimum(strides, (lengths - 1).clip(1) / (counts - 1).clip(1))
    axis = np.arange(lengths.max(initial=0), dtype=np.float64)
    return resample_on_grid(channel, axis, zeros, zeros.astype(np.float64), strides, counts)


@kernel
def _resample(
    values: Floats, axis: Floats, spans: Indices, grids: Floats, table: Floats, out: Floats
) -> None:
    offset = 0
    for series in range(len(spans)):
        start, length, low, count = spans[series]
        first, period = grids[series]
        samples, times, last = values[start : start + length], axis[low : low + length], length - 1
        width = period * last / (times[last] - times[0]) if last > 0 else 1.0
        width = width if width > 1.05 else 1.0
        left = 0
        for k in range(count):
            time = first + k * period
            while left < last - 1 and times[left + 1] <= time:
                left += 1
            # The position is a fractional sample index, which compensates for jitter.
            position = (
                left + (time - times[left]) / (times[left + 1] - times[left]) if last > 0 else k
            )
            position = max(position, 0.0)
            nearest = min(round(position), last)
            if position >= last + 1 - _SAMPLE_TOLERANCE and time > times[last] + period / 2:
                out[offset + k] = np.nan
            elif position >= last or (width == 1 and abs(position - nearest) < _SAMPLE_TOLERANCE):
                out[offset + k] = samples[nearest]
            else:
                centre, total, weights = samples[nearest], 0.0, 0.0
                radius = _LOBES * width
                lowest, highest = int(np.ceil(position - radius)), int(np.floor(position + radius))
                for i in range(lowest, highest + 1):
                    table_index = abs(i - position) / width * _RESOLUTION
                    below = int(table_index)
                    slope = table[below + 1] - table[below]
                    weight = table[below] + (table_index - below) * slope
                    mirrored = i if 0 <= i <= last else last - abs(abs(i) % (2 * last) - last)
                    total += weight * (samples[mirrored] - centre)
                    weights += weight
                out[offset + k] = centre + total / weights
        offset += count
