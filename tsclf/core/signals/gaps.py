"""Missing samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tsclf.core.errors import InputError, format_option
from tsclf.core.signals.batch import Signals
from tsclf.core.signals.channel import Channel
from tsclf.core.signals.schema import GapPolicy


def fill_gaps(
    signals: Signals, policy: GapPolicy = "interpolate", sentinels: Sequence[float] = ()
) -> Signals:
    """Remove every NaN and sentinel, using nothing outside the series that holds it.

    Missing samples at a series' end shorten it. The others are gaps, which follow `policy`.
    """
    notes: Counter[str] = Counter()
    filled = {}
    for name, channel in signals.channels.items():
        if len(sentinels):
            marked = np.isin(channel.values, sentinels)
            channel = replace(channel, values=np.where(marked, np.nan, channel.values))
        if not np.isnan(channel.values).any():
            continue
        channel = _trim_missing_ends(channel.pack())
        missing = np.isnan(channel.values)
        if missing.any():
            if policy == "refuse":
                index = missing.argmax()
                row = np.searchsorted(channel.stops, index, side="right")
                raise InputError(
                    f"Series {signals.ids[row]} has a gap at sample "
                    f"{index - channel.starts[row] + 1} of {name!r}. "
                    f"Fill it, or set {format_option('gaps')} to 'interpolate' or 'drop'."
                )
            channel = _drop_gaps(channel) if policy == "drop" else _interpolate_gaps(channel)
            action = "dropped" if policy == "drop" else "interpolated"
            notes[f"missing samples {action}"] += int(missing.sum())
        filled[name] = channel
    if not filled:
        return signals
    return replace(signals, channels=signals.channels | filled, notes=signals.notes + notes)


def _trim_missing_ends(channel: Channel) -> Channel:
    after_known = np.r_[0, np.flatnonzero(~np.isnan(channel.values)) + 1]
    stops = after_known[np.searchsorted(after_known, channel.stops, side="right") - 1]
    return replace(channel, stops=np.maximum(stops, channel.starts)).pack()


def _drop_gaps(channel: Channel) -> Channel:
    known = np.flatnonzero(~np.isnan(channel.values))
    lengths = np.searchsorted(known, channel.stops) - np.searchsorted(known, channel.starts)
    hours = None if channel.hours is None else channel.hours[known]
    return Channel.from_lengths(channel.values[known], lengths, hours)


def _interpolate_gaps(channel: Channel) -> Channel:
    """Interpolate linearly. A gap at the start repeats the first known sample."""
    values = channel.values.copy()
    missing = np.isnan(values)
    known, gaps = np.flatnonzero(~missing), np.flatnonzero(missing)
    following = np.searchsorted(known, gaps)
    after, before = known[following], known[np.maximum(following - 1, 0)]
    starts = channel.starts[np.searchsorted(channel.stops, gaps, side="right")]
    before = np.where(before < starts, after, before)
    fraction = (gaps - before) / np.maximum(after - before, 1)
    with np.errstate(invalid="ignore"):
        line = values[before] + fraction * (values[after] - values[before])
    values[gaps] = np.where(np.isnan(line), values[before], line)  # next to an infinite sample
    return replace(channel, values=values)
